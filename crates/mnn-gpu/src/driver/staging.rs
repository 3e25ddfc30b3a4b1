//! Transfers in chunks, so that the host fills or drains one stage while the device copies another.

use std::collections::VecDeque;

use mnn_core_api::Result;

use super::backend::Device;
use super::{Driver, Range, Stage, Stream, uncached};

pub(super) const STAGE_BYTES: usize = 2 << 20;
const MAX_STAGES: usize = 4;

/// One core copies at a fraction of the bus's rate, so the crew shares a transfer of this size.
const PARALLEL_BYTES: usize = 4 << 20;

/// A queue's stages. They are allocated when first needed, because pinning memory is slow.
pub(super) struct Staging<D: Driver> {
    stages: Vec<D::Stage>,
    /// The stages whose copies may not have finished, oldest first.
    busy: VecDeque<usize>,
}

impl<D: Driver> Staging<D> {
    pub fn new() -> Self {
        Self { stages: Vec::new(), busy: VecDeque::with_capacity(MAX_STAGES) }
    }

    /// # Safety
    ///
    /// `range` is the device's, is as long as `data`, and outlives the copy.
    pub unsafe fn write(
        &mut self,
        device: &Device<D>,
        stream: &mut D::Stream,
        range: Range<'_, D>,
        data: &[u8],
    ) -> Result<()> {
        let parallel = data.len() >= PARALLEL_BYTES;
        let chunk_bytes =
            if parallel { STAGE_BYTES } else { D::SMALL_CHUNK_BYTES.min(STAGE_BYTES) };
        let mut send = |stages: &mut [D::Stage], filled: Option<(usize, Range<'_, D>)>| {
            // SAFETY: the stage is idle, and the caller vouches for the memory.
            filled
                .map_or(Ok(()), |(index, part)| unsafe { stream.upload(&mut stages[index], part) })
        };
        let mut filled = None;
        for (chunk, part) in data.chunks(chunk_bytes).zip(parts(range, chunk_bytes)) {
            let index = self.take(device)?;
            // SAFETY: the stage is idle, and is not the one that is sent meanwhile.
            let stage = &mut unsafe { &mut *self.stages[index].bytes() }[..chunk.len()];
            if parallel {
                let previous = filled.replace((index, part));
                device
                    .crew
                    .copy(uncached::copy, stage, chunk, || send(&mut self.stages, previous))?;
            } else {
                uncached::copy(stage, chunk);
                send(&mut self.stages, Some((index, part)))?;
            }
        }
        send(&mut self.stages, filled)
    }

    /// # Safety
    ///
    /// As for [`Staging::write`].
    pub unsafe fn read(
        &mut self,
        device: &Device<D>,
        stream: &mut D::Stream,
        range: Range<'_, D>,
        data: &mut [u8],
    ) -> Result<()> {
        let parallel = data.len() >= PARALLEL_BYTES;
        let drain = |stages: &mut [D::Stage], arriving: Option<(usize, &mut [u8])>| {
            let Some((index, chunk)) = arriving else { return Ok(()) };
            stages[index].finish()?;
            // SAFETY: its copy has just finished.
            let stage = &unsafe { &*stages[index].bytes() }[..chunk.len()];
            match parallel {
                true => device.crew.copy(<[u8]>::copy_from_slice, chunk, stage, || ()),
                false => chunk.copy_from_slice(stage),
            }
            Ok(())
        };
        let mut arriving = None;
        for (chunk, part) in data.chunks_mut(STAGE_BYTES).zip(parts(range, STAGE_BYTES)) {
            let index = self.take(device)?;
            // SAFETY: the stage is idle, and the caller vouches for the memory.
            unsafe { stream.download(&mut self.stages[index], part)? };
            drain(&mut self.stages, arriving.replace((index, chunk)))?;
        }
        drain(&mut self.stages, arriving)
    }

    /// Waits for every copy.
    pub fn finish(&mut self) -> Result<()> {
        (0..self.busy.len()).try_for_each(|_| self.finish_oldest().map(drop))
    }

    /// The index of an idle stage, which counts as busy from now on.
    fn take(&mut self, device: &Device<D>) -> Result<usize> {
        let idle = (0..MAX_STAGES).find(|index| !self.busy.contains(index));
        let index = idle.map_or_else(|| self.finish_oldest(), Ok)?;
        if index == self.stages.len() {
            self.stages.push(device.driver.stage(STAGE_BYTES)?);
        }
        self.busy.push_back(index);
        Ok(index)
    }

    fn finish_oldest(&mut self) -> Result<usize> {
        let oldest = self.busy[0];
        self.stages[oldest].finish()?;
        self.busy.pop_front();
        Ok(oldest)
    }
}

/// `range`, cut like a slice by `chunks`.
fn parts<D: Driver>(range: Range<'_, D>, bytes: usize) -> impl Iterator<Item = Range<'_, D>> {
    let Range { memory, offset, size } = range;
    let part = move |start| Range { memory, offset: offset + start, size: bytes.min(size - start) };
    (0..size).step_by(bytes).map(part)
}
