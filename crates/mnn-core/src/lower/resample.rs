//! Resizing and sampling. Every coordinate convention and filter becomes a table of taps.

use mnn_core_api::op::{GridSample, Resample, Taps};
use mnn_core_api::{Dims, Op, Operand, TensorData};
use mnn_model::{Coordinates, Interp, InterpFilter, InterpSize};

use super::Value;
use super::builder::Builder;
use super::convolution::{channels_last, in_order_of};
use super::fault::{Result, ensure};
use super::order::split_pixels;
use super::view::{View, channel_axis, check_dims, product};

/// How one axis is resized.
#[derive(Clone, Copy)]
struct Resize {
    input: usize,
    output: usize,
    /// Inputs per output.
    ratio: f32,
}

impl Resize {
    fn to(input: usize, output: usize) -> Self {
        Self { input, output, ratio: input as f32 / output as f32 }
    }

    fn by(input: usize, scale: f32) -> Self {
        Self::to(input, (input as f32 * scale) as usize)
    }

    fn is_identity(self) -> bool {
        self.input == self.output && (self.ratio == 1.0 || self.input == 0)
    }

    /// In f32 and in this order, so that ties fall as they do in MNN.
    fn coordinate(self, coordinates: Coordinates, position: usize) -> f32 {
        let ratio = self.ratio;
        let (step, offset) = match coordinates {
            Coordinates::PytorchHalfPixels | Coordinates::AlignCorners if self.output == 1 => {
                (0.0, 0.0)
            }
            Coordinates::Asymmetric => (ratio, 0.0),
            Coordinates::HalfPixels | Coordinates::PytorchHalfPixels => (ratio, 0.5 * ratio - 0.5),
            Coordinates::TensorflowHalfPixels => (ratio, 0.5 * ratio),
            Coordinates::AlignCorners => ((self.input - 1) as f32 / (self.output - 1) as f32, 0.0),
        };
        position as f32 * step + offset
    }

    fn taps(self, interp: &Interp) -> Taps {
        let (coordinates, filter) = match self.is_identity() {
            true => (Coordinates::Asymmetric, InterpFilter::Nearest(0.0)),
            false => (interp.coordinates, interp.filter),
        };
        let mut taps = Taps { count: 0, positions: Vec::new(), weights: Vec::new() };
        let mut push = |first: f32, weights: &[f32]| {
            let clamped = |tap| (first as i64).saturating_add(tap).clamp(0, self.input as i64 - 1);
            taps.count = weights.len();
            taps.positions.extend((0..weights.len() as i64).map(|tap| clamped(tap) as u32));
            taps.weights.extend(weights);
        };
        for position in 0..self.output {
            let coordinate = self.coordinate(coordinates, position);
            let (below, t) = (coordinate.floor(), coordinate - coordinate.floor());
            match filter {
                InterpFilter::Nearest(shift) => push((coordinate + shift).floor(), &[1.0]),
                InterpFilter::Linear => push(below, &[1.0 - t, t]),
                InterpFilter::Cubic(a) => {
                    let near = |u: f32| ((a + 2.0) * u - (a + 3.0)) * u * u + 1.0;
                    let far = |u: f32| a * (((u - 5.0) * u + 8.0) * u - 4.0);
                    push(below - 1.0, &[far(1.0 + t), near(t), near(1.0 - t), far(2.0 - t)]);
                }
            }
        }
        taps
    }
}

impl Builder {
    pub(super) fn interp(
        &mut self,
        interp: &Interp,
        x: &Value,
        target: Option<&Operand>,
    ) -> Result<Operand> {
        let rank = x.view.rank();
        let channels = channel_axis(x.layout, rank)?;
        let spatial: Dims = (1..rank).filter(|&axis| axis != channels).collect();
        let resizes = self.resizes(interp.size, &x.view.dims, &spatial, target)?;
        let dims: Dims = resizes.iter().map(|resize| resize.output).collect();
        check_dims(&dims)?;
        let vanishes = |resize: &Resize| (resize.input == 0) != (resize.output == 0);
        ensure!(!resizes.iter().any(vanishes), "it cannot resize {:?} to {dims:?}", x.view.dims);
        if x.view.is_empty() {
            return self.dense(&dims, self.float);
        }

        // The last two spatial axes go together, and any other that changes goes alone.
        let plane = &spatial[spatial.len().saturating_sub(2)..];
        let others: Dims = (0..rank).filter(|axis| !plane.contains(axis)).collect();
        let mut view = x.view.clone();
        for axes in [plane].into_iter().chain(others.chunks(1)) {
            if axes.iter().any(|&axis| !resizes[axis].is_identity()) {
                let lanes = if axes.contains(&channels) { (channels + 1) % rank } else { channels };
                view = self.resample(interp, &view, axes, lanes, &resizes)?;
            }
        }
        Ok(view)
    }

