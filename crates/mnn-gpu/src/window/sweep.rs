//! Launches of depthwise windows that sweep down a sheet of images; see `window_sweep.h`.

use mnn_core_api::Candidate;
use mnn_kernels::{SheetParams, Spec, WindowParams, WindowSweep};

use super::problem::{Axis, Problem};
use crate::cost::Cost;
use crate::launch::Grid;

/// Halves in a 16-byte vector.
const VECTOR: usize = 8;

/// With fewer in a row, plain arithmetic already keeps up with memory.
const FEWEST_TAPS: usize = 4;

/// How many groups per multiprocessor are tried, and how many ways to make each number.
const GROUPS_PER_UNIT: [usize; 4] = [1, 2, 4, 8];
const MOST_CUTS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Launch {
    spec: WindowSweep,
    groups_per_unit: usize,
}

/// How a launch lays out the sheet and divides it.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Division {
    items_across: usize,
    sheet_rows: usize,
    blocks: usize,
    spans: usize,
    span_outputs: usize,
    strips: usize,
    rows: usize,
}

impl Division {
    const fn groups(&self) -> usize {
        self.blocks * self.spans * self.strips
    }
}

/// The outputs of one phase.
const fn outputs(axis: Axis) -> usize {
    axis.output.div_ceil(axis.dilation)
}

/// The inputs at the start of a cell that are padding in every phase, and within a window's reach.
fn blank(axis: Axis) -> usize {
    (axis.pad / axis.dilation).min(axis.taps - 1)
}

/// The size of a cell. Its last windows may reach into the next cell where both hold padding.
fn cell(axis: Axis) -> usize {
    let reach = outputs(axis) + axis.taps - 1;
    (axis.input + axis.pad).div_ceil(axis.dilation).clamp(reach - blank(axis), reach)
}

/// The launches of each variant that can run the problem.
pub(super) fn families(problem: &Problem) -> Vec<Vec<Launch>> {
    let [y, x] = problem.axes;
    if !problem.suits_bands() || x.taps < FEWEST_TAPS {
        return Vec::new();
    }
    let launches = |spec| {
        let mut all =
            GROUPS_PER_UNIT.map(|groups_per_unit| Launch { spec, groups_per_unit }).to_vec();
        all.dedup_by_key(|launch| launch.divide(problem));
        all
    };
    // A group of one vector uses half of each 32-byte sector, unless that is a whole pixel.
    let fits = |spec: &WindowSweep| {
        y.taps == spec.kernel_h
            && x.taps <= spec.widest()
            && (spec.threads > WindowSweep::SPAN || problem.vectors(VECTOR) == 1)
    };
    WindowSweep::variants(problem.gpu.half()).into_iter().filter(fits).map(launches).collect()
}

impl Launch {
    /// The division with the least work for a multiprocessor that gets its share of the groups.
    fn divide(&self, problem: &Problem) -> Division {
        let ([y, x], batch) = (problem.axes, problem.input.batch);
        let wanted = self.groups_per_unit * problem.gpu.target.limits.compute_units.max(1);
        let blocks = problem.vectors(VECTOR).div_ceil(self.spec.threads / WindowSweep::SPAN);
        let with_items_across = |items_across: usize| {
            let columns = (items_across * y.dilation * x.dilation - 1) * cell(x) + outputs(x);
            let spans = columns.div_ceil(WindowSweep::SPAN + 1 - x.taps);
            let sheet_rows = (batch.div_ceil(items_across) - 1) * cell(y) + outputs(y);
            let rows = sheet_rows.div_ceil((wanted / (blocks * spans)).max(1));
            let (span_outputs, strips) = (columns.div_ceil(spans), sheet_rows.div_ceil(rows));
            Division { items_across, sheet_rows, blocks, spans, span_outputs, strips, rows }
        };
        // Sheets that are a few cells high, or a few spans wide.
        let item_columns = y.dilation * x.dilation * cell(x);
        let filling = |spans: usize| spans * (WindowSweep::SPAN + 1 - x.taps) / item_columns;
        let widest = (wanted / blocks).max(1);
        let options =
            (1..=MOST_CUTS).flat_map(|n| [batch.div_ceil(n), filling(widest.div_ceil(n))]);
        let work = |division: &Division| {
            division.groups().div_ceil(wanted) * (self.iterations(problem, division) + 1)
        };
        let divisions = options.map(|items| with_items_across(items.clamp(1, batch)));
        divisions.min_by_key(work).unwrap_or_else(|| with_items_across(batch))
    }

    fn iterations(&self, problem: &Problem, division: &Division) -> usize {
        let [y, _] = problem.axes;
        let skipped = if division.strips == 1 { blank(y) } else { 0 };
        (division.rows + y.taps - 1 - skipped).div_ceil(self.spec.rows)
    }

    pub fn cost(&self, problem: &Problem) -> Cost {
        let WindowSweep { kernel_h, bands, rows, threads, .. } = self.spec;
        let division = self.divide(problem);
        let iterations = self.iterations(problem, &division);
        // A product takes about six issue slots' worth of the matrix unit.
        let per_row = 70 + 8 * bands + 12 * kernel_h * bands.div_ceil(2);
        let [input_bytes, output_bytes] = problem.bytes();
        Cost {
            threads: division.groups() * threads,
            group_size: threads,
            instructions: 250 + 14 * kernel_h * bands + iterations * rows * per_row,
            registers: 36 + 4 * rows + kernel_h * (8 + 2 * bands),
            round_trips: iterations + 2,
            launches: 1,
            bytes: input_bytes + output_bytes,
            pace: 1.1,
        }
    }

    pub fn build(&self, problem: &Problem) -> Option<Candidate> {
        let ([y, x], division) = (problem.axes, self.divide(problem));
        let window = WindowParams {
            block_vectors: division.blocks.into(),
            column_tiles: division.spans.into(),
            column_phases: x.dilation.into(),
            row_phases: y.dilation.into(),
            rows: division.rows.try_into().ok()?,
            ..problem.params(VECTOR)
        };
        let sheet = SheetParams {
            cell_h: cell(y).into(),
            cell_w: cell(x).into(),
            items_across: division.items_across.into(),
            sheet_rows: division.sheet_rows.try_into().ok()?,
            blank_rows: blank(y) as i32,
            span_outputs: division.span_outputs as i32,
        };
        let grid = Grid {
            groups: division.groups(),
            group_size: self.spec.threads,
            shared_bytes: self.spec.shared_bytes(),
        };
        problem.launch(self.spec, &(window, sheet), grid, &format!("share{}", self.groups_per_unit))
    }
}
