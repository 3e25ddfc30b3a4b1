//! Transfers in chunks, so that the host fills or drains one stage while the device copies another.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use mnn_core_api::Result;

use super::backend::Device;
use super::crew::Crew;
use super::once_map::lock;
use super::{Driver, Range, Stage, Stream, uncached};

const STAGE_BYTES: usize = 1 << 20;

/// Enough for a run's small inputs and outputs not to wait for each other.
const OWN_STAGES: usize = 4;
const HELPER_STAGES: usize = 2;

/// One core copies at a fraction of the bus's rate, so the crew shares a transfer of this size.
const PARALLEL_BYTES: usize = 4 << 20;

/// A queue's stages. They are allocated when first needed, because pinning memory is slow.
pub(super) struct Staging<D: Driver> {
    /// One for each thread of a transfer, so that none waits for another's chunk.
    lanes: Vec<Lane<D>>,
}

/// What the threads of a transfer share.
struct Transfer<'a, D: Driver, C> {
    stream: Mutex<&'a mut D::Stream>,
    memory: &'a D::Memory,
    /// Those that nobody has taken yet, and where the first lies in `memory`.
    chunks: Mutex<(C, usize)>,
}

impl<'a, D: Driver, C: Iterator<Item: AsRef<[u8]>>> Transfer<'a, D, C> {
    fn next(&self) -> Option<(C::Item, Range<'a, D>)> {
        let (chunks, next_offset) = &mut *lock(&self.chunks);
        let chunk = chunks.next()?;
        let range = Range { memory: self.memory, offset: *next_offset, size: chunk.as_ref().len() };
        *next_offset += range.size;
        Some((chunk, range))
    }
}

impl<D: Driver> Staging<D> {
    pub fn new(driver: &Arc<D>) -> Self {
        Self { lanes: vec![Lane::new(driver, OWN_STAGES)] }
    }

    /// # Safety
    ///
    /// `range` is the device's, is as long as `data`, and outlives the copy.
    pub unsafe fn write(
        &mut self,
        device: &Device<D>,
        stream: &mut D::Stream,
        Range { memory, offset, size }: Range<'_, D>,
        data: &[u8],
    ) -> Result<()> {
        let chunks = Mutex::new((data.chunks(STAGE_BYTES), offset));
        let transfer = Transfer::<D, _> { stream: Mutex::new(stream), memory, chunks };
        self.share(device, size, |lane| {
            while let Some((chunk, range)) = transfer.next() {
                let (_, stage) = lane.take()?;
                // SAFETY: the stage is idle, and the caller vouches for the memory.
                unsafe {
                    uncached::copy(&mut (&mut *stage.bytes())[..chunk.len()], chunk);
                    lock(&transfer.stream).upload(stage, range)?;
                }
            }
            Ok(())
        })
    }

    /// # Safety
    ///
    /// As for [`Staging::write`].
    pub unsafe fn read(
        &mut self,
        device: &Device<D>,
        stream: &mut D::Stream,
        Range { memory, offset, size }: Range<'_, D>,
        data: &mut [u8],
    ) -> Result<()> {
        let chunks = Mutex::new((data.chunks_mut(STAGE_BYTES), offset));
        let transfer = Transfer::<D, _> { stream: Mutex::new(stream), memory, chunks };
        self.share(device, size, |lane| {
            let mut arriving = None;
            while let Some((chunk, range)) = transfer.next() {
                let (index, stage) = lane.take()?;
                // SAFETY: the stage is idle, and the caller vouches for the memory.
                unsafe { lock(&transfer.stream).download(stage, range)? };
                if let Some((index, chunk)) = arriving.replace((index, chunk)) {
                    lane.drain(index, chunk)?;
                }
            }
            arriving.map_or(Ok(()), |(index, chunk)| lane.drain(index, chunk))
        })
    }

    /// Waits for every copy.
    pub fn finish(&mut self) -> Result<()> {
        self.lanes.iter_mut().try_for_each(Lane::finish)
    }

    /// Runs `work` on one lane, or for a large transfer on a lane in each thread of the crew.
    fn share(
        &mut self,
        device: &Device<D>,
        bytes: usize,
        work: impl Fn(&mut Lane<D>) -> Result<()> + Sync,
    ) -> Result<()> {
        if bytes < PARALLEL_BYTES {
            return work(&mut self.lanes[0]);
        }
        self.lanes.resize_with(Crew::size(), || Lane::new(&device.driver, HELPER_STAGES));
        // All at once, since it is chance which of them a transfer uses.
        self.lanes.iter_mut().try_for_each(Lane::allocate_all)?;
        let (lanes, outcome) = (Mutex::new(self.lanes.iter_mut()), Mutex::new(Ok(())));
        device.crew.run(&|| {
            let lane = lock(&lanes).next();
            if let Some(Err(error)) = lane.map(&work) {
                *lock(&outcome) = Err(error);
            }
        });
        std::mem::replace(&mut *lock(&outcome), Ok(()))
    }
}

/// The stages that one thread takes in turn.
struct Lane<D: Driver> {
    stages: Vec<D::Stage>,
    most: usize,
    /// The stages whose copies may not have finished, oldest first.
    busy: VecDeque<usize>,
    driver: Arc<D>,
}

impl<D: Driver> Lane<D> {
    fn new(driver: &Arc<D>, most: usize) -> Self {
        let (busy, driver) = (VecDeque::with_capacity(most), Arc::clone(driver));
        Self { stages: Vec::new(), most, busy, driver }
    }

    fn allocate_all(&mut self) -> Result<()> {
        self.allocate(self.most)
    }

    fn allocate(&mut self, count: usize) -> Result<()> {
        while self.stages.len() < count {
            self.stages.push(self.driver.stage(STAGE_BYTES)?);
        }
        Ok(())
    }

    /// An idle stage and its index. It counts as busy from now on.
    fn take(&mut self) -> Result<(usize, &mut D::Stage)> {
        let index = match (0..self.most).find(|index| !self.busy.contains(index)) {
            Some(index) => self.allocate(index + 1).map(|()| index)?,
            None => self.finish_oldest()?,
        };
        self.busy.push_back(index);
        Ok((index, &mut self.stages[index]))
    }

    fn finish_oldest(&mut self) -> Result<usize> {
        let oldest = self.busy[0];
        self.stages[oldest].finish()?;
        self.busy.pop_front();
        Ok(oldest)
    }

    fn finish(&mut self) -> Result<()> {
        (0..self.busy.len()).try_for_each(|_| self.finish_oldest().map(drop))
    }

    fn drain(&mut self, index: usize, chunk: &mut [u8]) -> Result<()> {
        let stage = &mut self.stages[index];
        stage.finish()?;
        // SAFETY: its copy has just finished.
        chunk.copy_from_slice(&unsafe { &*stage.bytes() }[..chunk.len()]);
        Ok(())
    }
}