    /// How each axis changes.
    fn resizes(
        &mut self,
        size: InterpSize,
        dims: &[usize],
        spatial: &[usize],
        target: Option<&Operand>,
    ) -> Result<Vec<Resize>> {
        let mut resizes: Vec<Resize> = dims.iter().map(|&dim| Resize::to(dim, dim)).collect();
        let Some(target) = target else {
            ensure!(spatial.len() <= 3, "its input has dims {dims:?}, but at most five axes fit");
            // A lone spatial axis takes the height's attribute, unless only the width has one.
            let first = match (spatial.len(), size) {
                (3, _) => 0,
                (1, InterpSize::Scaled([_, 0.0, _])) => 2,
                _ => 1,
            };
            for (&axis, entry) in spatial.iter().zip(first..) {
                resizes[axis] = match size {
                    InterpSize::Fixed(sizes) => Resize::to(dims[axis], sizes[entry]),
                    InterpSize::Scaled(scales) => Resize::by(dims[axis], scales[entry]),
                };
            }
            return Ok(resizes);
        };
        let all: Dims = (0..dims.len()).collect();
        let axes = if target.len() == dims.len() { &all } else { spatial };
        ensure!(target.len() == axes.len(), "it has {} sizes for dims {dims:?}", target.len());
        let values = self.values(target)?;
        for (entry, &axis) in axes.iter().enumerate() {
            resizes[axis] = match &values {
                TensorData::I32(sizes) => Resize::to(dims[axis], sizes[entry].max(0) as usize),
                TensorData::F32(scales) => {
                    Resize { ratio: 1.0 / scales[entry], ..Resize::by(dims[axis], scales[entry]) }
                }
            };
        }
        Ok(resizes)
    }

    /// Resizes one or two `axes`, with axis `lanes` as the image's channels.
    fn resample(
        &mut self,
        interp: &Interp,
        view: &Operand,
        axes: &[usize],
        lanes: usize,
        resizes: &[Resize],
    ) -> Result<Operand> {
        let rows = resizes[axes[0]];
        let columns = axes.get(1).map_or(Resize::to(1, 1), |&axis| resizes[axis]);
        self.spend(8 * (rows.output + columns.output))?;

        let mut order: Dims =
            (0..view.rank()).filter(|a| *a != lanes && !axes.contains(a)).collect();
        let batch = product(&view.permuted(&order).dims);
        order.extend(axes.iter().copied().chain([lanes]));
        let image = self.image(&view.permuted(&order), [batch, rows.input, columns.input])?;
        let output = self.new_image([batch, rows.output, columns.output, view.dims[lanes]])?;
        let op = Op::Resample(Resample { rows: rows.taps(interp), columns: columns.taps(interp) });
        self.emit(op, vec![image], vec![output.clone()])?;

        let dim = |&axis: &usize| {
            if axes.contains(&axis) { resizes[axis].output } else { view.dims[axis] }
        };
        let dims: Dims = order.iter().map(dim).collect();
        let mut inverse: Dims = (0..order.len()).collect();
        inverse.sort_by_key(|&position| order[position]);
        Ok(split_pixels(&output, &dims).permuted(&inverse))
    }

    pub(super) fn grid_sample(
        &mut self,
        sample: GridSample,
        x: &Value,
        grid: &Operand,
    ) -> Result<Operand> {
        let (source, grid) = (self.floats(&channels_last(x)?)?, self.floats(grid)?);
        ensure!(
            x.view.rank() == 4 && matches!(*grid.dims, [batch, _, _, 2] if batch == source.dims[0]),
            "a grid of dims {:?} does not sample an image of dims {:?}",
            grid.dims,
            x.view.dims
        );
        let output = self.new_image([grid.dims[0], grid.dims[1], grid.dims[2], source.dims[3]])?;
        self.emit(Op::GridSample(sample), vec![source, grid], vec![output.clone()])?;
        Ok(in_order_of(x, &output))
    }
}
