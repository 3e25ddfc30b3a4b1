//! A session's recent plans, and the one arena that they share.

use mnn_core_api::{Error, Queue, Result};

use super::signature::{Given, Signature};
use crate::Runtime;
use crate::plan::{Arena, Plan, Replay};
use crate::weights::{self, Resident};

/// The most plans that a session keeps.
const CAPACITY: usize = 32;

struct Entry {
    signature: Signature,
    plan: Plan,
    /// Dropped when the arena moves, and recorded again when it is next needed.
    replay: Option<Replay>,
}

pub(super) struct Plans {
    /// The current plan, then the others from the most recently used.
    entries: Vec<Entry>,
    arena: Arena,
    memory_limit: Option<usize>,
}

impl Plans {
    pub fn new(memory_limit: Option<usize>) -> Self {
        Self { entries: Vec::new(), arena: Arena::default(), memory_limit }
    }

    pub fn current(&self) -> Result<&Plan> {
        self.entries.first().map(|entry| &entry.plan).ok_or(Error::NotReady { first: "resize" })
    }

    pub fn replay(&mut self) -> Result<&mut Replay> {
        let replay = self.entries.first_mut().and_then(|entry| entry.replay.as_mut());
        replay.ok_or(Error::NotReady { first: "resize" })
    }

    /// The current plan, if it is recorded.
    pub fn recorded(&self) -> Option<(&Plan, &Replay)> {
        self.entries.first().and_then(|entry| Some((&entry.plan, entry.replay.as_ref()?)))
    }

    pub fn arena(&self) -> &Arena {
        &self.arena
    }

    /// The bytes of the weights of all plans, each counted once.
    pub fn weight_bytes(&self) -> usize {
        let all = self.entries.iter().flat_map(|entry| entry.plan.weights.clone());
        weights::bytes_of(all.collect::<Resident>().values())
    }

    /// Makes the plan for `given` the current one, and says whether there is one.
    pub fn select<'a>(
        &mut self,
        given: &dyn Fn(usize) -> Given<'a>,
        runtime: &Runtime,
        queue: &mut dyn Queue,
    ) -> Result<bool> {
        let found = self.entries.iter().position(|entry| entry.signature.matches(given));
        found.map_or(Ok(false), |index| self.activate(index, runtime, queue).map(|()| true))
    }

    /// Adds a plan as the current one. If that fails, the others stay as they were.
    pub fn insert(
        &mut self,
        signature: Signature,
        plan: Plan,
        runtime: &Runtime,
        queue: &mut dyn Queue,
    ) -> Result<()> {
        self.entries.push(Entry { signature, plan, replay: None });
        let activated = self.activate(self.entries.len() - 1, runtime, queue);
        if activated.is_err() {
            self.entries.pop();
        }
        activated
    }

    fn activate(&mut self, index: usize, runtime: &Runtime, queue: &mut dyn Queue) -> Result<()> {
        let unrecorded = self.entries[index].replay.is_none();
        if unrecorded {
            // Nothing that is dropped below may still be running.
            queue.wait()?;
            self.make_room(index, runtime)?;
            let entry = &mut self.entries[index];
            entry.replay = Some(Replay::record(&entry.plan, &self.arena, runtime, queue)?);
        }
        self.entries[..=index].rotate_right(1);
        if unrecorded {
            self.entries.truncate(CAPACITY);
            while self.entries.len() > 1 && self.exceeds_limit(self.arena.bytes()) {
                self.entries.pop();
            }
        }
        Ok(())
    }

    /// Grows the arena until it holds a plan. It shrinks only to obey the memory limit.
    fn make_room(&mut self, index: usize, runtime: &Runtime) -> Result<()> {
        let needed = self.entries[index].plan.layout.block_bytes.clone();
        let mut sizes = self.arena.sizes_to_hold(&needed);
        if self.exceeds_limit(sizes.iter().sum()) {
            sizes = needed;
        }
        if self.arena.has_sizes(&sizes) {
            return Ok(());
        }
        // The old arena normally outlives the allocation, which may fail.
        if self.exceeds_limit(self.arena.bytes() + sizes.iter().sum::<usize>()) {
            self.replace_arena(Arena::default());
        }
        let arena = self.arena.resized(&**runtime.backend(), &sizes)?;
        self.replace_arena(arena);
        Ok(())
    }

    fn replace_arena(&mut self, arena: Arena) {
        self.entries.iter_mut().for_each(|entry| entry.replay = None);
        self.arena = arena;
    }

    fn exceeds_limit(&self, arena_bytes: usize) -> bool {
        self.memory_limit.is_some_and(|limit| arena_bytes + self.weight_bytes() > limit)
    }
}
