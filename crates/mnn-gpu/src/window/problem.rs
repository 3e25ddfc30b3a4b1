//! A depthwise or pooling node as the window kernels see it, and its general launch.

use std::ops::Range;

use mnn_core_api::op::{Activation, PoolKind, Window};
use mnn_core_api::{Candidate, Image, Node, Op, Operand, Slot};
use mnn_kernels::{Spec, WindowDirect, WindowMode, WindowParams};

use crate::activation;
use crate::choices::name_after_last_step;
use crate::filter::FilterSource;
use crate::launch::{Gpu, Grid};

/// One spatial axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub input: usize,
    pub output: usize,
    pub taps: usize,
    pub stride: usize,
    pub dilation: usize,
    pub pad: usize,
    /// The padding that an average counts, before and after.
    counted: [usize; 2],
}

impl Axis {
    /// Whether no window of a pool holds only padding.
    pub fn always_touches_input(&self) -> bool {
        self.pad < self.taps && (self.output - 1) * self.stride < self.input + self.pad
    }

    /// The taps of a plain window, without those at its ends that only ever meet padding.
    pub fn live_taps(&self) -> Range<usize> {
        let before = self.pad.saturating_sub((self.output - 1) * self.stride);
        let end = (self.input + self.pad).div_ceil(self.dilation).min(self.taps);
        before.div_ceil(self.dilation).min(end)..end
    }
}

/// Tiles run along rows, so a window that is one column is restated as one row, where it can be.
/// The image is then a single row, in which the taps are a whole former row apart.
fn along_rows([y, x]: [Axis; 2], mode: WindowMode, transposed: bool) -> [Axis; 2] {
    let width = x.input;
    let is_column = x.taps == 1 && x.pad == 0 && x.output == width && (x.stride == 1 || width == 1);
    // Pools take no dilation, so they keep their shape unless the image is one column too.
    let can_dilate = mode == WindowMode::Depthwise && !transposed && y.stride == 1 && y.taps > 1;
    if !is_column || (width > 1 && !can_dilate) {
        return [y, x];
    }
    let single = Axis { input: 1, output: 1, stride: 1, dilation: 1, ..x };
    let [input, output, dilation, pad] = [y.input, y.output, y.dilation, y.pad].map(|n| n * width);
    [single, Axis { input, output, dilation, pad, ..y }]
}

pub(crate) struct Problem {
    pub gpu: Gpu,
    pub mode: WindowMode,
    pub transposed: bool,
    /// The height, then the width.
    pub axes: [Axis; 2],
    pub input: Image,
    pub output: Image,
    indices: Option<Operand>,
    pub filter: Option<FilterSource>,
    activation: Activation,
    pub through_image: bool,
    pub unaligned: bool,
    /// Output channels per input channel.
    pub multiplier: usize,
}

impl Problem {
    pub fn new(node: &Node, gpu: &Gpu) -> Option<Self> {
        let (input, output, unaligned, multiplier) = match node.inputs[0].without_repeats() {
            // The thread's few input channels are read one by one, so they need no alignment.
            Some((distinct, multiplier)) if distinct.dtype == gpu.target.float => {
                (distinct.pixels()?, gpu.image(&node.outputs[0])?, false, multiplier)
            }
            _ => {
                gpu.pixels(node).map(|(input, output, unaligned)| (input, output, unaligned, 1))?
            }
        };
        let axes = |window: &Window, before: [usize; 2], after: [usize; 2]| {
            [(0, input.height, output.height), (1, input.width, output.width)].map(
                |(a, input, output)| Axis {
                    input,
                    output,
                    taps: window.size[a],
                    stride: window.stride[a],
                    dilation: window.dilation[a],
                    pad: window.pad[a],
                    counted: [before[a], after[a]],
                },
            )
        };
        let (mode, mut axes, conv) = match &node.op {
            Op::Conv(conv) if !conv.gated && !conv.epilogue.residual => {
                (WindowMode::Depthwise, axes(&conv.window, [0; 2], [0; 2]), Some(conv))
            }
            Op::Pool(pool) => {
                let mode =
                    if pool.kind == PoolKind::Max { WindowMode::Max } else { WindowMode::Average };
                (mode, axes(&pool.window, pool.counted_before, pool.counted_after), None)
            }
            _ => return None,
        };
        let indices = node.outputs.get(1).cloned();
        let transposed = conv.is_some_and(|conv| conv.transposed);
        if indices.is_none() {
            axes = along_rows(axes, mode, transposed);
        }
        Some(Self {
            gpu: gpu.clone(),
            mode,
            transposed,
            axes,
            input,
            output,
            indices,
            filter: conv.map(|conv| FilterSource::new(node, conv)),
            activation: conv.map_or(Activation::Identity, |conv| conv.epilogue.first),
            unaligned,
            multiplier,
            through_image: gpu.reads_through_image(&node.inputs[0]),
        })
    }

