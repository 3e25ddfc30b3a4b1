//! A device that runs the CPU backend's steps, with limits, faults and a clock that tests control.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use mnn_core::backend::{
    Access, Buffer, Command, HostBuffers, Limits, Memory, Queue, Recording, Region, Work,
};
use mnn_core::{Api, Backend, DeviceInfo, Error, Registry, Result, Runtime, RuntimeConfig};

const API: Api = Api::Other("mock");

/// The CPU backend.
pub fn cpu() -> Runtime {
    let config = RuntimeConfig { api: Some(Api::Cpu), threads: Some(2), ..Default::default() };
    Runtime::open(&config).unwrap()
}

/// What a test sees and sets of a mock device.
#[derive(Default)]
pub struct Probe {
    /// The calls so far that can fail.
    pub calls: AtomicUsize,
    /// The number of the call that fails, counting from 1.
    pub failing_call: AtomicUsize,
    /// The most bytes that can be allocated at once, unless it is 0.
    pub capacity: AtomicUsize,
    /// The device's clock in microseconds, which steps advance.
    pub clock: AtomicU64,
    pub allocations: AtomicUsize,
    pub recordings: AtomicUsize,
    /// The longest chain of commands in the last recording.
    pub depth: AtomicUsize,
    buffers: Mutex<Vec<Weak<dyn Memory>>>,
}

impl Probe {
    pub fn live_bytes(&self) -> usize {
        let buffers = self.buffers.lock().unwrap();
        buffers.iter().filter_map(Weak::upgrade).map(|buffer| buffer.size()).sum()
    }

    fn call(&self, call: &'static str) -> Result<()> {
        if self.calls.fetch_add(1, SeqCst) + 1 == self.failing_call.load(SeqCst) {
            return Err(Error::Driver { api: API, call, source: "injected".into() });
        }
        Ok(())
    }
}

pub struct Mock {
    pub probe: Arc<Probe>,
    pub limits: Limits,
    pub registry: Registry,
    /// Allocations are rounded up to a multiple of this.
    pub granule: usize,
    device: DeviceInfo,
    cpu: Arc<dyn Backend>,
}

impl Mock {
    pub fn new() -> Self {
        let cpu = cpu();
        Self {
            probe: Arc::default(),
            limits: cpu.backend().limits().clone(),
            registry: cpu.registry().clone(),
            granule: 1,
            device: DeviceInfo { api: API, ..cpu.device().clone() },
            cpu: cpu.backend().clone(),
        }
    }

    pub fn open(self) -> (Runtime, Arc<Probe>) {
        self.open_with(RuntimeConfig::default())
    }

    pub fn open_with(self, config: RuntimeConfig) -> (Runtime, Arc<Probe>) {
        let (probe, registry) = (self.probe.clone(), self.registry.clone());
        let config = RuntimeConfig { threads: Some(1), ..config };
        (Runtime::with_backend(Arc::new(self), registry, &config).unwrap(), probe)
    }
}

impl Backend for Mock {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        assert!(0 < bytes && bytes <= self.limits.max_buffer_bytes);
        self.probe.call("allocate")?;
        let capacity = self.probe.capacity.load(SeqCst);
        if capacity > 0 && self.probe.live_bytes() + bytes > capacity {
            return Err(Error::OutOfMemory { device: "mock".to_owned(), needed: bytes });
        }
        let buffer = self.cpu.allocate(bytes.next_multiple_of(self.granule))?;
        self.probe.allocations.fetch_add(1, SeqCst);
        self.probe.buffers.lock().unwrap().push(Arc::downgrade(&buffer));
        Ok(buffer)
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        self.probe.call("queue")?;
        let (probe, limits, memory) = (self.probe.clone(), self.limits.clone(), self.cpu.clone());
        Ok(Box::new(MockQueue { cpu: self.cpu.queue()?, memory, probe, limits }))
    }
}

struct MockQueue {
    cpu: Box<dyn Queue>,
    memory: Arc<dyn Backend>,
    probe: Arc<Probe>,
    limits: Limits,
}

impl MockQueue {
    /// The CPU backend cannot read what it writes, so with aliased bindings it gets copies.
    fn unaliased(&self, command: &Command) -> Vec<Command> {
        let (mut commands, mut main) = (Vec::new(), command.clone());
        let written = || command.bindings.iter().filter(|bound| bound.access == Access::Write);
        for bound in main.bindings.iter_mut().filter(|bound| bound.access != Access::Write) {
            if self.limits.aliased_bindings && written().any(|w| w.region.overlaps(&bound.region)) {
                let mut bindings = vec![bound.clone(), bound.clone()];
                bound.region = Region::whole(self.memory.allocate(bound.region.size).unwrap());
                (bindings[1].region, bindings[1].access) = (bound.region.clone(), Access::Write);
                let work = Work::Host(Arc::new(|buffers: HostBuffers<'_, '_>| {
                    buffers.writes[0].copy_from_slice(buffers.reads[0]);
                    Ok(())
                }));
                commands.push(Command { work, bindings, after: Vec::new() });
            }
        }
        commands.push(main);
        commands
    }
}

impl Queue for MockQueue {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        self.probe.call("write")?;
        self.cpu.write(destination, data)
    }

    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()> {
        self.probe.call("read")?;
        self.cpu.read(source, data)
    }

    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()> {
        self.probe.call("copy")?;
        self.cpu.copy(source, destination, bytes)
    }

    /// Runs each command as early as it may, and later ones first, so that a missing wait shows.
    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        self.probe.call("record")?;
        self.probe.recordings.fetch_add(1, SeqCst);
        let mut depths: Vec<usize> = Vec::new();
        for command in commands {
            for region in command.bindings.iter().map(|bound| &bound.region) {
                assert!(region.size <= self.limits.max_binding_bytes);
                assert_eq!(region.offset % Region::ALIGNMENT, 0);
                let reach = self.limits.max_image_bytes(mnn_core::DataType::F32);
                assert!(region.size > reach || region.offset + region.size <= reach);
            }
            depths
                .push(1 + command.after.iter().map(|&earlier| depths[earlier]).max().unwrap_or(0));
        }
        self.probe.depth.store(depths.iter().copied().max().unwrap_or(0), SeqCst);
        let mut order: Vec<_> = (0..commands.len()).rev().collect();
        order.sort_by_key(|&index| depths[index]);
        let reordered: Vec<_> =
            order.into_iter().flat_map(|index| self.unaliased(&commands[index])).collect();
        // SAFETY: these are the caller's commands, with its regions or copies of them.
        unsafe { self.cpu.record(&reordered) }
    }

    fn submit(&mut self, recording: &Recording) -> Result<()> {
        self.probe.call("submit")?;
        self.cpu.submit(recording)
    }

    fn wait(&mut self) -> Result<()> {
        self.probe.call("wait")
    }

    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        self.probe.call("time")?;
        let start = self.probe.clock.load(SeqCst);
        self.cpu.submit(recording)?;
        Ok(Duration::from_micros(self.probe.clock.load(SeqCst) - start) * repeats)
    }
}
