//! Fusion finds what it should, and never changes an answer.

use std::f32::consts::{FRAC_2_PI, SQRT_2};
use std::sync::{Arc, Mutex};

use mnn_core::backend::Target;
use mnn_core::graph::{Convolution, LayerNorm, Operator, Split};
use mnn_core::op::BinaryOp::{Add, Div, Max, Min, Mul, Pow, Sub};
use mnn_core::op::{Activation, Node, Op, OpKind, PoolKind, UnaryOp};
use mnn_core::{Config, Model, Runtime, Value};

use crate::mock::{Mock, cpu};
use crate::networks::{Net, assert_close, block, checked, run, same};

const DIMS: [usize; 4] = [2, 3, 5, 6];

/// Checks the answer against that of the unfused model, and returns what runs.
#[track_caller]
fn fused_on(runtime: &Runtime, model: &Model) -> Vec<OpKind> {
    let (expected, _) = run(&cpu(), model, &Config { fusion: false, ..checked() });
    let (actual, report) = run(runtime, model, &checked());
    assert_close(&actual, &expected, 1e-4);
    report.nodes.into_iter().map(|node| node.kind).collect()
}

/// What runs of `middle`, between a convolution that makes 8 channels and one that takes `channels`.
#[track_caller]
fn between_convs(channels: usize, middle: impl FnOnce(&mut Net, Value) -> Value) -> Vec<OpKind> {
    let (mut net, x) = Net::new(0, &DIMS);
    let x = net.dense(x, 3, 3, 8);
    let x = middle(&mut net, x);
    let x = net.dense(x, 1, channels, 8);
    let x = net.global_pool(x, PoolKind::Max);
    let kinds = fused_on(&cpu(), &net.model(&[x]));
    let [OpKind::Conv, middle @ .., OpKind::Conv, OpKind::GlobalPool] = &kinds[..] else {
        panic!("{kinds:?}");
    };
    middle.to_vec()
}

/// Group normalisation of a tensor of `dims`, with a scale and a shift.
fn normalised(net: &mut Net, x: Value, dims: [usize; 4], groups: usize) -> Value {
    let reshape = |dims: &[i32]| Operator::Reshape { dims: dims.to_vec(), channels_last: false };
    let norm = LayerNorm { axes: vec![2], groups: 1, epsilon: 0.01, centred: true, affine: None };
    let rows = net.node("rows", reshape(&[0, groups as i32, -1]), &[x]);
    let normal = net.node("norm", Operator::LayerNorm(norm), &[rows]);
    let planes = net.node("planes", reshape(&dims.map(|dim| dim as i32)), &[normal]);
    let [scale, shift] = [(); 2].map(|()| net.random_constant(&[dims[1], 1, 1]));
    let scaled = net.binary(Mul, scale, planes);
    net.binary(Add, scaled, shift)
}

#[test]
fn instance_and_group_normalisation_take_in_their_scale_and_activation() {
    for groups in [1, 2, 8] {
        let steps = between_convs(8, |net, x| {
            let scaled = normalised(net, x, [2, 8, 5, 6], groups);
            net.activate(scaled, Activation::Silu)
        });
        assert_eq!(steps, [OpKind::Normalize], "{groups} groups");
    }
}

#[test]
fn a_normalisation_leaves_what_it_cannot_apply() {
    let steps = between_convs(8, |net, x| {
        let scaled = normalised(net, x, [2, 8, 5, 6], 8);
        net.binary(Add, scaled, x)
    });
    assert_eq!(steps, [OpKind::Normalize, OpKind::Elementwise]);
}

#[test]
fn a_normalisation_keeps_its_answer_among_any_neighbours() {
    let swap = |net: &mut Net, x| net.node("swap", Operator::Permute(vec![0, 1, 3, 2]), &[x]);
    for seed in 0..600 {
        println!("seed {seed}");
        let (groups, width) = (1 + seed % 3, [1, 3, 4, 8][seed / 3 % 4]);
        let (channels, side) = (groups * width, [1, 2, 5][seed / 12 % 3]);
        let dims = [1 + seed / 36 % 2, channels, side, side];
        let (mut net, input) = Net::new(seed as u64, &dims);
        let image = net.dense(input, 1, channels, channels);
        let sources = [input, image, image, swap(&mut net, image)];
        let x = net.random.choice(sources).unwrap();
        let scaled = normalised(&mut net, x, dims, groups);
        let middles = [scaled, net.activate(scaled, Activation::Silu), net.binary(Add, scaled, x)];
        let y = net.random.choice(middles).unwrap();
        let parts = if net.random.bool() { [y, image] } else { [image, y] };
        let ends = [y, swap(&mut net, y), net.concat(1, &parts), net.dense(y, 1, channels, 8)];
        let outputs = net.random.choose_multiple(ends, 1 + seed / 72 % 2);
        fused_on(&cpu(), &net.model(&outputs));
    }
}

