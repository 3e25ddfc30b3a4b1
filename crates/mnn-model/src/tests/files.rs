//! Files that are not whole models, and weights that are not in the model.

use std::fs;

use super::writer::Value::{Floats, Int, Longs, Shared, Table};
use super::writer::{Model, text};
use super::{assert_refused, first_filter, load};
use crate::{Encoding, Graph, LoadOptions, Summary};

fn from_bytes(model: &[u8], weights: Option<&[u8]>) -> Result<Graph, mnn_core_api::ModelError> {
    Graph::from_bytes(model.to_vec(), weights.map(<[u8]>::to_vec), &LoadOptions::default())
}

/// A model whose weights 1 to 4 and biases 5 and 6 follow three other bytes in a second file.
fn external() -> (Model, Vec<u8>) {
    let values = (1..=6).flat_map(|value| (value as f32).to_le_bytes());
    let model = Model::new().conv(vec![], vec![(6, Longs(vec![3, 16, 8]))]);
    (model, [9; 3].into_iter().chain(values).collect())
}

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";

#[test]
fn common_mistakes_have_messages_of_their_own() {
    let mistakes: [(&[u8], &str); 6] = [
        (b"", "is empty"),
        (b"\x08\x08\x12\x07pytorch\x1a\x052.1.0", "mnnconvert -f ONNX"),
        (b"\x1c\0\0\0TFL3\x14\0\x20\0\x1c\0\x18\0", "mnnconvert -f TFLITE"),
        (LFS_POINTER, "git lfs pull"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"PK\x03\x04\0\0\x08\x08", "ZIP archive"),
    ];
    for (file, expected) in mistakes {
        assert_refused(from_bytes(file, None), expected);
    }
}

#[test]
fn a_file_that_is_cut_off_anywhere_says_so() {
    let file = Model::new().conv(vec![], vec![(1, Floats(vec![1.0; 4]))]).then("ReLU").bytes();
    assert!(from_bytes(&file, None).is_ok());
    // Up to three bytes at the end are padding.
    for len in 1..file.len() - 3 {
        assert_refused(from_bytes(&file[..len], None), "cut off");
    }
}

#[test]
fn a_missing_file_or_a_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for path in [folder.path().join("absent.mnn"), folder.path().to_owned()] {
        assert_refused(Graph::load(&path, &LoadOptions::default()), &format!("{path:?}"));
    }
}

#[test]
fn tables_that_share_their_contents_cannot_multiply_the_work() {
    let op = Table(vec![(3, text(&"x".repeat(4000)))]);
    let mut model = Model::new();
    model.root.push((3, Shared(Box::new(op), 1000)));
    assert_refused(load(&model), "over 16 times");
}

#[test]
fn external_weights_come_from_beside_the_model_or_from_the_caller() {
    let (model, weights) = external();
    let expected = (vec![1.0, 2.0, 3.0, 4.0], vec![5.0, 6.0]);
    let folder = tempfile::tempdir().unwrap();
    let [path, beside, other] = ["m.mnn", "m.mnn.weight", "w"].map(|name| folder.path().join(name));
    fs::write(&path, model.bytes()).unwrap();
    fs::write(&other, &weights).unwrap();

    assert_refused(Graph::load(&path, &LoadOptions::default()), &format!("{beside:?}"));
    let named = LoadOptions { weight_file: Some(other), ..LoadOptions::default() };
    assert_eq!(first_filter(&Graph::load(&path, &named).unwrap()), expected);
    fs::write(&beside, &weights).unwrap();
    assert_eq!(first_filter(&Graph::load(&path, &LoadOptions::default()).unwrap()), expected);
    assert_eq!(first_filter(&from_bytes(&model.bytes(), Some(&weights)).unwrap()), expected);
}

#[test]
fn external_weights_are_checked() {
    let (model, weights) = external();
    assert_refused(from_bytes(&model.bytes(), None), "separate file");
    assert_refused(from_bytes(&model.bytes(), Some(&weights[..26])), "refers to byte 27");
    assert_refused(from_bytes(&model.bytes(), Some(LFS_POINTER)), "git lfs pull");
    for (place, expected) in [([-1, 16, 8], "negative"), ([i64::MAX, i64::MAX, 8], "cut off")] {
        let model = Model::new().conv(vec![], vec![(6, Longs(place.into()))]);
        assert_refused(from_bytes(&model.bytes(), Some(&weights)), expected);
    }
}

#[test]
fn a_model_cannot_choose_which_file_is_read() {
    let (model, weights) = external();
    let folder = tempfile::tempdir().unwrap();
    let [path, other] = ["m.mnn", "private"].map(|name| folder.path().join(name));
    fs::write(&path, model.set(7, text(other.to_str().unwrap())).bytes()).unwrap();
    fs::write(&other, weights).unwrap();
    assert_refused(Graph::load(&path, &LoadOptions::default()), "names its own weight file");
}

#[test]
fn a_weightless_graph_is_refused_unless_weights_may_be_invented() {
    let model = Model::new().conv(vec![(11, Int(600))], vec![]);
    assert_refused(load(&model), "\"n1\" has no weights");
    let summary = Summary::from_bytes(model.bytes(), None, &LoadOptions::default()).unwrap();
    assert_eq!(summary.encodings[&Encoding::Absent], 1);

    let options = LoadOptions { invent_weights: true, ..LoadOptions::default() };
    let invent = || first_filter(&Graph::from_bytes(model.bytes(), None, &options).unwrap());
    let (weights, bias) = invent();
    assert_eq!((weights.len(), bias.len()), (1200, 2));
    let gain = weights.iter().map(|weight| weight * weight).sum::<f32>() / 2.0;
    assert!((0.9..1.1).contains(&gain), "a layer scales the variance by {gain}");
    assert_eq!(invent(), (weights, bias));
}

#[test]
fn a_tiny_graph_cannot_ask_for_a_gigabyte_of_invented_weights() {
    let file = Model::new().conv(vec![(11, Int(1 << 27))], vec![]).bytes();
    let options = LoadOptions { invent_weights: true, ..LoadOptions::default() };
    assert_refused(Graph::from_bytes(file, None, &options), "weights to invent");
}
