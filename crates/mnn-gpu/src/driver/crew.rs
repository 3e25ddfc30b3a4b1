//! Threads that help with a large transfer.
//!
//! This is no rayon pool because handing that a job allocates, wakes its threads one after
//! another, and lets a caller that is itself a worker run other jobs under its own locks.

use std::num::NonZero;
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use super::once_map::lock;

type Job<'a> = &'a (dyn Fn() + Sync);

/// The threads start with the first job, and sleep between jobs.
#[derive(Default)]
pub(super) struct Crew {
    /// Locked for the length of a job.
    helpers: Mutex<Vec<JoinHandle<()>>>,
    board: Arc<Board>,
}

#[derive(Default)]
struct Board {
    state: Mutex<State>,
    posted: Condvar,
    idle: Condvar,
}

#[derive(Default)]
struct State {
    job: Option<Job<'static>>,
    /// How many more helpers may join it.
    vacancies: usize,
    working: usize,
    dismissed: bool,
}

impl Crew {
    /// The most threads that work on a job, with the caller's. Eight fill a PCIe 5 bus.
    pub fn size() -> usize {
        static SIZE: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(8));
        *SIZE
    }

    /// Calls `job`, and meanwhile lets each helper call it too, unless they have another.
    pub fn run(&self, job: Job<'_>) {
        let Ok(mut helpers) = self.helpers.try_lock() else { return job() };
        for _ in helpers.len() + 1..Self::size() {
            let board = Arc::clone(&self.board);
            helpers.extend(
                thread::Builder::new().name("mnn-copy".into()).spawn(move || board.serve()),
            );
        }
        let _posting = Posting(&self.board);
        let mut state = lock(&self.board.state);
        // SAFETY: even in a panic, `_posting` withdraws the job and waits for those who took it.
        state.job = Some(unsafe { std::mem::transmute::<Job<'_>, Job<'static>>(job) });
        state.vacancies = helpers.len();
        drop(state);
        self.board.posted.notify_all();
        job();
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        lock(&self.board.state).dismissed = true;
        self.board.posted.notify_all();
        // A helper's panic has been reported already.
        lock(&self.helpers).drain(..).for_each(|helper| drop(helper.join()));
    }
}

impl Board {
    fn serve(&self) {
        loop {
            let mut state = self.wait(&self.posted, |state| state.dismissed || state.vacancies > 0);
            let Some(job) = state.job else { return };
            state.vacancies -= 1;
            state.working += 1;
            drop(state);
            let _shift = Shift(self);
            job();
        }
    }

    fn wait(&self, signal: &Condvar, until: fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited = signal.wait_while(lock(&self.state), |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}

/// Ends a job when dropped.
struct Posting<'a>(&'a Board);

impl Drop for Posting<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        (state.job, state.vacancies) = (None, 0);
        drop(state);
        drop(self.0.wait(&self.0.idle, |state| state.working == 0));
    }
}

/// Ends a helper's part in a job when dropped.
struct Shift<'a>(&'a Board);

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.working -= 1;
        if state.working == 0 {
            self.0.idle.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn every_helper_joins_each_job_and_has_left_it_when_the_call_returns() {
        let (crew, all_there) = (Crew::default(), Barrier::new(Crew::size()));
        for _ in 0..100 {
            let finished = AtomicUsize::new(0);
            crew.run(&|| {
                all_there.wait();
                thread::yield_now();
                finished.fetch_add(1, SeqCst);
            });
            assert_eq!(finished.into_inner(), Crew::size());
        }
    }

    #[test]
    fn a_second_job_runs_alone() {
        let (crew, caller) = (Crew::default(), thread::current().id());
        let callers = Mutex::new(Vec::new());
        crew.run(&|| {
            if thread::current().id() == caller {
                crew.run(&|| lock(&callers).push(thread::current().id()));
            }
        });
        assert_eq!(*lock(&callers), [caller]);
    }
}
