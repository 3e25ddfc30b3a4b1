//! The four convolution ops and their stored weights.

use mnn_core_api::op::Activation;
use mnn_core_api::{Fingerprint, Weights};

use super::image::explicit_padding;
use super::{Reader, Refusal, Result, pair, size, unsupported};
use crate::schema::{self, pad_mode};
use crate::weights::{self, HALF_SCALES, kind};
use crate::wire::Array;
use crate::{Convolution, Encoding, Operator, Padding, StoredFilter, limits, within};

impl Reader<'_> {
    pub(super) fn convolution(&mut self, op: &schema::Op, type_name: &str) -> Result<Operator> {
        let table: schema::Convolution = self.parameters(op)?;
        let common = &table.common;
        let transposed = type_name.starts_with("Deconvolution");
        let padding = match common.pad_mode {
            pad_mode::SAME => Padding::Same,
            pad_mode::VALID if !transposed => Padding::NONE,
            pad_mode::CAFFE | pad_mode::VALID => {
                explicit_padding(&common.pads, common.pad_y, common.pad_x)?
            }
            other => return unsupported("padding mode", other),
        };
        let output_pad = |axis: usize| common.output_pads.get(axis).copied().unwrap_or(0);
        let groups = size("group count", common.groups)?;
        let mut conv = Convolution {
            size: match common.out_channels {
                0 => [1, 1],
                _ => pair("window", common.kernel_y, common.kernel_x)?,
            },
            stride: pair("stride", common.stride_y, common.stride_x)?,
            dilation: pair("dilation", common.dilation_y, common.dilation_x)?,
            padding,
            out_channels: size("channel count", common.out_channels)?,
            groups: (!type_name.ends_with("Depthwise")).then_some(groups),
            transposed,
            output_padding: pair("output padding", output_pad(0), output_pad(1))?,
            output_shape: transposed && common.has_output_shape,
            filter: None,
            activation: match (common.relu6, common.relu) {
                (true, _) => Activation::RELU6,
                (false, true) => Activation::RELU,
                (false, false) => Activation::Identity,
            },
        };
        if op.inputs.len() <= 1 + usize::from(conv.output_shape) {
            let (filter, encoding) = self.filter(op, table, &conv)?;
            self.reading.summary.parameters += filter.weights.len() + filter.bias.len();
            *self.reading.summary.encodings.entry(encoding).or_default() += 1;
            conv.filter = Some(filter);
        }
        Ok(Operator::Convolution(Box::new(conv)))
    }

    fn filter(
        &mut self,
        op: &schema::Op,
        mut table: schema::Convolution,
        conv: &Convolution,
    ) -> Result<(StoredFilter, Encoding)> {
        self.fetch_external(op, &mut table)?;
        let (weights, encoding) = match table.quantised {
            Some(quantised) if quantised.integer_scales => {
                return Err(Refusal::Unsupported("with int8 arithmetic".to_owned()));
            }
            Some(quantised) if !(0..=kind::BYTES).contains(&quantised.kind) => {
                return unsupported("weight encoding", quantised.kind);
            }
            Some(quantised) => weights::quantised(quantised).map_err(Refusal::Invalid)?,
            None if table.weights.is_empty() && table.bias.is_empty() => {
                return Ok((self.invent_filter(op, &table.common, conv)?, Encoding::Absent));
            }
            None => (weights::float(table.weights), Encoding::Float),
        };

        // Sparse encodings can describe far more weights than they take bytes.
        let bytes = self.file.len() + self.external.len();
        let limit = bytes.saturating_mul(limits::WEIGHTS_PER_BYTE) + limits::FREE_WEIGHTS;
        self.stored_weights = self.stored_weights.saturating_add(weights.len());
        within("decoded weights for its size", self.stored_weights, limit)?;
        within("weights", self.stored_weights, limits::WEIGHTS)?;

        let channels = conv.out_channels;
        let bias = if table.bias.is_empty() {
            Weights::lazy(Fingerprint::of(("zeros", channels)), channels, move || {
                vec![0.0; channels]
            })
        } else {
            weights::float(table.bias)
        };
        Ok((StoredFilter { weights, bias }, encoding))
    }

    /// Points the table's vectors at the weight file, if that is where they are.
    fn fetch_external(&mut self, op: &schema::Op, table: &mut schema::Convolution) -> Result<()> {
        let Some([data, second, third, positions]) = self.external(op, &table.external)? else {
            return Ok(());
        };
        let bias = if let Some(quantised) = &mut table.quantised {
            quantised.buffer = Array::new(data);
            match quantised.scale_storage {
                HALF_SCALES => quantised.half_scales = Array::new(second),
                _ => quantised.scales = Array::new(second),
            }
            if !positions.is_empty() {
                quantised.sparse_positions = Array::new(positions);
            }
            third
        } else {
            table.weights = Array::new(data);
            second
        };
        if !bias.is_empty() {
            table.bias = Array::new(bias);
        }
        Ok(())
    }

    /// Weights of variance `1 / fan-in` never amplify a signal, and the biases keep it from dying
    /// out, so activations stay near 1 at any depth.
    fn invent_filter(
        &mut self,
        op: &schema::Op,
        common: &schema::ConvolutionCommon,
        conv: &Convolution,
    ) -> Result<StoredFilter> {
        self.reading.weightless.get_or_insert_with(|| op.name.clone());
        let per_group = match conv.groups {
            Some(groups) => size("channel count", common.in_channels)? / groups.max(1),
            None => 1,
        };
        let fan_in = per_group.saturating_mul(conv.size[0]).saturating_mul(conv.size[1]);
        let len = fan_in.saturating_mul(conv.out_channels);
        self.invented_weights = self.invented_weights.saturating_add(len);
        let limit = self.file.len().saturating_mul(limits::INVENTED_WEIGHTS_PER_BYTE);
        within("weights to invent", self.invented_weights, limit.min(limits::INVENTED_WEIGHTS))?;
        let seed = self.reading.graph.nodes.len();
        Ok(StoredFilter {
            weights: weights::invented(seed, len, (3.0 / fan_in as f32).sqrt()),
            bias: weights::invented(seed, conv.out_channels, 0.5),
        })
    }
}
