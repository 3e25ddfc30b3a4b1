//! The blocks that vision networks are made of, at random sizes.

use mnn_core::op::{Activation, PoolKind};

use super::net::{Map, Net};
use crate::array::Array;
use crate::nodes::ACTIVATIONS;

pub type Block = fn(&mut Net, &Map) -> Map;

pub const BLOCKS: [(&str, Block); 15] = [
    ("inverted-residual", |net, x| inverted_residual(net, x, false)),
    ("squeeze-and-excite", |net, x| inverted_residual(net, x, true)),
    ("separable", separable),
    ("multiplier", multiplier),
    ("basic-residual", basic_residual),
    ("large-kernel", large_kernel),
    ("normalised", normalised),
    ("inception", inception),
    ("split", split),
    ("shuffle", shuffle),
    ("hourglass", hourglass),
    ("mask", mask),
    ("picture", picture),
    ("stem", stem),
    ("classifier", classifier),
];

pub const WIDTHS: [usize; 8] = [5, 8, 12, 16, 16, 24, 32, 40];

/// An activation as one op or spelled out, perhaps after a batch normalisation. Now and then its
/// input is an output too, which a fusion must still produce.
fn activation(net: &mut Net, x: &Map) -> Map {
    let x = &if net.rng.u8(..6) == 0 { scale_and_shift(net, x) } else { x.clone() };
    if net.rng.u8(..12) == 0 {
        net.output(x);
    }
    match net.rng.u8(..8) {
        0 => {
            let [three, sixth] =
                [3.0, 1.0 / 6.0].map(|c| net.constant(Array::from_fn(&[1; 4], |_| c)));
            let shifted = net.add(x, &three);
            let clamped = net.activate(&shifted, Activation::RELU6);
            let product = net.multiply(x, &clamped);
            net.multiply(&product, &sixth)
        }
        1 => {
            let sigmoid = net.activate(x, Activation::Sigmoid);
            net.multiply(x, &sigmoid)
        }
        2 | 3 => net.activate(x, Activation::RELU6),
        _ => {
            let activation = net.pick(&ACTIVATIONS[1..]);
            net.activate(x, activation)
        }
    }
}

fn scale_and_shift(net: &mut Net, x: &Map) -> Map {
    let [scale, shift] = [1.5, 0.5].map(|limit| {
        let values = net.random(&[1, 1, 1, x.channels()], limit);
        net.constant(values)
    });
    let scaled = net.multiply(x, &scale);
    net.add(&scaled, &shift)
}

fn depthwise(net: &mut Net, x: &Map, stride: usize) -> Map {
    let size = net.pick(&[3, 3, 5]);
    let filtered = match net.rng.u8(..4) {
        0 => net.padded_depthwise(x, size, stride),
        _ => net.depthwise(x, size, stride),
    };
    activation(net, &filtered)
}

fn pointwise(net: &mut Net, x: &Map, channels: usize) -> Map {
    let mixed = net.pointwise(x, channels);
    activation(net, &mixed)
}

fn inverted_residual(net: &mut Net, x: &Map, excited: bool) -> Map {
    let (expansion, stride) = (net.pick(&[3, 4, 6]), net.pick(&[1, 1, 2]));
    let wide = pointwise(net, x, expansion * x.channels());
    let mut wide = depthwise(net, &wide, stride);
    if excited {
        let means = net.global_pool(&wide, PoolKind::Average);
        let squeezed = pointwise(net, &means, x.channels().div_ceil(2));
        let logits = net.pointwise(&squeezed, wide.channels());
        let gate = net.pick(&[Activation::Sigmoid, Activation::HardSigmoid(1.0 / 6.0, 0.5)]);
        let gate = net.activate(&logits, gate);
        wide = net.multiply(&wide, &gate);
    }
    let channels = if stride == 1 { x.channels() } else { net.pick(&WIDTHS) };
    let projected = net.pointwise(&wide, channels);
    if stride == 1 { net.add(&projected, x) } else { projected }
}

fn separable(net: &mut Net, x: &Map) -> Map {
    let (stride, channels) = (net.pick(&[1, 2]), net.pick(&WIDTHS));
    let filtered = depthwise(net, x, stride);
    pointwise(net, &filtered, channels)
}

/// From as few channels as a photo has, which the planner then stores without padding.
fn multiplier(net: &mut Net, x: &Map) -> Map {
    let (few, times) = (net.pick(&[2, 3, 8]), net.pick(&[2, 3, 8]));
    let (size, stride) = net.pick(&[(3, 1), (3, 2), (5, 2), (3, 3)]);
    let source = net.channel_slice(x, 1, few.min(x.channels() - 1));
    let filtered = net.multiplied(&source, times, size, stride);
    let filtered = activation(net, &filtered);
    let channels = net.pick(&WIDTHS);
    net.pointwise(&filtered, channels)
}

fn basic_residual(net: &mut Net, x: &Map) -> Map {
    let (stride, channels) = (net.pick(&[1, 2]), net.pick(&WIDTHS));
    let first = net.conv(x, channels, 3, stride);
    let first = activation(net, &first);
    let second = net.conv(&first, channels, 3, 1);
    let shortcut = net.conv(x, channels, 1, stride);
    let sum = net.add(&second, &shortcut);
    activation(net, &sum)
}

