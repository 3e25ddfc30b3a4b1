//! Making constants, and reading the values of those that are known.

use std::sync::Arc;

use mnn_core_api::op::Scalar;
use mnn_core_api::{
    DataType, Fingerprint, Node, Op, Operand, StorageId, Tensor, TensorData, Weights,
};
use mnn_model::ConstantTensor;
use smallvec::SmallVec;

use super::builder::{Builder, StorageInfo};
use super::fault::{Result, bail, ensure};
use super::view::{self, View};
use crate::memory::whole_vectors;

/// The most numbers that lowering reads from one tensor.
pub(super) const LONGEST_LIST: usize = 4096;

/// A short list of numbers that determines a shape.
pub(super) type Ints = SmallVec<i32, 8>;

fn flat(data: impl Into<TensorData>, len: usize) -> Tensor {
    Tensor::new([len], data).expect("the caller counted the elements")
}

pub(super) fn zeros(dtype: DataType, len: usize) -> Tensor {
    match dtype {
        DataType::I32 => flat(vec![0i32; len], len),
        DataType::F32 | DataType::F16 => flat(vec![0f32; len], len),
    }
}

/// The elements that `view` sees in `storage`, in row-major order.
fn elements(view: &Operand, storage: &Tensor) -> Tensor {
    let mut dense = zeros(view.dtype, view.len());
    if view.is_contiguous() {
        let bytes = dense.bytes_mut();
        bytes.copy_from_slice(&storage.bytes()[view.offset * view.dtype.size()..][..bytes.len()]);
    } else {
        let outputs = vec![Operand::dense(StorageId(view.storage.0 + 1), view.dtype, &view.dims)];
        let node = Node::new("", Op::Copy, vec![view.clone()], outputs);
        mnn_cpu::evaluate(&node, &[storage.bytes()], &mut [dense.bytes_mut()])
            .expect("the CPU backend copies any view that lies within its storage");
    }
    dense
}

impl Builder {
    fn add_constant(&mut self, tensor: Arc<Tensor>, fingerprint: Option<Fingerprint>) -> Operand {
        let dtype = tensor.dtype();
        let view = Operand::dense(StorageId(0), dtype, tensor.dims());
        let bytes = whole_vectors(tensor.bytes().len());
        let info =
            StorageInfo { dtype, bytes, contents: Some(tensor), fingerprint, channels: None };
        Operand { storage: self.add_storage(info), ..view }
    }

    pub(super) fn constant(&mut self, tensor: Tensor) -> Operand {
        self.add_constant(Arc::new(tensor), None)
    }

    /// A constant that the model holds. It is neither copied nor hashed again.
    pub(super) fn stored(&mut self, constant: &ConstantTensor) -> Operand {
        self.add_constant(constant.tensor().clone(), Some(constant.fingerprint()))
    }

    /// A constant of one axis.
    pub(super) fn vector<T>(&mut self, values: impl Iterator<Item = T>) -> Operand
    where
        Vec<T>: Into<TensorData>,
    {
        let values: Vec<T> = values.collect();
        let len = values.len();
        self.constant(flat(values, len))
    }

    /// A constant of no axes.
    pub(super) fn float_scalar(&mut self, value: f32) -> Operand {
        self.vector([value].into_iter()).selected(0, 0)
    }

    /// A constant of no axes.
    pub(super) fn int_scalar(&mut self, value: i32) -> Operand {
        self.vector([value].into_iter()).selected(0, 0)
    }

    /// A constant of no axes, and of the kind of `like`.
    pub(super) fn scalar_like(&mut self, like: &Operand, value: f32) -> Operand {
        if like.is_float() { self.float_scalar(value) } else { self.int_scalar(value as i32) }
    }

    pub(super) fn is_constant(&self, view: &Operand) -> bool {
        self.storage(view).contents.is_some() || view.is_empty()
    }

    /// The value of a constant view that repeats one element.
    pub(super) fn uniform(&self, view: &Operand) -> Option<Scalar> {
        let contents = self.storage(view).contents.as_ref()?;
        let single = |(&dim, &stride): (&usize, &isize)| dim == 1 || (dim > 1 && stride == 0);
        view.dims.iter().zip(&view.strides).all(single).then(|| match contents.data() {
            TensorData::F32(values) => Scalar::Float(values[view.offset]),
            TensorData::I32(values) => Scalar::Int(values[view.offset]),
        })
    }

    /// The elements of a view that determines a shape.
    pub(super) fn values(&mut self, view: &Operand) -> Result<TensorData> {
        if view.is_empty() {
            return Ok(zeros(view.dtype, 0).into_data());
        }
        ensure!(view.len() <= LONGEST_LIST, "{} numbers are too many for a shape", view.len());
        self.spend(view.len())?;
        let Some(contents) = &self.storage(view).contents else {
            bail!("a shape depends on values that are computed only when the model runs");
        };
        Ok(elements(view, contents).into_data())
    }

    /// The same as integers.
    pub(super) fn ints(&mut self, view: &Operand) -> Result<Ints> {
        Ok(match self.values(view)? {
            TensorData::I32(values) => Ints::from_vec(values),
            TensorData::F32(values) => values.iter().map(|&value| value as i32).collect(),
        })
    }

    /// The integers of an optional input if it is there, else those of an attribute.
    pub(super) fn ints_or(&mut self, view: Option<&Operand>, attribute: &[i32]) -> Result<Ints> {
        view.map_or_else(|| Ok(Ints::from(attribute)), |view| self.ints(view))
    }

    /// The one integer of a view that determines a shape.
    pub(super) fn int(&mut self, view: &Operand) -> Result<i32> {
        ensure!(view.len() == 1, "an input of dims {:?} must be one number", view.dims);
        Ok(self.ints(view)?[0])
    }

    /// The axis of `x` that an optional input names, else `default`.
    pub(super) fn axis_or(
        &mut self,
        x: &Operand,
        axis: Option<&Operand>,
        default: i32,
    ) -> Result<usize> {
        view::axis(axis.map_or(Ok(default), |axis| self.int(axis))?, x.rank())
    }

    /// A constant float view as weights, unless it is a broadcast that would swell when decoded.
    pub(super) fn weights(&self, view: &Operand) -> Option<Weights> {
        let constant = self.storage(view).constant()?;
        if view.dtype != DataType::F32 || view.len() > constant.tensor.len() {
            return None;
        }
        let fingerprint =
            Fingerprint::of((constant.fingerprint, &view.dims, &view.strides, view.offset));
        let view = view.clone();
        Some(Weights::lazy(fingerprint, view.len(), move || {
            DataType::F32.decode(elements(&view, &constant.tensor).bytes())
        }))
    }
}
