//! Makes whole sessions use each candidate in turn, by wrapping the runtime's creators.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use mnn_core::backend::{Candidate, Target};
use mnn_core::op::Node;
use mnn_core::{Execution, Runtime};

use crate::candidates;

#[derive(Clone, Default)]
pub struct Forcing(Arc<AtomicUsize>);

impl Forcing {
    /// A runtime on which every node has one candidate: the one whose turn it is in `round`.
    pub fn runtime(&self, runtime: &Runtime, round: usize) -> Runtime {
        let (mut forced, software) = (runtime.clone(), runtime.device().software);
        for kind in runtime.registry().kinds() {
            let (original, forcing) = (runtime.registry().clone(), self.clone());
            let create = move |node: &Node, target: &Target| -> Option<Box<dyn Execution>> {
                let execution = original.create(node, target)?;
                let (images, forcing) = (target.prefer_images, forcing.clone());
                Some(Box::new(Forced { execution, round, software, images, forcing }))
            };
            // SAFETY: it only picks among what the original makes for the same node.
            unsafe { forced.registry_mut().register_kernels(kind.clone(), create) };
        }
        forced
    }

    /// The most candidates of any node so far, which is how many rounds force them all.
    pub fn rounds(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

struct Forced {
    execution: Box<dyn Execution>,
    round: usize,
    software: bool,
    images: bool,
    forcing: Forcing,
}

impl Execution for Forced {
    fn general(&self) -> Candidate {
        let mut all = candidates::all(&*self.execution, self.software);
        // Those that read only buffers have their turn in the setting without images.
        if all.iter().any(candidates::reads_images) {
            all.retain(candidates::reads_images);
        } else if self.images {
            all.truncate(1);
        }
        self.forcing.0.fetch_max(all.len(), Ordering::Relaxed);
        all.swap_remove(self.round % all.len())
    }
}
