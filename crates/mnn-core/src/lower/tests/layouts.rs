//! Data moves only where it must. Each program starts and ends with the copy to or from f16.

use mnn_core_api::Op;
use mnn_core_api::op::{Filter, PoolKind, Reduction};
use mnn_model::{Convolution, LayerNorm, Operator, PadMode, Padding, Pooling, ReduceKind};

use super::{ADD, Net};

#[test]
fn images_stay_images_through_sums_and_concatenation() {
    for channels in [1, 5, 8] {
        let mut net = Net::new(&[2, 3, 4, 4]);
        let (left, right) = (net.conv(0, 3, channels, 1), net.conv(0, 3, channels, 1));
        let sum = net.add(ADD, &[left, right]);
        let joined = net.add(Operator::Concat(1), &[sum, left]);
        let y = net.conv(joined, 2 * channels, 4, 1);
        assert_eq!(net.steps(y), "Copy Conv Conv Elementwise Copy Copy Conv Copy");
    }
}

#[test]
fn a_convnext_block_needs_no_copy() {
    let mut net = Net::new(&[2, 3, 4, 5]);
    let x = net.conv(0, 3, 12, 1);
    let last = net.permute(x, &[0, 2, 3, 1]);
    let norm = LayerNorm { axes: vec![-1], groups: 1, epsilon: 0.1, centred: true, affine: None };
    let normal = net.add(Operator::LayerNorm(norm), &[last]);
    let rows = net.reshape(normal, &[-1, 12, 1, 1]);
    let dense = net.conv(rows, 12, 12, 1);
    let last = net.reshape(dense, &[2, 4, 5, 12]);
    let first = net.permute(last, &[0, 3, 1, 2]);
    let sum = net.add(ADD, &[first, x]);
    let y = net.conv(sum, 12, 4, 1);
    assert_eq!(net.steps(y), "Copy Conv Normalize Conv Elementwise Conv Copy");
}

#[test]
fn shuffles_copy_once_and_straight_into_an_image() {
    let mut net = Net::new(&[2, 3, 4, 5]);
    let x = net.conv(0, 3, 12, 1);
    let groups = net.reshape(x, &[2, 2, 6, 4, 5]);
    let swapped = net.permute(groups, &[0, 2, 1, 3, 4]);
    let shuffled = net.reshape(swapped, &[2, 12, 4, 5]);
    let x = net.conv(shuffled, 12, 12, 1);
    let larger = net.add(Operator::DepthToSpace { block: 2, channel_major: true }, &[x]);
    let y = net.conv(larger, 3, 3, 1);
    assert_eq!(net.steps(y), "Copy Conv Copy Conv Copy Conv Copy");
}

#[test]
fn zero_padding_joins_a_window_only_where_that_is_exact() {
    let mut net = Net::new(&[1, 3, 6, 6]);
    let (pads, one) = (net.ints(&[0, 0, 0, 0, 1, 2, 0, 1]), net.ones(&[]));
    let padded = net.add(Operator::Pad(PadMode::Constant), &[0, pads]);
    let y = net.conv(padded, 3, 4, 3);
    let program = net.lower(y).unwrap();
    std::assert_matches!(&program.nodes[1].op, Op::Conv(conv) if conv.window.pad == [1, 0]);
    assert_eq!(*program.outputs[0].dims, [1, 4, 7, 5]);

    for (kind, steps) in [(PoolKind::Average, "Copy"), (PoolKind::Max, "Copy Copy Copy")] {
        let (size, stride, padding) = ([2, 2], [1, 1], Padding::NONE);
        let pool = Pooling { kind, size, stride, padding, ceil: false, count_padding: false };
        let y = net.add(Operator::Pooling(pool), &[padded]);
        assert_eq!(net.steps(y), format!("{steps} Pool Copy"));
    }
    let with_ones = net.add(Operator::Pad(PadMode::Constant), &[0, pads, one]);
    let y = net.conv(with_ones, 3, 4, 3);
    assert_eq!(net.steps(y), "Copy Copy Copy Conv Copy");
}

#[test]
fn a_mean_over_pixels_is_a_global_pool() {
    let mut net = Net::new(&[2, 3, 4, 5]);
    let x = net.conv(0, 3, 6, 1);
    for (axes, step) in [([2, 3], "GlobalPool"), ([1, 2], "Reduce")] {
        let kind = ReduceKind::Plain(Reduction::Mean);
        let y = net.add(Operator::Reduce { kind, axes: axes.into(), keep_dims: false }, &[x]);
        assert_eq!(net.steps(y), format!("Copy Conv {step} Copy"));
    }
}

#[test]
fn a_channel_multiplier_is_depthwise_and_constant_weights_are_packed_once() {
    let mut net = Net::new(&[1, 3, 4, 4]);
    let weights = net.ones(&[6, 1, 3, 3]);
    let conv = Convolution { groups: Some(3), ..Convolution::default() };
    let y = net.add(Operator::Convolution(Box::new(conv)), &[0, weights]);
    // The second copy repeats the channels. Fusion drops it where a backend can do without.
    assert_eq!(net.steps(y), "Copy Copy Depthwise Copy");
    let Op::Conv(conv) = &net.lower(y).unwrap().nodes[2].op else { unreachable!() };
    std::assert_matches!(&conv.filter, Filter::Constant { weights, .. } if weights.len() == 54);
}

#[test]
fn a_gather_of_evenly_spaced_constants_is_a_view() {
    let mut net = Net::new(&[4, 5]);
    for (indices, steps) in [([0, 1, 2], ""), ([-1, 2, 1], "Copy"), ([0, 1, 3], "Gather Copy")] {
        let indices = net.ints(&indices);
        let y = net.add(Operator::Gather(Some(0)), &[0, indices]);
        assert_eq!(net.steps(y), steps);
    }
}
