//! Memory, recording and time: the device side of the backend seam. It knows no op.

use std::any::Any;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use crate::pinned::Pageable;
use crate::{Access, DeviceInfo, Dispatch, Fingerprint, Limits, PinnedMemory, Result, Work};

/// An open device. Everything that it hands out keeps it alive, so values drop in any order.
pub trait Backend: Any + Send + Sync {
    /// Which device this is.
    fn device(&self) -> &DeviceInfo;

    /// What it can do.
    fn limits(&self) -> &Limits;

    /// Allocates at least `bytes` of device memory, with undefined contents.
    fn allocate(&self, bytes: usize) -> Result<Buffer>;

    /// The bytes of all buffers that are alive, if the backend counts them.
    fn allocated_bytes(&self) -> Option<usize> {
        None
    }

    /// Allocates zeroed host memory for [`Queue::write_pinned`]. By default it is ordinary memory.
    fn pin(&self, bytes: usize) -> Result<Box<dyn PinnedMemory>> {
        Ok(Box::new(Pageable::zeroed(bytes)?))
    }

    /// Compiles what `dispatch` needs, unless that was done before. Recording does this too; the
    /// planner calls it first, from several threads. After
    /// [`Error::GroupTooLarge`](crate::Error::GroupTooLarge), it chooses another candidate.
    fn compile(&self, _dispatch: &Dispatch, _accesses: &[Access]) -> Result<()> {
        Ok(())
    }

    /// How many kernels it has compiled or loaded so far.
    fn compiled_kernels(&self) -> usize {
        0
    }

    /// Names the cache to look in before compiling. Only the first call counts.
    fn use_binary_cache(&self, _cache: Arc<dyn BinaryCache>) {}

    /// Puts what was compiled for `dispatch` in that cache. The planner calls this for the kernels
    /// that it chooses, so that the tuner's losers take no room.
    fn save_binary(&self, _dispatch: &Dispatch, _accesses: &[Access]) {}

    /// Opens a stream of work that is independent of all others.
    fn queue(&self) -> Result<Box<dyn Queue>>;
}

/// Compiled kernels that outlast the process.
///
/// # Safety
///
/// `get` returns only bytes that `put` was given with the same key, since a driver will run them.
pub unsafe trait BinaryCache: Send + Sync {
    /// The binary under `key`, if it is still there.
    fn get(&self, key: Fingerprint) -> Option<Arc<[u8]>>;

    /// Adds or replaces a binary.
    ///
    /// # Safety
    ///
    /// `binary` is what the driver compiled for the kernel and device that `key` stands for.
    unsafe fn put(&self, key: Fingerprint, binary: Vec<u8>);
}

/// Work that runs in the order of submission. Dropping a queue waits for it.
pub trait Queue: Any + Send {
    /// Copies `data` to the start of `destination`. The copy may finish after the call returns.
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()>;

    /// As [`Queue::write`], for the first `bytes` of memory from [`Backend::pin`], which the device
    /// reads where it is.
    fn write_pinned(
        &mut self,
        destination: &Region,
        source: &dyn PinnedMemory,
        bytes: usize,
    ) -> Result<()> {
        self.write(destination, source.head(bytes)?)
    }

    /// Copies the first `bytes` of one region to another that it does not overlap, after all
    /// earlier work, and waits for that.
    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()>;

    /// Waits for earlier work, then fills `data` from the start of `source`.
    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()>;

    /// Prepares `commands` so that submitting them needs no allocation or decision. The recording
    /// keeps their buffers alive.
    ///
    /// # Safety
    ///
    /// Each command's regions must be at least as large as the storage, constants or scratch that
    /// its step was made for, and no other queue may write them while the recording runs.
    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording>;

    /// Starts a recording of this queue, after all earlier work.
    fn submit(&mut self, recording: &Recording) -> Result<()>;

    /// Waits for all submitted work.
    fn wait(&mut self) -> Result<()>;

    /// Brings the device to the clocks that it has under load, if they may have fallen, by running a
    /// recording any number of times. It precedes every measurement.
    fn warm_up(&mut self, _recording: &Recording) -> Result<()> {
        Ok(())
    }

    /// Runs a recording `repeats` times, back to back, and returns the total on the device's
    /// clock. One untimed run goes first, so that the device is busy while the rest is submitted.
    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration>;
}

/// A backend's allocation.
pub trait Memory: Any + Debug + Send + Sync {
    /// Its size in bytes.
    fn size(&self) -> usize;
}

/// Shared ownership of an allocation.
pub type Buffer = Arc<dyn Memory>;

/// A backend's prepared commands.
pub type Recording = Box<dyn Any + Send>;

/// A range of a buffer.
#[derive(Clone, Debug)]
pub struct Region {
    /// The allocation.
    pub buffer: Buffer,
    /// The first byte, a multiple of [`Region::ALIGNMENT`].
    pub offset: usize,
    /// The length in bytes.
    pub size: usize,
}

impl Region {
    /// The strictest alignment that any API demands of a binding.
    pub const ALIGNMENT: usize = 256;

    /// All of `buffer`.
    pub fn whole(buffer: Buffer) -> Self {
        Self { size: buffer.size(), offset: 0, buffer }
    }

    /// The backend's own type of memory, if the buffer is one and the region holds `bytes` bytes
    /// that lie within it.
    pub fn memory<M: Memory>(&self, bytes: usize) -> Option<&M> {
        let end = self.offset.checked_add(self.size)?;
        let memory: &dyn Any = &*self.buffer;
        memory.downcast_ref().filter(|_| bytes <= self.size && end <= self.buffer.size())
    }

    /// Whether the two regions share a byte.
    pub fn overlaps(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.buffer, &other.buffer)
            && self.offset < other.offset + other.size
            && other.offset < self.offset + self.size
    }
}

/// A binding that has its memory.
#[derive(Clone, Debug)]
pub struct Bound {
    /// The memory.
    pub region: Region,
    /// What the command does with it.
    pub access: Access,
}

/// A step that has its memory.
#[derive(Clone, Debug)]
pub struct Command {
    /// What runs.
    pub work: Work,
    /// The step's bindings, in its order.
    pub bindings: Vec<Bound>,
    /// The positions of the earlier commands that must finish first. Commands with no path between
    /// them may run together.
    pub after: Vec<usize>,
}
