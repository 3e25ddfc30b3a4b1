//! Gets a convolution's weights into the layout of `filter.h`: on the host if they are constant,
//! and on the device before each run if they are inputs.

use mnn_core_api::op::{Conv, Filter};
use mnn_core_api::{Candidate, Constants, DataType, Node, Operand, Slot, StorageId, Weights};
use mnn_kernels::{PackFilter, PackFilterParams};

use crate::launch::{Gpu, Grid};

/// Output channels per block.
const BLOCK: usize = 32;

/// Rows of zeros at the end, for kernels that read a whole chunk of taps past the last one.
const SLACK_ROWS: usize = 16;

/// Evenly spaced taps along one axis of a window.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct TapRange {
    pub first: usize,
    pub step: usize,
    pub count: usize,
}

/// Where each weight is in its source array, whichever order the op stores them in.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct FilterView {
    offset: isize,
    group_stride: isize,
    /// Along a group's output channels, its input channels, the height and the width.
    strides: [isize; 4],
    size: [usize; 2],
    group_inputs: usize,
    group_outputs: usize,
    /// The filter's output channel that is the view's first.
    pub first_channel: usize,
    pub out_channels: usize,
    /// Rows per tap: `group_inputs`, and any padding.
    tap_rows: usize,
}

impl FilterView {
    /// The weight in `values` of an output channel at a row, or 0 in the padding.
    pub fn matrix<'a>(&self, values: &'a [f32]) -> impl Fn(usize, usize) -> f32 + 'a {
        let [to, from, y, x] = self.strides;
        let channel_start = |channel: usize| {
            let (group, within) = (channel / self.group_outputs, channel % self.group_outputs);
            self.offset + group as isize * self.group_stride + within as isize * to
        };
        let row_start = |row: usize| {
            let (tap, input) = (row / self.tap_rows, row % self.tap_rows);
            let (ky, kx) = (tap / self.size[1], tap % self.size[1]);
            (input < self.group_inputs)
                .then(|| input as isize * from + ky as isize * y + kx as isize * x)
        };
        let channels: Vec<isize> = (0..self.out_channels).map(channel_start).collect();
        let rows: Vec<Option<isize>> = (0..self.rows()).map(row_start).collect();
        move |channel, row| match (channels.get(channel), rows.get(row)) {
            (Some(channel), Some(Some(row))) => values[(channel + row) as usize],
            _ => 0.0,
        }
    }

    /// Each group as a filter of its own.
    pub fn groups(self) -> impl Iterator<Item = Self> {
        (0..self.out_channels / self.group_outputs).map(move |group| Self {
            offset: self.offset + group as isize * self.group_stride,
            first_channel: group * self.group_outputs,
            out_channels: self.group_outputs,
            ..self
        })
    }

    /// The rows after the bias.
    pub fn rows(&self) -> usize {
        self.size[0] * self.size[1] * self.tap_rows
    }

    fn packed_len(&self) -> usize {
        (self.out_channels.div_ceil(BLOCK) * (1 + self.rows()) + SLACK_ROWS) * BLOCK
    }

    fn pack(&self, weights: &[f32], bias: &[f32]) -> Vec<u8> {
        let matrix = self.matrix(weights);
        let mut packed = vec![0.0f32; self.packed_len()];
        for (channel, &bias) in bias.iter().enumerate() {
            let first = channel / BLOCK * (1 + self.rows()) * BLOCK + channel % BLOCK;
            packed[first] = bias;
            for row in 0..self.rows() {
                packed[first + (1 + row) * BLOCK] = matrix(channel, row);
            }
        }
        DataType::F32.encode(&packed)
    }
}

#[derive(Clone)]
enum Source {
    Constant {
        weights: Weights,
        bias: Weights,
    },
    /// Each with its position among the node's inputs.
    Runtime {
        weights: (usize, Operand),
        bias: Option<(usize, Operand)>,
    },
}

/// A convolution's weights and bias.
#[derive(Clone)]
pub(crate) struct FilterSource {
    source: Source,
    whole: FilterView,
}

