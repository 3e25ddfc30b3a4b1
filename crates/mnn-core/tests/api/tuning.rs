//! The tuner, on candidates whose times the mock device's clock dictates.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use mnn_core::backend::{Candidate, Target};
use mnn_core::op::Node;
use mnn_core::{Config, Execution, ProgressCallback, Runtime, RuntimeConfig, Tuning};

use crate::fallback::{custom_negate, host_candidate, negate, negate_kind};
use crate::mock::{Mock, Probe};
use crate::networks::{Net, assert_close, checked, random_tensor, run};

/// A candidate's name, its microseconds, the first level that lists it, and what it does.
type Row = (&'static str, u64, Tuning, fn(&[f32], &mut [f32]));

const ROWS: [Row; 6] = [
    ("rule", 50, Tuning::None, negate),
    ("general", 90, Tuning::Fast, negate),
    ("good", 30, Tuning::Fast, negate),
    ("wrong", 2, Tuning::Fast, |input, output| output.copy_from_slice(input)),
    ("forgetful", 3, Tuning::Fast, |input, output| negate(&input[1..], &mut output[1..])),
    ("best", 10, Tuning::Wide, negate),
];

struct Table(&'static [Row], Arc<Probe>);

impl Execution for Table {
    fn general(&self) -> Candidate {
        self.candidates(Tuning::Fast).remove(1)
    }

    fn candidates(&self, tuning: Tuning) -> Vec<Candidate> {
        let candidate = |&(name, micros, _, work): &Row| {
            let probe = self.1.clone();
            host_candidate(name, move |input, output| {
                probe.clock.fetch_add(micros, SeqCst);
                work(input, output);
            })
        };
        self.0.iter().filter(|row| row.2 <= tuning).map(candidate).collect()
    }
}

fn device(rows: &'static [Row], cache_file: Option<&Path>) -> (Runtime, Arc<Probe>) {
    let mut mock = Mock::new();
    let probe = mock.probe.clone();
    mock.registry.register(negate_kind(), move |_: &Node, _: &Target| {
        Some(Box::new(Table(rows, probe.clone())) as Box<dyn Execution>)
    });
    mock.open_with(RuntimeConfig {
        cache_file: cache_file.map(Path::to_owned),
        ..Default::default()
    })
}

/// Negates `rows` rows twice, and returns the candidate that ran and the problems that were raced.
fn choice(runtime: &Runtime, tuning: Tuning, rows: usize) -> (String, usize) {
    choice_with(runtime, tuning, rows, ControlFlow::Continue(())).unwrap()
}

fn choice_with(
    runtime: &Runtime,
    tuning: Tuning,
    rows: usize,
    answer: ControlFlow<()>,
) -> mnn_core::Result<(String, usize)> {
    let (mut net, x) = Net::new(0, &[rows, 4]);
    let y = (0..2).fold(x, |x, _| custom_negate(&mut net, x));
    let raced = Arc::new(Mutex::new(0));
    let counter = raced.clone();
    let progress = Some(ProgressCallback::new(move |progress| {
        *counter.lock().unwrap() += usize::from(progress.done < progress.total);
        answer
    }));
    let mut session =
        runtime.session(&net.model(&[y]), &Config { tuning, progress, ..checked() })?;
    let input = [random_tensor(0, &[rows, 4])];
    assert_close(&session.run(&input)?, &input, 0.0);
    let raced = *raced.lock().unwrap();
    Ok((session.report()?.nodes.remove(0).candidate, raced))
}

fn named(name: &str, raced: usize) -> (String, usize) {
    (name.to_owned(), raced)
}

#[test]
fn the_fastest_right_candidate_wins_and_higher_levels_refine_lower_ones() {
    let (runtime, probe) = device(&ROWS, None);
    assert_eq!(choice(&runtime, Tuning::None, 8), named("rule", 0));
    assert_eq!(choice(&runtime, Tuning::Fast, 8), named("good", 1));
    assert_eq!(choice(&runtime, Tuning::None, 8), named("good", 0));
    assert_eq!(choice(&runtime, Tuning::Wide, 8), named("best", 1));
    assert_eq!(choice(&runtime, Tuning::Fast, 8), named("best", 0));
    assert_eq!(probe.live_bytes(), 0);
}

#[test]
fn a_near_size_borrows_its_neighbours_choice() {
    let (runtime, _) = device(&ROWS, None);
    choice(&runtime, Tuning::Fast, 8);
    assert_eq!(choice(&runtime, Tuning::None, 11), named("good", 0));
    assert_eq!(choice(&runtime, Tuning::None, 800), named("rule", 0));
}

#[test]
fn cancelling_leaves_the_choice_to_the_rule() {
    let (runtime, _) = device(&ROWS, None);
    let cancelled = choice_with(&runtime, Tuning::Wide, 8, ControlFlow::Break(()));
    assert_eq!(cancelled.unwrap(), named("rule", 1));
    assert_eq!(choice(&runtime, Tuning::Wide, 8), named("best", 1), "tuning again continues");
}

#[test]
fn a_session_tunes_new_sizes_until_it_is_told_to_stop() {
    let (mut net, x) = Net::new(0, &[8, 4]);
    let y = custom_negate(&mut net, x);
    let config = Config { tuning: Tuning::Fast, ..checked() };
    let mut session = device(&ROWS, None).0.session(&net.model(&[y]), &config).unwrap();
    let mut choice_at = |tuning, rows| {
        session.set_tuning(tuning);
        session.resize(&[&[rows, 4]]).unwrap();
        session.report().unwrap().nodes.remove(0).candidate
    };
    assert_eq!(choice_at(Tuning::Fast, 8), "good");
    assert_eq!(choice_at(Tuning::Wide, 80), "best");
    assert_eq!(choice_at(Tuning::None, 800), "rule");
}

#[test]
fn tuning_obeys_the_memory_limit() {
    // An input and an output take 8 KiB, and 64 sets of them would be timed without a limit.
    const LIMIT: usize = 20 << 10;
    let (runtime, probe) = device(&ROWS, None);
    probe.capacity.store(LIMIT, SeqCst);
    let (mut net, x) = Net::new(0, &[256, 4]);
    let y = custom_negate(&mut net, x);
    let config = Config { tuning: Tuning::Fast, memory_limit: Some(LIMIT), ..checked() };
    assert_eq!(run(&runtime, &net.model(&[y]), &config).1.nodes[0].candidate, "good");
}

#[test]
fn the_cache_file_serves_the_next_process_until_it_is_stale_or_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache");
    let start = |rows, tuning| choice(&device(rows, Some(&path)).0, tuning, 8);
    assert_eq!(start(&ROWS, Tuning::None), named("rule", 0));
    assert!(!path.exists());
    assert_eq!(start(&ROWS, Tuning::Wide), named("best", 1));
    assert_eq!(start(&ROWS, Tuning::Wide), named("best", 0));
    assert_eq!(start(&ROWS[..5], Tuning::None), named("rule", 0));
    assert_eq!(start(&ROWS[..5], Tuning::Wide), named("good", 1));
    std::fs::File::options().write(true).open(&path).unwrap().set_len(50).unwrap();
    assert_eq!(start(&ROWS, Tuning::Fast), named("good", 1));
    assert_eq!(start(&ROWS, Tuning::None), named("good", 0));
}

#[test]
fn a_call_that_fails_while_tuning_never_lets_a_wrong_candidate_win() {
    let (runtime, probe) = device(&ROWS, None);
    choice(&runtime, Tuning::Fast, 8);
    for call in 1..=probe.calls.load(SeqCst) {
        let (runtime, probe) = device(&ROWS, None);
        probe.failing_call.store(call, SeqCst);
        // Both check the answer, if there is one.
        let outcome = choice_with(&runtime, Tuning::Fast, 8, ControlFlow::Continue(()));
        assert!(matches!(outcome, Ok(_) | Err(mnn_core::Error::Driver { .. })), "call {call}");
        assert_eq!(probe.live_bytes(), 0, "call {call}");
        probe.failing_call.store(0, SeqCst);
        choice(&runtime, Tuning::Fast, 8);
        assert_eq!(probe.live_bytes(), 0, "after call {call}");
    }
}
