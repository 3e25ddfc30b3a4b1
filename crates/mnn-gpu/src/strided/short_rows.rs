//! Launches that give each thread a whole row.

use mnn_core_api::{Candidate, Slot};
use mnn_kernels::{ReduceParams, ShortRows, TallyKind};

use super::layout::{Layout, SRC, simplified, space};
use super::strips::{Cut, thread_per_point};
use crate::choices::candidate;
use crate::launch::Gpu;

/// A reduction of the last axis, or for [`TallyKind::Exponentials`] its softmax. `None` unless the
/// rows are a few aligned vectors of the session's floats.
pub(super) fn launch(
    gpu: &Gpu,
    layout: &Layout,
    kind: TallyKind,
    params: ReduceParams,
) -> Option<Candidate> {
    let spec = ShortRows::new(gpu.half(), kind)?;
    let (&row, kept) = layout.axes.split_last()?;
    let kept = simplified(kept, SRC);
    let suits = layout.types[SRC] == gpu.target.float
        && layout.is_aligned(SRC, &row, &kept)
        && row.size <= spec.held * spec.lanes;
    suits.then_some(())?;
    let params = ReduceParams {
        views: layout.views(),
        strips: Cut::adjacent(gpu, row).filling(layout, &kept).strips(),
        row_length: row.size as i32,
        kept: space(Default::default(), &kept),
        ..params
    };
    let grid = thread_per_point(gpu, params.kept.count());
    Some(candidate(vec![gpu.step(spec, &params, grid, &[Slot::Input(0), Slot::Output(0)])?], ""))
}
