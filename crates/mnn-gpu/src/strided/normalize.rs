//! The creator of softmax and normalisation.

use std::cmp::Reverse;

use mnn_core_api::op::{Activation, Normalize as Settings};
use mnn_core_api::{Candidate, Execution, Node, Op, Operand, Slot, Step};
use mnn_kernels::{Normalize, NormalizeParams, ReduceParams, TallyKind};

use super::layout::Layout;
use super::map::copy_step;
use super::reduce::{passes, tally_bytes};
use super::rows::{Rows, Split};
use super::short_rows;
use crate::activation;
use crate::choices::{candidate, choices, name_after_last_step, shortlist_len};
use crate::launch::Gpu;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let (softmax, settings) = match node.op {
        Op::Normalize(settings) => (false, settings),
        _ => (
            true,
            Settings { axes: 1, epsilon: 0.0, centred: true, activation: Activation::Identity },
        ),
    };
    let affine = match node.inputs.as_slice() {
        [_] => None,
        [_, scale, shift] => Some([scale.clone(), shift.clone()]),
        _ => return None,
    };
    let problem = Problem { gpu: gpu.clone(), node: node.clone(), softmax, settings, affine };
    let layout = problem.layout(problem.affine.as_ref().map(|[_, shift]| shift))?;
    let rows = Rows::unordered(gpu, &layout, settings.axes)?;
    let short = short_rows::launch(gpu, &layout, TallyKind::Exponentials, ReduceParams::default());
    let short = short.filter(|_| softmax);

    let general = problem.measured()?;
    Some(choices(general, move |tuning| {
        let needed = team_holding(&rows);
        // One pass is worth some waste of cache lines, but not of sectors.
        let best = rows.best_team().max(needed);
        let sizes = rows.team_sizes(best, tuning).into_iter();
        let usable = sizes.filter(|&size| size >= needed && needed <= 4 * rows.largest_team());
        let teams = usable.filter_map(|size| problem.in_registers(&rows, size));
        short.iter().cloned().chain(teams).take(shortlist_len(tuning)).collect()
    }))
}

struct Problem {
    gpu: Gpu,
    node: Node,
    softmax: bool,
    settings: Settings,
    /// The scale and the shift.
    affine: Option<[Operand; 2]>,
}

impl Problem {
    fn layout(&self, shift: Option<&Operand>) -> Option<Layout> {
        let (input, scale) = (&self.node.inputs[0], self.affine.as_ref().map(|[scale, _]| scale));
        let operands = [Some(input), scale, shift, Some(self.node.outputs.first()?)];
        Some(Layout::new(&self.gpu, &input.dims, operands)?.of_node(&self.gpu, &self.node))
    }

    /// One pass, for rows that fit the registers of a team.
    fn in_registers(&self, rows: &Rows, team_size: usize) -> Option<Candidate> {
        let step = self.apply(rows, team_size, None)?;
        Some(candidate(vec![step], &format!("team {team_size}")))
    }

    /// Measures the rows first. The shift is copied behind their tallies, to share their binding.
    fn measured(&self) -> Option<Candidate> {
        let (gpu, tallies) = (&self.gpu, Slot::Scratch(0));
        let shifts = self.affine.as_ref().map(|[_, shift]| (shift, compacted(shift)));
        let layout = self.layout(shifts.as_ref().map(|(_, copy)| copy))?;
        let mut rows = Rows::unordered(gpu, &layout, self.settings.axes)?;
        let mut plan = Candidate { scratch: vec![tally_bytes(gpu, &rows)], ..Candidate::default() };
        if let Some((shift, mut copy)) = shifts {
            copy.offset = plan.scratch[0] / copy.dtype.size();
            rows.views.origins[2] = i32::try_from(copy.offset).ok()?;
            plan.scratch[0] = copy.storage_bytes();
            let mut layout = Layout::new(gpu, &shift.dims, [Some(shift), None, None, Some(&copy)])?;
            layout.axes.retain(|axis| axis.strides != [0; 4]);
            plan.steps.push(copy_step(gpu, layout, Slot::Input(2), tallies)?);
        }

        let kind = if self.softmax { TallyKind::Exponentials } else { TallyKind::Moments };
        let params = ReduceParams { to_tallies: 1, ..ReduceParams::default() };
        passes(gpu, &rows, rows.best_team(), kind, params, [Slot::Input(0), tallies], &mut plan)?;
        let team_size = rows.largest_team().min(team_holding(&rows));
        plan.steps.push(self.apply(&rows, team_size, Some(tallies))?);
        Some(name_after_last_step(plan, "measured"))
    }

    fn apply(&self, rows: &Rows, team_size: usize, tallies: Option<Slot>) -> Option<Step> {
        let whole = rows.whole && !rows.across && !self.softmax;
        let spec =
            Normalize { whole, ..Normalize::new(self.gpu.half(), self.softmax, rows.across) };
        let split = Split { team_size, rounds: Normalize::HELD };
        let (teams, grid) = rows.launch(split, spec.shared_bytes());
        let row_length: usize =
            self.node.inputs[0].dims.iter().rev().take(self.settings.axes).product();
        let (form, a, b) = activation::arguments(self.settings.activation);
        let params = NormalizeParams {
            views: rows.views,
            strips: rows.strips,
            teams,
            measured: tallies.is_some().into(),
            centred: self.settings.centred.into(),
            affine: self.affine.is_some().into(),
            row_length: row_length as f32,
            epsilon: self.settings.epsilon,
            form,
            a,
            b,
            kept: rows.kept,
            along: rows.along,
        };
        // The input stands in for a scale and a shift that are absent.
        let [scales, shifts] = if self.affine.is_some() { [1, 2] } else { [0, 0] }.map(Slot::Input);
        let slots = [Slot::Input(0), scales, tallies.unwrap_or(shifts), Slot::Output(0)];
        self.gpu.step(spec, &params, grid, &slots)
    }
}

/// The smallest team whose registers hold a row. It may be larger than a group.
fn team_holding(rows: &Rows) -> usize {
    rows.along.count().div_ceil(Normalize::HELD).next_power_of_two()
}

/// The same view of a storage that holds each distinct element once, in the same order of axes.
fn compacted(operand: &Operand) -> Operand {
    let mut axes: Vec<usize> =
        (0..operand.dims.len()).filter(|&a| operand.strides[a] != 0).collect();
    axes.sort_by_key(|&axis| (operand.strides[axis].unsigned_abs(), Reverse(axis)));
    let (mut compact, mut len) = (Operand { offset: 0, ..operand.clone() }, 1);
    for axis in axes {
        compact.strides[axis] = len as isize;
        len *= operand.dims[axis];
    }
    compact
}
