//! Host memory and a thread pool, behind the [`Backend`] trait.

use std::cell::UnsafeCell;
use std::fmt;
use std::num::NonZero;
use std::ptr::{self, slice_from_raw_parts_mut};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use mnn_core_api::{
    Access, Api, Backend, Bound, Buffer, Command, DeviceInfo, Error, HostBuffers, HostStep, Limits,
    Memory, Queue, Recording, Region, Result, Work,
};
use rayon::{ThreadPool, ThreadPoolBuilder};
use smallvec::SmallVec;

const CACHE_LINE: usize = 64;

pub(crate) struct CpuBackend {
    device: DeviceInfo,
    limits: Limits,
    pool: Arc<ThreadPool>,
}

impl CpuBackend {
    pub(crate) fn new(threads: Option<usize>) -> Result<Self> {
        let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads.filter(|&threads| threads > 0).unwrap_or_else(cores))
            .thread_name(|index| format!("mnn-cpu-{index}"))
            .build()
            .map_err(|error| Error::Driver {
                api: Api::Cpu,
                call: "starting threads",
                source: error.into(),
            })?;
        let limits = Limits {
            max_buffer_bytes: isize::MAX as usize,
            max_binding_bytes: isize::MAX as usize,
            max_bindings: usize::MAX,
            max_group_size: 128,
            max_shared_bytes: 16 << 10,
            max_image_texels: 0,
            compute_units: pool.current_num_threads(),
            half_storage: false,
            aliased_bindings: false,
            unaligned_pixels: false,
        };
        Ok(Self { device: crate::device(), limits, pool: Arc::new(pool) })
    }
}

impl Backend for CpuBackend {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        let cells = bytemuck::try_zeroed_slice_box(bytes.saturating_add(CACHE_LINE))
            .map_err(|()| Error::OutOfMemory { device: self.device.name.clone(), needed: bytes })?;
        Ok(Arc::new(HostMemory { cells, transfers: RwLock::new(()) }))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(CpuQueue { pool: Arc::clone(&self.pool) }))
    }
}

struct HostMemory {
    /// A cache line more than was asked for, so that the start can be aligned to one.
    cells: Box<[UnsafeCell<u8>]>,
    /// Keeps apart the copies that different queues make.
    transfers: RwLock<()>,
}

// SAFETY: copies hold `transfers`, and the caller of `Queue::record` keeps other queues away from
// the regions that a recording uses.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// The allocation behind `region`, and the region's first `len` bytes.
    fn locate(region: &Region, len: usize) -> Result<(&Self, *mut [u8])> {
        let memory: &Self = region.memory(len).ok_or_else(|| foreign("this region"))?;
        let start = memory.cells.as_ptr().addr().wrapping_neg() % CACHE_LINE + region.offset;
        let first = UnsafeCell::raw_get(memory.cells[start..][..len].as_ptr());
        Ok((memory, slice_from_raw_parts_mut(first, len)))
    }
}

impl Memory for HostMemory {
    fn size(&self) -> usize {
        self.cells.len() - CACHE_LINE
    }
}

impl fmt::Debug for HostMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostMemory({})", self.size())
    }
}

/// A step whose written regions overlap none of its other regions.
struct Call {
    step: HostStep,
    bindings: Vec<Bound>,
}

impl Call {
    fn new(command: &Command) -> Result<Self> {
        let Work::Host(step) = &command.work else { return Err(foreign("a GPU kernel")) };
        for (position, bound) in command.bindings.iter().enumerate() {
            HostMemory::locate(&bound.region, bound.region.size)?;
            let conflicts = |other: &Bound| {
                [bound.access, other.access].contains(&Access::Write)
                    && bound.region.overlaps(&other.region)
            };
            if command.bindings[..position].iter().any(conflicts) {
                return Err(foreign("a step that writes memory which it binds twice"));
            }
        }
        Ok(Self { step: Arc::clone(step), bindings: command.bindings.clone() })
    }

    fn run(&self) -> Result<()> {
        let mut reads = SmallVec::<&[u8], 8>::new();
        let mut writes = SmallVec::<&mut [u8], 8>::new();
        for Bound { region, access } in &self.bindings {
            let (_, bytes) = HostMemory::locate(region, region.size)?;
            if *access == Access::Write {
                // SAFETY: `new` checked that no other binding overlaps this one, and the caller of
                // `record` keeps other queues away.
                writes.push(unsafe { &mut *bytes });
            } else {
                // SAFETY: for the same reasons, nothing writes these bytes during the step.
                reads.push(unsafe { &*bytes });
            }
        }
        (self.step)(HostBuffers { reads: &reads, writes: &mut writes })
    }
}

/// Does all work before returning, so there is never anything to wait for.
struct CpuQueue {
    pool: Arc<ThreadPool>,
}

impl Queue for CpuQueue {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        let (memory, bytes) = HostMemory::locate(destination, data.len())?;
        let _exclusive = memory.transfers.write().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `locate` checked the bounds, and the lock excludes other copies.
        unsafe { &mut *bytes }.copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()> {
        let (memory, bytes) = HostMemory::locate(source, data.len())?;
        let _shared = memory.transfers.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: `locate` checked the bounds, and the lock excludes copies that write.
        data.copy_from_slice(unsafe { &*bytes });
        Ok(())
    }

    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()> {
        let (from_memory, from) = HostMemory::locate(source, bytes)?;
        let (to_memory, to) = HostMemory::locate(destination, bytes)?;
        if source.overlaps(destination) {
            return Err(foreign("a copy between regions that overlap"));
        }
        // In the order of their addresses, so that opposite copies cannot deadlock.
        let mut ends = [from_memory, to_memory];
        ends.sort_by_key(|&memory| ptr::from_ref(memory));
        let _first = ends[0].transfers.write().unwrap_or_else(PoisonError::into_inner);
        let _second = (!ptr::eq(ends[0], ends[1]))
            .then(|| ends[1].transfers.write().unwrap_or_else(PoisonError::into_inner));
        // SAFETY: `locate` checked the bounds, the two are apart, and the locks exclude other copies.
        unsafe { (*to).copy_from_slice(&*from) };
        Ok(())
    }

    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        Ok(Box::new(commands.iter().map(Call::new).collect::<Result<Vec<_>>>()?))
    }

    fn submit(&mut self, recording: &Recording) -> Result<()> {
        let calls: &Vec<Call> =
            recording.downcast_ref().ok_or_else(|| foreign("this recording"))?;
        // Entering the pool once, rather than per step, keeps its threads awake between steps.
        self.pool.install(|| calls.iter().try_for_each(Call::run))
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        self.submit(recording)?;
        let start = Instant::now();
        (0..repeats).try_for_each(|_| self.submit(recording))?;
        Ok(start.elapsed())
    }
}

fn foreign(what: &'static str) -> Error {
    Error::Foreign { api: Api::Cpu, what }
}
