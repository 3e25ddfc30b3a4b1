//! Submits work to one of the device's queues. Every command buffer opens with a barrier, which
//! orders it after the earlier ones.

use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use ash::vk;
use mnn_core_api::Result;
use mnn_gpu::driver::{Launch, Range, Stream};

use crate::commands::{CommandBuffer, Fence, User, barrier};
use crate::device::Vulkan;
use crate::error::Check;
use crate::recording::Recording;
use crate::stage::{Direction, Mapped};
use crate::stopwatch::Stopwatch;

/// The most that one `vkCmdUpdateBuffer` takes.
const UPDATE_BYTES: usize = 1 << 16;

pub(crate) struct Submitter {
    fence: Fence,
    /// For work that is waited for at once.
    errand: CommandBuffer,
    stopwatch: Option<Stopwatch>,
    queue: HardwareQueue,
}

struct HardwareQueue {
    device: Arc<Vulkan>,
    index: usize,
}

impl HardwareQueue {
    /// # Safety
    ///
    /// The buffers and all that they use outlive the work, and `fence` is null or unsignalled.
    unsafe fn submit(&self, buffers: &[vk::CommandBuffer], fence: vk::Fence) -> Result<()> {
        let queue = self.device.queues[self.index].lock().unwrap_or_else(PoisonError::into_inner);
        let info = [vk::SubmitInfo::default().command_buffers(buffers)];
        // SAFETY: the queue is locked, and the caller vouches for the rest.
        unsafe { self.device.raw.queue_submit(*queue, &info, fence) }.check("vkQueueSubmit")
    }

    /// Submits `buffers`, and waits for them and all earlier work.
    ///
    /// # Safety
    ///
    /// The buffers are recorded, and all that they use is alive.
    unsafe fn run(&self, buffers: &[vk::CommandBuffer], fence: &mut Fence) -> Result<()> {
        // SAFETY: the work ends within this call.
        fence.arm(|fence| unsafe { self.submit(buffers, fence) })?;
        fence.wait()?;
        self.check_messages()
    }

    /// Called only where an error leaves no work unaccounted for: before submitting, or after
    /// waiting.
    fn check_messages(&self) -> Result<()> {
        self.device.adapter.instance.check_messages()
    }
}

impl Submitter {
    pub fn new(device: &Arc<Vulkan>, index: usize) -> Result<Self> {
        let queue = HardwareQueue { device: Arc::clone(device), index };
        let (fence, errand) = (Fence::new(device)?, CommandBuffer::new(device)?);
        Ok(Self { fence, errand, stopwatch: Stopwatch::new(device)?, queue })
    }

    /// Runs what `commands` records, and waits for it.
    ///
    /// # Safety
    ///
    /// The commands are valid, and all that they use is alive.
    unsafe fn run_errand(
        &mut self,
        commands: impl FnOnce(&ash::Device, vk::CommandBuffer),
    ) -> Result<()> {
        self.fence.wait()?;
        // SAFETY: the last errand has finished, and the caller vouches for this one.
        unsafe {
            self.errand.record(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT, commands)?;
            self.queue.run(&[self.errand.handle], &mut self.fence)
        }
    }

    /// # Safety
    ///
    /// As for [`Stream::upload`].
    unsafe fn transfer(
        &self,
        stage: &mut Mapped,
        direction: Direction,
        range: Range<'_, Vulkan>,
    ) -> Result<()> {
        self.queue.check_messages()?;
        // SAFETY: the contract is the same.
        unsafe {
            let commands = stage.prepare(direction, range)?;
            stage.fence.arm(|fence| self.queue.submit(&[commands], fence))
        }
    }
}

impl Stream<Vulkan> for Submitter {
    unsafe fn upload(&mut self, stage: &mut Mapped, range: Range<'_, Vulkan>) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.transfer(stage, Direction::Upload, range) }
    }

    unsafe fn download(&mut self, stage: &mut Mapped, range: Range<'_, Vulkan>) -> Result<()> {
        // SAFETY: the contract is the same.
        unsafe { self.transfer(stage, Direction::Download, range) }
    }

    unsafe fn copy(&mut self, from: Range<'_, Vulkan>, to: Range<'_, Vulkan>) -> Result<()> {
        let [src_offset, dst_offset, size] = [from.offset, to.offset, to.size].map(|n| n as u64);
        let copy = [vk::BufferCopy { src_offset, dst_offset, size }];
        // SAFETY: the caller vouches for both ends.
        unsafe {
            self.run_errand(|raw, commands| {
                barrier(raw, commands, User::Queue, User::Copies);
                raw.cmd_copy_buffer(commands, *from.memory.buffer, *to.memory.buffer, &copy);
            })
        }
    }

    unsafe fn record(&mut self, launches: &[Launch<'_, Vulkan>]) -> Result<Recording> {
        // SAFETY: the contract is the same.
        let (recording, params) = unsafe { Recording::new(&self.queue.device, launches)? };
        // SAFETY: `params` is what the recording's buffer was made for.
        unsafe {
            self.run_errand(|raw, commands| {
                for (chunk, offset) in params.chunks(UPDATE_BYTES).zip((0..).step_by(UPDATE_BYTES))
                {
                    raw.cmd_update_buffer(commands, *recording.params.buffer, offset, chunk);
                }
            })?;
        }
        Ok(recording)
    }

    unsafe fn submit(&mut self, recording: &Recording) -> Result<()> {
        self.queue.check_messages()?;
        // SAFETY: the caller keeps the recording.
        unsafe { self.queue.submit(&[recording.commands.handle], vk::Fence::null()) }
    }

    unsafe fn warm_up(&mut self, recording: &Recording) -> Result<()> {
        self.queue.device.clocks.raise(|repeats| {
            // SAFETY: the caller keeps the recording.
            unsafe { self.queue.run(&[recording.commands.handle].repeat(repeats), &mut self.fence) }
        })
    }

    unsafe fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        let once = [recording.commands.handle];
        let timed = once.repeat(repeats as usize);
        let mut run = |buffers: &[_]| {
            // SAFETY: the caller keeps the recording, and the stream its stopwatch.
            unsafe { self.queue.run(buffers, &mut self.fence) }
        };
        let Some(stopwatch) = &self.stopwatch else {
            run(&once)?;
            let start = Instant::now();
            return run(&timed).map(|()| start.elapsed());
        };
        run(&[&once[..], &[stopwatch.start.handle], &timed, &[stopwatch.stop.handle]].concat())?;
        stopwatch.elapsed()
    }

    fn wait(&mut self) -> Result<()> {
        // SAFETY: nothing is submitted but the fence.
        unsafe { self.queue.run(&[], &mut self.fence) }
    }
}
