//! Which of a node's candidates are forced in turn.

use std::collections::HashSet;
use std::sync::LazyLock;

use mnn_core::backend::{Access, Candidate, Dispatch, Fingerprint, Limits, Work};
use mnn_core::{Execution, Tuning};

use crate::restricted;

const SOFTWARE_GROUP: u32 = 64;

/// Every candidate that any tuning level could choose.
///
/// A software driver compiles each kernel anew for each group size, and slowly. There, of those
/// that differ in nothing else, the one nearest to [`SOFTWARE_GROUP`] is kept.
pub fn all(execution: &dyn Execution, software: bool) -> Vec<Candidate> {
    let mut candidates = execution.candidates(Tuning::Heavy);
    candidates.push(execution.general());
    let identity = |candidate: &Candidate| {
        let is_group_size =
            |word: &str| word.strip_prefix('g').is_some_and(|n| n.parse::<u32>().is_ok());
        let words = candidate.name.split(' ').filter(|word| !(software && is_group_size(word)));
        words.collect::<Vec<_>>().join(" ")
    };
    if software {
        let distance = |dispatch: &Dispatch| dispatch.group_size().abs_diff(SOFTWARE_GROUP);
        candidates.sort_by_key(|candidate| dispatches(candidate).map(distance).sum::<u32>());
    }
    let mut seen = HashSet::new();
    candidates.retain(|candidate| seen.insert(identity(candidate)));
    candidates
}

fn dispatches(candidate: &Candidate) -> impl Iterator<Item = &Dispatch> {
    candidate.steps.iter().filter_map(|step| match &step.work {
        Work::Dispatch(dispatch) => Some(dispatch),
        Work::Host(_) => None,
    })
}

/// The names of the kernel variants that the candidate launches.
pub fn kernels(candidate: &Candidate) -> impl Iterator<Item = String> {
    dispatches(candidate).map(|dispatch| dispatch.kernel().name().to_owned())
}

/// What the candidate does on a GPU. With `by_build`, two builds of one kernel differ.
pub fn launches(candidate: &Candidate, by_build: bool) -> Fingerprint {
    let launch = |it: &Dispatch| {
        let build = by_build.then(|| it.kernel().fingerprint());
        Fingerprint::of((it.kernel().name(), build, it.groups(), it.group_size(), it.params()))
    };
    Fingerprint::of(dispatches(candidate).map(launch).collect::<Vec<_>>())
}

pub fn needs_matrix_units(candidate: &Candidate) -> bool {
    static KERNELS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let variants = mnn_kernels::catalogue().into_iter().filter(|variant| variant.matrix_units);
        variants.map(|variant| variant.name().to_owned()).collect()
    });
    kernels(candidate).any(|kernel| KERNELS.contains(&kernel))
}

pub fn fits(candidate: &Candidate, limits: &Limits) -> bool {
    candidate.steps.iter().all(|step| match &step.work {
        Work::Dispatch(dispatch) => restricted::can_launch(limits, dispatch, step.bindings.len()),
        Work::Host(_) => true,
    })
}

pub fn reads_images(candidate: &Candidate) -> bool {
    let mut bindings = candidate.steps.iter().flat_map(|step| &step.bindings);
    bindings.any(|binding| matches!(binding.access, Access::ReadImage(_)))
}
