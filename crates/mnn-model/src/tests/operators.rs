//! Which ops load, and what is said of those that do not.

use std::collections::BTreeSet;

use mnn_core_api::ModelError;

use super::writer::Value::{Byte, Floats, Int, Ints, List, Table};
use super::writer::{Model, op_types, text};
use super::{assert_refused, load};
use crate::{CustomOp, Encoding, Graph, LoadOptions, Operator, Summary, schema};

fn extra() -> Model {
    let attribute = Table(vec![(1, Int(7)), (3, text("radius"))]);
    let slots = vec![(0, text("Blur")), (1, text("ONNX")), (3, List(vec![attribute]))];
    Model::new().with::<schema::Extra>("Extra", slots)
}

fn lacking_much() -> Model {
    extra()
        .then("LSTM")
        .conv(vec![], vec![(1, Floats(vec![1.0; 4]))])
        .then("LSTM")
        .with::<schema::Unary>("UnaryOp", vec![(0, Int(99))])
        .then("ReLU")
        .set(5, Int(9999))
}

#[test]
fn one_error_lists_all_that_is_lacking() {
    let expected = r#"lacks: Extra "Blur" of "ONNX" (node "n1"), LSTM (node "n2"), UnaryOp with operation 99 (node "n5"), op type 9999 (node "n6")"#;
    assert_refused(load(&lacking_much()), expected);
}

#[test]
fn a_refused_file_can_be_summarised() {
    let summary = Summary::from_bytes(lacking_much().bytes(), None, &LoadOptions::default());
    let summary = summary.unwrap();
    assert_eq!((summary.inputs[0].0.as_str(), summary.outputs[0].0.as_str()), ("t0", "t6"));
    assert_eq!((summary.op_counts["LSTM"], summary.op_counts["Convolution"]), (2, 1));
    assert_eq!((summary.parameters, summary.encodings[&Encoding::Float]), (6, 1));
    assert_eq!(summary.unsupported.len(), 4);
}

#[test]
fn no_unknown_attribute_value_is_ignored() {
    let new = Model::new;
    let models = [
        new().with::<schema::Binary>("BinaryOp", vec![(0, Int(3))]),
        new().with::<schema::Binary>("BinaryOp", vec![(2, Int(2))]),
        new().with::<schema::Binary>("ScatterNd", vec![(0, Int(0))]),
        new().with::<schema::Eltwise>("Eltwise", vec![(1, Floats(vec![2.0, 1.0]))]),
        new().with::<schema::Cast>("Cast", vec![(1, Int(7))]),
        new().with::<schema::Pool>("Pooling", vec![(8, Byte(3))]),
        new().with::<schema::Pool>("Pooling", vec![(12, Byte(3))]),
        new().with::<schema::Interp>("Interp", vec![(4, Int(2)), (10, Byte(6))]),
        new().with::<schema::Interp>("Interp", vec![(4, Int(5))]),
        new().with::<schema::GridSample>("GridSample", vec![(1, Byte(2))]),
        new().with::<schema::Pad>("Padding", vec![(0, Byte(4))]),
        new().with::<schema::Axis>("GatherND", vec![(0, Int(1))]),
        new().with::<schema::ArgMax>("ArgMax", vec![(0, Int(1))]),
        new().with::<schema::Convert>("ConvertTensor", vec![(1, Byte(3))]),
        new().with::<schema::DetectionPostProcess>("DetectionPostProcess", vec![(6, Byte(1))]),
        new().then("StridedSlice").set(0, Ints(vec![0; 5])),
        new().then("LayerNorm").set(0, Ints(vec![0; 2])),
        new().conv(vec![(8, Byte(3))], vec![]),
        new().conv(vec![], vec![(3, Table(vec![(10, Byte(1))]))]),
    ];
    for (index, model) in models.iter().enumerate() {
        let result = load(model);
        assert!(matches!(result, Err(ModelError::Unsupported(_))), "model {index}: {result:?}");
    }
}

#[test]
fn int8_activations_are_found_although_the_ops_look_float() {
    let mut model = Model::new().then("ReLU");
    model.root = vec![(1, List(vec![Table(vec![(1, Int(1))])]))];
    assert!(load(&model).is_ok());
    model.root = vec![(1, List(vec![Table(vec![(1, Int(1)), (4, Table(vec![]))])]))];
    assert_refused(load(&model), "int8 activations (node \"n1\")");
}

#[test]
fn ops_that_mean_something_else_on_packed_data_are_refused() {
    let convert = |model: Model, to| {
        model.with::<schema::Convert>("ConvertTensor", vec![(1, Byte(to as u8))]).then("ReLU")
    };
    for op in ["ArgMax", "ArgMin", "LayerNorm"] {
        let plain = || convert(Model::new(), schema::format::NCHW);
        assert!(load(&plain().then(op)).is_ok());
        for packed in [Model::new(), convert(plain(), schema::format::NC4HW4)] {
            assert_refused(load(&packed.then(op)), &format!("{op} on NC4HW4 data"));
        }
    }
}

#[test]
fn a_declared_op_loads_with_its_attributes() {
    let custom_ops = vec![CustomOp::new("Blur", |_, inputs| Ok(inputs.to_vec()))];
    let options = LoadOptions { custom_ops, ..LoadOptions::default() };
    let graph = Graph::from_bytes(extra().bytes(), None, &options).unwrap();
    let Operator::Custom(node) = &graph.nodes[0].op else { panic!("{graph:?}") };
    assert_eq!(node.op.attributes["radius"].int, 7);
}

#[test]
fn the_manual_lists_exactly_the_op_types_that_are_read() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/operators.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let section = manual.split("\n## ").find(|part| part.starts_with("Supported ops")).unwrap();
    let first_cells = section.lines().filter_map(|line| line.strip_prefix('|')?.split('|').next());
    let listed: BTreeSet<&str> =
        first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();

    let is_read = |name: &&str| match load(&Model::new().then(name)) {
        Err(ModelError::Unsupported(lacking)) => lacking[0].what != *name,
        _ => true,
    };
    let read: BTreeSet<&str> = op_types().map(|(name, _)| name).filter(is_read).collect();
    assert_eq!(listed, read);
}
