//! A convolution node as the dense kernels see it.

use mnn_core_api::op::{Activation, Conv, Window};
use mnn_core_api::{Candidate, DataType, Image, Node, Op, Operand, Slot};
use mnn_kernels::{ConvParams, ConvSource, Spec};

use super::phase::{Phase, phases};
use crate::activation;
use crate::choices::name_after_last_step;
use crate::filter::{FilterSource, FilterView};
use crate::launch::{Gpu, Grid};

pub(super) struct Problem {
    pub gpu: Gpu,
    pub conv: Conv,
    pub source: ConvSource,
    pub filter: FilterSource,
    pub phases: Vec<Phase>,
    input: Operand,
    /// In elements, along the batch, the height, the width and the channels.
    input_strides: [isize; 4],
    pub output: Image,
    /// Each with its position among the node's inputs.
    gate: Option<(usize, Image)>,
    residual: Option<(usize, Image)>,
}

impl Problem {
    pub fn new(node: &Node, gpu: &Gpu) -> Option<Self> {
        let Op::Conv(conv) = &node.op else { return None };
        let narrow = node.outputs[0].narrow_image().filter(|_| gpu.half());
        let (input, output) = (node.inputs[0].clone(), gpu.image(&node.outputs[0]).or(narrow)?);
        let (source, input_strides) = match gpu.image(&input) {
            Some(Image { height, width, pitch, .. }) => {
                let same_pixels = conv.window == Window::POINT
                    && [height, width] == [output.height, output.width];
                let source = if same_pixels { ConvSource::Pointwise } else { ConvSource::Window };
                (
                    source,
                    [height * width * pitch, width * pitch, pitch, 1].map(|stride| stride as isize),
                )
            }
            None if input.dtype == DataType::F32 && conv.groups == 1 && !conv.transposed => {
                (ConvSource::Strided, std::array::from_fn(|axis| input.strides[axis]))
            }
            None => return None,
        };
        // Only pointwise layers have fast kernels with a gate.
        if conv.gated && source != ConvSource::Pointwise {
            return None;
        }
        let side_input = |position: Option<usize>| match position {
            Some(position) => {
                gpu.image(&node.inputs[position]).map(|image| Some((position, image)))
            }
            None => Some(None),
        };
        Some(Self {
            gpu: gpu.clone(),
            conv: conv.clone(),
            source,
            filter: FilterSource::new(node, conv),
            phases: phases(&conv.window, conv.transposed, [output.height, output.width]),
            input,
            input_strides,
            output,
            gate: side_input(conv.inputs().gate)?,
            residual: side_input(conv.inputs().residual)?,
        })
    }

    pub fn is_gated(&self) -> bool {
        self.gate.is_some()
    }

    /// Whether some outputs of a deconvolution get only the bias. Kernels whose loop over the depth
    /// runs at least once cannot make those.
    pub fn has_empty_phase(&self) -> bool {
        self.phases.iter().flatten().any(|axis| axis.taps.count == 0)
    }

    /// Whether a pixel of the output has room for a store of so many channels.
    pub fn can_store(&self, lanes: usize) -> bool {
        lanes <= self.output.pitch
    }

    pub fn pixels(&self, [y, x]: &Phase) -> usize {
        self.output.batch * y.outputs * x.outputs
    }

    /// The bytes that a launch of so many phases must read and write.
    pub fn bytes(&self, phases: usize) -> usize {
        let images = 1 + usize::from(self.residual.is_some());
        let output =
            images * self.output.pixels() * self.output.channels * self.gpu.target.float.size();
        self.input.len() * self.input.dtype.size() + output / self.phases.len() * phases
    }

    pub fn group_inputs(&self) -> usize {
        self.conv.in_channels / self.conv.groups
    }

    pub fn group_outputs(&self) -> usize {
        self.conv.out_channels / self.conv.groups
    }

    /// Whether no 16-byte load, and no store of `lanes` channels, would span two groups.
    pub fn has_whole_groups(&self, lanes: usize) -> bool {
        self.group_inputs().is_multiple_of(self.gpu.target.float.lanes())
            && self.group_outputs().is_multiple_of(lanes)
    }

    /// The filter rows of one tap.
    fn tap_rows(&self) -> usize {
        match self.source {
            ConvSource::Strided => self.group_inputs(),
            _ => self.group_inputs().next_multiple_of(self.gpu.target.float.lanes()),
        }
    }

    pub fn filter_view(&self, [y, x]: &Phase) -> FilterView {
        self.filter.part([y.taps, x.taps], self.tap_rows())
    }

    /// The depth of a phase's product, in 16-byte vectors.
    pub fn vectors(&self, phase: &Phase) -> usize {
        self.filter_view(phase).rows().div_ceil(self.gpu.target.float.lanes())
    }

