//! A device behind a wrapper that lowers its limits, and that fails when a trial asks it to.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mnn_core::backend::{
    Access, Buffer, Command, Dispatch, Limits, Memory, Queue, Recording, Region, Work,
};
use mnn_core::{Backend, DeviceInfo, Error, Result, Runtime, RuntimeConfig};

/// The lesser of what Vulkan 1.1 and OpenCL 1.2 promise of every device. OpenCL promises no group
/// size, so that one is Vulkan's.
pub fn guaranteed(own: &Limits) -> Limits {
    Limits {
        max_buffer_bytes: 128 << 20,
        max_binding_bytes: 128 << 20,
        max_bindings: 4,
        max_group_size: 128,
        max_shared_bytes: 16 << 10,
        max_image_texels: own.max_image_texels.min(1 << 16),
        ..own.clone()
    }
}

/// Whether a device with `limits` could launch `dispatch` with so many bindings.
pub fn can_launch(limits: &Limits, dispatch: &Dispatch, bindings: usize) -> bool {
    dispatch.group_size() as usize <= limits.max_group_size
        && dispatch.shared_bytes() as usize <= limits.max_shared_bytes
        && bindings <= limits.max_bindings
}

/// What a trial sets and sees of the wrapper.
#[derive(Default)]
pub struct Faults {
    /// The name of each call so far.
    calls: Mutex<Vec<&'static str>>,
    /// The number of the call that fails, counting from 1.
    failing: AtomicUsize,
    /// Whether every call after that one fails too, as on a device that is lost.
    is_lasting: AtomicBool,
    /// The largest group that any kernel turns out to allow, unless it is 0.
    pub kernel_group_size: AtomicUsize,
    /// How many kernels were refused for that.
    pub refused_groups: AtomicUsize,
    buffers: Mutex<Vec<Weak<dyn Memory>>>,
}

impl Faults {
    /// Starts counting anew, and fails call `number`.
    pub fn fail(&self, number: usize, is_lasting: bool) {
        self.calls.lock().unwrap().clear();
        self.failing.store(number, SeqCst);
        self.is_lasting.store(is_lasting, SeqCst);
    }

    pub fn calls(&self) -> Vec<&'static str> {
        self.calls.lock().unwrap().clone()
    }

    pub fn live_buffers(&self) -> usize {
        self.buffers.lock().unwrap().iter().filter(|buffer| buffer.strong_count() > 0).count()
    }
}

/// A runtime with the creators and the device of `runtime`, but weights and tuning of its own.
pub fn wrap(runtime: &Runtime, limits: Limits) -> Result<(Runtime, Arc<Faults>)> {
    let faults = Arc::<Faults>::default();
    let wrapper = Restricted { inner: runtime.backend().clone(), limits, faults: faults.clone() };
    let registry = runtime.registry().clone();
    Ok((Runtime::with_backend(Arc::new(wrapper), registry, &RuntimeConfig::default())?, faults))
}

#[derive(Clone)]
struct Restricted {
    inner: Arc<dyn Backend>,
    limits: Limits,
    faults: Arc<Faults>,
}

impl Restricted {
    fn call(&self, call: &'static str) -> Result<()> {
        let mut calls = self.faults.calls.lock().unwrap();
        calls.push(call);
        let failing = self.faults.failing.load(SeqCst);
        let is_lost = self.faults.is_lasting.load(SeqCst) && calls.len() > failing;
        if calls.len() == failing || is_lost {
            return Err(Error::Driver { api: self.device().api, call, source: "injected".into() });
        }
        Ok(())
    }

    fn check_group(&self, dispatch: &Dispatch) -> Result<()> {
        let (needed, limit) = (dispatch.group_size() as usize, &self.faults.kernel_group_size);
        let limit = limit.load(SeqCst);
        if limit == 0 || needed <= limit {
            return Ok(());
        }
        self.faults.refused_groups.fetch_add(1, SeqCst);
        let (api, kernel) = (self.device().api, dispatch.kernel().name().into());
        Err(Error::GroupTooLarge { api, kernel, needed, limit })
    }

    fn require(&self, is_within: bool, what: &'static str) -> Result<()> {
        is_within.then_some(()).ok_or(Error::Foreign { api: self.device().api, what })
    }
}

impl Backend for Restricted {
    fn device(&self) -> &DeviceInfo {
        self.inner.device()
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        self.call("allocate")?;
        self.require(bytes <= self.limits.max_buffer_bytes, "a buffer beyond the lowered limit")?;
        let buffer = self.inner.allocate(bytes)?;
        self.faults.buffers.lock().unwrap().push(Arc::downgrade(&buffer));
        Ok(buffer)
    }

    fn compile(&self, dispatch: &Dispatch, accesses: &[Access]) -> Result<()> {
        self.call("compile")?;
        self.check_group(dispatch)?;
        self.inner.compile(dispatch, accesses)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.call("queue")?;
        Ok(Box::new(RestrictedQueue { inner: self.inner.queue()?, device: self.clone() }))
    }
}

struct RestrictedQueue {
    inner: Box<dyn Queue>,
    device: Restricted,
}

impl RestrictedQueue {
    fn check(&self, command: &Command) -> Result<()> {
        let limits = &self.device.limits;
        if let Work::Dispatch(dispatch) = &command.work {
            let fits = can_launch(limits, dispatch, command.bindings.len());
            self.device.require(fits, "a launch beyond the lowered limits")?;
            self.device.check_group(dispatch)?;
        }
        command.bindings.iter().try_for_each(|bound| {
            let most = match bound.access {
                Access::ReadImage(channel) => limits.max_image_bytes(channel),
                _ => limits.max_binding_bytes,
            };
            self.device.require(bound.region.size <= most, "a binding beyond the lowered limit")
        })
    }
}

impl Queue for RestrictedQueue {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        self.device.call("write")?;
        self.inner.write(destination, data)
    }

    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()> {
        self.device.call("copy")?;
        self.inner.copy(source, destination, bytes)
    }

    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()> {
        self.device.call("read")?;
        self.inner.read(source, data)
    }

    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        self.device.call("record")?;
        commands.iter().try_for_each(|command| self.check(command))?;
        // SAFETY: the contract is the same.
        unsafe { self.inner.record(commands) }
    }

    fn submit(&mut self, recording: &Recording) -> Result<()> {
        self.device.call("submit")?;
        self.inner.submit(recording)
    }

    fn wait(&mut self) -> Result<()> {
        self.device.call("wait")?;
        self.inner.wait()
    }

    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        self.device.call("time")?;
        self.inner.time(recording, repeats)
    }
}
