//! A random graph of any operators gives what they give one at a time, on dense tensors.
//!
//! That checks all that lies between operators: views, layouts, folding, fusion and splitting.

use fastrand::Rng;
use mnn_core::graph::{
    Arithmetic, Convolution, Coordinates, Interp, InterpFilter, InterpSize, LayerNorm, Operator,
    PadMode, Padding, Pooling, ReduceKind, StoredFilter,
};
use mnn_core::op::{Activation, BinaryOp, PoolKind, Reduction};
use mnn_core::{Config, Error, GraphBuilder, Model, Runtime, Tensor, Value};

use crate::mock::{Mock, cpu};
use crate::networks::{assert_close, checked, random_tensor};

/// An operator's input after its first.
enum Extra {
    Constant(Tensor),
    /// Any tensor so far that suits.
    Earlier,
}

fn ints(values: impl IntoIterator<Item = usize>) -> Extra {
    signed(values.into_iter().map(|value| value as i32).collect())
}

fn signed(values: Vec<i32>) -> Extra {
    Extra::Constant(Tensor::new([values.len()], values).unwrap())
}

fn convolution(random: &mut Rng, channels: usize) -> Operator {
    let (side, stride) = (random.usize(1..4), [random.usize(1..3); 2]);
    let (groups, per_group, out_channels) = match random.bool() {
        true => (Some(1), channels, random.usize(1..10)),
        false => (None, 1, channels * random.choice([1, 1, 2]).unwrap()),
    };
    let mut values = |len: usize| (0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>().into();
    let (weights, bias) = (values(out_channels * per_group * side * side), values(out_channels));
    Operator::Convolution(Box::new(Convolution {
        size: [side; 2],
        stride,
        padding: random.choice([Padding::Same, Padding::NONE]).unwrap(),
        groups,
        out_channels,
        transposed: random.u8(..6) == 0,
        filter: Some(StoredFilter { weights, bias }),
        ..Convolution::default()
    }))
}

/// An operator that may well suit a tensor of `dims`.
fn operator(random: &mut Rng, dims: &[usize]) -> (Operator, Vec<Extra>) {
    let (rank, axis) = (dims.len(), random.usize(..dims.len()));
    let (len, at) = (dims[axis], axis as i32);
    let kind = random.choice([PoolKind::Max, PoolKind::Average]).unwrap();
    let op = random.choice([BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Max]).unwrap();
    let binary = Operator::Binary { op: Arithmetic::Plain(op), relu: false };
    let floats = |seed, dims: &[usize]| Extra::Constant(random_tensor(seed, dims));
    match random.u8(..27) {
        0..4 => (convolution(random, dims[1 % rank]), vec![]),
        4 => {
            let (size, stride) = ([random.usize(1..4); 2], [random.usize(1..3); 2]);
            let padding = random.choice([Padding::Same, Padding::NONE]).unwrap();
            let (ceil, count_padding) = (random.bool(), random.bool());
            (
                Operator::Pooling(Pooling { kind, size, stride, padding, ceil, count_padding }),
                vec![],
            )
        }
        5 => (Operator::GlobalPooling(kind), vec![]),
        6 => (Operator::Activate(Activation::RELU6), vec![]),
        7 | 8 => (binary, vec![Extra::Earlier]),
        9 => {
            let dims: Vec<_> =
                dims.iter().map(|&dim| if random.bool() { dim } else { 1 }).collect();
            (binary, vec![floats(random.u64(..), &dims)])
        }
        10 | 11 => (Operator::Concat(at), vec![Extra::Earlier]),
        12 => {
            let mut order: Vec<_> = (0..rank as i32).collect();
            random.shuffle(&mut order);
            (Operator::Permute(order), vec![])
        }
        13 | 14 => {
            let mut target: Vec<_> = dims.iter().map(|&dim| dim as i32).collect();
            target[axis] = random.i32(1..5);
            target.resize(random.usize(1..6), 1);
            let open = random.usize(..target.len());
            target[open] = -1;
            (Operator::Reshape { dims: target, channels_last: false }, vec![])
        }
        15 | 16 => {
            let [start, end] = [(); 2].map(|()| random.usize(..=len));
            let step = random.i32(1..3) * if start < end { 1 } else { -1 };
            (
                Operator::AxisSlice,
                vec![ints([start]), ints([end]), ints([axis]), signed(vec![step])],
            )
        }
        17 | 18 => {
            let modes = [PadMode::Constant, PadMode::Constant, PadMode::Reflect, PadMode::Edge];
            let pad = |side| if side / 2 >= axis { random.i32(-1..3) } else { 0 };
            let pads = signed((0..2 * rank).map(pad).collect());
            (Operator::Pad(random.choice(modes).unwrap()), vec![pads])
        }
        19 => {
            let reduction = random.choice([Reduction::Mean, Reduction::Max]).unwrap();
            let (kind, axes) = (ReduceKind::Plain(reduction), vec![at, random.i32(-2..0)]);
            (Operator::Reduce { kind, axes, keep_dims: random.bool() }, vec![])
        }
        20 => (Operator::Softmax(at), vec![]),
        21 => (Operator::Tile, vec![ints((0..rank).map(|each| 1 + usize::from(each == axis)))]),
        22 => {
            let indices = ints((0..random.usize(1..4)).map(|_| random.usize(..len)));
            (Operator::Gather(Some(at)), vec![indices])
        }
        23 => {
            let matrix = floats(random.u64(..), &[dims[rank - 1], random.usize(1..6)]);
            (Operator::MatMul { transpose_a: false, transpose_b: false }, vec![matrix])
        }
        24 => {
            let size = InterpSize::Fixed([(); 3].map(|()| random.usize(1..7)));
            let (coordinates, filter) = (Coordinates::HalfPixels, InterpFilter::Linear);
            (Operator::Interp(Interp { size, coordinates, filter }), vec![])
        }
        25 => {
            let (axes, centred) = (vec![at], random.bool());
            let norm = LayerNorm { axes, groups: 1, epsilon: 1.0, centred, affine: None };
            (Operator::LayerNorm(norm), vec![])
        }
        _ => (Operator::SpaceToDepth { block: 2, channel_major: random.bool() }, vec![]),
    }
}

/// A graph, with the value that each of its tensors must have.
struct Traced {
    graph: GraphBuilder,
    tensors: Vec<(Value, Tensor)>,
}

impl Traced {
    /// Adds a random node, if it can run by itself.
    fn grow(&mut self, runtime: &Runtime, random: &mut Rng) -> Option<()> {
        let count = self.tensors.len();
        let x = &self.tensors[random.usize(count.saturating_sub(2)..count)];
        let other = &self.tensors[random.usize(..count)];
        let (op, extras) = operator(random, x.1.dims());

        let (mut alone, mut given) = (GraphBuilder::new(), vec![x.1.clone()]);
        let (mut inputs, mut inputs_alone) = (vec![x.0], vec![alone.input("x", x.1.dims())]);
        for extra in extras {
            let (value, tensor) = match extra {
                Extra::Constant(tensor) => (self.graph.constant(tensor.clone()), tensor),
                Extra::Earlier => other.clone(),
            };
            inputs.push(value);
            inputs_alone.push(match tensor.as_f32() {
                Some(_) => alone.input("extra", tensor.dims()),
                None => alone.constant(tensor.clone()),
            });
            given.extend(tensor.as_f32().is_some().then_some(tensor));
        }
        let y = alone.node("y", op.clone(), &inputs_alone);
        let session = runtime.session(&alone.build(&[y]).ok()?, &unfused());
        let result = session.unwrap().run(&given).ok()?.remove(0);
        ((1..3000).contains(&result.len()) && !result.dims().is_empty()).then_some(())?;
        self.tensors.push((self.graph.node(&format!("n{count}"), op, &inputs), result));
        Some(())
    }
}

fn unfused() -> Config {
    Config { fusion: false, ..checked() }
}

/// A model, its input, and what it must give.
fn problem(runtime: &Runtime, seed: u64) -> (Model, [Tensor; 1], Vec<Tensor>) {
    let random = &mut Rng::with_seed(seed);
    let dims = [2, 8, 6, 6].map(|most| random.usize(1..=most));
    let (mut graph, input) = (GraphBuilder::new(), random_tensor(seed, &dims));
    let mut tensors = vec![(graph.input("x", &dims), input.clone())];
    if random.u8(..4) == 0 {
        let constant = random_tensor(!seed, &dims);
        tensors.push((graph.constant(constant.clone()), constant));
    }
    let mut traced = Traced { graph, tensors };
    for _ in 0..random.usize(4..20) {
        traced.grow(runtime, random);
    }
    let last = traced.tensors.pop();
    let others = traced.tensors.into_iter().filter(|_| random.u8(..6) == 0);
    let (outputs, expected): (Vec<_>, _) = others.chain(last).unzip();
    (traced.graph.build(&outputs).unwrap(), [input], expected)
}

#[test]
fn a_graph_gives_what_its_operators_give_one_at_a_time() {
    const BINDING: usize = 1024;
    let (mut aliasing, mut small) = (Mock::new(), Mock::new());
    aliasing.limits.aliased_bindings = true;
    small.limits.max_binding_bytes = BINDING;
    let (cpu, aliasing, small) = (cpu(), aliasing.open().0, small.open().0);
    let mut split = 0;
    for seed in 0..1000 {
        println!("seed {seed}");
        let (model, inputs, expected) = problem(&cpu, seed);
        let run = |runtime: &Runtime, config| runtime.session(&model, &config)?.run(&inputs);
        for runtime in [&cpu, &aliasing] {
            assert_close(&run(runtime, checked()).unwrap(), &expected, 1e-4);
        }
        // Not every node can be split, but fusion must not make one that cannot.
        let outcome = run(&small, unfused());
        if !matches!(outcome, Err(Error::BufferTooLarge { .. })) {
            assert_close(&outcome.unwrap(), &expected, 1e-4);
            assert_close(&run(&small, checked()).unwrap(), &expected, 1e-4);
            split += usize::from(expected.iter().any(|output| output.bytes().len() > BINDING));
        }
    }
    assert!(split > 50, "only {split} graphs had an output larger than a binding");
}