    /// The parameters of a tiled kernel, which loads images a vector at a time.
    pub fn vector_params(&self, phase: &Phase, lanes: usize) -> ConvParams {
        if self.source == ConvSource::Strided {
            return self.params(phase, 1, lanes);
        }
        let float = self.gpu.target.float;
        let mut params = self.params(phase, float.lanes(), lanes);
        params.src_strides[3] = 1;
        let real_bytes = self.group_inputs() % float.lanes() * float.size();
        if real_bytes > 0 {
            let mask: [u8; 16] =
                std::array::from_fn(|byte| if byte < real_bytes { 0xff } else { 0 });
            params.lane_mask = bytemuck::cast(mask);
            params.partial_vector = (self.group_inputs() / float.lanes()) as i32;
        }
        params
    }

    /// The parameters of a kernel that loads `unit` elements at a time and stores `lanes`, apart
    /// from those that divide the work.
    pub fn params(&self, phase: &Phase, unit: usize, lanes: usize) -> ConvParams {
        let ([y, x], output, epilogue) = (phase, self.output, self.conv.epilogue);
        let rows = self.filter_view(phase).rows();
        let (form, form_a, form_b) = activation::arguments(epilogue.first);
        let (last_lower, last_upper) = activation::bounds(epilogue.last);
        let place = |side: Option<(usize, Image)>, unit: usize| {
            side.map_or([0; 2], |(_, image)| [image.offset, image.pitch].map(|n| (n / unit) as i32))
        };
        let [gate_offset, gate_pitch] = place(self.gate, unit);
        let [residual_offset, residual_pitch] = place(self.residual, lanes);
        let first_pixel = y.first_output * output.width + x.first_output;
        let target_steps = [
            output.height * output.width,
            y.output_step * output.width,
            x.output_step,
            first_pixel,
        ];
        ConvParams {
            out_w: x.outputs.into(),
            out_h: y.outputs.into(),
            kernel_w: x.taps.count.into(),
            tap_depth: (self.tap_rows() / unit).into(),
            group_outputs: self.group_outputs().into(),
            src_strides: self.input_strides.map(|stride| (stride / unit as isize) as i32),
            target_steps: target_steps.map(|step| step as i32),
            partial_vector: -1,
            pixels: self.pixels(phase) as i32,
            depth: (rows / unit) as i32,
            filter_rows: 1 + rows as i32,
            in_h: self.input.dims[1] as i32,
            in_w: self.input.dims[2] as i32,
            stride_y: y.stride as i32,
            stride_x: x.stride as i32,
            origin_y: y.origin as i32,
            origin_x: x.origin as i32,
            step_y: y.step as i32,
            step_x: x.step as i32,
            group_inputs: self.group_inputs() as i32,
            out_channels: output.channels as i32,
            out_vectors: self.gpu.whole_vectors(output.channels).min(output.pitch).div_ceil(lanes)
                as i32,
            interleaved: (self.phases.len() > 1).into(),
            src_offset: (self.input.offset / unit) as i32,
            phases_across: x.output_step.min(output.width).into(),
            dst_w: output.width as i32,
            dst_offset: (output.offset / lanes) as i32,
            dst_pitch: (output.pitch / lanes) as i32,
            gate_offset,
            gate_pitch,
            has_residual: epilogue.residual.into(),
            residual_offset,
            residual_pitch,
            filter_is_fresh: self.filter.constant().is_none().into(),
            form,
            form_a,
            form_b,
            bounded: (activation::is_bounded(epilogue.first, &self.gpu) && !epilogue.residual)
                .into(),
            clamps_last: (epilogue.last != Activation::Identity).into(),
            last_lower,
            last_upper,
            ..Default::default()
        }
    }

    /// A candidate that launches `spec` once per phase. `prepare` sizes each launch and provides
    /// its weights.
    pub fn launch<S: Spec<Params = ConvParams>>(
        &self,
        spec: S,
        detail: &str,
        prepare: impl Fn(&Phase, &mut Candidate) -> Option<(ConvParams, Grid, Slot)>,
    ) -> Option<Candidate> {
        self.launch_in_sets(1, spec, detail, |phases, candidate| prepare(&phases[0], candidate))
    }

    /// The same with `set` phases to a launch.
    pub fn launch_in_sets<S: Spec<Params = ConvParams>>(
        &self,
        set: usize,
        spec: S,
        detail: &str,
        prepare: impl Fn(&[Phase], &mut Candidate) -> Option<(ConvParams, Grid, Slot)>,
    ) -> Option<Candidate> {
        let mut candidate = Candidate::default();
        let slot =
            |side: Option<(usize, Image)>| Slot::Input(side.map_or(0, |(position, _)| position));
        for phases in self.phases.chunks(set) {
            let (mut params, grid, weights) = prepare(phases, &mut candidate)?;
            let first_groups = grid.groups.min(self.gpu.target.limits.compute_units);
            params.prefetchers = (first_groups * grid.group_size) as i32;
            let slots =
                [Slot::Input(0), weights, slot(self.residual), Slot::Output(0), slot(self.gate)];
            candidate.steps.push(self.gpu.step(
                spec,
                &params,
                grid,
                &slots[..spec.buffers().len()],
            )?);
        }
        Some(name_after_last_step(candidate, detail))
    }
}
