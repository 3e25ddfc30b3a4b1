//! A global average fused with the pointwise layers after it.

use mnn_core_api::op::{self, Conv, Filter, PoolKind};
use mnn_core_api::{
    Candidate, Constants, DataType, Execution, Image, Node, Op, Slot, Tuning, VECTOR_BYTES, Weights,
};
use mnn_kernels::{Spec, Squeeze, SqueezeParams};

use crate::choices::{candidate, fused_choices, shortlist_len, with_constants};
use crate::compose::Wiring;
use crate::launch::{Gpu, Grid};
use crate::{Create, activation, conv, global_pool};

/// The most threads that share a column. One thread then adds up their sums.
const MOST_SLOTS: usize = 32;

/// The most bytes for a multiprocessor to read: to be worth timing, and to beat separate launches
/// where those are slow. In a CUDA graph it is a tie at best.
const MOST_BYTES: usize = 384 << 10;
const WINNING_BYTES: usize = 192 << 10;

/// A slice of the last layer is not worth a group for fewer bytes of weights.
const SLICE_BYTES: usize = 16 << 10;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let Op::Squeeze(block) = &node.op else { return None };
    // The fused kernel reads buffers, and a session that asks for images should get them.
    if gpu.target.prefer_images {
        return None;
    }
    let (input, output) = (gpu.image(&node.inputs[0])?, gpu.image(&node.outputs[0])?);
    let problem = Problem { gpu: gpu.clone(), block: (**block).clone(), input, output };
    let bytes = problem.bytes_per_unit(problem.slices());
    (bytes <= MOST_BYTES && !problem.candidates(Tuning::None).is_empty()).then_some(())?;
    let general = parts(node, block, gpu)?;
    let wins = bytes <= WINNING_BYTES && gpu.library().has_slow_launches();
    Some(fused_choices(general, wins, move |tuning| problem.candidates(tuning)))
}

/// Each part's general candidate in turn, which is what the fused kernel is checked against.
fn parts(node: &Node, block: &op::Squeeze, gpu: &Gpu) -> Option<Candidate> {
    let mut wiring = Wiring::new();
    let mut input = wiring.outer(Slot::Input(0), &node.inputs[0]);
    let output = wiring.outer(Slot::Output(0), &node.outputs[0]);
    let pool: (Op, Create) = (Op::GlobalPool(PoolKind::Average), global_pool::create);
    let layers = block.layers().map(|layer| (Op::Conv(layer.clone()), conv::create as Create));
    let results = block.layers().map(|next| wiring.inner(&output, next.in_channels));
    let results: Vec<_> = results.chain([output.clone()]).collect();
    let part = |((op, create), result): ((Op, Create), _)| {
        let inputs = vec![std::mem::replace(&mut input, Clone::clone(&result))];
        (Node::new(node.name.clone(), op, inputs, vec![result]), create)
    };
    let nodes: Vec<_> = [pool].into_iter().chain(layers).zip(results).map(part).collect();
    wiring.in_turn(nodes.iter().map(|(node, create)| (node, *create)), gpu)
}

struct Problem {
    gpu: Gpu,
    block: op::Squeeze,
    input: Image,
    output: Image,
}

/// A layer's constants.
#[derive(Clone, Hash)]
struct Layer {
    weights: Weights,
    bias: Weights,
    float: DataType,
}

impl Layer {
    fn new(conv: &Conv, float: DataType) -> Option<Self> {
        let Filter::Constant { weights, bias } = &conv.filter else { return None };
        Some(Self { weights: weights.clone(), bias: bias.clone(), float })
    }

    fn inputs(&self) -> usize {
        self.weights.len() / self.bias.len()
    }

    /// Of a row of outputs.
    fn vectors(&self) -> usize {
        self.bias.len().div_ceil(self.float.lanes())
    }

    fn bias_bytes(&self) -> usize {
        self.vectors() * self.float.lanes() * size_of::<f32>()
    }

    fn bytes(&self) -> usize {
        self.bias_bytes() + self.inputs() * self.vectors() * VECTOR_BYTES
    }

    fn pack(&self) -> Vec<u8> {
        let (weights, mut bias) = (self.weights.decode(), self.bias.decode());
        bias.resize(self.vectors() * self.float.lanes(), 0.0);
        let weight = |at: usize| weights.get(at % bias.len() * self.inputs() + at / bias.len());
        let rows: Vec<f32> =
            (0..self.inputs() * bias.len()).map(|at| *weight(at).unwrap_or(&0.0)).collect();
        [DataType::F32.encode(&bias), self.float.encode(&rows)].concat()
    }
}

