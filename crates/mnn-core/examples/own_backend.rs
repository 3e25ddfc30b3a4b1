//! Adds a device of your own: here a toy, whose memory is a vector and whose one op is global
//! average pooling. The CPU backend runs whatever it declines.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use mnn_core::backend::{
    Access, Binding, Buffer, Candidate, Command, HostBuffers, Limits, Memory, Queue, Recording,
    Region, Slot, Step, Target, Work,
};
use mnn_core::op::{Activation, Node, Op, OpKind, PoolKind};
use mnn_core::{
    Api, Backend, Config, DataType, DeviceInfo, Error, Execution, GraphBuilder, Registry, Result,
    Runtime, RuntimeConfig, Tensor,
};

const API: Api = Api::Other("toy");

fn main() -> Result<()> {
    let mut registry = Registry::default();
    registry.register(OpKind::GlobalPool, global_average);
    let runtime = Runtime::with_backend(Arc::new(Toy::new()), registry, &RuntimeConfig::default())?;

    let mut graph = GraphBuilder::new();
    let image = graph.input("image", &[1, 2, 1, 2]);
    let positive = graph.activate(image, Activation::RELU);
    let means = graph.global_pool(positive, PoolKind::Average);
    let mut session = runtime.session(&graph.build(&[means])?, &Config::default())?;
    let outputs = session.run(&[Tensor::new([1, 2, 1, 2], vec![1.0, 3.0, -8.0, 10.0])?])?;

    assert_eq!(outputs[0].as_f32(), Some(&[2.0, 5.0][..]));
    let on_toy: Vec<_> = session.report()?.nodes.into_iter().filter(|n| !n.cpu_fallback).collect();
    assert_eq!(on_toy[0].candidate, "toy average");
    println!("{:?}, with {} on the toy", outputs[0], on_toy[0].name);
    Ok(())
}

fn global_average(node: &Node, _: &Target) -> Option<Box<dyn Execution>> {
    let Op::GlobalPool(PoolKind::Average) = node.op else { return None };
    let (from, to) = (node.inputs[0].image()?, node.outputs[0].image()?);
    let work = Work::Host(Arc::new(move |buffers: HostBuffers<'_, '_>| {
        let (input, pixels) = (DataType::F32.decode(buffers.reads[0]), from.height * from.width);
        for (item, channel) in (0..to.batch).flat_map(|n| (0..to.channels).map(move |c| (n, c))) {
            let value = |pixel| input[from.offset + (item * pixels + pixel) * from.pitch + channel];
            let mean = (0..pixels).map(value).sum::<f32>() / pixels as f32;
            let position = (to.offset + item * to.pitch + channel) * size_of::<f32>();
            buffers.writes[0][position..][..size_of::<f32>()].copy_from_slice(&mean.to_ne_bytes());
        }
        Ok(())
    }));
    let bindings = vec![
        Binding { slot: Slot::Input(0), access: Access::Read },
        Binding { slot: Slot::Output(0), access: Access::Write },
    ];
    let steps = vec![Step { work, bindings }];
    Some(Box::new(Candidate { name: "toy average".to_owned(), steps, ..Default::default() }))
}

struct Toy {
    device: DeviceInfo,
    limits: Limits,
}

impl Toy {
    fn new() -> Self {
        let (name, driver) = ("Toy".to_owned(), "1.0".to_owned());
        let limits = Limits {
            max_buffer_bytes: 1 << 30,
            max_binding_bytes: 1 << 30,
            max_bindings: 4,
            max_group_size: 128,
            max_shared_bytes: 16 << 10,
            max_image_texels: 0,
            compute_units: 1,
            half_storage: false,
            aliased_bindings: false,
            unaligned_pixels: false,
        };
        Self { device: DeviceInfo { api: API, index: 0, name, driver, software: false }, limits }
    }
}

impl Backend for Toy {
    fn device(&self) -> &DeviceInfo {
        &self.device
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, bytes: usize) -> Result<Buffer> {
        Ok(Arc::new(ToyMemory { size: bytes, bytes: Mutex::new(vec![0; bytes]) }))
    }

    fn queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(ToyQueue))
    }
}

#[derive(Debug)]
struct ToyMemory {
    size: usize,
    bytes: Mutex<Vec<u8>>,
}

impl Memory for ToyMemory {
    fn size(&self) -> usize {
        self.size
    }
}

/// The whole allocation, if `region` is the toy's and holds `len` bytes.
fn lock(region: &Region, len: usize) -> Result<MutexGuard<'_, Vec<u8>>> {
    let bytes = region.memory::<ToyMemory>(len).and_then(|memory| memory.bytes.lock().ok());
    bytes.ok_or(foreign("this region"))
}

fn contents(region: &Region, len: usize) -> Result<Vec<u8>> {
    Ok(lock(region, len)?[region.offset..][..len].to_vec())
}

fn foreign(what: &'static str) -> Error {
    Error::Foreign { api: API, what }
}

/// Does all work at once and in order, so there is never anything to wait for.
struct ToyQueue;

impl Queue for ToyQueue {
    fn write(&mut self, destination: &Region, data: &[u8]) -> Result<()> {
        lock(destination, data.len())?[destination.offset..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read(&mut self, source: &Region, data: &mut [u8]) -> Result<()> {
        data.copy_from_slice(&contents(source, data.len())?);
        Ok(())
    }

    fn copy(&mut self, source: &Region, destination: &Region, bytes: usize) -> Result<()> {
        self.write(destination, &contents(source, bytes)?)
    }

    unsafe fn record(&mut self, commands: &[Command]) -> Result<Recording> {
        Ok(Box::new(commands.to_vec()))
    }

    fn submit(&mut self, recording: &Recording) -> Result<()> {
        for command in recording.downcast_ref::<Vec<Command>>().ok_or(foreign("this recording"))? {
            let (Work::Host(step), [from, to]) = (&command.work, &command.bindings[..]) else {
                return Err(foreign("this step"));
            };
            let input = contents(&from.region, from.region.size)?;
            let mut output = contents(&to.region, to.region.size)?;
            step(HostBuffers { reads: &[&input], writes: &mut [&mut output] })?;
            self.write(&to.region, &output)?;
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(())
    }

    fn time(&mut self, recording: &Recording, repeats: u32) -> Result<Duration> {
        let start = Instant::now();
        (0..repeats).try_for_each(|_| self.submit(recording))?;
        Ok(start.elapsed())
    }
}
