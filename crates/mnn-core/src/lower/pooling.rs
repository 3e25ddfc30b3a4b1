//! Pooling over windows and over whole planes.

use std::array;

use mnn_core_api::op::{Pool, PoolKind, Window};
use mnn_core_api::{DataType, Dims, Op, Operand};
use mnn_model::{Padding, Pooling, Pooling3d};

use super::Value;
use super::builder::Builder;
use super::convolution::{channels_last, check_reach, in_order_of, resolve_padding};
use super::fault::{Result, ensure};
use super::operator::Results;
use super::order::split_pixels;
use super::view::{View, channel_axis, product};

/// The primitive and the size of its output, for an input of `[height, width]`.
fn resolve(pooling: &Pooling, input: [usize; 2]) -> Result<(Pool, [usize; 2])> {
    ensure!(!input.contains(&0), "its input of {input:?} pixels is empty; use a larger input");
    let mut pool = Pool {
        kind: pooling.kind,
        window: Window { stride: pooling.stride, ..Window::POINT },
        counted_before: [0; 2],
        counted_after: [0; 2],
    };
    let mut output = [0; 2];
    for axis in 0..2 {
        let (size, stride) = (pooling.size[axis], pooling.stride[axis]);
        let (before, after) = resolve_padding(pooling.padding, axis, input[axis], size, stride);
        let padded = input[axis] + before + after;
        let size = size.min(padded);
        let rounded_up = (padded - size).div_ceil(stride);
        output[axis] = match pooling.ceil && pooling.padding != Padding::Same {
            // A last window must start inside the input.
            true => rounded_up + usize::from(rounded_up * stride < input[axis] + before),
            false => (padded - size) / stride + 1,
        };
        check_reach(padded.max((output[axis] - 1) * stride + size))?;
        (pool.window.size[axis], pool.window.pad[axis]) = (size, before);
        if pooling.count_padding && pooling.kind == PoolKind::Average {
            (pool.counted_before[axis], pool.counted_after[axis]) = (before, after);
        }
    }
    Ok((pool, output))
}

/// A pool over the whole of an input of `size`.
fn whole(kind: PoolKind, size: [usize; 2]) -> Pooling {
    let padding = Padding::NONE;
    Pooling { kind, size, stride: [1, 1], padding, ceil: false, count_padding: false }
}

impl Builder {
    /// Pools `source`, which has its channels last and is seen as `pixels`.
    fn pool(
        &mut self,
        pooling: &Pooling,
        source: &Operand,
        pixels: [usize; 3],
        with_positions: bool,
    ) -> Result<Results> {
        let (mut pool, [height, width]) = resolve(pooling, [pixels[1], pixels[2]])?;
        let absorbs = pool.kind == PoolKind::Average && source.dims[..source.rank() - 1] == pixels;
        let image = match absorbs.then(|| self.inside_zero_padding(source)).flatten() {
            Some(inner) => {
                for axis in 0..2 {
                    pool.window.pad[axis] += inner.before[axis];
                    pool.counted_before[axis] += inner.before[axis];
                    pool.counted_after[axis] += inner.after[axis];
                }
                self.image(&inner.view, array::from_fn(|axis| inner.view.dims[axis]))?
            }
            None => self.image(source, pixels)?,
        };

        let dims = [pixels[0], height, width, image.dims[3]];
        let mut outputs: Results = [self.new_image(dims)?].into();
        if with_positions {
            outputs.push(self.like(&outputs[0], &dims, DataType::I32)?);
        }
        let is_global = pool.window.pad == [0, 0]
            && pool.window.size == image.dims[1..3]
            && [height, width] == [1, 1]
            && !with_positions;
        let op = if is_global { Op::GlobalPool(pool.kind) } else { Op::Pool(pool) };
        self.emit(op, vec![image], outputs.to_vec())?;
        Ok(outputs)
    }

    pub(super) fn pooling(
        &mut self,
        pooling: &Pooling,
        x: &Value,
        with_positions: bool,
    ) -> Result<Results> {
        let source = channels_last(x)?;
        let pixels = array::from_fn(|axis| source.dims[axis]);
        let images = self.pool(pooling, &source, pixels, with_positions)?;
        Ok(images.iter().map(|image| in_order_of(x, image)).collect())
    }

    pub(super) fn global_pooling(
        &mut self,
        kind: PoolKind,
        x: &Value,
        with_positions: bool,
    ) -> Result<Results> {
        let last = x.view.rank().saturating_sub(1);
        let channels = channel_axis(x.layout, x.view.rank())?;
        let source = x.view.moved(channels, last);
        let (&height, rest) = source.dims[1..last].split_first().unwrap_or((&1, &[]));
        let size = [height, product(rest)];
        let pixels = [source.dims[0], size[0], size[1]];
        let images = self.pool(&whole(kind, size), &source, pixels, with_positions)?;
        let mut dims = source.dims.clone();
        dims[1..last].fill(1);
        Ok(images.iter().map(|image| split_pixels(image, &dims).moved(last, channels)).collect())
    }

    /// Both kinds of pooling are separable: each plane is pooled, and then the depth.
    pub(super) fn pooling_3d(&mut self, pooling: &Pooling3d, x: &Value) -> Result<Operand> {
        ensure!(x.view.rank() == 5, "its input has dims {:?}, but needs five axes", x.view.dims);
        let channels = channel_axis(x.layout, 5)?;
        let source = x.view.moved(channels, 4);
        let [batch, depth, height, width, _] = array::from_fn(|axis| source.dims[axis]);
        let pass = |pick: fn([usize; 3], usize) -> [usize; 2], count_padding| Pooling {
            stride: pick(pooling.stride, 1),
            padding: pooling.pad.map_or(Padding::Same, |pad| Padding::Explicit {
                before: pick(pad, 0),
                after: pick(pad, 0),
            }),
            count_padding,
            ..whole(pooling.kind, pick(pooling.size, 1))
        };
        let across = pass(|[_, height, width], _| [height, width], pooling.pad.is_some());
        let planes = self.pool(&across, &source, [batch * depth, height, width], false)?.remove(0);

        let (height, width) = (planes.dims[1], planes.dims[2]);
        let through = pass(|[depth, ..], neutral| [depth, neutral], false);
        let result = self.pool(&through, &planes, [batch, depth, height * width], false)?.remove(0);
        let dims: Dims = [batch, result.dims[1], height, width, result.dims[3]].into();
        Ok(split_pixels(&result, &dims).moved(4, channels))
    }
}
