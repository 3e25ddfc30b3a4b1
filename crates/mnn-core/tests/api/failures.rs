//! Devices that fail at each call in turn, or that a watchdog would reset.

use std::sync::atomic::Ordering::SeqCst;

use mnn_core::op::OpKind;
use mnn_core::{Error, Model, Result, Runtime, Session, Tensor};

use crate::mock::Mock;
use crate::networks::{Net, block, checked, image, random_tensor};

fn sweep(runtime: &Runtime, session: &mut Option<Session>) -> Result<Vec<Vec<Tensor>>> {
    let session = match session {
        Some(session) => session,
        None => session.insert(runtime.session(&block(), &checked())?),
    };
    [4, 6, 4].into_iter().map(|side| session.run(&image(side))).collect()
}

#[test]
fn each_failure_is_an_error_that_leaks_nothing_and_can_be_retried() {
    let mut mock = Mock::new();
    mock.registry.remove(&OpKind::GlobalPool);
    let (runtime, probe) = mock.open();
    let expected = sweep(&runtime, &mut None).unwrap();
    let calls = probe.calls.load(SeqCst);
    assert!(calls > 30);
    for call in 1..=calls {
        probe.calls.store(0, SeqCst);
        probe.failing_call.store(call, SeqCst);
        let mut session = None;
        assert!(matches!(sweep(&runtime, &mut session), Err(Error::Driver { .. })), "call {call}");
        assert_eq!(sweep(&runtime, &mut session).unwrap(), expected, "after call {call}");
        drop(session);
        assert_eq!(probe.live_bytes(), 0, "after call {call}");
    }
}

/// How many submissions a run takes on one compute unit. It must equal a large device's only one.
fn submissions_on_a_small_device(model: &Model, dims: &[usize]) -> usize {
    let [(small, parts), (large, whole)] = [1, 64].map(|compute_units| {
        let mut mock = Mock::new();
        mock.limits.compute_units = compute_units;
        let (runtime, probe) = mock.open();
        let outputs = runtime.session(model, &checked()).unwrap().run(&[random_tensor(0, dims)]);
        (outputs.unwrap(), probe.recordings.load(SeqCst))
    });
    assert_eq!(whole, 1);
    assert!(small == large, "the parts give another result");
    parts
}

#[test]
fn a_long_plan_is_submitted_in_parts_on_a_small_device() {
    let dims = [1, 128, 80, 80];
    let (mut net, x) = Net::new(0, &dims);
    // Each layer has just under 2³⁰ multiply-adds.
    let y = (0..5).fold(x, |x, _| net.dense(x, 3, 128, 128));
    assert_eq!(submissions_on_a_small_device(&net.model(&[y]), &dims), 3);
}

#[test]
fn a_long_layer_is_cut_by_images_and_by_rows() {
    // The layer has just under 2³³ multiply-adds.
    for dims in [[4, 128, 68, 68], [2, 128, 137, 68], [1, 128, 137, 137]] {
        let (mut net, x) = Net::new(0, &dims);
        let y = net.dense(x, 5, 128, 128);
        assert_eq!(submissions_on_a_small_device(&net.model(&[y]), &dims), 4, "{dims:?}");
    }
}