type Spelling = fn(&mut Net, Value) -> Value;

fn relu6_of_x_plus_3(net: &mut Net, x: Value) -> Value {
    let shifted = net.with(x, Add, 3.0);
    net.activate(shifted, Activation::RELU6)
}

fn one_plus_erf(net: &mut Net, x: Value) -> Value {
    let scaled = net.with(x, Div, SQRT_2);
    let erf = net.unary(UnaryOp::Erf, scaled);
    net.with(erf, Add, 1.0)
}

fn tanh_gelu(net: &mut Net, x: Value, cube: Value) -> Value {
    let cube = net.with(cube, Mul, 0.044715);
    let sum = net.binary(Add, x, cube);
    let scaled = net.with(sum, Mul, FRAC_2_PI.sqrt());
    let tanh = net.unary(UnaryOp::Tanh, scaled);
    let gate = net.with(tanh, Add, 1.0);
    let gate = net.with(gate, Mul, 0.5);
    net.binary(Mul, x, gate)
}

const SPELLINGS: [Spelling; 10] = [
    |net, x| {
        let gate = relu6_of_x_plus_3(net, x);
        let product = net.binary(Mul, x, gate);
        net.with(product, Div, 6.0)
    },
    |net, x| {
        let gate = relu6_of_x_plus_3(net, x);
        let gate = net.with(gate, Mul, 0.16667);
        net.binary(Mul, gate, x)
    },
    |net, x| {
        let gate = net.activate(x, Activation::HardSigmoid(1.0 / 6.0, 0.5));
        net.binary(Mul, x, gate)
    },
    |net, x| {
        let gate = relu6_of_x_plus_3(net, x);
        net.with(gate, Div, 6.0)
    },
    |net, x| {
        let positive = net.with(x, Max, 0.0);
        net.with(positive, Min, 2.0)
    },
    |net, x| {
        let gate = net.activate(x, Activation::Sigmoid);
        net.binary(Mul, gate, x)
    },
    |net, x| {
        let gate = one_plus_erf(net, x);
        let product = net.binary(Mul, x, gate);
        net.with(product, Mul, 0.5)
    },
    |net, x| {
        let half = net.with(x, Mul, 0.5);
        let gate = one_plus_erf(net, x);
        net.binary(Mul, half, gate)
    },
    |net, x| {
        let cube = net.with(x, Pow, 3.0);
        tanh_gelu(net, x, cube)
    },
    |net, x| {
        let square = net.binary(Mul, x, x);
        let cube = net.binary(Mul, x, square);
        tanh_gelu(net, x, cube)
    },
];

#[test]
fn every_spelling_of_an_activation_joins_its_convolution() {
    for (index, spelling) in SPELLINGS.into_iter().enumerate() {
        assert_eq!(between_convs(8, spelling), [], "spelling {index}");
    }
}

#[test]
fn a_near_miss_stays_a_chain() {
    let kinds = between_convs(8, |net, x| {
        let gate = relu6_of_x_plus_3(net, x);
        let product = net.binary(Mul, x, gate);
        net.with(product, Div, 6.01)
    });
    assert_eq!(kinds, [OpKind::Elementwise]);
}

#[test]
fn scales_and_shifts_fold_into_every_kind_of_convolution() {
    for (groups, transposed) in [Some(1), Some(2), None].map(|g| [(g, false), (g, true)]).concat() {
        let kinds = between_convs(8, |net, x| {
            let x = net.layer(x, Convolution { groups, transposed, ..same(3) }, 8, 8);
            let (scale, shift) = (net.random_constant(&[8, 1, 1]), net.random_constant(&[8, 1, 1]));
            let x = net.binary(Mul, scale, x);
            let x = net.binary(Sub, shift, x);
            let x = net.activate(x, Activation::RELU6);
            net.with(x, Div, 3.0)
        });
        assert_eq!(kinds.len(), 1, "{kinds:?}");
    }
}

#[test]
fn a_block_needs_no_elementwise_node() {
    use OpKind::{Conv, Copy, Depthwise, GlobalPool, Pool};
    assert_eq!(
        fused_on(&cpu(), &block()),
        [Conv, Conv, Depthwise, GlobalPool, Conv, Conv, Pool, Copy]
    );
}

