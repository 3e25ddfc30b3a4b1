//! Threads that share the host's part of a large transfer.
//!
//! This is no rayon pool because handing that a job allocates, and lets a caller that is itself a
//! worker run other jobs under its own locks.

use std::num::NonZero;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::once_map::lock;

/// With the caller's. More gain nothing on a PCIe 5 bus.
const MAX_THREADS: usize = 8;
const PIECE_BYTES: usize = 64 << 10;
/// Waking a thread takes longer than copying a chunk, so helpers stay awake from one to the next.
const PATIENCE: Duration = Duration::from_micros(200);

/// A function like `copy_from_slice`.
pub(super) type CopyFn = fn(&mut [u8], &[u8]);

/// The threads start with the first copy.
#[derive(Default)]
pub(super) struct Crew {
    /// Locked for the length of a copy.
    helpers: Mutex<Option<Vec<JoinHandle<()>>>>,
    board: Arc<Board>,
}

#[derive(Default)]
struct Board {
    task: RwLock<Option<Task>>,
    /// The pieces of the task that nobody has taken.
    untaken: AtomicUsize,
    unfinished: AtomicUsize,
    dismissed: AtomicBool,
}

#[derive(Clone, Copy)]
struct Task {
    copy: CopyFn,
    to: *mut u8,
    from: *const u8,
    len: usize,
}

// SAFETY: it stands for two borrowed slices, of which each thread gets pieces of its own.
unsafe impl Send for Task {}
// SAFETY: as above.
unsafe impl Sync for Task {}

impl Crew {
    /// Copies while the caller does something else, after which it joins in. If the helpers are
    /// busy with another queue's copy, it does all.
    pub fn copy<T>(
        &self,
        copy: CopyFn,
        to: &mut [u8],
        from: &[u8],
        meanwhile: impl FnOnce() -> T,
    ) -> T {
        assert_eq!(to.len(), from.len());
        let Ok(mut helpers) = self.helpers.try_lock() else {
            let result = meanwhile();
            copy(to, from);
            return result;
        };
        let helpers = helpers.get_or_insert_with(|| self.hire());
        let task = Task { copy, to: to.as_mut_ptr(), from: from.as_ptr(), len: to.len() };
        *self.board.task.write().unwrap_or_else(PoisonError::into_inner) = Some(task);
        let _join = Join(&self.board);
        let pieces = task.len.div_ceil(PIECE_BYTES);
        self.board.unfinished.store(pieces, Release);
        self.board.untaken.store(pieces, Release);
        helpers.iter().for_each(|helper| helper.thread().unpark());
        meanwhile()
    }

    /// As many as can be started.
    fn hire(&self) -> Vec<JoinHandle<()>> {
        let start = |_| {
            let board = Arc::clone(&self.board);
            thread::Builder::new().name("mnn-copy".into()).spawn(move || board.serve()).ok()
        };
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        (1..cores.min(MAX_THREADS)).filter_map(start).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.dismissed.store(true, Release);
        for helper in lock(&self.helpers).take().into_iter().flatten() {
            helper.thread().unpark();
            // A helper's panic has been reported already.
            let _ = helper.join();
        }
    }
}

impl Board {
    fn serve(&self) {
        let mut worked = Instant::now();
        while !self.dismissed.load(Acquire) {
            if self.copy_piece() {
                worked = Instant::now();
            } else if worked.elapsed() < PATIENCE {
                thread::yield_now();
            } else {
                thread::park();
                worked = Instant::now();
            }
        }
    }

    /// Says whether there was one left.
    fn copy_piece(&self) -> bool {
        let Ok(left) = self.untaken.try_update(AcqRel, Acquire, |left| left.checked_sub(1)) else {
            return false;
        };
        let task = *self.task.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(Task { copy, to, from, len }) = task {
            let start = (len.div_ceil(PIECE_BYTES) - left) * PIECE_BYTES;
            let len = PIECE_BYTES.min(len - start);
            // SAFETY: the piece is this thread's alone, and until it counts as finished, `Join`
            // keeps the slices borrowed and the task on the board.
            unsafe {
                let to = std::slice::from_raw_parts_mut(to.add(start), len);
                copy(to, std::slice::from_raw_parts(from.add(start), len));
            }
        }
        self.unfinished.fetch_sub(1, Release);
        true
    }
}

/// Sees a copy to its end when dropped, even in a panic.
struct Join<'a>(&'a Board);

impl Drop for Join<'_> {
    fn drop(&mut self) {
        while self.0.unfinished.load(Acquire) > 0 {
            if !self.0.copy_piece() {
                thread::yield_now();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_are_whole_when_they_return_whoever_else_copies() {
        let crew = Crew::default();
        let work = |seed: u8| {
            let from: Vec<u8> = (0..9 * PIECE_BYTES).map(|i| (i % 251) as u8 | seed).collect();
            for len in [0, 1, PIECE_BYTES, PIECE_BYTES + 1, from.len() - 1].repeat(50) {
                let mut to = vec![0; len + 1];
                assert_eq!(
                    crew.copy(<[u8]>::copy_from_slice, &mut to[..len], &from[..len], || 7),
                    7
                );
                assert!(to[..len] == from[..len] && to[len] == 0);
            }
        };
        thread::scope(|scope| (1..4).for_each(|seed| drop(scope.spawn(move || work(seed)))));
    }
}
