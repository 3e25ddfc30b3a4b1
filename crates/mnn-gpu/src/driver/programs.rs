//! The kernels that a device has compiled, and their binaries in the user's cache.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use mnn_core_api::{BinaryCache, Dispatch, Error, Fingerprint, Result};

use super::Driver;
use super::once_map::OnceMap;

pub(super) struct Programs<D: Driver> {
    compiled: OnceMap<Fingerprint, Compiled<D>>,
    cache: OnceLock<Arc<dyn BinaryCache>>,
    /// The part of a key that stands for the device.
    device: Fingerprint,
}

struct Compiled<D: Driver> {
    program: Arc<D::Program>,
    max_group_size: usize,
    in_cache: AtomicBool,
}

impl<D: Driver> Programs<D> {
    pub fn new(driver: &D) -> Self {
        let (info, version) = (driver.device(), env!("CARGO_PKG_VERSION"));
        let device =
            Fingerprint::of((version, info.api, &info.name, &info.driver, driver.compiler()));
        Self { compiled: OnceMap::new(), cache: OnceLock::new(), device }
    }

    pub fn use_cache(&self, cache: Arc<dyn BinaryCache>) {
        self.cache.get_or_init(|| cache);
    }

    pub fn len(&self) -> usize {
        self.compiled.len()
    }

    pub fn get(
        &self,
        driver: &Arc<D>,
        dispatch: &Dispatch,
        bindings: usize,
    ) -> Result<Arc<D::Program>> {
        Ok(Arc::clone(&self.compile(driver, dispatch, bindings)?.program))
    }

    /// Whatever goes wrong here only costs the next process some time.
    pub fn save(&self, driver: &Arc<D>, dispatch: &Dispatch, bindings: usize) {
        if let Some(cache) = self.cache.get()
            && let Ok(compiled) = self.compile(driver, dispatch, bindings)
            && !compiled.in_cache.swap(true, Ordering::Relaxed)
            && let Some(binary) = driver.binary(&compiled.program)
        {
            // SAFETY: the driver compiled it for what the key stands for.
            unsafe { cache.put(self.key(dispatch, bindings), binary) };
        }
    }

    fn compile(
        &self,
        driver: &Arc<D>,
        dispatch: &Dispatch,
        bindings: usize,
    ) -> Result<Arc<Compiled<D>>> {
        let (limits, group_size) = (driver.limits(), dispatch.group_size() as usize);
        if !(1..=limits.max_group_size).contains(&group_size) {
            return Err(driver.foreign("a group size beyond the device's limits"));
        }
        if bindings > limits.max_bindings {
            return Err(driver.foreign("more bindings than the device allows"));
        }
        let key = self.key(dispatch, bindings);
        let compiled = self.compiled.get(key, || -> Result<_> {
            // SAFETY: the cache gives only what `save` put under this key.
            let compile =
                |binary: Option<&[u8]>| unsafe { driver.compile(dispatch, bindings, binary) };
            // A driver may refuse its own binary after an update that kept its name.
            let loaded = self.cache.get().and_then(|cache| compile(Some(&cache.get(key)?)).ok());
            let in_cache = AtomicBool::new(loaded.is_some());
            let program = Arc::new(loaded.map_or_else(|| compile(None), Ok)?);
            Ok(Compiled { max_group_size: driver.max_group_size(&program)?, program, in_cache })
        })?;
        if group_size > compiled.max_group_size {
            return Err(Error::GroupTooLarge {
                api: driver.device().api,
                kernel: dispatch.kernel().name().into(),
                needed: group_size,
                limit: compiled.max_group_size,
            });
        }
        Ok(compiled)
    }

    fn key(&self, dispatch: &Dispatch, bindings: usize) -> Fingerprint {
        let group_size = D::COMPILES_GROUP_SIZE.then_some(dispatch.group_size());
        Fingerprint::of((self.device, dispatch.kernel().fingerprint(), bindings, group_size))
    }
}
