//! Plans on small devices, of long graphs, and of parallel branches.

use std::sync::atomic::Ordering::SeqCst;

use mnn_core::backend::Target;
use mnn_core::graph::{Convolution, Operator};
use mnn_core::op::{Activation, BinaryOp, Node, PoolKind};
use mnn_core::{Config, Error, Execution, Model, Runtime, Tuning};

use crate::fallback::{custom_negate, host_candidate, negate, negate_kind};
use crate::mock::{Mock, cpu};
use crate::networks::{Net, assert_close, block, checked, random_tensor, run, same};

fn small_device(max_binding_bytes: usize, max_buffer_bytes: usize) -> Runtime {
    let mut mock = Mock::new();
    mock.limits.max_binding_bytes = max_binding_bytes;
    mock.limits.max_buffer_bytes = max_buffer_bytes;
    mock.open().0
}

#[track_caller]
fn assert_splits(model: &Model, dims: &[usize]) {
    let input = [random_tensor(0, dims)];
    let mut whole = cpu().session(model, &checked()).unwrap();
    let mut split = small_device(16 << 10, 1 << 20).session(model, &checked()).unwrap();
    assert_close(&split.run(&input).unwrap(), &whole.run(&input).unwrap(), 1e-6);
    assert!(split.report().unwrap().nodes.len() > whole.report().unwrap().nodes.len());
}

#[test]
fn a_batch_larger_than_a_binding_is_split() {
    assert_splits(&block(), &[33, 3, 7, 9]);
}

#[test]
fn an_image_or_a_signal_larger_than_a_binding_is_split() {
    let (mut net, x) = Net::new(0, &[1, 5, 1, 1]);
    let x = net.layer(x, Convolution { stride: [2, 2], ..same(5) }, 5, 8);
    let y = net.layer(x, Convolution { dilation: [2, 2], ..same(3) }, 8, 8);
    let x = net.binary(BinaryOp::Add, x, y);
    let x = net.pool3(x, PoolKind::Average);
    let x = net.pool3(x, PoolKind::Max);
    let x = net.node("softmax", Operator::Softmax(1), &[x]);
    let model = net.model(&[x]);
    assert_splits(&model, &[1, 5, 151, 30]);
    assert_splits(&model, &[1, 5, 1, 5001]);
}

#[test]
fn a_plane_larger_than_a_binding_is_pooled_in_parts() {
    for kind in [PoolKind::Average, PoolKind::Max] {
        let (mut net, x) = Net::new(0, &[1, 3, 1, 1]);
        let x = net.activate(x, Activation::RELU);
        let y = net.global_pool(x, kind);
        let model = net.model(&[y]);
        for dims in [[1, 3, 67, 61], [2, 3, 1, 5003], [1, 3, 3, 2001]] {
            assert_splits(&model, &dims);
        }
    }
}

/// A first layer that read the input's planes where they are could not be cut into rows.
#[test]
fn a_photo_larger_than_a_binding_is_split() {
    let (mut net, x) = Net::new(0, &[1, 3, 1, 1]);
    let y = net.dense(x, 3, 3, 8);
    assert_splits(&net.model(&[y]), &[1, 3, 64, 64]);
}

#[test]
fn the_arena_spans_blocks_but_a_tensor_cannot() {
    let (expected, _) = run(&cpu(), &block(), &checked());
    let (actual, report) = run(&small_device(7000, 7000), &block(), &checked());
    assert_eq!(actual, expected);
    assert!(report.arena_bytes > 2 * 7000);

    let mut session = small_device(4096, 4096).session(&block(), &checked()).unwrap();
    let error = session.resize(&[&[1, 3, 8, 8]]).unwrap_err();
    assert!(matches!(error, Error::BufferTooLarge { needed: 6144, limit: 4096, .. }), "{error}");
}

#[test]
fn weights_larger_than_a_binding_are_refused_with_their_node() {
    let (mut net, x) = Net::new(0, &[1, 64, 1, 1]);
    let y = net.dense(x, 1, 64, 64);
    let mut session = small_device(4096, 1 << 20).session(&net.model(&[y]), &checked()).unwrap();
    let error = session.resize(&[&[1, 64, 1, 1]]).unwrap_err();
    assert!(matches!(&error, Error::BufferTooLarge { node, .. } if node == "conv0"), "{error}");
}

#[test]
fn small_branches_stay_parallel() {
    let (mut net, x) = Net::new(0, &[1, 3, 32, 32]);
    let x = net.dense(x, 3, 3, 64);
    let x = net.global_pool(x, PoolKind::Average);
    let ends = [(); 4].map(|()| (0..3).fold(x, |x, _| net.dense(x, 1, 64, 64)));
    let joined = net.concat(1, &ends);
    let mut mock = Mock::new();
    mock.limits.aliased_bindings = true;
    let (runtime, probe) = mock.open();
    let (_, report) = run(&runtime, &net.model(&[joined]), &checked());
    assert_eq!((report.dispatches, probe.depth.load(SeqCst)), (2 + 4 * 3, 2 + 3));
    assert!(report.arena_bytes * 100 <= report.peak_live_bytes * 115);
}

#[test]
fn ten_thousand_nodes_plan_in_a_row_and_side_by_side() {
    let dims = [1, 4, 2, 2];
    let (mut net, x) = Net::new(0, &dims);
    let x = net.dense(x, 1, 4, 4);
    let x = (0..10_000).fold(x, |x, _| net.with(x, BinaryOp::Mul, -1.0));
    let row = net.model(&[x]);

    let (mut net, x) = Net::new(0, &dims);
    let parts: Vec<_> = (0..10_000).map(|_| net.activate(x, Activation::Sigmoid)).collect();
    let x = net.concat(1, &parts);
    for model in [row, net.model(&[x])] {
        let (unfused, report) = run(&cpu(), &model, &Config { fusion: false, ..checked() });
        assert!(report.nodes.len() > 10_000);
        assert_close(&run(&cpu(), &model, &checked()).0, &unfused, 1e-6);
    }
}

/// The mock device asserts it of every binding: in the arena, the weights and the tuner's pools.
#[test]
fn whatever_fits_an_image_lies_within_its_reach() {
    let (expected, _) = run(&cpu(), &block(), &checked());
    let mut mock = Mock::new();
    mock.limits.max_image_texels = 200;
    let mut session =
        mock.open().0.session(&block(), &Config { images: true, ..checked() }).unwrap();
    assert_eq!(session.run(&[random_tensor(7, &[1, 3, 8, 8])]).unwrap(), expected);
    let report = session.report().unwrap();
    assert!(report.weight_bytes > 200 * 16);
    for node in 0..report.nodes.len() {
        for candidate in session.time_candidates(node, Tuning::Fast).unwrap() {
            candidate.time.unwrap();
        }
    }
}

#[test]
fn a_creator_is_offered_no_image_of_a_storage_that_is_too_large() {
    let mut mock = Mock::new();
    mock.limits.max_image_texels = 8;
    let creator = |_: &Node, target: &Target| {
        let name = if target.prefer_images { "image" } else { "buffer" };
        Some(Box::new(host_candidate(name, negate)) as Box<dyn Execution>)
    };
    mock.registry.register(negate_kind(), creator);
    let runtime = mock.open().0;
    for (texels, expected) in [(8, "image"), (9, "buffer")] {
        let (mut net, x) = Net::new(0, &[texels, 4]);
        let y = custom_negate(&mut net, x);
        let (_, report) = run(&runtime, &net.model(&[y]), &Config { images: true, ..checked() });
        assert_eq!(report.nodes[0].candidate, expected);
    }
}
