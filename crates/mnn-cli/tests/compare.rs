//! A comparison names the node at fault.

use mnn_cli::compare::{Comparison, Difference, Status};
use mnn_core::backend::Target;
use mnn_core::graph::{Operator, Padding, Pooling};
use mnn_core::op::{Node, Op, OpKind, PoolKind, UnaryOp};
use mnn_core::{Api, Config, GraphBuilder, Precision, Runtime, RuntimeConfig, Tensor};

fn open(api: Api) -> Runtime {
    Runtime::open(&RuntimeConfig { api: Some(api), ..Default::default() }).unwrap()
}

/// The nodes at fault in a chain of `square`, `pool` and `root`, whose input rises to `largest`.
fn faults(runtime: &Runtime, precision: Precision, largest: f32) -> Vec<(String, Status)> {
    let mut graph = GraphBuilder::new();
    let image = graph.input("image", &[1, 1, 4, 4]);
    let pooling = Pooling {
        kind: PoolKind::Max,
        size: [2, 2],
        stride: [2, 2],
        padding: Padding::NONE,
        ceil: false,
        count_padding: false,
    };
    let square = graph.node("square", Operator::Unary(UnaryOp::Square), &[image]);
    let pool = graph.node("pool", Operator::Pooling(pooling), &[square]);
    let root = graph.node("root", Operator::Unary(UnaryOp::Sqrt), &[pool]);
    let values: Vec<f32> = (1..=16).map(|step| largest * step as f32 / 16.0).collect();
    let comparison = Comparison {
        model: &graph.build(&[root]).unwrap(),
        inputs: &[Tensor::new([1, 1, 4, 4], values).unwrap()],
        runtime,
        config: &Config { precision, ..Config::default() },
        reference: &open(Api::Cpu),
        tolerance: 1e-2,
    };
    let layers = comparison.layers().unwrap().into_iter();
    let at_fault = layers.filter(|layer| layer.status != Status::Agrees);
    at_fault.map(|Difference { node, status, .. }| (node, status)).collect()
}

#[test]
fn a_wrong_creator_is_the_first_to_diverge() {
    let mut runtime = open(Api::Cpu);
    assert_eq!(faults(&runtime, Precision::F32, 4.0), []);

    let right = runtime.registry().clone();
    runtime.registry_mut().register(OpKind::Pool, move |node: &Node, target: &Target| {
        let Op::Pool(mut pool) = node.op else { return None };
        pool.kind = PoolKind::Average;
        right.create(&Node { op: Op::Pool(pool), ..node.clone() }, target)
    });
    let expected = [("pool".into(), Status::Diverges), ("root".into(), Status::Diverges)];
    assert_eq!(faults(&runtime, Precision::F32, 4.0), expected);
}

#[test]
fn a_nan_that_the_reference_has_too_is_no_fault() {
    assert_eq!(faults(&open(Api::Cpu), Precision::F32, f32::NAN), []);
}

#[test]
fn values_beyond_half_precision_saturate_on_every_gpu() {
    let mut apis: Vec<Api> = Runtime::devices().iter().map(|device| device.api).collect();
    apis.dedup();
    for runtime in apis.into_iter().map(open) {
        let first = faults(&runtime, Precision::F16, 300.0).into_iter().next();
        let stores_halves = runtime.backend().limits().half_storage;
        assert_eq!(
            first,
            stores_halves.then(|| ("square".into(), Status::Saturates)),
            "{runtime:?}"
        );
    }
}