#[test]
fn only_unaligned_parts_of_a_concatenation_are_copied() {
    for (parts, copies) in [([4, 8, 3], 0), ([4, 3, 8], 2)] {
        let kinds = between_convs(15, |net, x| {
            let parts = parts.map(|channels| net.dense(x, 1, 8, channels));
            net.concat(1, &parts)
        });
        assert_eq!(kinds.iter().filter(|&kind| *kind == OpKind::Copy).count(), copies);
    }
}

#[test]
fn the_parts_of_a_concatenation_take_its_scale_and_activation() {
    for (axis, channels) in [(1, [4, 8, 3]), (1, [3, 5, 4]), (0, [4; 3]), (3, [4; 3])] {
        let total = if axis == 1 { channels.iter().sum() } else { 4 };
        let kinds = between_convs(total, |net, x| {
            let parts = channels.map(|channels| net.dense(x, 1, 8, channels));
            let joined = net.concat(axis, &parts);
            let [scale, shift] = [[total, 1, 1]; 2].map(|dims| net.random_constant(&dims));
            let scaled = net.binary(Mul, scale, joined);
            let shifted = net.binary(Add, scaled, shift);
            net.activate(shifted, Activation::Silu)
        });
        assert!(!kinds.contains(&OpKind::Elementwise), "{channels:?}: {kinds:?}");
    }
}

#[test]
fn a_dense_block_grows_in_place() {
    // Each layer reads all earlier results. Of 3 channels, only the first part starts on a vector.
    for (growth, most_copies) in [(4, 0), (3, 6)] {
        let kinds = between_convs(8 + 6 * growth, |net, x| {
            let mut parts = vec![x];
            for layer in 0..6 {
                let joined = net.concat(1, &parts);
                let joined = net.activate(joined, Activation::RELU);
                parts.push(net.dense(joined, 3, 8 + layer * growth, growth));
            }
            net.concat(1, &parts)
        });
        let copies = kinds.iter().filter(|&kind| *kind == OpKind::Copy).count();
        assert!(copies <= most_copies, "{kinds:?}");
    }
}

#[test]
fn concatenations_that_start_alike_keep_their_own_parts() {
    let (mut net, x) = Net::new(0, &DIMS);
    let [a, b, c] = [4, 4, 4].map(|channels| net.dense(x, 1, 3, channels));
    let joins: [(_, &[_]); 6] = [
        (1, &[a, b]),
        (2, &[a, b, c]),
        (1, &[a, c, b]),
        (1, &[a, c]),
        (1, &[a, c, a]),
        (1, &[a, c, a]),
    ];
    let joined = joins.map(|(axis, parts)| net.concat(axis, parts));
    let (outputs, _) = run(&cpu(), &net.model(&[&[a, b, c][..], &joined].concat()), &checked());
    for ((axis, parts), whole) in joins.into_iter().zip(&outputs[3..]) {
        let run_len: usize = outputs[0].dims()[axis as usize..].iter().product();
        let values = |part| outputs[[a, b, c].iter().position(|it| it == part).unwrap()].as_f32();
        let runs = (0..outputs[0].as_f32().unwrap().len()).step_by(run_len).flat_map(|start| {
            parts.iter().flat_map(move |part| &values(part).unwrap()[start..][..run_len])
        });
        assert!(whole.as_f32().unwrap().iter().eq(runs), "{parts:?} along axis {axis}");
    }
}

#[test]
fn a_tensor_that_is_asked_for_is_still_made() {
    let model = block();
    let (mut all, _) = run(&cpu(), &model, &checked());
    for name in model.graph().tensor_names.iter().skip(1) {
        let outputs = vec![name.clone(), model.output_names().remove(0)];
        let config = Config { outputs, ..checked() };
        let (unfused, _) = run(&cpu(), &model, &Config { fusion: false, ..config.clone() });
        all = vec![unfused[0].clone(), all.pop().unwrap()];
        assert_close(&run(&cpu(), &model, &config).0, &all, 1e-4);
    }
}

#[test]
fn a_device_that_declines_a_fusion_gets_its_parts() {
    let mut mock = Mock::new();
    let built_in = mock.registry.clone();
    mock.registry.remove(&OpKind::Conv);
    mock.registry.register(OpKind::Conv, move |node: &Node, target: &Target| match &node.op {
        Op::Conv(conv) if conv.gated || conv.epilogue.residual => None,
        _ => built_in.create(node, target),
    });
    let kinds = fused_on(&mock.open().0, &block());
    assert_eq!(kinds.iter().filter(|&kind| *kind == OpKind::Elementwise).count(), 2);
}

