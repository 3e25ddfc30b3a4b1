//! One node, the contents of its memory, and what it must leave there.

use std::fmt;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use mnn_core::DataType;
use mnn_core::backend::{Image, Operand, StorageId, Target, VECTOR_BYTES};
use mnn_core::op::{Node, Op};

use super::geometry::CHANNELS;
use crate::array::Array;
use crate::reference;

/// Fills all memory that holds no value. As either float type it reads as NaN.
pub const POISON: u8 = 0xFF;

/// How a tensor lies in its storage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    /// An image that has its storage to itself.
    Image,
    /// An image that is some of the channels of a wider one.
    Slice,
    /// An image of four lanes a pixel, which in f16 is half a vector.
    Narrow,
    /// Pixels at a constant pitch, but with no alignment and no lanes to spare.
    Unaligned,
    /// Row-major, without padding.
    Dense,
    /// Row-major with the last axis outermost but one, as users supply images.
    Planar,
    /// Axes in a random order, some reversed, with gaps between elements.
    Scattered,
}

/// Draws the values and layouts of cases, from a seed.
pub struct Generator {
    pub rng: Rng,
    /// How the session under test stores floats.
    pub float: DataType,
    /// Whether the first input of each case gets some NaNs and infinities.
    pub special: bool,
    /// Whether images are [`Layout::Unaligned`], as the planner offers those of few channels.
    pub unaligned: bool,
}

/// A tensor of a case.
pub struct Placed {
    operand: Operand,
    layout: Layout,
    /// Those of an input, or what a scatter's output starts as. An axis of size 1 is broadcast.
    values: Option<Array>,
}

impl Generator {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// Values that the session can store exactly, so that no error is excused by their rounding.
    pub fn values(&mut self, dims: &[usize], range: [f64; 2]) -> Array {
        Array::uniform(&mut self.rng, dims, range).stored(self.float)
    }

    /// Multiples of `step`, of which there are few, so that there are ties.
    pub fn coarse(&mut self, dims: &[usize], range: [f64; 2], step: f64) -> Array {
        self.values(dims, range).map(|value| (value / step).round() * step + 0.0)
    }

    /// A number of channels that suits the layout of images.
    pub fn channels(&mut self) -> usize {
        self.pick(if self.unaligned { &[1, 1, 2, 3, 5] } else { &CHANNELS })
    }

    fn image_layout(&mut self) -> Layout {
        let aligned = self.pick(&[Layout::Image, Layout::Image, Layout::Slice]);
        if self.unaligned { Layout::Unaligned } else { aligned }
    }

    pub fn image_output(&mut self, dims: &[usize]) -> Placed {
        let layout = self.image_layout();
        self.output(dims, self.float, layout)
    }

    pub fn image(&mut self, values: Array) -> Placed {
        let layout = self.image_layout();
        self.input(values, self.float, layout)
    }

    pub fn input(&mut self, values: Array, dtype: DataType, layout: Layout) -> Placed {
        let output = self.output(&values.dims, dtype, layout);
        Placed { values: Some(values.stored(dtype)), ..output }
    }

    pub fn output(&mut self, dims: &[usize], dtype: DataType, layout: Layout) -> Placed {
        let (storage, lanes, rng) = (StorageId(0), dtype.lanes(), &mut self.rng);
        let mut operand = Operand::dense(storage, dtype, dims);
        let mut order: Vec<usize> = (0..dims.len()).collect();
        match layout {
            Layout::Dense => {}
            Layout::Planar if dims.len() < 3 => {}
            Layout::Image => operand = Operand::padded(storage, dtype, dims),
            Layout::Narrow => {
                let whole = [&dims[..3], &[Image::NARROW_PITCH]].concat();
                operand.strides = Operand::dense(storage, dtype, &whole).strides;
            }
            Layout::Unaligned => {
                let (mut wider, offset) = (dims.to_vec(), rng.usize(0..2) * rng.usize(1..4));
                wider[dims.len() - 1] += offset;
                operand =
                    Operand { dims: dims.into(), offset, ..Operand::dense(storage, dtype, &wider) };
            }
            Layout::Slice => {
                let (mut wider, offset) = (dims.to_vec(), lanes * rng.usize(1..3));
                wider[dims.len() - 1] += offset + lanes * rng.usize(0..3);
                operand = Operand {
                    dims: dims.into(),
                    offset,
                    ..Operand::padded(storage, dtype, &wider)
                };
            }
            Layout::Planar => {
                order[1..].rotate_right(1);
                order.iter().rev().fold(1, |stride, &axis| {
                    operand.strides[axis] = stride;
                    stride * dims[axis] as isize
                });
            }
            Layout::Scattered => {
                rng.shuffle(&mut order);
                operand.offset = rng.usize(0..5);
                order.iter().fold(rng.usize(1..3), |stride, &axis| {
                    let reversed = rng.u8(..4) == 0;
                    operand.strides[axis] = stride as isize * if reversed { -1 } else { 1 };
                    operand.offset += if reversed { stride * (dims[axis] - 1) } else { 0 };
                    stride * dims[axis] + rng.usize(0..2)
                });
            }
        }
        Placed { operand, layout, values: None }
    }

