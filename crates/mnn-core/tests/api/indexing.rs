//! Coordinates that lie outside their tensor, whether they are constant or arrive at run time.

use mnn_core::graph::{Layout, Operator};
use mnn_core::{DataType, GraphBuilder, Tensor, Value};

use crate::mock::cpu;
use crate::networks::checked;

/// Into dims `[2, 3]`. Only the first two lie inside.
const COORDINATES: [[i32; 2]; 7] =
    [[0, 1], [-1, -3], [0, 3], [2, 2], [1, -4], [-3, 0], [i32::MAX, i32::MIN]];

#[track_caller]
fn assert_gives(expected: &[f32], build: impl Fn(&mut GraphBuilder, Value) -> Value) {
    let indices = [Tensor::new([COORDINATES.len(), 2], COORDINATES.concat()).unwrap()];
    for is_constant in [false, true] {
        let mut graph = GraphBuilder::new();
        let given = graph.typed_input("indices", indices[0].dims(), DataType::I32, Layout::Nchw);
        let used = if is_constant { graph.constant(indices[0].clone()) } else { given };
        let y = build(&mut graph, used);
        let mut session = cpu().session(&graph.build(&[y]).unwrap(), &checked()).unwrap();
        assert_eq!(session.run(&indices).unwrap()[0].as_f32(), Some(expected));
    }
}

fn counting(graph: &mut GraphBuilder, dims: &[usize]) -> Value {
    let values: Vec<_> = (1..=dims.iter().product()).map(|n: usize| n as f32).collect();
    graph.constant(Tensor::new(dims, values).unwrap())
}

#[test]
fn a_gather_gives_zero() {
    assert_gives(&[2.0, 4.0, 0.0, 0.0, 0.0, 0.0, 0.0], |graph, indices| {
        let data = counting(graph, &[2, 3]);
        graph.node("y", Operator::GatherNd, &[data, indices])
    });
}

#[test]
fn a_scatter_stores_nothing() {
    assert_gives(&[0.0, 1.0, 0.0, 2.0, 0.0, 0.0], |graph, indices| {
        let updates = counting(graph, &[COORDINATES.len()]);
        let dims = graph.constant(Tensor::new([2], vec![2, 3]).unwrap());
        graph.node("y", Operator::ScatterNd, &[indices, updates, dims])
    });
}
