//! Moves blocks of pixels to and from the channels or the batch: split axes, reorder, merge.

use std::array;

use mnn_core_api::{Dims, Operand};
use mnn_model::{Blocks, Layout};

use super::Value;
use super::builder::Builder;
use super::convolution::channels_last;
use super::fault::{Result, bail, ensure};
use super::reshape::convert;
use super::slice::part;
use super::view::{View, product};

/// `x` with its channels last, and those dims.
fn image_of(x: &Value) -> Result<(Operand, [usize; 4])> {
    ensure!(x.view.rank() == 4, "its input has dims {:?}, but needs four axes", x.view.dims);
    let view = channels_last(x)?;
    let dims = array::from_fn(|axis| view.dims[axis]);
    Ok((view, dims))
}

fn divide(what: &str, size: usize, parts: usize) -> Result<usize> {
    ensure!(size.is_multiple_of(parts), "its input's {what} of {size} is no multiple of {parts}");
    Ok(size / parts)
}

impl Builder {
    /// Splits `view` into `dims`, and merges the `groups` of those that make the batch, height,
    /// width and channels. The result has the order of `layout`.
    fn regroup(
        &mut self,
        view: &Operand,
        dims: [usize; 6],
        mut groups: [&[usize]; 4],
        layout: Layout,
    ) -> Result<Operand> {
        let split = self.reshape(view, &dims)?;
        if layout != Layout::Nhwc {
            groups[1..].rotate_right(1);
        }
        let merged: Dims = groups.iter().map(|axes| product(&split.permuted(axes).dims)).collect();
        self.reshape_as(&split.permuted(&groups.concat()), &merged, Some(layout))
    }

    pub(super) fn depth_to_space(
        &mut self,
        x: &Value,
        block: usize,
        channel_major: bool,
    ) -> Result<Operand> {
        let (view, [batch, height, width, channels]) = image_of(x)?;
        let channels = divide("channel count", channels, block * block)?;
        if channel_major {
            let dims = [batch, height, width, channels, block, block];
            self.regroup(&view, dims, [&[0], &[1, 4], &[2, 5], &[3]], x.layout)
        } else {
            let dims = [batch, height, width, block, block, channels];
            self.regroup(&view, dims, [&[0], &[1, 3], &[2, 4], &[5]], x.layout)
        }
    }

    pub(super) fn space_to_depth(
        &mut self,
        x: &Value,
        block: usize,
        channel_major: bool,
    ) -> Result<Operand> {
        let (view, [batch, height, width, channels]) = image_of(x)?;
        let (height, width) = (divide("height", height, block)?, divide("width", width, block)?);
        let depth = if channel_major { [5, 2, 4] } else { [2, 4, 5] };
        let dims = [batch, height, block, width, block, channels];
        self.regroup(&view, dims, [&[0], &[1], &[3], &depth], x.layout)
    }

    /// The `[height, width]` of a block, and the margins before and after each of those axes.
    fn batch_blocks(
        &mut self,
        blocks: &Blocks,
        inputs: &[&Operand],
    ) -> Result<([usize; 2], [[usize; 2]; 2])> {
        let block = self.ints_or(inputs.first().copied(), &blocks.block)?;
        let pads = self.ints_or(inputs.get(1).copied(), &blocks.pads)?;
        let sizes = |pair: [i32; 2]| pair.map(|size| size as usize);
        match (&*block, &*pads) {
            (
                &[height @ (1..), width @ (1..)],
                &[top @ (0..), bottom @ (0..), left @ (0..), right @ (0..)],
            ) => Ok((sizes([height, width]), [[top, bottom], [left, right]].map(sizes))),
            _ => bail!("a block of {block:?} with pads of {pads:?} does not fit an image"),
        }
    }

    pub(super) fn space_to_batch(
        &mut self,
        x: &Value,
        blocks: &Blocks,
        inputs: &[&Operand],
    ) -> Result<Operand> {
        let ([rows, columns], margins) = self.batch_blocks(blocks, inputs)?;
        let (view, [batch, _, _, channels]) = image_of(x)?;
        let padded =
            self.pad_with_zeros(&view, &[[0, 0], margins[0], margins[1], [0, 0]].into())?;
        let height = divide("padded height", padded.dims[1], rows)?;
        let width = divide("padded width", padded.dims[2], columns)?;
        let dims = [batch, height, rows, width, columns, channels];
        self.regroup(&padded, dims, [&[2, 4, 0], &[1], &[3], &[5]], x.layout)
    }

    pub(super) fn batch_to_space(
        &mut self,
        x: &Value,
        blocks: &Blocks,
        inputs: &[&Operand],
    ) -> Result<Operand> {
        let ([rows, columns], margins) = self.batch_blocks(blocks, inputs)?;
        let (view, [batch, height, width, channels]) = image_of(x)?;
        let dims =
            [rows, columns, divide("batch", batch, rows * columns)?, height, width, channels];
        let whole = self.regroup(&view, dims, [&[2], &[3, 0], &[4, 1], &[5]], x.layout)?;
        let mut cropped = convert(&whole, x.layout, Layout::Nhwc);
        for (axis, [before, after]) in (1..).zip(margins) {
            let len = cropped.dims[axis] as i64 - (before + after) as i64;
            cropped = part(&cropped, axis, before as i64, len)?;
        }
        Ok(convert(&cropped, Layout::Nhwc, x.layout))
    }
}
