//! Shares the rows of a reduction-like op among teams of threads; see `teams.h`.

use mnn_core_api::Tuning;
use mnn_kernels::{ROW_THREADS, Space, Strips, Teams, Views, strip_lanes};

use super::layout::{Axis, Layout, SRC, simplified, space, take_first};
use super::strips::{Cut, saturating_threads};
use crate::choices::shortlist_len;
use crate::launch::{Gpu, Grid};

/// The most strips that one thread works through. It bounds the rounding error of a sum, and stays
/// far from the 65,535 iterations after which lavapipe ends a loop.
const MAX_ROUNDS: usize = 512;

/// Up to this many strips in turn take less time than another launch.
const QUICK_ROUNDS: usize = 12;

/// Operands as rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    pub views: Views,
    pub strips: Strips,
    /// The rows, or with `across` the strips of rows.
    pub kept: Space,
    /// The strips of a row, or with `across` its elements.
    pub along: Space,
    pub across: bool,
    /// Whether neighbouring threads take neighbouring rows, rather than parts of the same row.
    pub side_by_side: bool,
    /// How many such rows lie together.
    pub neighbours: usize,
    /// See [`Cut::is_whole`].
    pub whole: bool,
    /// Whether the source's strips are aligned vectors of the session's floats, with no lane that
    /// could spoil a row.
    pub reads_vectors: bool,
    pub saturating_threads: usize,
}

/// How a launch covers the rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    pub team_size: usize,
    /// Strips per thread.
    pub rounds: usize,
}

impl Rows {
    /// Rows that span the last `axes` axes, for an op that may visit their elements in any order.
    pub fn unordered(gpu: &Gpu, layout: &Layout, axes: usize) -> Option<Self> {
        let [mut kept, mut along] = partition(layout, axes)?;
        // Tiny rows that lie back to back would leave most of a strip empty.
        let lanes = strip_lanes(gpu.half());
        let tiny = matches!(*along, [row] if 2 * row.size <= lanes) && reach(&kept, 0) < lanes;
        // So would a few channels that are no vector, so the strips take the next axis.
        let skipped = usize::from(kept.split_first().is_some_and(|(first, rest)| {
            let is_vector = layout.is_aligned(SRC, first, &[rest, &along].concat());
            !tiny && 2 * first.size < lanes && !is_vector
        }));
        let across = tiny || reach(&kept, skipped) < reach(&along, 0);
        // Rows made of short runs, as in group normalisation, leave most of a sector to the next.
        let interlocked = reach(&kept, 0) < reach(&along, 1)
            && along.len() > 1
            && along[0].size * layout.types[SRC].size() < 128;
        let side_by_side = across || interlocked || reach(&kept, 0) < reach(&along, 0);
        let axis = if across { kept.remove(skipped) } else { take_first(&mut along) };
        let cut = Cut::new(gpu, layout, axis, &[kept.as_slice(), &along].concat());
        Some(Self::new(gpu, layout, cut, [&kept, &along], across, side_by_side))
    }

    /// Rows along the last axis, whose strips follow each other.
    pub fn ordered(gpu: &Gpu, layout: &Layout) -> Option<Self> {
        let [kept, mut along] = partition(layout, 1)?;
        let side_by_side = reach(&kept, 0) < reach(&along, 0);
        let cut = Cut::adjacent(gpu, take_first(&mut along));
        Some(Self::new(gpu, layout, cut, [&kept, &along], false, side_by_side))
    }