/// The nodes of one kind that the planner offers to a device.
fn offers(kind: OpKind, model: &Model) -> Vec<Node> {
    let (mut mock, offers) = (Mock::new(), Arc::new(Mutex::new(Vec::new())));
    let seen = Arc::clone(&offers);
    mock.registry.register(kind, move |node: &Node, _: &Target| {
        seen.lock().unwrap().push(node.clone());
        None
    });
    fused_on(&mock.open().0, model);
    offers.lock().unwrap().clone()
}

#[test]
fn a_channel_multiplier_is_offered_without_its_copy() {
    let (mut net, x) = Net::new(0, &DIMS);
    let y = net.layer(x, Convolution { groups: Some(3), ..same(3) }, 3, 12);
    let offers = offers(OpKind::Depthwise, &net.model(&[y]));
    let repeats = |node: &Node| Some(node.inputs[0].without_repeats()?.1);
    assert_eq!(offers.iter().find_map(repeats), Some(4));
}

#[test]
fn the_layers_after_an_average_are_offered_together_and_with_it() {
    let (mut net, x) = Net::new(0, &DIMS);
    let means = net.global_pool(x, PoolKind::Average);
    let hidden = net.dense(means, 1, 3, 8);
    let logits = net.dense(hidden, 1, 8, 5);
    let channels_and_width = |node: &Node| (node.outputs[0].dims[3], node.inputs[0].dims[2]);
    let offers = offers(OpKind::Squeeze, &net.model(&[logits]));
    assert_eq!(offers.iter().map(channels_and_width).collect::<Vec<_>>(), [(5, 1), (8, DIMS[3])]);
}

/// Layers that read any earlier tensors, with a few of the tensors as outputs.
pub fn random_model(seed: u64) -> Model {
    let (mut net, x) = Net::new(seed, &[1 + seed as usize % 2, 3, 4, 4]);
    let mut tensors = vec![(x, 3)];
    for _ in 0..net.random.usize(2..16) {
        let recent = tensors.len().saturating_sub(if net.random.bool() { 1 } else { 4 });
        let (x, channels) = tensors[net.random.usize(recent..tensors.len())];
        let (other, other_channels) = tensors[net.random.usize(..tensors.len())];
        let alike = if other_channels == channels { other } else { x };
        let wide = net.random.choice([1, 3, 4, 6, 8]).unwrap();
        let op = net.random.choice([Add, Add, Sub, Mul, Max]).unwrap();
        tensors.push(match net.random.u32(..15) {
            0 | 1 => (net.dense(x, 1, channels, wide), wide),
            2 => (net.dense(x, 3, channels, other_channels), other_channels),
            3 => (net.depthwise(x, channels), channels),
            4 => (net.pool3(x, PoolKind::Average), channels),
            5 => (SPELLINGS[net.random.usize(..SPELLINGS.len())](&mut net, x), channels),
            6 => (net.activate(x, Activation::RELU), channels),
            7 => (net.binary(op, alike, x), channels),
            8 => {
                let dims = net.random.choice([[channels, 1, 1], [1, 1, 1], [1, 1, 4]]).unwrap();
                let constant = net.random_constant(&dims);
                (net.binary(op, x, constant), channels)
            }
            9 => (net.squeeze_excite(x, channels), channels),
            10 => (net.node("swap", Operator::Permute(vec![0, 1, 3, 2]), &[x]), channels),
            11 if channels > 1 => {
                let cut = net.random.usize(1..channels);
                let parts = Split::Cuts(vec![cut as i32]);
                (net.node("first", Operator::Split { axis: 1, parts }, &[x]), cut)
            }
            12 => {
                let parts = [net.depthwise(x, channels), net.dense(other, 1, other_channels, wide)];
                (net.concat(1, &parts), channels + wide)
            }
            _ if channels + other_channels > 40 => (net.dense(x, 1, channels, wide), wide),
            _ => (net.concat(1, &[x, other]), channels + other_channels),
        });
    }
    let last = tensors.pop().unwrap().0;
    let others = tensors.iter().filter(|_| net.random.u32(..5) == 0).map(|&(tensor, _)| tensor);
    let outputs: Vec<_> = others.chain([last]).collect();
    net.model(&outputs)
}

#[test]
fn random_graphs_keep_their_answers_in_any_allowed_order() {
    let mut aliasing = Mock::new();
    aliasing.limits.aliased_bindings = true;
    let (cpu, mocks) = (cpu(), [Mock::new().open().0, aliasing.open().0]);
    for seed in 0..1500 {
        println!("seed {seed}");
        let model = random_model(seed);
        let (expected, _) = run(&cpu, &model, &Config { fusion: false, ..checked() });
        for mock in &mocks {
            assert_close(&run(mock, &model, &checked()).0, &expected, 1e-4);
        }
    }
}