    pub fn case(&mut self, op: Op, mut inputs: Vec<Placed>, outputs: Vec<Placed>) -> Case {
        if let Some(first) = inputs[0].values.as_mut().filter(|_| self.special) {
            for special in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
                let position = self.rng.usize(..first.values.len());
                first.values[position] = special;
            }
        }
        Case::new(op, inputs, outputs)
    }
}

impl Placed {
    /// Elements from `start` on of a wider, padded tensor whose axes lie in `order`, outermost
    /// first. Unlike an image, it does not own the rest of its last vector.
    pub fn slice(dims: &[usize], dtype: DataType, order: &[usize], start: usize) -> Self {
        let mut wider: Vec<usize> = order.iter().map(|&axis| dims[axis]).collect();
        wider[dims.len() - 1] += start;
        let parent = Operand::padded(StorageId(0), dtype, &wider);
        let mut operand = Operand { dims: dims.into(), offset: start, ..parent.clone() };
        order.iter().zip(parent.strides).for_each(|(&axis, stride)| operand.strides[axis] = stride);
        Self { operand, layout: Layout::Scattered, values: None }
    }

    pub fn holding(self, values: Array) -> Self {
        Self { values: Some(values.stored(self.operand.dtype)), ..self }
    }

    /// Splits the last axis, which is contiguous, into one of `inner` elements and one around it.
    pub fn split_last(mut self, inner: usize) -> Self {
        let Operand { dims, strides, .. } = &mut self.operand;
        let last = dims.len() - 1;
        dims[last] /= inner;
        dims.push(inner);
        strides.insert(last, inner as isize);
        self
    }

    /// Repeats the tensor's axes of size 1 to make `dims`.
    pub fn broadcast(mut self, dims: &[usize]) -> Self {
        for axis in (0..dims.len()).filter(|&axis| self.operand.dims[axis] == 1) {
            self.operand.strides[axis] = 0;
        }
        self.operand.dims = dims.into();
        self
    }

    /// Adds a last axis that repeats each element.
    pub fn repeated(mut self, repeats: usize) -> Self {
        self.operand.dims.push(repeats);
        self.operand.strides.push(0);
        self.values.iter_mut().for_each(|values| values.dims.push(1));
        Self { layout: Layout::Scattered, ..self }
    }

    /// Every element, or zeros if there are no values.
    fn elements(&self) -> Array {
        Array::from_fn(&self.operand.dims, |i| {
            self.values.as_ref().map_or(0.0, |values| values.at(i))
        })
    }

    /// The first byte of each element of a view of `dims` that is laid out like this one.
    fn addresses(&self, dims: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let Operand { offset, strides, dtype, .. } = &self.operand;
        let addresses = Array::from_fn(dims, |index| {
            let steps = index.iter().zip(strides).map(|(&index, stride)| index as isize * stride);
            (offset.wrapping_add_signed(steps.sum()) * dtype.size()) as f64
        });
        addresses.values.into_iter().map(|address| address as usize)
    }

    /// The storage before the node runs.
    pub fn contents(&self) -> Vec<u8> {
        let mut storage = vec![POISON; self.operand.storage_bytes()];
        if let Some(values) = &self.values {
            let (bytes, size) = (values.encode(self.operand.dtype), self.operand.dtype.size());
            for (address, element) in self.addresses(&values.dims).zip(bytes.chunks(size)) {
                storage[address..][..size].copy_from_slice(element);
            }
        }
        storage
    }
}

pub struct Case {
    pub node: Node,
    pub inputs: Vec<Placed>,
    pub outputs: Vec<Placed>,
}

impl Case {
    fn new(op: Op, mut inputs: Vec<Placed>, mut outputs: Vec<Placed>) -> Self {
        for (storage, tensor) in inputs.iter_mut().chain(&mut outputs).enumerate() {
            tensor.operand.storage = StorageId(storage);
        }
        let operands = |tensors: &[Placed]| tensors.iter().map(|t| t.operand.clone()).collect();
        let node = Node::new("case", op, operands(&inputs), operands(&outputs));
        Self { node, inputs, outputs }
    }

