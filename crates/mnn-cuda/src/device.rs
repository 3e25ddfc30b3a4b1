//! An open device.

use std::sync::Arc;

use cudarc::driver::sys::{self, CUdeviceptr, CUresult};
use mnn_core_api::{DeviceInfo, Dispatch, Limits, Result};
use mnn_gpu::driver::Driver;

use crate::context::{Context, Owned};
use crate::discover::Adapter;
use crate::error::Check;
use crate::graph::Graph;
use crate::module::Module;
use crate::ptx;
use crate::stream::{NonBlocking, Pinned};

/// The first driver whose graph edges can be programmatic.
const PROGRAMMATIC_EDGES: i32 = 12_030;

pub(crate) struct Cuda {
    pub adapter: Adapter,
    limits: Limits,
    /// Whether a kernel may start while its predecessor still runs.
    pub dependent_launch: bool,
    pub context: Arc<Context>,
}

impl Cuda {
    pub fn open(adapter: Adapter) -> Result<Self> {
        let dependent_launch = adapter.architecture >= ptx::DEPENDENT_LAUNCH
            && adapter.driver_version >= PROGRAMMATIC_EDGES
            && std::env::var_os("MNN_CUDA_DEPENDENT_LAUNCH").is_none_or(|value| value != "0");
        let (limits, context) = (adapter.limits()?, Arc::new(Context::retain(adapter.handle)?));
        Ok(Self { adapter, limits, dependent_launch, context })
    }

    /// As [`Check::check`], for a call that takes `bytes` of memory.
    pub fn check_allocation(
        &self,
        result: CUresult,
        call: &'static str,
        bytes: usize,
    ) -> Result<()> {
        match result {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(self.out_of_memory(bytes)),
            other => other.check(call),
        }
    }
}

impl Driver for Cuda {
    type Memory = Owned<CUdeviceptr>;
    type Program = Module;
    type Recording = Graph;
    type Stage = Pinned;
    type Stream = NonBlocking;

    const COMPILES_GROUP_SIZE: bool = false;
    const SMALL_CHUNK_BYTES: usize = 256 << 10;

    fn device(&self) -> &DeviceInfo {
        &self.adapter.info
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(self: &Arc<Self>, bytes: usize) -> Result<Self::Memory> {
        // SAFETY: the two calls are a pair, and queues keep what their work uses.
        unsafe {
            let allocate = |address: &mut _| {
                self.check_allocation(sys::cuMemAlloc_v2(address, bytes), "cuMemAlloc", bytes)
            };
            Owned::create(&self.context, allocate, sys::cuMemFree_v2)
        }
    }

    fn stage(self: &Arc<Self>, bytes: usize) -> Result<Pinned> {
        Pinned::new(self, bytes)
    }

    unsafe fn compile(
        self: &Arc<Self>,
        dispatch: &Dispatch,
        _bindings: usize,
        _binary: Option<&[u8]>,
    ) -> Result<Module> {
        Module::load(self, dispatch.kernel())
    }

    fn stream(self: &Arc<Self>) -> Result<NonBlocking> {
        NonBlocking::new(Arc::clone(self))
    }
}
