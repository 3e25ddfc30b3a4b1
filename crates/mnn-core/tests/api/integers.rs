//! Integer arithmetic, which no precision may round.

use mnn_core::graph::{Layout, Operator};
use mnn_core::{DataType, GraphBuilder, Tensor};

use crate::mock::cpu;
use crate::networks::checked;

#[test]
fn a_product_of_matrices_is_exact_beyond_the_range_of_floats() {
    let left = [Tensor::new([2, 1, 2], vec![4097, 1, -3, 4099]).unwrap()];
    let mut graph = GraphBuilder::new();
    let a = graph.typed_input("a", left[0].dims(), DataType::I32, Layout::Nchw);
    let b = graph.constant(Tensor::new([3, 2], vec![4097, 0, 1, 4099, 2, 3]).unwrap());
    let y = graph.node("y", Operator::MatMul { transpose_a: false, transpose_b: true }, &[a, b]);
    let mut session = cpu().session(&graph.build(&[y]).unwrap(), &checked()).unwrap();
    let expected = vec![16_785_409, 8196, 8197, -12_291, 16_801_798, 12_291];
    assert_eq!(session.run(&left).unwrap(), [Tensor::new([2, 1, 3], expected).unwrap()]);
}
