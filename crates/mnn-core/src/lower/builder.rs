//! The program under construction, and constant folding.

use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use mnn_core_api::op::MAX_RANK;
use mnn_core_api::{DataType, Fingerprint, Node, Op, Operand, StorageId, Tensor, VECTOR_BYTES};
use mnn_model::limits;
use smallvec::SmallVec;

use super::constant::zeros;
use super::fault::{Fault, Result, ensure};
use super::join::Join;
use super::pad::ZeroPadding;
use super::view::{View, product};
use crate::program::{Constant, Program, Storage};

/// A primitive of at most this many elements always folds, so shape arithmetic never runs out.
const SMALL_FOLD: usize = 64;
/// A primitive of more elements than this is left to the device.
const LARGEST_FOLD: usize = 1 << 20;
/// Elements that one lowering may spend on folding, and again on tables.
const BUDGET: usize = 1 << 25;
/// Primitives in a program.
const MAX_NODES: usize = 2 * limits::NODES;

/// What is known about a storage.
pub(super) struct StorageInfo {
    pub dtype: DataType,
    pub bytes: usize,
    pub contents: Option<Arc<Tensor>>,
    /// Of the contents, if the model holds them. Others are hashed only if they are kept.
    pub fingerprint: Option<Fingerprint>,
    /// See [`Storage::channels`].
    pub channels: Option<usize>,
}

pub(super) struct Builder {
    storages: Vec<StorageInfo>,
    nodes: Vec<Node>,
    /// The type of new float storages.
    pub float: DataType,
    /// The name of the graph's node that is being lowered.
    name: Arc<str>,
    /// Whether that node's results go on to an image op.
    pub wants_image: bool,
    /// Whether primitives run now instead of joining the program.
    is_folding: bool,
    fold_budget: usize,
    /// Apart from that of folding, which is optional and must not starve what is not.
    table_budget: usize,
    /// The copy of each view that was needed as an image.
    pub images: HashMap<Operand, Operand>,
    /// The storages that hold another view surrounded by zeros.
    pub zero_paddings: HashMap<StorageId, ZeroPadding>,
    /// The latest concatenation with each first part, axis and type.
    pub joins: HashMap<(Operand, usize, DataType), Join>,
}

impl Builder {
    pub fn new(float: DataType) -> Self {
        Self {
            storages: Vec::new(),
            nodes: Vec::new(),
            float,
            name: Arc::default(),
            wants_image: false,
            is_folding: false,
            fold_budget: BUDGET,
            table_budget: BUDGET,
            images: HashMap::new(),
            zero_paddings: HashMap::new(),
            joins: HashMap::new(),
        }
    }

    /// Begins one of the graph's nodes.
    pub fn start(&mut self, name: Arc<str>, wants_image: bool) {
        self.name = name;
        self.wants_image = wants_image;
    }

    pub fn storage(&self, view: &Operand) -> &StorageInfo {
        &self.storages[view.storage.0]
    }

    pub fn add_storage(&mut self, storage: StorageInfo) -> StorageId {
        self.storages.push(storage);
        StorageId(self.storages.len() - 1)
    }

    /// Gives `view` a new storage, which primitives must then write.
    pub fn allocate(&mut self, view: Operand, channels: Option<usize>) -> Result<Operand> {
        let dtype = view.dtype;
        let bytes = if view.is_empty() { VECTOR_BYTES } else { view.storage_bytes() };
        let len = bytes / dtype.size();
        ensure!(
            len <= limits::ELEMENTS,
            "a tensor of dims {:?} takes {len} elements with its padding, but the limit is {}; \
             use a smaller batch or input size",
            view.dims,
            limits::ELEMENTS
        );
        let contents = if self.is_folding {
            self.spend_on_fold(len)?;
            Some(Arc::new(zeros(dtype, len)))
        } else {
            None
        };
        let storage = StorageInfo { dtype, bytes, contents, fingerprint: None, channels };
        Ok(Operand { storage: self.add_storage(storage), ..view })
    }

    /// Accounts for a table that the host must make, and whose size the model's does not bound.
    pub fn spend(&mut self, elements: usize) -> Result<()> {
        withdraw(&mut self.table_budget, elements)
    }

    fn spend_on_fold(&mut self, elements: usize) -> Result<()> {
        if elements > LARGEST_FOLD {
            return Err(Fault::OverBudget);
        }
        withdraw(&mut self.fold_budget, elements)
    }

