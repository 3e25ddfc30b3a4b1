//! Memory is bounded, reported and given back.

use std::sync::atomic::Ordering::SeqCst;

use mnn_core::{Config, Error, Tuning};

use crate::mock::Mock;
use crate::networks::{block, checked, image};

#[test]
fn many_sizes_take_no_more_than_the_largest() {
    let (runtime, probe) = Mock::new().open();
    let mut session = runtime.session(&block(), &checked()).unwrap();
    session.resize(&[&[1, 3, 64, 64]]).unwrap();
    let held = probe.live_bytes();
    for size in 0..2000 {
        session.resize(&[&[1, 3, 1 + size / 50, 1 + size % 50]]).unwrap();
    }
    assert_eq!(probe.live_bytes(), held);
    let recordings = probe.recordings.load(SeqCst);
    session.resize(&[&[1, 3, 64, 64]]).unwrap();
    assert_eq!(probe.recordings.load(SeqCst), recordings + 1, "the oldest plan was dropped");
    drop(session);
    assert_eq!(probe.live_bytes(), 0);
}

#[test]
fn after_the_limit_is_hit_the_earlier_size_still_runs() {
    const LIMIT: usize = 120_000;
    let (runtime, probe) = Mock::new().open();
    // Room for the padding between weights, but not for two arenas.
    probe.capacity.store(LIMIT + 2048, SeqCst);
    let config = Config { memory_limit: Some(LIMIT), ..checked() };
    let mut session = runtime.session(&block(), &config).unwrap();
    let expected = session.run(&image(18)).unwrap();
    session.run(&image(20)).unwrap();
    let report = session.report().unwrap();
    assert!(report.arena_bytes + report.weight_bytes <= LIMIT);

    let error = session.run(&image(40)).unwrap_err();
    let Error::MemoryLimit { arena, weights, limit: LIMIT } = error else { panic!("{error}") };
    assert!(arena > LIMIT && weights == report.weight_bytes);
    assert_eq!(session.output_dims(0), Some(&[1, 8, 20, 20][..]));
    assert_eq!(session.run(&image(18)).unwrap(), expected);
}

#[test]
fn after_the_device_runs_out_the_earlier_size_still_runs() {
    let (runtime, probe) = Mock::new().open();
    let mut session = runtime.session(&block(), &checked()).unwrap();
    let expected = session.run(&image(8)).unwrap();
    probe.capacity.store(1, SeqCst);
    std::assert_matches!(session.run(&image(9)), Err(Error::OutOfMemory { .. }));
    assert_eq!(session.run(&image(8)).unwrap(), expected);
}

#[test]
fn timing_a_node_obeys_the_limit() {
    const LIMIT: usize = 100_000;
    let (runtime, probe) = Mock::new().open();
    let config = Config { memory_limit: Some(LIMIT), ..checked() };
    let mut session = runtime.session(&block(), &config).unwrap();
    session.run(&image(8)).unwrap();
    probe.capacity.store(probe.live_bytes() + LIMIT, SeqCst);
    session.time_node(2).unwrap();
    assert!(session.time_candidates(2, Tuning::Fast).unwrap().iter().all(|it| it.time.is_ok()));
}
