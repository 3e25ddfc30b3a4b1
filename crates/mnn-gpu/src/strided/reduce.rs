//! The creator of reductions, whose passes also measure the rows of a normalisation.

use mnn_core_api::op::Reduction;
use mnn_core_api::{Candidate, DataType, Execution, Node, Op, Operand, Slot};
use mnn_kernels::{ROW_THREADS, Reduce, ReduceParams, Space, TallyKind, strip_lanes};

use super::layout::Layout;
use super::rows::{Rows, Split};
use super::short_rows;
use crate::choices::{choices, name_after_last_step, shortlist_len};
use crate::launch::Gpu;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    use Reduction::{ArgMax, ArgMin, Max, Mean, Min, Product, Sum};
    let (Op::Reduce(op), [input], [output]) = (&node.op, &*node.inputs, &*node.outputs) else {
        return None;
    };
    let (integer, locates) =
        (input.dtype == DataType::I32, matches!(op.reduction, ArgMax | ArgMin));
    let kind = match op.reduction {
        Sum | Mean if !integer => TallyKind::Sum,
        Sum | Mean | Product => TallyKind::Arithmetic,
        Max | Min if !integer => TallyKind::Bound,
        Max | Min | ArgMax | ArgMin => TallyKind::Extreme,
    };
    let params = ReduceParams {
        integer: integer.into(),
        divisor: if op.reduction == Mean { (input.len() / output.len().max(1)) as i32 } else { 1 },
        multiplies: (op.reduction == Product).into(),
        flip: if matches!(op.reduction, Min | ArgMin) { u32::MAX } else { 0 },
        locates: locates.into(),
        ..ReduceParams::default()
    };

    // As an operand, the position within a row survives the sorting of the axes.
    let mut positions = Operand::dense(input.storage, DataType::I32, &input.dims);
    positions.strides.get_mut(..output.dims.len())?.fill(0);
    let operands = [Some(input), locates.then_some(&positions), None, Some(output)];
    let layout = Layout::new(gpu, &input.dims, operands)?;
    let rows = Rows::unordered(gpu, &layout, op.axes)?;
    let short = short_rows::launch(gpu, &layout, kind, params).filter(|_| op.axes == 1);

    let gpu = gpu.clone();
    let with_team = move |team_size: usize, detail: &str| {
        let (mut plan, slots) = (Candidate::default(), [Slot::Input(0), Slot::Output(0)]);
        passes(&gpu, &rows, team_size, kind, params, slots, &mut plan)?;
        Some(name_after_last_step(plan, &format!("{detail}{team_size}")))
    };
    Some(choices(with_team(rows.largest_team(), "largest team ")?, move |tuning| {
        let sizes = rows.team_sizes(rows.best_team(), tuning);
        let teams = sizes.into_iter().filter_map(|size| with_team(size, "team "));
        short.iter().cloned().chain(teams).take(shortlist_len(tuning)).collect()
    }))
}

/// The bytes of one tally per row.
pub(super) fn tally_bytes(gpu: &Gpu, rows: &Rows) -> usize {
    let width = if rows.across { strip_lanes(gpu.half()) } else { 1 };
    rows.kept.count() * width * Reduce::TALLY_BYTES
}

/// Adds to `plan` the one or two passes that reduce `src` into `dst`, and their scratch.
pub(super) fn passes(
    gpu: &Gpu,
    rows: &Rows,
    team_size: usize,
    kind: TallyKind,
    params: ReduceParams,
    [src, dst]: [Slot; 2],
    plan: &mut Candidate,
) -> Option<()> {
    let spec = Reduce::new(gpu.half(), kind, rows.reads_vectors);
    let mut pass = |rows: &Rows, split, params, slots: [Slot; 2]| {
        let (teams, grid) = rows.launch(split, spec.shared_bytes());
        let Rows { views, strips, kept, along, .. } = *rows;
        let params = ReduceParams { views, strips, teams, kept, along, ..params };
        gpu.step(spec, &params, grid, &slots).map(|step| plan.steps.push(step))
    };
    let split = rows.split(team_size);
    let parts = rows.parts(split);
    if parts == 1 {
        return pass(rows, split, params, [src, dst]);
    }

    let tallies = Slot::Scratch(plan.scratch.len());
    plan.scratch.push(parts * tally_bytes(gpu, rows));
    pass(rows, split, ReduceParams { to_tallies: 1, ..params }, [src, tallies])?;
    let mut along = Space::default();
    along.push(parts, [0; 4], 0);
    let team_size = parts.next_power_of_two().min(ROW_THREADS);
    pass(
        &Rows { along, side_by_side: false, ..*rows },
        Split { team_size, rounds: parts.div_ceil(team_size) },
        ReduceParams { from_tallies: 1, ..params },
        [tallies, dst],
    )
}