impl FilterSource {
    pub fn new(node: &Node, conv: &Conv) -> Self {
        let (group_inputs, group_outputs) =
            (conv.in_channels / conv.groups, conv.out_channels / conv.groups);
        let [height, width] = conv.window.size;
        let input = |position: usize| (position, node.inputs[position].clone());
        let (source, layout) = match (&conv.filter, conv.inputs()) {
            (Filter::Constant { weights, bias }, _) => {
                let inner = if conv.transposed { group_outputs } else { group_inputs };
                let dims = [weights.len() / (inner * height * width), inner, height, width];
                let source = Source::Constant { weights: weights.clone(), bias: bias.clone() };
                (source, Operand::dense(StorageId(0), DataType::F32, &dims))
            }
            (Filter::Runtime { .. }, inputs) => {
                let weights = input(inputs.weights.expect("a run-time filter is an input"));
                let layout = weights.1.clone();
                (Source::Runtime { weights, bias: inputs.bias.map(input) }, layout)
            }
        };
        let [outer, inner, row, column] = std::array::from_fn(|axis| layout.strides[axis]);
        let (per_group, strides) = if conv.transposed {
            (group_inputs, [inner, outer, row, column])
        } else {
            (group_outputs, [outer, inner, row, column])
        };
        let whole = FilterView {
            offset: layout.offset as isize,
            group_stride: outer * per_group as isize,
            strides,
            size: conv.window.size,
            group_inputs,
            group_outputs,
            first_channel: 0,
            out_channels: conv.out_channels,
            tap_rows: group_inputs,
        };
        Self { source, whole }
    }

    /// Every tap, without padding.
    pub fn whole(&self) -> FilterView {
        self.whole
    }

    /// Some of the taps, each padded to `tap_rows` input channels.
    pub fn part(&self, [rows, columns]: [TapRange; 2], tap_rows: usize) -> FilterView {
        let [to, from, y, x] = self.whole.strides;
        FilterView {
            offset: self.whole.offset + rows.first as isize * y + columns.first as isize * x,
            strides: [to, from, y * rows.step as isize, x * columns.step as isize],
            size: [rows.count, columns.count],
            tap_rows,
            ..self.whole
        }
    }

    /// The weights and the bias, if they are known when planning.
    pub fn constant(&self) -> Option<(&Weights, &Weights)> {
        match &self.source {
            Source::Constant { weights, bias } => Some((weights, bias)),
            Source::Runtime { .. } => None,
        }
    }

    /// Adds to `candidate` what it takes to have `view` packed, and says where it will be.
    pub fn provide(&self, gpu: &Gpu, view: FilterView, candidate: &mut Candidate) -> Option<Slot> {
        let ((weights_at, weights), bias) = match &self.source {
            Source::Constant { weights, bias } => {
                let (weights, bias) = (weights.clone(), bias.clone());
                let key = ("filter", weights.clone(), bias.clone(), view);
                let pack = move || view.pack(&weights.decode(), &bias.decode());
                candidate.constants.push(Constants::new(key, pack));
                return Some(Slot::Constants(candidate.constants.len() - 1));
            }
            Source::Runtime { weights, bias } => (weights, bias.as_ref()),
        };
        let mut params = PackFilterParams {
            rows: (1 + view.rows()).into(),
            tap_rows: view.tap_rows.into(),
            kernel_w: view.size[1].into(),
            group_outputs: view.group_outputs.into(),
            strides: view.strides.map(|stride| stride as i32),
            group_stride: view.group_stride as i32,
            offset: view.offset as i32,
            kernel_h: view.size[0] as i32,
            group_inputs: view.group_inputs as i32,
            out_channels: view.out_channels as i32,
            elements: view.packed_len().try_into().ok()?,
            weights_are_half: (weights.dtype == DataType::F16).into(),
            ..Default::default()
        };
        if let Some((_, bias)) = bias {
            params.has_bias = 1;
            params.bias_is_half = (bias.dtype == DataType::F16).into();
            params.bias_offset = bias.offset as i32;
            params.bias_stride = bias.strides[0] as i32;
        }
        let packed = Slot::Scratch(candidate.scratch.len());
        let slots =
            [Slot::Input(*weights_at), Slot::Input(bias.map_or(*weights_at, |b| b.0)), packed];
        candidate.scratch.push(view.packed_len() * size_of::<f32>());
        candidate.steps.push(gpu.step(
            PackFilter,
            &params,
            Grid::covering(view.packed_len(), 128),
            &slots,
        )?);
        Some(packed)
    }
}
