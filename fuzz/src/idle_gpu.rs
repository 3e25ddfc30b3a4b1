//! A GPU that runs nothing, so that the GPU backends' planning is reached without a driver.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use mnn_core::backend::{
    Buffer, Code, Command, Fingerprint, Kernel, Limits, Memory, Queue, Recording, Region,
};
use mnn_core::{Api, Backend, DeviceInfo, Registry, Result, Runtime, RuntimeConfig};
use mnn_kernels::Variant;

use crate::load_and_plan::CPU;

/// Plans with the GPU creators, but computes nothing.
pub static IDLE_GPU: LazyLock<Runtime> = LazyLock::new(|| open(128 << 20));

/// The same with small bindings, so that nodes are split within the fuzzer's memory limit.
pub(crate) static SMALL_GPU: LazyLock<Runtime> = LazyLock::new(|| open(1 << 20));

fn open(max_binding_bytes: usize) -> Runtime {
    let limits = Limits {
        max_buffer_bytes: 1 << 30,
        max_binding_bytes,
        max_bindings: 4,
        max_group_size: 256,
        max_shared_bytes: 32 << 10,
        compute_units: 8,
        half_storage: true,
        aliased_bindings: true,
        unaligned_pixels: true,
        ..CPU.backend().limits().clone()
    };
    let device = DeviceInfo { api: Api::Other("idle"), ..CPU.device().clone() };
    let mut registry = Registry::default();
    mnn_gpu::register(&mut registry, Idle);
    let config = RuntimeConfig { threads: Some(1), ..RuntimeConfig::default() };
    Runtime::with_backend(Arc::new(IdleGpu { device, limits }), registry, &config)
        .expect("the CPU backend opens")
}

struct IdleGpu {
    device: DeviceInfo,
    limits: Limits,
}

impl Backend for IdleGpu {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        assert!(bytes <= self.limits.max_buffer_bytes);
        Ok(Arc::new(Size(bytes)))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(Idle))
    }
}

#[derive(Debug)]
struct Size(usize);

impl Memory for Size {
    fn size(&self) -> usize {
        self.0
    }
}

struct Idle;

impl mnn_gpu::Library for Idle {
    fn kernel(&self, variant: &Variant) -> Option<Kernel> {
        Some(Kernel::new(variant.name(), Fingerprint::of(variant.name()), || Code::SpirV(vec![])))
    }
}

impl Queue for Idle {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        assert!(destination.memory::<Size>(data.len()).is_some());
        Ok(())
    }

    fn copy(&mut self, _: &Region, _: &Region, _: usize) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, _: &Region, _: &mut [u8]) -> Result<()> {
        Ok(())
    }

    #[expect(unsafe_code, reason = "the trait declares it so")]
    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        for bound in commands.iter().flat_map(|command| &command.bindings) {
            assert!(bound.region.memory::<Size>(0).is_some(), "{bound:?} is outside its buffer");
        }
        Ok(Box::new(()))
    }

    fn submit(&mut self, _: &Recording) -> Result<()> {
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn time(&mut self, _: &Recording, _: u32) -> Result<Duration> {
        Ok(Duration::ZERO)
    }
}
