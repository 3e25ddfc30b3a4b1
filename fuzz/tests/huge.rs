//! Tiny models that describe huge work. Each must be refused within the heap's limit.

use mnn_core::graph::{Convolution, Operator, Padding};
use mnn_core::{Config, GraphBuilder, Model, Tensor, Value};
use mnn_fuzz::{CPU, IDLE_GPU};

const DIMS: [usize; 4] = [1, 1, 2, 2];

fn model(layers: impl FnOnce(&mut GraphBuilder, Value) -> Value) -> Model {
    let mut graph = GraphBuilder::new();
    let input = graph.input("x", &DIMS);
    let output = layers(&mut graph, input);
    graph.build(&[output]).unwrap()
}

#[track_caller]
fn assert_refused(model: &Model, cause: &str) {
    let config = Config { memory_limit: Some(1 << 20), ..Config::default() };
    let refusal = |runtime: &mnn_core::Runtime| {
        runtime.session(model, &config).unwrap().resize(&[&DIMS]).unwrap_err().to_string()
    };
    // A GPU can run into its own limits first.
    refusal(&IDLE_GPU);
    let message = refusal(&CPU);
    assert!(message.contains(cause), "{message}");
}

fn padded(height: usize, width: usize) -> Padding {
    Padding::Explicit { before: [height, width], after: [0; 2] }
}

fn ones(graph: &mut GraphBuilder, dims: &[i32]) -> Value {
    let dims = graph.constant(Tensor::new([dims.len()], dims.to_vec()).unwrap());
    let one = graph.constant(Tensor::new([], vec![1.0]).unwrap());
    graph.node("ones", Operator::Fill, &[dims, one])
}

#[test]
fn a_transposed_convolution_with_a_huge_stride() {
    for stride in [[1, 1 << 27], [1 << 13, 1 << 13]] {
        let layer = Convolution { transposed: true, stride, ..Convolution::default() };
        assert_refused(&model(|graph, x| graph.conv(x, layer, vec![1.0], vec![0.0])), "stride");
    }
}

#[test]
fn a_convolution_with_a_huge_padding() {
    let layer = Convolution { padding: padded(0, 1 << 27), groups: None, ..Convolution::default() };
    assert_refused(&model(|graph, x| graph.conv(x, layer, vec![1.0], vec![0.0])), "memory limit");
}

#[test]
fn a_filter_that_is_one_value_repeated() {
    for [height, width] in [[1, 1 << 29], [1 << 14, 1 << 14]] {
        let padding = padded(height as usize, width as usize);
        let layer = Convolution { padding, out_channels: 0, ..Convolution::default() };
        let model = model(|graph, x| {
            let weights = ones(graph, &[1, 1, height, width]);
            graph.conv_with_inputs(x, layer, weights, None)
        });
        assert_refused(&model, "window");
    }
}

#[test]
fn constants_that_would_fold_to_gigabytes() {
    let model = model(|graph, _| {
        let halves = [(); 2].map(|()| ones(graph, &[1 << 19]));
        let parts: Vec<_> = (0..400).map(|_| graph.concat(0, &halves)).collect();
        graph.concat(0, &parts)
    });
    assert_refused(&model, "memory limit");
}
