//! Errors name the node, with what it expected and what it got.

use mnn_core_api::Tensor;
use mnn_model::{Coordinates, Interp, InterpFilter, InterpSize, Operator};

use super::{ADD, Net};

#[track_caller]
fn assert_refused(net: &mut Net, output: usize, node: &str, reason: &str) {
    let message = net.lower(output).expect_err("the graph was lowered").to_string();
    assert!(message.contains(&format!("{node:?}")) && message.contains(reason), "{message}");
}

#[test]
fn an_input_that_does_not_suit_the_network() {
    let faults: [(&[usize], &str, &str); 5] = [
        (&[1, 3, 4, 9], "n2", "input of 2 pixels is too small for a window of 3"),
        (&[1, 4, 9, 9], "n1", "it takes 3 channels, but its input has 4"),
        (&[1, 3, 9, 9, 9], "n1", "must be an image"),
        (&[1, 3, 1 << 15, 1 << 15], "x", "past the limit"),
        (&[1, 3, 1 << 14, 1 << 14], "n1", "with its padding"),
    ];
    for (dims, node, reason) in faults {
        let mut net = Net::new(dims);
        let first = net.conv(0, 3, 4, 3);
        let y = net.conv(first, 4, 4, 3);
        assert_refused(&mut net, y, node, reason);
    }
}

#[test]
fn dims_that_do_not_agree() {
    let mut net = Net::new(&[2, 3]);
    let other = net.ones(&[4, 2]);
    let product = Operator::MatMul { transpose_a: false, transpose_b: false };
    let faults = [
        (net.add(ADD, &[0, other]), "[2, 3] and [4, 2] do not broadcast"),
        (net.add(Operator::Concat(0), &[0, other]), "cannot join"),
        (net.add(product, &[0, other]), "cannot multiply"),
        (net.add(Operator::Softmax(2), &[0]), "no axis 2 among 2"),
        (net.add(Operator::Squeeze(vec![0]), &[0]), "cannot remove"),
        (net.reshape(0, &[4, -1]), "cannot reshape [2, 3] to [4, -1]"),
        (net.permute(0, &[0, 0]), "not an order"),
    ];
    for (output, reason) in faults {
        assert_refused(&mut net, output, &format!("n{output}"), reason);
    }
}

#[test]
fn tables_that_would_take_gigabytes() {
    let mut net = Net::new(&[1, 1, 1, 1]);
    let bounds = [0, i32::MAX, 1].map(|bound| net.ints(&[bound]));
    let resize = Interp {
        size: InterpSize::Fixed([1, 1 << 27, 1]),
        coordinates: Coordinates::Asymmetric,
        filter: InterpFilter::Cubic(-0.75),
    };
    for output in [net.add(Operator::Range, &bounds), net.add(Operator::Interp(resize), &[0])] {
        assert_refused(&mut net, output, &format!("n{output}"), "than the limit allows");
    }
}

#[test]
fn an_empty_constant_whose_other_dims_overflow() {
    let mut net = Net::new(&[1]);
    let y = net.constant(Tensor::new([0, 1 << 30, 1 << 30, 1 << 30, 1 << 30], Vec::<f32>::new()));
    assert_refused(&mut net, y, "n1", "past the limit");
}
