//! Running a node on the CPU backend in the middle of another device's plan.

use mnn_core_api::{DataType, Node, Operand, Queue, Recording, Region, Result, StorageId};

use super::Task;
use crate::commands::{Commands, Slots, scratch_sizes};
use crate::memory;
use crate::runtime::Engine;

/// `node` as the CPU backend sees it: in f32, with the same element positions, and with each
/// operand in a copy of its own.
pub(super) fn widened(node: &Node) -> Node {
    let mut node = node.clone();
    for (index, operand) in node.inputs.iter_mut().chain(&mut node.outputs).enumerate() {
        operand.storage = StorageId(index);
        operand.dtype = wide(operand.dtype);
    }
    node
}

fn wide(dtype: DataType) -> DataType {
    if dtype == DataType::F16 { DataType::F32 } else { dtype }
}

/// A declined node, with the copies that it takes.
pub(crate) struct Fallback {
    queue: Box<dyn Queue>,
    recording: Recording,
    /// The inputs, then the outputs.
    mirrors: Vec<Mirror>,
    inputs: usize,
}

/// An operand's storage on the device, and its copy on the CPU backend.
struct Mirror {
    dtype: DataType,
    device: Region,
    cpu: Region,
    /// Has the size of `cpu`.
    staging: Vec<u8>,
}

impl Fallback {
    pub(super) fn new(cpu: &Engine, task: &Task, device: Slots<Region>) -> Result<Self> {
        let mirror = |(operand, device): (&Operand, Region)| {
            let dtype = operand.dtype;
            let bytes = device.size / dtype.size() * wide(dtype).size();
            let cpu = Region::whole(cpu.backend.allocate(bytes)?);
            Ok(Mirror { dtype, device, cpu, staging: vec![0; bytes] })
        };
        let operands = task.node.inputs.iter().chain(&task.node.outputs);
        let mirrors = operands.zip(device.inputs.into_iter().chain(device.outputs)).map(mirror);
        let mirrors = mirrors.collect::<Result<Vec<_>>>()?;

        let (inputs, outputs) = mirrors.split_at(task.node.inputs.len());
        let regions =
            |mirrors: &[Mirror]| mirrors.iter().map(|mirror| mirror.cpu.clone()).collect();
        let scratch = memory::allocate_together(&*cpu.backend, &scratch_sizes(&task.candidate))?;
        let slots = Slots { inputs: regions(inputs), outputs: regions(outputs), scratch };
        let mut queue = cpu.backend.queue()?;
        let weights = cpu.weights.upload(&mut *queue, &task.candidate.constants, |_| Ok(()))?;
        let mut commands = Commands::default();
        commands.push(&task.node.name, &task.candidate, &slots, &weights)?;
        let recording = commands.record(&mut *queue)?;
        Ok(Self { queue, recording, inputs: inputs.len(), mirrors })
    }

    pub fn run(&mut self, device: &mut dyn Queue) -> Result<()> {
        // Outputs come too: other nodes may have written the rest of their storages.
        for mirror in &mut self.mirrors {
            let stored = &mut mirror.staging[..mirror.device.size];
            device.read(&mirror.device, stored)?;
            match mirror.dtype {
                DataType::F16 => {
                    let floats = DataType::F16.decode(stored);
                    self.queue.write(&mirror.cpu, bytemuck::cast_slice(&floats))?;
                }
                _ => self.queue.write(&mirror.cpu, stored)?,
            }
        }
        self.queue.submit(&self.recording)?;
        for mirror in &mut self.mirrors[self.inputs..] {
            self.queue.read(&mirror.cpu, &mut mirror.staging)?;
            match mirror.dtype {
                DataType::F16 => {
                    let floats = DataType::F32.decode(&mirror.staging);
                    device.write(&mirror.device, &DataType::F16.encode(&floats))?;
                }
                _ => device.write(&mirror.device, &mirror.staging)?,
            }
        }
        Ok(())
    }
}
