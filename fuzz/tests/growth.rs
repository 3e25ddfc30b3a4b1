//! Loading and planning grow about linearly with the number of nodes. The measure is the bytes that
//! they allocate, which unlike time does not depend on the machine's load. It is taken over the
//! whole process, so this file has one test.

use std::time::Instant;

use mnn_core::graph::{Convolution, Operator, Padding};
use mnn_core::op::{Activation, BinaryOp};
use mnn_core::{Config, GraphBuilder, Value};
use mnn_fuzz::{CPU, HEAP, IDLE_GPU};

const DIMS: [usize; 4] = [1, 8, 4, 4];

/// Adds about so many nodes after an input, and returns the outputs.
type Shape = fn(&mut GraphBuilder, Value, usize) -> Vec<Value>;

const SHAPES: [(&str, Shape); 6] = [
    ("convolutions", |graph, x, nodes| vec![(0..nodes).fold(x, |x, n| conv(graph, x, n))]),
    ("activations", |graph, x, nodes| vec![(0..nodes).fold(x, |x, _| sigmoid(graph, x))]),
    ("outputs", |graph, x, nodes| (0..nodes).map(|_| sigmoid(graph, x)).collect()),
    ("one concatenation", |graph, x, nodes| {
        let parts: Vec<_> = (0..nodes).map(|n| conv(graph, x, n)).collect();
        vec![graph.concat(1, &parts)]
    }),
    ("long shortcuts", |graph, mut x, nodes| {
        let mut down = Vec::new();
        for number in 0..nodes / 2 {
            x = conv(graph, x, number);
            down.push(x);
        }
        vec![down.into_iter().rfold(x, |x, early| graph.binary(BinaryOp::Add, x, early))]
    }),
    ("views", |graph, x, nodes| {
        let swap = |x, _| graph.node("swap", Operator::Permute(vec![0, 1, 3, 2]), &[x]);
        vec![(0..nodes).fold(x, swap)]
    }),
];

fn sigmoid(graph: &mut GraphBuilder, x: Value) -> Value {
    graph.activate(x, Activation::Sigmoid)
}

/// Pointwise and depthwise in turn, each with weights of its own.
fn conv(graph: &mut GraphBuilder, x: Value, number: usize) -> Value {
    let (size, groups, weights) = [([1, 1], Some(1), 64), ([3, 3], None, 72)][number % 2];
    let layer = Convolution { size, groups, padding: Padding::Same, ..Convolution::default() };
    graph.conv(x, layer, vec![number as f32; weights], vec![0.0; 8])
}

#[test]
fn ten_times_the_nodes_cost_about_ten_times_as_much() {
    for runtime in [&*CPU, &*IDLE_GPU] {
        for (name, shape) in SHAPES {
            let [few, many] = [1_000, 10_000].map(|nodes| {
                let mut graph = GraphBuilder::new();
                let input = graph.input("x", &DIMS);
                let outputs = shape(&mut graph, input, nodes);
                let (before, start) = (HEAP.total_allocated(), Instant::now());
                let model = graph.build(&outputs).unwrap();
                runtime.session(&model, &Config::default()).unwrap().resize(&[&DIMS]).unwrap();
                (HEAP.total_allocated() - before, start.elapsed())
            });
            println!("{}, {name}: {few:.1?}, {many:.1?}", runtime.device().api);
            assert!(many.0 < 15 * few.0, "{name} on {runtime:?}: {} bytes, then {}", few.0, many.0);
        }
    }
}