    /// Runs `lower`, which reads only `inputs`. If those are constant, so are its results, unless
    /// they are too large.
    pub fn folding<T>(
        &mut self,
        inputs: &[&Operand],
        lower: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if !self.is_folding && inputs.iter().all(|input| self.is_constant(input)) {
            self.is_folding = true;
            let folded = self.in_f32(&lower);
            self.is_folding = false;
            if !matches!(folded, Err(Fault::OverBudget)) {
                return folded;
            }
        }
        lower(self)
    }

    /// Runs `lower` with new floats stored as f32.
    pub fn in_f32<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let float = mem::replace(&mut self.float, DataType::F32);
        let result = lower(self);
        self.float = float;
        result
    }

    /// Adds a primitive to the program, or runs it if folding. It is dropped if it has no work.
    pub fn emit(&mut self, op: Op, inputs: Vec<Operand>, outputs: Vec<Operand>) -> Result<()> {
        if outputs.iter().all(Operand::is_empty) {
            return Ok(());
        }
        for operand in inputs.iter().chain(&outputs) {
            ensure!(!operand.is_empty(), "a tensor of dims {:?} is empty", operand.dims);
            ensure!(operand.rank() <= MAX_RANK, "it needs a view of over {MAX_RANK} axes");
        }
        let node = Node::new(self.name.clone(), op, inputs, outputs);
        if self.is_folding {
            return self.evaluate(&node);
        }
        ensure!(self.nodes.len() < MAX_NODES, "the model needs over {MAX_NODES} steps");
        self.nodes.push(node);
        Ok(())
    }

    pub fn copy(&mut self, from: &Operand, to: &Operand) -> Result<()> {
        self.emit(Op::Copy, vec![from.clone()], vec![to.clone()])
    }

    fn evaluate(&mut self, node: &Node) -> Result<()> {
        // The extra axis of a gather or a scatter is addressed, not walked.
        let walked = if matches!(node.op, Op::Gather) { &node.outputs[0] } else { &node.inputs[0] };
        self.spend_on_fold(product(&walked.dims))?;

        let taken = node.outputs.iter().map(|view| self.storages[view.storage.0].contents.take());
        let mut written: SmallVec<Arc<Tensor>, 2> = taken.flatten().collect();
        let read = node.inputs.iter().filter_map(|view| self.storage(view).contents.as_deref());
        let inputs: SmallVec<&[u8], 4> = read.map(Tensor::bytes).collect();
        let mut outputs: SmallVec<&mut [u8], 2> =
            written.iter_mut().map(|tensor| Arc::make_mut(tensor).bytes_mut()).collect();
        let result = mnn_cpu::evaluate(node, &inputs, &mut outputs);
        drop((inputs, outputs));
        for (view, tensor) in node.outputs.iter().zip(written) {
            self.storages[view.storage.0].contents = Some(tensor);
        }
        result.map_err(|error| Fault::Invalid(error.to_string()))
    }

    /// The program, without the nodes and storages that `outputs` do not depend on.
    pub fn finish(mut self, mut inputs: Vec<Operand>, mut outputs: Vec<Operand>) -> Program {
        let mut live = vec![false; self.storages.len()];
        for view in inputs.iter().chain(&outputs) {
            live[view.storage.0] = true;
        }
        self.nodes.reverse();
        self.nodes.retain(|node| {
            let needed = node.outputs.iter().any(|view| live[view.storage.0]);
            for view in node.inputs.iter().chain(&node.outputs) {
                live[view.storage.0] |= needed;
            }
            needed
        });
        self.nodes.reverse();

        let mut storages = Vec::new();
        let mut ids = Vec::with_capacity(live.len());
        for (info, live) in self.storages.into_iter().zip(live) {
            ids.push(StorageId(storages.len()));
            if live {
                let StorageInfo { dtype, bytes, channels, .. } = info;
                storages.push(Storage { dtype, bytes, channels, constant: info.constant() });
            }
        }
        let operands =
            self.nodes.iter_mut().flat_map(|node| node.inputs.iter_mut().chain(&mut node.outputs));
        for view in operands.chain(&mut inputs).chain(&mut outputs) {
            view.storage = ids[view.storage.0];
        }
        Program { storages, nodes: self.nodes, inputs, outputs }
    }
}

fn withdraw(budget: &mut usize, elements: usize) -> Result<()> {
    if elements > SMALL_FOLD {
        *budget = budget.checked_sub(elements).ok_or(Fault::OverBudget)?;
    }
    Ok(())
}

impl StorageInfo {
    pub fn constant(&self) -> Option<Constant> {
        let tensor = self.contents.clone()?;
        let fingerprint = self.fingerprint.unwrap_or_else(|| Fingerprint::of(tensor.bytes()));
        Some(Constant { tensor, fingerprint })
    }
}
