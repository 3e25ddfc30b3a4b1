//! Running one node in isolation, on tensors of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mnn_core_api::{Buffer, Candidate, DataType, Error, Node, Operand, Queue, Region, Result};
use rayon::prelude::*;

use super::timing::{self, Series};
use crate::commands::{self, Commands, Slots};
use crate::memory;
use crate::runtime::Engine;
use crate::weights::Resident;

/// Launches rotate over this many bytes of tensors, which is more than a GPU's cache holds.
const ROTATING_BYTES: usize = 256 << 20;
const MIN_SETS: usize = 4;
const MAX_SETS: usize = 64;

/// The elements after which random data repeats. The odd factor keeps rows from being alike.
const PATTERN_LEN: usize = 1021 * Region::ALIGNMENT;

/// What a pool of buffers holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Contents {
    Random(DataType),
    Outputs,
    Scratch,
}

/// Device memory that one node after another is timed in.
pub(crate) struct Bench<'a> {
    engine: &'a Engine,
    pub(super) queue: &'a mut dyn Queue,
    pools: HashMap<Contents, Vec<Buffer>>,
    memory_limit: Option<usize>,
}

/// Sets of tensors for one node. The next call for sets overwrites them.
pub(crate) struct Sets {
    node: Arc<str>,
    /// Without scratch, which depends on the candidate.
    pub(super) slots: Vec<Slots<Region>>,
}

impl<'a> Bench<'a> {
    pub fn new(engine: &'a Engine, queue: &'a mut dyn Queue, memory_limit: Option<usize>) -> Self {
        Self { engine, queue, pools: HashMap::new(), memory_limit }
    }

    /// Compiles in parallel, and says for each candidate whether its turn came before `deadline`.
    pub fn compile(
        &self,
        candidates: &[Candidate],
        deadline: Option<Instant>,
    ) -> Vec<Result<bool>> {
        let backend = &*self.engine.backend;
        let compile = |candidate| match deadline.is_none_or(|end| Instant::now() < end) {
            true => commands::compile(backend, candidate).map(|()| true),
            false => Ok(false),
        };
        candidates.par_iter().with_max_len(1).map(compile).collect()
    }

    /// Enough sets to defeat the caches, as far as the memory limit allows.
    pub fn rotating_sets(&mut self, node: &Node) -> Result<Sets> {
        let bytes = set_bytes(node).max(1);
        let wanted = ROTATING_BYTES.div_ceil(bytes).clamp(MIN_SETS, MAX_SETS);
        match self.memory_limit {
            Some(limit) if limit < bytes => {
                Err(Error::MemoryLimit { arena: bytes, weights: 0, limit })
            }
            Some(limit) => {
                self.pools.clear();
                self.sets(node, wanted.min(limit / bytes))
            }
            None => self.sets(node, wanted),
        }
    }

    /// The median time of one launch of a candidate.
    pub fn launch_time(&mut self, sets: &Sets, candidate: &Candidate) -> Result<Duration> {
        let weights = self.upload([candidate])?;
        let push = self.launcher(sets, candidate, &weights)?;
        timing::launch_time(self.queue, sets.slots.len(), push)
    }

    pub(super) fn upload<'c>(
        &mut self,
        candidates: impl IntoIterator<Item = &'c Candidate>,
    ) -> Result<Resident> {
        let wanted = candidates.into_iter().flat_map(|candidate| &candidate.constants);
        self.engine.weights.upload(self.queue, wanted, |_| Ok(()))
    }

    /// Records launches of a candidate on the first `launches` sets.
    pub(super) fn series(
        &mut self,
        sets: &Sets,
        candidate: &Candidate,
        weights: &Resident,
        launches: usize,
    ) -> Result<Series> {
        let push = self.launcher(sets, candidate, weights)?;
        Series::record(self.queue, launches, push)
    }

    /// A function that appends a launch on the set of a given number.
    fn launcher<'s>(
        &mut self,
        sets: &'s Sets,
        candidate: &'s Candidate,
        weights: &'s Resident,
    ) -> Result<impl Fn(&mut Commands, usize) -> Result<()> + use<'s>> {
        let scratch = self.regions(Contents::Scratch, &commands::scratch_sizes(candidate))?;
        Ok(move |commands: &mut Commands, set: usize| {
            let slots = Slots { scratch: scratch.clone(), ..sets.slots[set].clone() };
            commands.push(&sets.node, candidate, &slots, weights)
        })
    }

    pub(super) fn sets(&mut self, node: &Node, count: usize) -> Result<Sets> {
        let inputs = node.inputs.iter().map(|input| (Contents::Random(input.dtype), input));
        let outputs = node.outputs.iter().map(|output| (Contents::Outputs, output));
        let operands: Vec<_> = inputs.chain(outputs).collect();
        let mut sizes: HashMap<_, Vec<_>> = HashMap::new();
        for &(contents, operand) in operands.iter().cycle().take(count * operands.len()) {
            sizes.entry(contents).or_default().push(operand.storage_bytes());
        }
        let mut regions = HashMap::new();
        for (contents, sizes) in sizes {
            regions.insert(contents, self.regions(contents, &sizes)?.into_iter());
        }
        let set = |_| {
            let next = |(contents, _): &(Contents, _)| regions.get_mut(contents)?.next();
            let mut inputs: Vec<_> = operands.iter().filter_map(next).collect();
            Slots { outputs: inputs.split_off(node.inputs.len()), inputs, scratch: Vec::new() }
        };
        Ok(Sets { node: node.name.clone(), slots: (0..count).map(set).collect() })
    }

    /// Regions from the start of a pool, which is replaced if it is too small.
    fn regions(&mut self, contents: Contents, sizes: &[usize]) -> Result<Vec<Region>> {
        let pool = self.pools.entry(contents).or_default();
        if let Some(regions) = memory::carve(self.engine.backend.limits(), pool, sizes) {
            return Ok(regions);
        }
        pool.clear();
        let regions = memory::allocate_together(&*self.engine.backend, sizes)?;
        let firsts = regions.iter().filter(|region| region.offset == 0);
        let buffers: Vec<_> = firsts.map(|region| region.buffer.clone()).collect();
        if let Contents::Random(dtype) = contents {
            let pattern = random_pattern(dtype);
            for buffer in &buffers {
                memory::fill(self.queue, &Region::whole(buffer.clone()), &pattern)?;
            }
        }
        *pool = buffers;
        Ok(regions)
    }
}

/// The memory of one set of tensors.
pub(super) fn set_bytes(node: &Node) -> usize {
    node.inputs.iter().chain(&node.outputs).map(Operand::storage_bytes).sum()
}

/// Floats in `[−1, 1)`, or integers small enough to be valid indices.
fn random_pattern(dtype: DataType) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(0);
    let scale = if dtype == DataType::I32 { 4.0 } else { 1.0 };
    let values: Vec<_> = (0..PATTERN_LEN).map(|_| (2.0 * random.f32() - 1.0) * scale).collect();
    dtype.encode(&values)
}