    fn new(
        gpu: &Gpu,
        layout: &Layout,
        cut: Cut,
        [kept, along]: [&[Axis]; 2],
        across: bool,
        side_by_side: bool,
    ) -> Self {
        let around =
            |axes, strips| if strips { cut.space(axes) } else { space(Space::default(), axes) };
        let rest = [kept, along].concat();
        Self {
            views: layout.views(),
            strips: cut.strips(),
            kept: around(kept, across),
            along: around(along, !across),
            across,
            side_by_side,
            neighbours: if across { cut.count() } else { kept.first().map_or(1, |axis| axis.size) },
            whole: cut.is_whole(layout, &rest),
            reads_vectors: layout.types[SRC] == gpu.target.float
                && cut.lane_pitch() == 1
                && layout.is_aligned(SRC, &cut.axis, &rest)
                && (across || cut.axis.size.is_multiple_of(strip_lanes(gpu.half()))),
            saturating_threads: saturating_threads(gpu),
        }
    }

    /// The largest useful team. Teams side by side leave room for enough others to use whole cache
    /// lines, unless the tensor is so small that only the latency matters.
    pub fn largest_team(&self) -> usize {
        let small = self.kept.count() * self.along.count() <= self.saturating_threads / 2;
        let neighbours = if self.side_by_side && !small { self.neighbours.min(8) } else { 1 };
        (ROW_THREADS / neighbours.next_power_of_two()).min(self.along.count().next_power_of_two())
    }

    /// The smallest team whose accesses coalesce and that fills the device.
    pub fn best_team(&self) -> usize {
        let strips = self.along.count().next_power_of_two();
        let coalescing = if self.side_by_side { 1 } else { (strips / 4).clamp(2, 32) };
        let filling = self.saturating_threads.div_ceil(self.kept.count()).next_power_of_two();
        coalescing.max(filling).min(self.largest_team())
    }

    /// The team sizes to time, from `best` outwards.
    pub fn team_sizes(&self, best: usize, tuning: Tuning) -> Vec<usize> {
        let largest = self.along.count().next_power_of_two().min(ROW_THREADS);
        let mut sizes: Vec<usize> = (0..=largest.ilog2()).map(|bits| 1 << bits).collect();
        sizes.sort_by_key(|size| size.ilog2().abs_diff(best.ilog2()));
        sizes.truncate(shortlist_len(tuning));
        sizes
    }

    /// Cuts long rows into as many parts as fill the device.
    pub fn split(&self, team_size: usize) -> Split {
        let rounds = self.along.count().div_ceil(team_size);
        let filling = self.saturating_threads.div_ceil(self.kept.count() * team_size);
        let parts = if rounds > QUICK_ROUNDS { filling.min(rounds / 4) } else { 1 };
        Split { team_size, rounds: rounds.div_ceil(parts).min(MAX_ROUNDS) }
    }

    /// The groups along each row.
    pub fn parts(&self, split: Split) -> usize {
        self.along.count().div_ceil(split.team_size * split.rounds)
    }

    pub fn launch(&self, split: Split, shared_bytes: usize) -> (Teams, Grid) {
        let teams_per_group = ROW_THREADS / split.team_size;
        let (row_groups, parts) = (self.kept.count().div_ceil(teams_per_group), self.parts(split));
        let (member_shift, team_shift) = if self.side_by_side {
            (teams_per_group.ilog2(), 0)
        } else {
            (0, split.team_size.ilog2())
        };
        let teams = Teams {
            row_groups: row_groups.into(),
            team_size: split.team_size as i32,
            teams_per_group: teams_per_group as i32,
            member_shift: member_shift as i32,
            team_shift: team_shift as i32,
            parts: parts as i32,
            rounds: split.rounds as i32,
            across: self.across.into(),
        };
        (teams, Grid { groups: row_groups * parts, group_size: ROW_THREADS, shared_bytes })
    }
}

/// The axes before the last `axes`, and those.
fn partition(layout: &Layout, axes: usize) -> Option<[Vec<Axis>; 2]> {
    let (kept, along) = layout.axes.split_at(layout.axes.len().checked_sub(axes)?);
    Some([kept, along].map(|axes| simplified(axes, SRC)))
}

fn reach(axes: &[Axis], position: usize) -> usize {
    axes.get(position).map_or(usize::MAX, |axis| axis.reach(SRC))
}
