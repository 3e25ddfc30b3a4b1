//! The part of a [`Backend`](mnn_core_api::Backend) that is the same for every API.
//!
//! A backend crate implements [`Driver`], [`Stream`] and [`Stage`], which are thin wrappers of its
//! API. [`backend`] adds the argument checks, the caches of compiled kernels, the staging of
//! transfers, and the rule that nothing is freed while the device uses it.

#![allow(unsafe_code, reason = "this is where checked arguments are handed to drivers")]

mod backend;
mod crew;
mod launches;
mod once_map;
mod pinned;
mod programs;
mod queue;
mod staging;
mod uncached;

use std::sync::Arc;
use std::time::Duration;

use mnn_core_api::{Access, Api, DeviceInfo, Dispatch, Error, Fingerprint, Limits, Result};

pub use backend::{allocation, backend, driver};
pub use queue::with_stream;

/// An open device.
pub trait Driver: Sized + Send + Sync + 'static {
    /// Device memory, freed when dropped.
    type Memory: Send + Sync;
    /// A compiled kernel.
    type Program: Send + Sync;
    /// Prepared launches.
    type Recording: Send;
    /// Host memory that the device can copy from and to.
    type Stage: Stage;
    /// The API's queue.
    type Stream: Stream<Self>;

    /// Whether each group size needs a program of its own.
    const COMPILES_GROUP_SIZE: bool;

    /// How much of a small upload the host stages before the device starts on it. Less overlaps the
    /// two, where starting a copy is cheap.
    const SMALL_CHUNK_BYTES: usize = staging::STAGE_BYTES;

    /// Which device this is.
    fn device(&self) -> &DeviceInfo;

    /// What it can do.
    fn limits(&self) -> &Limits;

    /// Allocates `bytes`, which is positive and within the limits.
    fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Self::Memory>;

    /// Allocates a stage of `bytes` bytes, which is positive. Any of the streams can use it.
    fn stage(self: &Arc<Self>, bytes: usize) -> Result<Self::Stage>;

    /// Compiles the kernel of `dispatch`, which has that many bindings, or loads its `binary`.
    /// Called from many threads.
    ///
    /// # Safety
    ///
    /// `binary` is what [`Driver::binary`] gave for the same arguments, device and compiler.
    unsafe fn compile(
        self: &Arc<Self>,
        dispatch: &Dispatch,
        bindings: usize,
        binary: Option<&[u8]>,
    ) -> Result<Self::Program>;

    /// The most threads that a group of `program` can have.
    fn max_group_size(&self, _program: &Self::Program) -> Result<usize> {
        Ok(self.limits().max_group_size)
    }

    /// What spares another process from compiling `program`, if the driver gives that out.
    fn binary(&self, _program: &Self::Program) -> Option<Vec<u8>> {
        None
    }

    /// What a binary depends on, besides its kernel and the names of the device and the driver.
    fn compiler(&self) -> Fingerprint {
        Fingerprint(0)
    }

    /// Opens a stream.
    fn stream(self: &Arc<Self>) -> Result<Self::Stream>;

    /// The error for an allocation that found no room.
    fn out_of_memory(&self, needed: usize) -> Error {
        Error::OutOfMemory { device: self.device().name.clone(), needed }
    }

    /// The error for something that this backend did not make, or cannot run.
    fn foreign(&self, what: &'static str) -> Error {
        Error::Foreign { api: self.device().api, what }
    }
}

/// Work that runs in order.
///
/// The `unsafe` methods share one contract: every argument belongs to this stream's device, and
/// stays alive until the work has finished.
pub trait Stream<D: Driver>: Send + 'static {
    /// Starts copying the head of `stage` to `range`.
    ///
    /// # Safety
    ///
    /// See the trait. The stage is large enough, and has finished its last copy.
    unsafe fn upload(&mut self, stage: &mut D::Stage, range: Range<'_, D>) -> Result<()>;

    /// Starts copying `range` to the head of `stage`.
    ///
    /// # Safety
    ///
    /// As for [`Stream::upload`].
    unsafe fn download(&mut self, stage: &mut D::Stage, range: Range<'_, D>) -> Result<()>;

    /// Starts copying `source` to `destination`.
    ///
    /// # Safety
    ///
    /// See the trait. The two have one size, and do not overlap.
    unsafe fn copy(&mut self, source: Range<'_, D>, destination: Range<'_, D>) -> Result<()>;

    /// Prepares `launches`.
    ///
    /// # Safety
    ///
    /// See the trait. The kernels stay within their bindings, and the programs and memory outlive
    /// the recording.
    unsafe fn record(&mut self, launches: &[Launch<'_, D>]) -> Result<D::Recording>;

    /// Starts a recording.
    ///
    /// # Safety
    ///
    /// See the trait.
    unsafe fn submit(&mut self, recording: &D::Recording) -> Result<()>;

    /// As [`Queue::warm_up`](mnn_core_api::Queue::warm_up). It waits for what it runs.
    ///
    /// # Safety
    ///
    /// See the trait.
    unsafe fn warm_up(&mut self, _recording: &D::Recording) -> Result<()> {
        Ok(())
    }

    /// Runs a recording once, then times `repeats` more runs and waits for them.
    ///
    /// # Safety
    ///
    /// See the trait.
    unsafe fn time(&mut self, recording: &D::Recording, repeats: u32) -> Result<Duration>;

    /// Waits for all work.
    fn wait(&mut self) -> Result<()>;
}

/// Pinned or mapped host memory, which takes part in one copy at a time.
pub trait Stage: Send + 'static {
    /// Waits for its last copy, if that has not finished.
    fn finish(&mut self) -> Result<()>;

    /// Its contents, which stay at one address that is aligned to 16 bytes.
    fn bytes(&self) -> *mut [u8];
}

/// Bytes that lie within an allocation. Never empty.
pub struct Range<'a, D: Driver> {
    /// The allocation.
    pub memory: &'a D::Memory,
    /// The first byte.
    pub offset: usize,
    /// The length in bytes.
    pub size: usize,
}

/// A checked command that has at least one group.
pub struct Launch<'a, D: Driver> {
    /// Its compiled kernel.
    pub program: Arc<D::Program>,
    /// Its grid and parameters.
    pub dispatch: &'a Dispatch,
    /// Its memory. Offsets are multiples of 256 and sizes multiples of 16.
    pub bindings: Vec<(Range<'a, D>, Access)>,
    /// The positions of the launches that it waits for, leaving out those that it already waits
    /// for through another.
    pub after: Vec<usize>,
}

/// The entry at `index` of a list of devices.
pub fn select<T>(api: Api, devices: Vec<T>, index: usize) -> Result<T> {
    let count = devices.len();
    devices.into_iter().nth(index).ok_or_else(|| Error::NoDevice {
        api,
        reason: format!("there is no device {index}; the driver reports {count}, counted from 0"),
    })
}
