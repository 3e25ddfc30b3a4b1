//! Which creators serve which ops.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use crate::{Candidate, Creator, Execution, Node, OpKind, Target, Tuning, Work};

/// The creators of one backend.
#[derive(Clone, Default)]
pub struct Registry {
    creators: HashMap<OpKind, Vec<Arc<dyn Creator>>>,
}

impl Registry {
    /// Adds a creator of host steps, which is asked before those already registered for `kind`.
    ///
    /// A plan that gets a kernel launch from it fails: that takes [`Registry::register_kernels`].
    pub fn register(&mut self, kind: OpKind, creator: impl Creator + 'static) {
        let create = move |node: &Node, target: &Target| -> Option<Box<dyn Execution>> {
            Some(Box::new(Unvouched(creator.create(node, target)?)))
        };
        // SAFETY: none of its launches is ever recorded.
        unsafe { self.register_kernels(kind, create) }
    }

    /// As [`Registry::register`], for a creator that launches kernels.
    ///
    /// # Safety
    ///
    /// Each launch must stay within the memory that its step binds for the node that the creator
    /// was given. That holds for what another registry makes for the same node and target.
    pub unsafe fn register_kernels(&mut self, kind: OpKind, creator: impl Creator + 'static) {
        self.creators.entry(kind).or_default().push(Arc::new(creator));
    }

    /// Removes every creator for `kind`.
    pub fn remove(&mut self, kind: &OpKind) {
        self.creators.remove(kind);
    }

    /// The execution of the latest creator that accepts `node`.
    pub fn create(&self, node: &Node, target: &Target) -> Option<Box<dyn Execution>> {
        let creators = self.creators.get(&node.kind())?;
        creators.iter().rev().find_map(|creator| creator.create(node, target))
    }

    /// The kinds that have a creator, in no particular order.
    pub fn kinds(&self) -> impl Iterator<Item = &OpKind> {
        self.creators.keys()
    }
}

/// Safe code can get a launch that was made for another node, and so for other memory.
struct Unvouched(Box<dyn Execution>);

fn unvouched(mut candidate: Candidate) -> Candidate {
    for step in &mut candidate.steps {
        if let Work::Dispatch(dispatch) = &mut step.work {
            dispatch.is_vouched_for = false;
        }
    }
    candidate
}

impl Execution for Unvouched {
    fn general(&self) -> Candidate {
        unvouched(self.0.general())
    }

    fn candidates(&self, tuning: Tuning) -> Vec<Candidate> {
        self.0.candidates(tuning).into_iter().map(unvouched).collect()
    }

    fn beats_its_parts(&self) -> bool {
        self.0.beats_its_parts()
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.kinds()).finish()
    }
}
