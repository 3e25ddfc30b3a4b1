//! A device, and one way of using it.

use std::sync::Arc;
use std::{env, fmt};

use anyhow::Result;
use fastrand::Rng;
use mnn_core::backend::{Fingerprint, Target};
use mnn_core::{Api, Config, DataType, DeviceInfo, Precision, Runtime, RuntimeConfig};

use crate::{restricted, simulator};

pub struct Setting {
    pub runtime: Runtime,
    pub precision: Precision,
    /// Whether kernels read through image objects where they can.
    pub images: bool,
    /// If `runtime` has only what every device is sure to have: the setting that has all.
    pub unrestricted: Option<Arc<Setting>>,
    seed: u64,
}

pub fn open(api: Api, index: usize) -> Result<Runtime> {
    let config = RuntimeConfig { api: Some(api), device: Some(index), ..Default::default() };
    Ok(Runtime::open(&config)?)
}

/// The same device without its optional features, and with the least limits of its API.
fn minimal(runtime: &Runtime) -> Result<Option<Runtime>> {
    let plain = match runtime.device().api {
        Api::OpenCl if !simulator::is_simulator(runtime.device()) => runtime.clone(),
        #[cfg(feature = "vulkan")]
        Api::Vulkan => {
            let (backend, registry) = mnn_vulkan::open_plain(runtime.device().index)?;
            Runtime::with_backend(backend, registry, &RuntimeConfig::default())?
        }
        _ => return Ok(None),
    };
    Ok(Some(restricted::wrap(&plain, restricted::guaranteed(plain.backend().limits()))?.0))
}

impl Setting {
    /// The settings that an open device has.
    pub fn all(runtime: &Runtime, seed: u64) -> Result<Vec<Arc<Self>>> {
        let has_images = runtime.backend().limits().max_image_texels > 0;
        let minimal = minimal(runtime)?;
        let mut settings = Vec::new();
        for images in [false, true].into_iter().filter(|&images| has_images || !images) {
            for precision in [Precision::F32, Precision::F16] {
                let setting = |runtime: &Runtime, unrestricted| {
                    Arc::new(Self {
                        runtime: runtime.clone(),
                        precision,
                        images,
                        unrestricted,
                        seed,
                    })
                };
                let full = setting(runtime, None);
                settings.push(Arc::clone(&full));
                settings.extend(minimal.as_ref().map(|minimal| setting(minimal, Some(full))));
            }
        }
        Ok(settings)
    }

    pub fn is_gpu(&self) -> bool {
        self.runtime.device().api != Api::Cpu
    }

    pub fn is_simulated(&self) -> bool {
        simulator::is_simulator(self.runtime.device())
    }

    /// Whether case `number` runs with every candidate. PoCL would need too long for all cases, and
    /// lavapipe runs the same kernels on them.
    pub fn forces_all(&self, number: usize) -> bool {
        let device = self.runtime.device();
        let is_pocl = device.api == Api::OpenCl && device.software && !self.is_simulated();
        !is_pocl
            || self.images
            || number.is_multiple_of(2)
            || env::var_os("MNN_EVERY_CASE").is_some()
    }

    /// How floats are stored, which is f32 at either precision on a device without half storage.
    pub fn float(&self) -> DataType {
        let half = self.precision == Precision::F16 && self.runtime.backend().limits().half_storage;
        if half { DataType::F16 } else { DataType::F32 }
    }

    pub fn target(&self) -> Target {
        let limits = self.runtime.backend().limits().clone();
        Target { limits, float: self.float(), prefer_images: self.images }
    }

    pub fn config(&self) -> Config {
        let Self { precision, images, .. } = *self;
        Config { precision, images, fallback: false, poison: true, ..Config::default() }
    }

    /// Random numbers that are the same for `purpose` on every device.
    pub fn rng(&self, purpose: &str) -> Rng {
        Rng::with_seed(Fingerprint::of((self.seed, purpose)).0 as u64)
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceInfo { api, index, .. } = self.runtime.device();
        let images = if self.images { "-image" } else { "" };
        let minimal = if self.unrestricted.is_some() { "-minimal" } else { "" };
        write!(f, "{api}:{index}/{}{images}{minimal}", self.precision)
    }
}
