//! Sends each operator to its lowering.

use mnn_core_api::Operand;
use mnn_model::{GraphNode, Layout, LayoutSource, Operator};
use smallvec::SmallVec;

use super::Value;
use super::builder::Builder;
use super::fault::{Result, ensure};
use super::view::{self, View};
use super::{reshape, slice};

/// The results of an operator. Those beyond the node's outputs are ignored.
pub(super) type Results = SmallVec<Operand, 1>;

/// The tag of one of an operator's outputs.
pub(super) fn layout(op: &Operator, inputs: &[&Value], output: usize) -> Layout {
    let position = match op.layout_source(output) {
        LayoutSource::Fixed(layout) => return layout,
        LayoutSource::Input(position) => position,
        LayoutSource::HigherRank => usize::from(inputs[1].view.rank() > inputs[0].view.rank()),
    };
    inputs.get(position).map(|input| input.layout).unwrap_or_default()
}

impl Builder {
    /// Lowers `node`. `inputs` are the views of `values`, and as many as a valid graph has.
    pub(super) fn operator(
        &mut self,
        node: &GraphNode,
        values: &[&Value],
        inputs: &[&Operand],
    ) -> Result<Results> {
        use Operator as O;
        let outputs = node.outputs.len();
        let (value, x) = match &node.op {
            O::Constant(constant, _) => {
                view::check_dims(constant.tensor().dims())?;
                return Ok([self.stored(constant)].into());
            }
            O::Custom(custom) => return self.custom(custom, inputs, outputs),
            _ => (values[0], inputs[0]),
        };
        let optional = |position: usize| inputs.get(position).copied();
        let result = match &node.op {
            O::Constant(..) | O::Custom(_) => unreachable!("they were lowered above"),

            O::Convolution(conv) => self.convolution(conv, value, &inputs[1..])?,
            O::Pooling(pooling) => return self.pooling(pooling, value, outputs > 1),
            O::GlobalPooling(kind) => return self.global_pooling(*kind, value, outputs > 1),
            O::Pooling3d(pooling) => self.pooling_3d(pooling, value)?,
            O::Interp(interp) => self.interp(interp, value, optional(1))?,
            O::GridSample(sample) => self.grid_sample(*sample, value, inputs[1])?,

            O::Unary(op) => self.unary(*op, x)?,
            O::Activate(activation) => self.activate(*activation, x)?,
            O::Binary { op, relu } => self.arithmetic(*op, *relu, inputs)?,
            O::WeightedSum(coefficients) => self.weighted_sum(coefficients, inputs)?,
            O::Prelu(slopes) => self.prelu(value, slopes)?,
            O::Elu { alpha, scale } => self.elu(x, *alpha, *scale)?,
            O::Threshold(threshold) => self.threshold(x, *threshold)?,
            O::Scale { scale, bias } => self.scale(value, scale, bias.as_ref())?,
            O::Select => self.select(x, inputs[1], inputs[2])?,
            O::Cast(to) => self.cast(x, *to, optional(1))?,
            O::Identity => return Ok(inputs.iter().map(|&input| input.clone()).collect()),
            O::ZerosLike => self.scalar_like(x, 0.0).broadcast(&x.dims)?,

            O::Reduce { kind, axes, keep_dims } => {
                let axes = self.ints_or(optional(1), axes)?;
                self.reduction(*kind, x, &axes, *keep_dims)?
            }
            O::ArgExtreme { largest, axis } => self.arg_extreme(x, *axis, *largest)?,
            O::Softmax(axis) => self.softmax(x, *axis)?,
            O::LayerNorm(norm) => self.layer_norm(norm, x)?,
            O::TopK { largest } => return self.top_k(x, inputs[1], optional(2), *largest),
            O::CumSum { exclusive, reverse } => self.cum_sum(x, inputs[1], *exclusive, *reverse)?,
            O::Lrn(lrn) => self.lrn(lrn, value)?,
            O::L2Normalize { across_spatial, epsilon, scale } => {
                self.l2_normalize(value, *across_spatial, *epsilon, scale)?
            }
            O::MatMul { transpose_a, transpose_b } => {
                self.mat_mul([x, inputs[1]], [*transpose_a, *transpose_b], optional(2))?
            }

            O::Convert(to) => reshape::convert(x, value.layout, *to),
            O::Shape { start, end, layout } => self.shape(value, *start, *end, *layout),
            O::Rank(_) => self.int_scalar(x.rank() as i32),
            O::Size(_) => self.int_scalar(x.len() as i32),
            O::Reshape { dims, channels_last } => {
                self.reshape_to(value, values.get(1).copied(), dims, *channels_last)?
            }
            O::Flatten { axis, end_axis } => self.flatten(x, *axis, *end_axis)?,
            O::Squeeze(axes) => {
                reshape::squeeze(x, &self.ints_or(optional(1).filter(|_| axes.is_empty()), axes)?)?
            }
            O::Unsqueeze(axes) => {
                let axes = self.ints_or(optional(1).filter(|_| axes.is_empty()), axes)?;
                reshape::unsqueeze(x, &axes)?
            }
            O::Permute(order) => reshape::permute(x, &self.ints_or(optional(1), order)?)?,
            O::Concat(axis) => self.concat(inputs, *axis)?,
            O::Pack(axis) => self.pack(inputs, *axis)?,
            O::Unpack(axis) => {
                let axis = view::axis(*axis, x.rank())?;
                let len = x.dims[axis];
                ensure!(outputs <= len, "it has {outputs} outputs for an axis of size {len}");
                return Ok((0..outputs).map(|position| x.selected(axis, position)).collect());
            }
            O::Split { axis, parts } => return self.split(x, *axis, parts, optional(1), outputs),
            O::Tile => self.tile(value, inputs[1])?,
            O::BroadcastTo => {
                let dims = view::dims_from(&self.ints(inputs[1])?)?;
                x.broadcast(&view::broadcast_dims(&x.dims, &dims)?)?
            }
            O::Fill => {
                self.reshape(inputs[1], &[])?.broadcast(&view::dims_from(&self.ints(x)?)?)?
            }
            O::Range => self.range(x, inputs[1], inputs[2])?,
            O::Slice => slice::by_size(x, &self.ints(inputs[1])?, &self.ints(inputs[2])?)?,
            O::AxisSlice => self.axis_slice(inputs)?,
            O::StridedSlice(masks) => self.strided_slice(*masks, inputs)?,
            O::Crop { axis, offsets } => slice::crop(x, &inputs[1].dims, *axis, offsets)?,
            O::Pad(mode) => self.pad(x, *mode, inputs[1], optional(2))?,
            O::Gather(axis) => {
                let axis =
                    self.axis_or(x, optional(2).filter(|_| axis.is_none()), axis.unwrap_or(0))?;
                self.gather(x, inputs[1], axis)?
            }
            O::GatherElements => {
                let axis = self.axis_or(x, optional(2), 0)?;
                self.gather_elements(x, inputs[1], axis)?
            }
            O::GatherNd => self.gather_nd(x, inputs[1])?,
            O::ScatterNd => self.scatter_nd(x, inputs[1], inputs[2], optional(3))?,
            O::OneHot(axis) => self.one_hot(x, inputs[1], [inputs[2], inputs[3]], *axis)?,
            O::DepthToSpace { block, channel_major } => {
                self.depth_to_space(value, *block, *channel_major)?
            }
            O::SpaceToDepth { block, channel_major } => {
                self.space_to_depth(value, *block, *channel_major)?
            }
            O::SpaceToBatch(blocks) => self.space_to_batch(value, blocks, &inputs[1..])?,
            O::BatchToSpace(blocks) => self.batch_to_space(value, blocks, &inputs[1..])?,

            O::DetectionPostProcess { op, detections } => {
                return self.detection(*op, *detections, inputs);
            }
        };
        Ok([result].into())
    }
}
