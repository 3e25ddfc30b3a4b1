//! Well-formed files whose graphs are wrong, or too large.

use mnn_core_api::DataType;

use super::writer::Value::{Byte, Bytes, Floats, Int, Ints, List, Table};
use super::writer::{Model, Slots, text};
use super::{assert_refused, first_filter, load};
use crate::{Input, Layout, schema};

fn conv(common: Slots) -> Model {
    Model::new().conv(common, vec![(1, Floats(vec![1.0; 4])), (2, Floats(vec![0.0; 2]))])
}

fn quantised(slots: Slots) -> Model {
    Model::new().conv(vec![], vec![(3, Table(slots))])
}

fn constant(slots: Slots) -> Model {
    Model::new().with::<schema::Blob>("Const", slots).set(0, Ints(vec![]))
}

#[test]
fn an_input_has_its_open_axes_and_default_tag() {
    let dims = vec![None, Some(2), None, Some(8)];
    let expected = Input { tensor: 0, dims, dtype: DataType::F32, layout: Layout::Nc4hw4 };
    assert_eq!(load(&Model::new().then("ReLU")).unwrap().inputs, [expected]);
}

#[test]
fn outputs_are_those_named_or_else_those_unread() {
    let mut model = Model::new().then("ReLU").then("TanH");
    assert_eq!(load(&model).unwrap().outputs, [2]);
    model.root = vec![(4, List(vec![text("t2"), text("t1")]))];
    assert_eq!(load(&model).unwrap().outputs, [2, 1]);
    model.root = vec![(4, List(vec![text("\x1b[2J")]))];
    assert_refused(load(&model), r#"no node writes its output "\u{1b}[2J""#);
}

#[test]
fn tensors_must_exist_and_be_written_once_before_they_are_read() {
    let relu = || Model::new().then("ReLU");
    assert_refused(load(&relu().set(0, Ints(vec![7]))), "no tensor 7");
    assert_refused(load(&relu().set(4, Ints(vec![-1]))), "no tensor -1");
    assert_refused(load(&relu().set(4, Ints(vec![0]))), "\"t0\" is written twice");
    assert_refused(load(&relu().set(0, Ints(vec![2])).then("TanH")), "used before it is written");
    assert_refused(load(&relu().set(0, Ints(vec![0, 0]))), "2 inputs, but takes at most 1");
    assert_refused(load(&Model::new().then("Select")), "1 inputs, but needs 3");
}

#[test]
fn parameters_must_be_of_the_ops_kind() {
    assert_refused(load(&Model::new().with::<schema::Axis>("ReLU", vec![])), "of kind 4, not 51");
}

#[test]
fn windows_groups_and_weights_must_agree() {
    let faults = [
        (2, 0, "window is [1, 0]"),
        (3, -3, "window is -3"),
        (4, 0, "stride is [1, 0]"),
        (7, 0, "dilation is [0, 1]"),
        (0, -1, "padding is -1"),
        (9, 0, "group count is [0]"),
        (9, 3, "3 groups do not divide"),
        (10, 4, "2 biases for 4 channels"),
        (2, 3, "4 weights do not make 2 filters"),
        (2, i32::MAX, "4 weights do not make 2 filters"),
    ];
    assert!(load(&conv(vec![])).is_ok());
    for (slot, value, expected) in faults {
        assert_refused(load(&conv(vec![(slot, Int(value))])), expected);
    }
}

#[test]
fn encoded_weights_are_checked_at_load() {
    let bytes = |scales| vec![(0, Bytes(vec![1, 2, 3, 4])), (1, Floats(scales)), (2, Int(4))];
    assert_eq!(first_filter(&load(&quantised(bytes(vec![-64.0, 0.5]))).unwrap()).0[1], 1.0);
    assert_refused(load(&quantised(bytes(vec![]))), "0 scales do not fit");
    assert_refused(load(&quantised(bytes(vec![1.0; 6]))), "6 scales do not fit");
    assert_refused(load(&quantised(vec![(0, Bytes(vec![2, 1])), (2, Int(1))])), "ends early");
    let sparse = vec![(1, Floats(vec![1.0])), (12, Int(4)), (13, Ints(vec![4]))];
    assert_refused(load(&quantised(sparse)), "sparse weights do not fit");
}

#[test]
fn a_constant_must_have_the_elements_of_its_dims() {
    let blob = |format| vec![(0, Ints(vec![1, 3])), (1, Byte(format)), (7, Floats(vec![0.0; 2]))];
    assert_refused(load(&constant(blob(0))), "do not describe 2 elements");
    assert_refused(load(&constant(blob(2))), "packed in fours");
}

#[test]
fn a_small_file_cannot_claim_much_memory() {
    for len in [1 << 22, 1 << 30] {
        let sparse = vec![(1, Floats(vec![1.0])), (12, Int(len)), (13, Ints(vec![0]))];
        assert_refused(load(&quantised(sparse)), "decoded weights for its size");
    }
    let wide = Model::new().conv(vec![(10, Int(1 << 20)), (11, Int(1 << 20))], vec![]);
    assert_refused(load(&wide), "weights to invent");
    assert_refused(load(&constant(vec![(0, Ints(vec![1 << 30; 4]))])), "elements in a constant");
    assert_refused(load(&constant(vec![(0, Ints(vec![1; 9]))])), "9 axes in a constant");
}
