//! A [`Driver`] as a [`Backend`].

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mnn_core_api::{
    Access, Api, Backend, BinaryCache, Buffer, DeviceInfo, Dispatch, Error, Limits, Memory,
    PinnedMemory, Queue, Region, Result, VECTOR_BYTES,
};

use super::crew::Crew;
use super::pinned::Pinned;
use super::programs::Programs;
use super::queue::StagedQueue;
use super::{Driver, Range};

/// Makes a backend of an open device.
pub fn backend<D: Driver>(driver: Arc<D>) -> Arc<dyn Backend> {
    let programs = Arc::new(Programs::new(&*driver));
    Arc::new(Device { driver, programs, crew: Arc::default(), allocated: Arc::default() })
}

/// The open device behind `backend`, which must be of `api`.
pub fn driver<D: Driver>(api: Api, backend: &dyn Backend) -> Result<Arc<D>> {
    let backend: &dyn Any = backend;
    let driver = backend.downcast_ref::<Device<D>>().map(|device| Arc::clone(&device.driver));
    driver.ok_or(Error::Foreign { api, what: "a runtime of another API" })
}

/// The memory behind `region`, which must be `driver`'s and hold the region.
pub fn allocation<'a, D: Driver>(driver: &Arc<D>, region: &'a Region) -> Result<&'a D::Memory> {
    (region.memory::<Allocation<D>>(region.size))
        .filter(|allocation| Arc::ptr_eq(&allocation.driver, driver))
        .map(|allocation| &allocation.memory)
        .ok_or_else(|| driver.foreign("a region that is not within this device's memory"))
}

/// What a backend shares with its queues.
pub(super) struct Device<D: Driver> {
    pub driver: Arc<D>,
    pub crew: Arc<Crew>,
    programs: Arc<Programs<D>>,
    allocated: Arc<AtomicUsize>,
}

impl<D: Driver> Device<D> {
    pub fn program(&self, dispatch: &Dispatch, bindings: usize) -> Result<Arc<D::Program>> {
        self.programs.get(&self.driver, dispatch, bindings)
    }

    /// The first `size` bytes of `region`, if it is this device's and holds that many.
    pub fn range<'a>(&self, region: &'a Region, size: usize) -> Result<Range<'a, D>> {
        let memory = allocation(&self.driver, region)?;
        if size > region.size || !region.offset.is_multiple_of(Region::ALIGNMENT) {
            return Err(self.driver.foreign("a region that is too small or misaligned"));
        }
        Ok(Range { memory, offset: region.offset, size })
    }

    /// `region` as a kernel's binding.
    pub fn binding<'a>(&self, region: &'a Region) -> Result<Range<'a, D>> {
        let memory = self.range(region, region.size)?.memory;
        if region.size > self.driver.limits().max_binding_bytes {
            return Err(self.driver.foreign("a binding larger than the device allows"));
        }
        let offset = if region.size == 0 { 0 } else { region.offset };
        Ok(Range { memory, offset, size: padded(region.size) })
    }
}

/// Kernels read whole vectors, and no API takes an empty allocation or binding.
fn padded(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of(VECTOR_BYTES)
}

impl<D: Driver> Backend for Device<D> {
    fn device(&self) -> &DeviceInfo {
        self.driver.device()
    }

    fn limits(&self) -> &Limits {
        self.driver.limits()
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        if bytes > self.limits().max_buffer_bytes {
            return Err(self.driver.out_of_memory(bytes));
        }
        let memory = self.driver.allocate(padded(bytes))?;
        self.allocated.fetch_add(bytes, Ordering::Relaxed);
        let (driver, allocated) = (Arc::clone(&self.driver), Arc::clone(&self.allocated));
        Ok(Arc::new(Allocation { memory, bytes, driver, allocated }))
    }

    fn allocated_bytes(&self) -> Option<usize> {
        Some(self.allocated.load(Ordering::Relaxed))
    }

    fn pin(&self, bytes: usize) -> Result<Box<dyn PinnedMemory>> {
        if bytes > self.limits().max_buffer_bytes {
            return Err(self.driver.out_of_memory(bytes));
        }
        Ok(Box::new(Pinned::new(&self.driver, bytes)?))
    }

    fn compile(&self, dispatch: &Dispatch, accesses: &[Access]) -> Result<()> {
        self.program(dispatch, accesses.len()).map(drop)
    }

    fn compiled_kernels(&self) -> usize {
        self.programs.len()
    }

    fn use_binary_cache(&self, cache: Arc<dyn BinaryCache>) {
        self.programs.use_cache(cache);
    }

    fn save_binary(&self, dispatch: &Dispatch, accesses: &[Access]) {
        self.programs.save(&self.driver, dispatch, accesses.len());
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(StagedQueue::new(Self {
            driver: Arc::clone(&self.driver),
            crew: Arc::clone(&self.crew),
            programs: Arc::clone(&self.programs),
            allocated: Arc::clone(&self.allocated),
        })?))
    }
}

struct Allocation<D: Driver> {
    memory: D::Memory,
    bytes: usize,
    driver: Arc<D>,
    allocated: Arc<AtomicUsize>,
}

impl<D: Driver> Drop for Allocation<D> {
    fn drop(&mut self) {
        self.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

impl<D: Driver> Memory for Allocation<D> {
    fn size(&self) -> usize {
        self.bytes
    }
}

impl<D: Driver> fmt::Debug for Allocation<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on {}", self.bytes, self.driver.device().name)
    }
}
