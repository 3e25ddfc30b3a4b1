//! A [`Stream`] as a [`Queue`].

use std::any::Any;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mnn_core_api::{Buffer, Command, PinnedMemory, Queue, Recording, Region, Result};

use super::backend::Device;
use super::launches::launches;
use super::once_map::lock;
use super::pinned::Pinned;
use super::staging::Staging;
use super::{Driver, Range, Stream};

/// A queue waits rather than keep more buffers and recordings alive than this.
const MAX_IN_USE: usize = 64;

pub(super) struct StagedQueue<D: Driver> {
    staging: Staging<D>,
    /// What unfinished work may use.
    in_use: Vec<Arc<dyn Any + Send + Sync>>,
    stream: D::Stream,
    device: Device<D>,
}

/// A recording, followed by what must outlive it.
struct Recorded<D: Driver> {
    /// No API lets two threads submit the same object at once.
    recording: Mutex<D::Recording>,
    _programs: Vec<Arc<D::Program>>,
    _buffers: Vec<Buffer>,
    driver: Arc<D>,
}

/// Lets `work` add to the stream behind `queue`, with the first `bytes` of `region`, which stay
/// alive until that work has finished. `None` if the queue is of another API.
pub fn with_stream<D: Driver>(
    queue: &mut dyn Queue,
    region: &Region,
    bytes: usize,
    work: impl FnOnce(&mut D::Stream, Range<'_, D>) -> Result<()>,
) -> Option<Result<()>> {
    let queue: &mut dyn Any = queue;
    let queue = queue.downcast_mut::<StagedQueue<D>>()?;
    Some(queue.range(region, bytes).and_then(|range| work(&mut queue.stream, range)))
}

impl<D: Driver> StagedQueue<D> {
    pub fn new(device: Device<D>) -> Result<Self> {
        let (stream, in_use) = (device.driver.stream()?, Vec::with_capacity(MAX_IN_USE));
        Ok(Self { staging: Staging::new(), in_use, stream, device })
    }

    /// Keeps `value` alive until the work that is submitted next has finished.
    fn keep(&mut self, value: Arc<dyn Any + Send + Sync>) -> Result<()> {
        if !self.in_use.iter().any(|kept| Arc::ptr_eq(kept, &value)) {
            if self.in_use.len() == MAX_IN_USE {
                self.wait()?;
            }
            self.in_use.push(value);
        }
        Ok(())
    }

    /// Checks that `region` is this device's and holds `size` bytes, and keeps it alive.
    fn range<'a>(&mut self, region: &'a Region, size: usize) -> Result<Range<'a, D>> {
        let range = self.device.range(region, size)?;
        self.keep(region.buffer.clone())?;
        Ok(range)
    }

    /// Checks that `recording` is this device's, and keeps it alive.
    fn accept<'a>(&mut self, recording: &'a Recording) -> Result<&'a Mutex<D::Recording>> {
        let driver = &self.device.driver;
        let recorded = recording
            .downcast_ref::<Arc<Recorded<D>>>()
            .filter(|recorded| Arc::ptr_eq(&recorded.driver, driver))
            .ok_or_else(|| driver.foreign("another device's recording"))?;
        self.keep(recorded.clone())?;
        Ok(&recorded.recording)
    }

    /// To be called once all work has finished.
    fn release(&mut self) -> Result<()> {
        self.staging.finish()?;
        self.in_use.clear();
        Ok(())
    }
}

impl<D: Driver> Queue for StagedQueue<D> {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        let range = self.range(destination, data.len())?;
        // SAFETY: the range was checked and kept.
        unsafe { self.staging.write(&self.device, &mut self.stream, range, data) }
    }

    fn write_pinned(
        &mut self,
        destination: &Region,
        source: &dyn PinnedMemory,
        bytes: usize,
    ) -> Result<()> {
        let data = source.head(bytes)?;
        let ours = |pinned: &&Pinned<D>| Arc::ptr_eq(&pinned.driver, &self.device.driver);
        let pinned = (source as &dyn Any).downcast_ref().filter(ours).filter(|_| bytes > 0);
        // To this device, another's pinned memory is ordinary memory.
        let Some(pinned) = pinned else { return self.write(destination, data) };
        let range = self.range(destination, bytes)?;
        // SAFETY: both ends are this device's and hold the bytes, and the range was kept.
        unsafe { pinned.upload(&mut self.stream, range) }
    }

    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()> {
        if source.overlaps(destination) {
            return Err(self.device.driver.foreign("a copy between regions that overlap"));
        }
        let source = self.device.range(source, bytes)?;
        let destination = self.device.range(destination, bytes)?;
        // SAFETY: the ranges were checked, and are borrowed until the wait is over.
        let started = (bytes > 0).then(|| unsafe { self.stream.copy(source, destination) });
        self.wait().and(started.unwrap_or(Ok(())))
    }

    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()> {
        let range = self.range(source, data.len())?;
        if data.is_empty() {
            return self.wait();
        }
        // SAFETY: the range was checked and kept.
        unsafe { self.staging.read(&self.device, &mut self.stream, range, data)? };
        self.release()
    }

    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        let launches = launches(&self.device, commands)?;
        // SAFETY: `launches` checked whose memory it is, the caller vouches for its size, and
        // `Recorded` keeps it and the programs.
        let recording = unsafe { self.stream.record(&launches)? };
        let bindings = commands.iter().flat_map(|command| &command.bindings);
        Ok(Box::new(Arc::new(Recorded {
            recording: Mutex::new(recording),
            _programs: launches.into_iter().map(|launch| launch.program).collect(),
            _buffers: bindings.map(|bound| Arc::clone(&bound.region.buffer)).collect(),
            driver: Arc::clone(&self.device.driver),
        })))
    }

    fn submit(&mut self, recording: &Recording) -> Result<()> {
        let recording = lock(self.accept(recording)?);
        // SAFETY: `accept` checked and kept it.
        unsafe { self.stream.submit(&recording) }
    }

    fn wait(&mut self) -> Result<()> {
        self.stream.wait()?;
        self.release()
    }

    fn warm_up(&mut self, recording: &Recording) -> Result<()> {
        let recording = lock(self.accept(recording)?);
        // SAFETY: `accept` checked and kept it.
        unsafe { self.stream.warm_up(&recording) }
    }

    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        let recording = lock(self.accept(recording)?);
        // SAFETY: `accept` checked and kept it.
        let elapsed = unsafe { self.stream.time(&recording, repeats)? };
        self.release()?;
        Ok(elapsed)
    }
}

impl<D: Driver> Drop for StagedQueue<D> {
    fn drop(&mut self) {
        // A device that cannot be waited for is lost, and uses nothing any more.
        let _ = self.stream.wait();
    }
}