impl Problem {
    fn weight_bytes(&self, conv: &Conv) -> usize {
        conv.in_channels * conv.out_channels * self.gpu.target.float.size()
    }

    /// The groups per image that the idle multiprocessors allow.
    fn slices(&self) -> usize {
        let spare = self.gpu.target.limits.compute_units / self.input.batch;
        (self.weight_bytes(&self.block.last) / SLICE_BYTES).min(spare).max(1)
    }

    /// What a multiprocessor reads, one group after another.
    fn bytes_per_unit(&self, slices: usize) -> usize {
        let Image { batch, height, width, channels, .. } = self.input;
        // Few channels leave most threads without a column.
        let plane =
            height * width * (channels * self.gpu.target.float.size()).max(16 * VECTOR_BYTES);
        let hidden = self.block.hidden.as_ref().map_or(0, |conv| self.weight_bytes(conv));
        let rounds = (batch * slices).div_ceil(self.gpu.target.limits.compute_units.max(1));
        rounds * (plane + hidden + self.weight_bytes(&self.block.last) / slices)
    }

    fn candidates(&self, tuning: Tuning) -> Vec<Candidate> {
        let mut counts = vec![self.slices(), self.slices().div_ceil(2), 2 * self.slices()];
        counts.dedup();
        let mut specs = Squeeze::variants(self.gpu.half());
        // Small groups synchronise faster, and large ones have more loads in flight.
        if self.bytes_per_unit(self.slices()) > SLICE_BYTES {
            specs.reverse();
        }
        let launches =
            counts.iter().flat_map(|&slices| specs.iter().map(move |&spec| (spec, slices)));
        launches
            .filter_map(|(spec, slices)| self.build(spec, slices))
            .take(shortlist_len(tuning))
            .collect()
    }

    fn build(&self, spec: Squeeze, most_slices: usize) -> Option<Candidate> {
        let Self { gpu, block, input, output } = self;
        let layers: Vec<Layer> =
            block.layers().map(|conv| Layer::new(conv, gpu.target.float)).collect::<Option<_>>()?;
        let (last, hidden) = layers.split_last()?;
        let slice_width = last.vectors().div_ceil(most_slices).min(spec.threads);
        let slices = last.vectors().div_ceil(slice_width);
        let last_at: usize = hidden.iter().map(Layer::bytes).sum();

        let matrix = |start: usize, layer: &Layer| {
            [(start + layer.bias_bytes()) / VECTOR_BYTES, layer.vectors(), layer.inputs()]
        };
        let image =
            [input.offset / spec.lanes, input.pitch / spec.lanes, input.height * input.width];
        let stages = [
            (input.channels.div_ceil(spec.lanes), image),
            hidden.first().map_or((1, [0; 3]), |layer| (layer.vectors(), matrix(0, layer))),
            (slice_width, matrix(last_at, last)),
        ];
        stages.iter().all(|&(width, _)| width <= spec.threads).then_some(())?;
        let [(hidden_form, hidden_a, hidden_b), (last_form, last_a, last_b)] =
            [block.hidden.as_ref().unwrap_or(&block.last), &block.last]
                .map(|conv| activation::arguments(conv.epilogue.first));
        let params = SqueezeParams {
            slices: slices.into(),
            widths: stages.map(|(width, _)| width.into()),
            matrices: stages.map(|(width, [offset, pitch, rows])| {
                [offset, pitch, rows, (spec.threads / width).min(rows).min(MOST_SLOTS)]
                    .map(|n| n as i32)
            }),
            coefficients: [[hidden_a, hidden_b, 0.0, 0.0], [last_a, last_b, 0.0, 0.0]],
            hidden_form,
            last_form,
            in_channels: input.channels as i32,
            hidden_channels: block.hidden.as_ref().map_or(0, |conv| conv.out_channels as i32),
            out_channels: output.channels as i32,
            last_bias_at: (last_at / size_of::<f32>()) as i32,
            dst_offset: output.offset as i32,
            dst_pitch: output.pitch as i32,
            scale: 1.0 / (input.height * input.width) as f32,
        };
        let grid = Grid {
            groups: input.batch * slices,
            group_size: spec.threads,
            shared_bytes: spec.shared_bytes(),
        };
        let step =
            gpu.step(spec, &params, grid, &[Slot::Input(0), Slot::Constants(0), Slot::Output(0)])?;
        let constants = Constants::new(("squeeze", layers.clone()), move || {
            layers.iter().flat_map(Layer::pack).collect()
        });
        Some(with_constants(candidate(vec![step], &format!("slices{most_slices}")), constants))
    }
}
