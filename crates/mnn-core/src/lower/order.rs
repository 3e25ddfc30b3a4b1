//! Chooses the order in memory of each new tensor, and copies where a primitive needs another.

use std::cmp::Reverse;

use mnn_core_api::{DataType, Dims, Operand, StorageId};
use mnn_model::Layout;

use super::builder::Builder;
use super::fault::{Result, ensure};
use super::view::{View, channel_axis, check_dims, product};
use crate::views::distinct_elements;

/// Stands in until [`Builder::allocate`] gives a view its storage.
const UNALLOCATED: StorageId = StorageId(usize::MAX);

impl Builder {
    /// The type in which to store results of the kind of `view`.
    pub(super) fn dtype_like(&self, view: &Operand) -> DataType {
        if view.is_float() { self.float } else { DataType::I32 }
    }

    /// A new row-major tensor.
    pub(super) fn dense(&mut self, dims: &[usize], dtype: DataType) -> Result<Operand> {
        check_dims(dims)?;
        self.allocate(Operand::dense(UNALLOCATED, dtype, dims), None)
    }

    /// A new image of dims `[batch, height, width, channels]`.
    pub(super) fn new_image(&mut self, dims: [usize; 4]) -> Result<Operand> {
        check_dims(&dims)?;
        let view = Operand::padded(UNALLOCATED, self.float, &dims);
        self.allocate(view, Some(dims[3]).filter(|&channels| channels > 0))
    }

    /// A new tensor whose axes lie in memory in the order of `model`'s, which has as many.
    ///
    /// It keeps the padding of `model`'s pixels if they stay as wide, so that an op can work in
    /// whole vectors, or if an image op will read it.
    pub(super) fn like(
        &mut self,
        model: &Operand,
        dims: &[usize],
        dtype: DataType,
    ) -> Result<Operand> {
        if model.is_empty() || distinct_elements(model) < model.len() {
            return self.dense(dims, dtype);
        }
        check_dims(dims)?;
        let distance = |axis: usize| match model.strides[axis].unsigned_abs() {
            0 => usize::MAX,
            stride => stride,
        };
        let mut inner_first: Dims = (0..dims.len()).collect();
        inner_first.sort_by_key(|&axis| (distance(axis), model.dims[axis] > 1, Reverse(axis)));

        let mut view = Operand::dense(UNALLOCATED, dtype, dims);
        let model_channels = self.storage(model).channels.filter(|_| dtype != DataType::I32);
        let mut model_pitch = model_channels.map(|it| it.next_multiple_of(model.dtype.lanes()));
        let (mut stride, mut channels) = (1usize, None);
        for axis in inner_first {
            if let Some(wide) = model_pitch.take_if(|wide| distance(axis) >= *wide) {
                let padded = stride.next_multiple_of(dtype.lanes());
                if padded > 0 && (padded == stride || padded == wide || self.wants_image) {
                    (stride, channels) = (padded, Some(stride));
                }
            }
            view.strides[axis] = stride as isize;
            stride *= dims[axis];
        }
        self.allocate(view, channels)
    }

    /// The input whose order in memory a result should keep: the largest, then a padded one.
    pub(super) fn dominant<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a Operand>,
    ) -> &'a Operand {
        let weight = |view: &&Operand| {
            let storage = self.storage(view);
            Reverse((
                distinct_elements(view),
                storage.channels.is_some(),
                storage.contents.is_none(),
            ))
        };
        inputs.into_iter().min_by_key(weight).expect("every operator has an input")
    }

    /// Whether an image op can read `view` where it is.
    pub(super) fn is_image(&self, view: &Operand) -> bool {
        view.dtype == self.float && !self.is_constant(view) && view.image().is_some()
    }

    /// `view`, whose last axis is the channels, as an image with `pixels` as its first three dims.
    pub(super) fn image(&mut self, view: &Operand, pixels: [usize; 3]) -> Result<Operand> {
        ensure!(view.is_float(), "its input holds integers, but must hold floats");
        let dims = [pixels[0], pixels[1], pixels[2], view.dims[view.rank() - 1]];
        let usable = |view: &Operand| view.reshaped(&dims).filter(|image| self.is_image(image));
        if let Some(image) = usable(view).or_else(|| self.images.get(view).and_then(usable)) {
            return Ok(image);
        }
        let image = self.new_image(dims)?;
        self.copy(view, &split_pixels(&image, &view.dims))?;
        // Folding must not find a copy that exists only at run time.
        if !self.is_constant(view) {
            self.images.insert(view.clone(), image.clone());
        }
        Ok(image)
    }

    /// `view` with other dims of as many elements. If that takes a copy and an image op will read
    /// it, the copy is the image that `layout` implies.
    pub(super) fn reshape_as(
        &mut self,
        view: &Operand,
        dims: &[usize],
        layout: Option<Layout>,
    ) -> Result<Operand> {
        check_dims(dims)?;
        ensure!(product(dims) == view.len(), "it cannot reshape {:?} to {dims:?}", view.dims);
        if let Some(reshaped) = view.reshaped(dims) {
            return Ok(reshaped);
        }
        if let Some(layout) = layout.filter(|_| self.wants_image && view.is_float())
            && let &[first, second, third, fourth] = dims
        {
            let image = match layout {
                Layout::Nhwc => self.new_image([first, second, third, fourth])?,
                _ => self.new_image([first, third, fourth, second])?,
            };
            let result = image.moved(3, channel_axis(layout, 4)?);
            if let Some(target) = result.reshaped(&view.dims) {
                self.copy(view, &target)?;
                return Ok(result);
            }
        }
        let copy = self.dense(&view.dims, self.dtype_like(view))?;
        self.copy(view, &copy)?;
        Ok(Operand::dense(copy.storage, copy.dtype, dims))
    }

    pub(super) fn reshape(&mut self, view: &Operand, dims: &[usize]) -> Result<Operand> {
        self.reshape_as(view, dims, None)
    }

    /// `view` as the user sees tensors: f32 or i32, row-major, from the start of a storage.
    pub(super) fn plain(&mut self, view: &Operand) -> Result<Operand> {
        let dtype = if view.is_float() { DataType::F32 } else { DataType::I32 };
        if !view.is_empty() && view.dtype == dtype && view.offset == 0 && view.is_contiguous() {
            return Ok(Operand::dense(view.storage, dtype, &view.dims));
        }
        let copy = self.dense(&view.dims, dtype)?;
        self.copy(view, &copy)?;
        Ok(copy)
    }
}

/// An image with its pixels divided among other axes. `dims` ends with the channels.
pub(super) fn split_pixels(image: &Operand, dims: &[usize]) -> Operand {
    image.reshaped(dims).expect("the pixels of an image are evenly spaced")
}