fn large_kernel(net: &mut Net, x: &Map) -> Map {
    let filtered = net.depthwise(x, 7, 1);
    let mixed = net.add(&filtered, x);
    let wide = pointwise(net, &mixed, 4 * x.channels());
    let narrow = net.pointwise(&wide, x.channels());
    let scaled = scale_and_shift(net, &narrow);
    net.add(&scaled, &mixed)
}

/// Instance or group normalisation, with its scale and shift as ops of their own.
fn normalised(net: &mut Net, x: &Map) -> Map {
    let (groups, width) = (net.rng.usize(1..4), net.pick(&[1, 1, 3, 8, 8, 16]));
    let mixed = net.pointwise(x, groups * width * if width == 1 { 5 } else { 1 });
    let normal = net.normalize(&mixed, mixed.channels() / width);
    let scaled = if net.rng.u8(..4) > 0 { scale_and_shift(net, &normal) } else { normal };
    let (activated, channels) = (activation(net, &scaled), net.pick(&WIDTHS));
    net.pointwise(&activated, channels)
}

fn inception(net: &mut Net, x: &Map) -> Map {
    let (stride, kind) = (net.pick(&[1, 2]), net.pick(&[PoolKind::Max, PoolKind::Average]));
    let mut joined = net.pool(x, kind, 3, stride);
    for size in [1, 3] {
        let channels = net.pick(&WIDTHS[..4]);
        let branch = net.conv(x, channels, size, stride);
        let branch = activation(net, &branch);
        joined =
            if size == 1 { net.concat(&branch, &joined) } else { net.concat(&joined, &branch) };
    }
    joined
}

fn split(net: &mut Net, x: &Map) -> Map {
    let half = x.channels() / 2;
    let (kept, changed) =
        (net.channel_slice(x, 0, half), net.channel_slice(x, half, x.channels() - half));
    let mixed = pointwise(net, &changed, half);
    let filtered = depthwise(net, &mixed, 1);
    net.concat(&kept, &filtered)
}

fn shuffle(net: &mut Net, x: &Map) -> Map {
    let half = net.pick(&[3, 8, 13, 29]);
    let (left, right) = (pointwise(net, x, half), pointwise(net, x, half));
    let joined = net.concat(&left, &right);
    let shuffled = net.shuffle(&joined);
    split(net, &shuffled)
}

/// A head that makes a few classes per pixel, as an output of its own.
fn mask(net: &mut Net, x: &Map) -> Map {
    let classes = net.pick(&[1, 2, 2, 3, 4, 6, 21]);
    let logits = match net.rng.u8(..3) {
        0 => net.upsample(x, Some(classes), 2),
        kind => {
            let coarse = net.pointwise(x, classes);
            net.resize(&coarse, kind == 1)
        }
    };
    let mask = match net.rng.u8(..3) {
        0 => logits,
        1 => net.softmax(&logits),
        _ => activation(net, &logits),
    };
    net.output(&mask);
    x.clone()
}

/// Ops in any order on so few channels that the planner moves them out of padded images.
fn picture(net: &mut Net, x: &Map) -> Map {
    let dims = [net.rng.usize(1..3), net.rng.usize(1..12), net.rng.usize(1..12), net.pick(&[1, 3])];
    let values = net.random(&dims, 2.0);
    let mut picture = net.input(values);
    for _ in 0..6 {
        let (few, linear) = (net.rng.usize(1..5), net.rng.bool());
        picture = match net.rng.u8(..8) {
            0 => net.resize(&picture, linear),
            1 => net.softmax(&picture),
            2 => net.conv(&picture, few, 3, 1),
            3 => net.pool(&picture, PoolKind::Max, 3, 2),
            4 => depthwise(net, &picture, 1),
            5 => {
                net.channel_slice(&picture, picture.channels() / 2, picture.channels().div_ceil(2))
            }
            6 => net.upsample(&picture, Some(few), 2),
            _ => {
                let other = activation(net, &picture);
                net.concat(&picture, &other)
            }
        };
    }
    net.output(&picture);
    x.clone()
}

fn hourglass(net: &mut Net, x: &Map) -> Map {
    let (size, channels) = (net.pick(&[2, 4]), net.pick(&[None, Some(8), Some(11)]));
    let large = net.upsample(x, channels, size);
    let large = activation(net, &large);
    let small = net.pool(&large, PoolKind::Max, 3, 2);
    net.concat(x, &small)
}

/// Brings in a second input of a few channels, as an output of its own.
fn stem(net: &mut Net, x: &Map) -> Map {
    let ((size, stride), channels) = (net.pick(&[(3, 2), (3, 1), (7, 2)]), net.pick(&WIDTHS));
    let dims =
        [net.rng.usize(1..3), net.rng.usize(9..40), net.rng.usize(9..40), net.pick(&[1, 3, 3, 4])];
    let photo = net.random(&dims, 2.0);
    let photo = net.input(photo);
    let features = net.conv(&photo, channels, size, stride);
    let features = activation(net, &features);
    let features = separable(net, &features);
    net.output(&features);
    x.clone()
}

fn classifier(net: &mut Net, x: &Map) -> Map {
    let features = pointwise(net, x, 72);
    let kind = net.pick(&[PoolKind::Average, PoolKind::Average, PoolKind::Max]);
    let pooled = net.global_pool(&features, kind);
    let hidden = pointwise(net, &pooled, 40);
    net.pointwise(&hidden, 21)
}