    /// Whether the node is a fusion or has an unusual layout, which a creator is free to decline.
    pub fn is_optional(&self) -> bool {
        match &self.node.op {
            Op::Bottleneck(_) | Op::Squeeze(_) | Op::Concat => true,
            Op::Conv(conv) if conv.gated || conv.epilogue.residual => true,
            _ => {
                self.takes_images()
                    && !matches!(self.inputs[0].layout, Layout::Image | Layout::Slice)
            }
        }
    }

    /// Whether the device can read the input in the way that `target` prefers.
    pub fn suits(&self, target: &Target) -> bool {
        let input = &self.node.inputs[0];
        !target.prefer_images || input.storage_bytes() <= target.limits.max_image_bytes(input.dtype)
    }

    /// A measure of its size.
    pub fn elements(&self) -> usize {
        self.node.inputs.iter().chain(&self.node.outputs).map(Operand::len).sum()
    }

    fn takes_images(&self) -> bool {
        use Op::{Bottleneck, Conv, GlobalPool, Pool, Squeeze};
        matches!(self.node.op, Conv(_) | Bottleneck(_) | Squeeze(_) | Pool(_) | GlobalPool(_))
    }

    /// Runs the reference.
    pub fn expected(&self) -> Vec<Expected> {
        let inputs: Vec<Array> = self.inputs.iter().map(Placed::elements).collect();
        let inputs: Vec<&Array> = inputs.iter().collect();
        let dtypes: Vec<DataType> = self.node.inputs.iter().map(|input| input.dtype).collect();
        let before = self.outputs[0].values.clone().unwrap_or_else(|| self.outputs[0].elements());
        let results = reference::evaluate(&self.node.op, &inputs, &dtypes, &before);
        let mut expected: Vec<_> = (self.outputs.iter().zip(results))
            .map(|(output, values)| Expected::new(output, &values, self.takes_images()))
            .collect();
        if self.node.owns_vectors {
            let vectors = expected[0].writable.chunks_mut(VECTOR_BYTES);
            vectors.filter(|vector| vector.contains(&true)).for_each(|vector| vector.fill(true));
        }
        expected
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.node.op {
            Op::Resample(taps) => {
                write!(f, "Resample by {}×{} taps", taps.rows.count, taps.columns.count)?
            }
            op => write!(f, "{op:?}")?,
        }
        for (role, tensors) in [("reads", &self.inputs), ("writes", &self.outputs)] {
            for Placed { operand: Operand { dtype, dims, strides, offset, .. }, .. } in tensors {
                write!(f, "\n  {role} {dtype:?} {dims:?} with strides {strides:?} from {offset}")?;
            }
        }
        Ok(())
    }
}

/// What an output's storage must hold after the node has run.
pub struct Expected {
    values: Array,
    dtype: DataType,
    addresses: Vec<usize>,
    /// For each byte of the storage, whether the node may write it.
    writable: Vec<bool>,
}

impl Expected {
    /// An op that `takes_images` may overwrite the lanes that fill up a pixel's last vector.
    fn new(output: &Placed, values: &Array, takes_images: bool) -> Self {
        let Operand { dtype, dims, .. } = &output.operand;
        let dims = output.values.as_ref().map_or(dims.as_slice(), |before| &before.dims);
        let mut owned = dims.to_vec();
        if takes_images && *dtype != DataType::I32 && output.operand.image().is_some() {
            owned[3] = owned[3].next_multiple_of(dtype.lanes());
        }
        if takes_images && output.layout == Layout::Narrow {
            owned[3] = Image::NARROW_PITCH;
        }
        let mut writable = vec![false; output.operand.storage_bytes()];
        output.addresses(&owned).for_each(|address| writable[address..][..dtype.size()].fill(true));
        let addresses = output.addresses(dims).collect();
        Self { values: values.stored(*dtype), dtype: *dtype, addresses, writable }
    }

    pub fn check(&self, storage: &[u8]) -> Result<()> {
        let tolerance = match self.dtype {
            DataType::I32 => 0.0,
            // Tight enough to catch operands that were rounded to TF32 or to half.
            DataType::F32 => 5e-5,
            // A few roundings to half, but not a sum that is kept in half.
            DataType::F16 => 3e-3,
        };
        let element = |&address: &usize| &storage[address..][..self.dtype.size()];
        let bytes: Vec<u8> = self.addresses.iter().flat_map(element).copied().collect();
        let actual = Array::decode(&self.values.dims, self.dtype, &bytes);
        actual
            .check(&self.values, tolerance)
            .with_context(|| format!("in the {:?} output", self.dtype))?;
        let stray =
            storage.iter().zip(&self.writable).position(|(&byte, own)| !own && byte != POISON);
        ensure!(stray.is_none(), "it wrote byte {stray:?} of a storage, which is not its output's");
        Ok(())
    }
}
