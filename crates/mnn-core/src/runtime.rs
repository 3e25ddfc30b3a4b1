//! An open device, and what its sessions share.

use std::fmt;
use std::sync::Arc;

use mnn_core_api::{Api, Backend, DataType, DeviceInfo, Precision, Registry, Result, Target};

use crate::cache::Cache;
use crate::weights::WeightStore;
use crate::{Config, Model, RuntimeConfig, Session, drivers, tune};

/// An open device with its creators, weights and tuning results.
///
/// Clones share the device, the weights and the results, but each has a registry of its own.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) engine: Engine,
    /// The CPU backend, unless that is `engine`.
    pub(crate) fallback: Option<Engine>,
    pub(crate) cache: Arc<Cache>,
}

/// All that it takes to run nodes on one device.
#[derive(Clone)]
pub(crate) struct Engine {
    pub backend: Arc<dyn Backend>,
    pub registry: Registry,
    pub weights: Arc<WeightStore>,
}

impl Engine {
    fn new((backend, registry): (Arc<dyn Backend>, Registry)) -> Self {
        Self { weights: Arc::new(WeightStore::new(backend.clone())), backend, registry }
    }

    pub fn target(&self, precision: Precision, prefer_images: bool) -> Target {
        let limits = self.backend.limits().clone();
        let half = precision == Precision::F16 && limits.half_storage;
        Target { limits, float: if half { DataType::F16 } else { DataType::F32 }, prefer_images }
    }
}

impl Runtime {
    /// Opens the best real GPU, or the CPU backend if there is none.
    pub fn new() -> Result<Self> {
        Self::open(&RuntimeConfig::default())
    }

    /// Opens the device that `config` names.
    pub fn open(config: &RuntimeConfig) -> Result<Self> {
        let (backend, registry) = drivers::open(config)?;
        Self::with_backend(backend, registry, config)
    }

    /// Uses a backend of the caller's own. The API and device of `config` play no part.
    pub fn with_backend(
        backend: Arc<dyn Backend>,
        registry: Registry,
        config: &RuntimeConfig,
    ) -> Result<Self> {
        let is_cpu = backend.device().api == Api::Cpu;
        let fallback = (!is_cpu).then(|| mnn_cpu::open(config.threads)).transpose()?;
        let cache = Arc::new(Cache::open(config.cache_file.clone()));
        if config.cache_file.is_some() {
            backend.use_binary_cache(cache.clone());
        }
        Ok(Self {
            engine: Engine::new((backend, registry)),
            fallback: fallback.map(Engine::new),
            cache,
        })
    }

    /// The devices of every backend that is compiled in and has a working driver, then the CPU.
    pub fn devices() -> Vec<DeviceInfo> {
        drivers::devices()
    }

    /// The device that is open.
    pub fn device(&self) -> &DeviceInfo {
        self.engine.backend.device()
    }

    /// Its backend.
    pub fn backend(&self) -> &Arc<dyn Backend> {
        &self.engine.backend
    }

    /// Its creators.
    pub fn registry(&self) -> &Registry {
        &self.engine.registry
    }

    /// Its creators, to add to or replace. Sessions keep those that they were made with.
    pub fn registry_mut(&mut self) -> &mut Registry {
        &mut self.engine.registry
    }

    /// The creators of the CPU backend, which runs what the device declines. On that backend this
    /// is [`Runtime::registry_mut`].
    pub fn cpu_registry_mut(&mut self) -> &mut Registry {
        &mut self.fallback.as_mut().unwrap_or(&mut self.engine).registry
    }

    /// Makes a session. It plans when it learns the sizes of its inputs.
    pub fn session(&self, model: &Model, config: &Config) -> Result<Session> {
        Session::new(self.clone(), model.clone(), config.clone())
    }

    /// The bytes of all weights, arenas and [`DeviceBuffer`](crate::DeviceBuffer)s on the device.
    /// The CPU backend does not count them.
    pub fn allocated_bytes(&self) -> Option<usize> {
        self.backend().allocated_bytes()
    }

    /// Measures the bytes per second, read plus written, of a large dense copy kernel.
    pub fn copy_bandwidth(&self) -> Result<f64> {
        tune::copy_bandwidth(&self.engine)
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runtime").field("device", self.device()).finish_non_exhaustive()
    }
}