    /// Whether only the general kernel can make the outputs.
    pub fn needs_direct(&self) -> bool {
        self.indices.is_some()
            || (self.mode == WindowMode::Max && !self.axes.iter().all(Axis::always_touches_input))
    }

    /// Whether the matrix units can run it, with rows of taps as banded matrices.
    pub fn suits_bands(&self) -> bool {
        self.mode == WindowMode::Depthwise
            && !(self.transposed || self.through_image || self.unaligned)
            && self.multiplier == 1
            && self.axes.iter().all(|axis| axis.stride == 1)
    }

    /// The bytes of the input and of the output.
    pub fn bytes(&self) -> [usize; 2] {
        let element = self.gpu.target.float.size();
        [self.input, self.output].map(|image| image.pixels() * image.channels * element)
    }

    /// The accesses of `lanes` channels that cover a pixel.
    pub fn vectors(&self, lanes: usize) -> usize {
        let channels = self.output.channels;
        if lanes == 1 && (self.unaligned || self.multiplier > 1) {
            channels
        } else {
            self.gpu.whole_vectors(channels) / lanes
        }
    }

    /// The parameters that do not depend on how the work is divided.
    pub fn params(&self, lanes: usize) -> WindowParams {
        let [y, x] = self.axes;
        let (form, form_a, form_b) = activation::arguments(self.activation);
        let first_input = |axis: Axis| [-(axis.pad as i32), 0, 0, 0];
        let source_unit = if self.multiplier > 1 { 1 } else { lanes };
        WindowParams {
            batch: self.input.batch.into(),
            multiplier: self.multiplier.into(),
            map_y: first_input(y),
            map_x: first_input(x),
            channels: self.output.channels as i32,
            vectors: self.vectors(lanes) as i32,
            in_h: y.input as i32,
            in_w: x.input as i32,
            out_h: y.output as i32,
            out_w: x.output as i32,
            src_offset: (self.input.offset / source_unit) as i32,
            src_pitch: (self.input.pitch / source_unit) as i32,
            dst_offset: (self.output.offset / lanes) as i32,
            dst_pitch: (self.output.pitch / lanes) as i32,
            kernel_h: y.taps as i32,
            kernel_w: x.taps as i32,
            first_tap: x.live_taps().start as i32,
            end_tap: x.live_taps().end as i32,
            stride_y: y.stride as i32,
            stride_x: x.stride as i32,
            step_y: y.dilation as i32,
            step_x: x.dilation as i32,
            tap_step_y: 1,
            tap_step_x: 1,
            counted_top: -(y.counted[0] as i32),
            counted_bottom: (y.input + y.counted[1]) as i32,
            counted_left: -(x.counted[0] as i32),
            counted_right: (x.input + x.counted[1]) as i32,
            filter_is_fresh: self
                .filter
                .as_ref()
                .is_some_and(|filter| filter.constant().is_none())
                .into(),
            form,
            form_a,
            form_b,
            bounded: activation::is_bounded(self.activation, &self.gpu).into(),
            ..Default::default()
        }
    }

    /// A candidate that readies the filter, if there is one, and launches `spec`.
    pub fn launch<S: Spec>(
        &self,
        spec: S,
        params: &S::Params,
        grid: Grid,
        detail: &str,
    ) -> Option<Candidate> {
        let mut candidate = Candidate::default();
        let weights = match &self.filter {
            Some(filter) => filter.provide(&self.gpu, filter.whole(), &mut candidate)?,
            // A pool binds its input again, and never reads it.
            None => Slot::Input(0),
        };
        let slots = [Slot::Input(0), weights, Slot::Output(0), Slot::Output(1)];
        let slots = &slots[..spec.buffers().len()];
        candidate.steps.push(self.gpu.step_reading(
            self.through_image,
            spec,
            params,
            grid,
            slots,
        )?);
        Some(name_after_last_step(candidate, detail))
    }

    /// One output per thread.
    pub fn direct(&self) -> Option<Candidate> {
        let spec = WindowDirect {
            mode: self.mode,
            transposed: self.transposed,
            indices: self.indices.is_some(),
            lanes: if self.unaligned || self.multiplier > 1 { 1 } else { 4 },
        };
        let [y, x] = self.axes;
        let vectors = self.vectors(spec.lanes);
        let threads = self.output.pixels() * vectors;
        let mut params = WindowParams {
            block_vectors: vectors.into(),
            column_tiles: x.output.into(),
            strips: y.output.into(),
            threads: threads as i32,
            ..self.params(spec.lanes)
        };
        if self.transposed {
            let tap_step = |axis: Axis| if axis.dilation == 1 { axis.stride as i32 } else { 1 };
            (params.row_phases, params.column_phases) = (y.stride.into(), x.stride.into());
            (params.tap_step_y, params.tap_step_x) = (tap_step(y), tap_step(x));
        }
        if let Some(indices) = &self.indices {
            params.index_offset = indices.offset as i32;
            params.index_strides = std::array::from_fn(|axis| indices.strides[axis] as i32);
        }
        self.launch(spec, &params, Grid::covering(threads, 128), "")
    }
}
