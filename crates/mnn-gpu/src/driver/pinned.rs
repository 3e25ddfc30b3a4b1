//! A [`Stage`] that the caller fills.

use std::sync::{Arc, Mutex};

use mnn_core_api::{PinnedMemory, Result};

use super::once_map::lock;
use super::{Driver, Range, Stage, Stream};

pub(super) struct Pinned<D: Driver> {
    stage: Mutex<D::Stage>,
    len: usize,
    pub driver: Arc<D>,
}

impl<D: Driver> Pinned<D> {
    pub fn new(driver: &Arc<D>, len: usize) -> Result<Self> {
        let stage = driver.stage(len.max(1))?;
        // SAFETY: the stage is new, and holds `len` bytes.
        unsafe { stage.bytes().cast::<u8>().write_bytes(0, len) };
        Ok(Self { stage: Mutex::new(stage), len, driver: Arc::clone(driver) })
    }

    /// # Safety
    ///
    /// The stream and the range are this driver's, and the range is no longer than this memory and
    /// outlives the copy.
    pub unsafe fn upload(&self, stream: &mut D::Stream, range: Range<'_, D>) -> Result<()> {
        let mut stage = lock(&self.stage);
        stage.finish()?;
        // SAFETY: the stage is idle, and waits for this copy before it is changed or dropped.
        unsafe { stream.upload(&mut stage, range) }
    }

    fn start(&self) -> *mut u8 {
        lock(&self.stage).bytes().cast()
    }
}

impl<D: Driver> PinnedMemory for Pinned<D> {
    fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are initialised, and the device only ever reads them.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        lock(&self.stage).finish()?;
        // SAFETY: the last upload has finished, and the borrow keeps another from starting.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) })
    }
}

impl<D: Driver> Drop for Pinned<D> {
    fn drop(&mut self) {
        // A device that cannot be waited for is lost, and uses nothing any more.
        let _ = lock(&self.stage).finish();
    }
}
