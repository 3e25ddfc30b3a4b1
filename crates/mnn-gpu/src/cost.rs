//! A rough model of a launch's time. It orders the candidates, so it picks the one that runs without
//! tuning and the ones that a tuning level tries.

use mnn_core_api::{Candidate, Tuning};

use crate::choices::shortlist_len;
use crate::launch::{Gpu, Grid};

/// What a launch asks of the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub threads: usize,
    pub group_size: usize,
    /// Per thread, like the next two.
    pub instructions: usize,
    pub registers: usize,
    /// Trips to memory that cannot overlap each other.
    pub round_trips: usize,
    /// Traffic to device memory.
    pub bytes: usize,
    pub launches: usize,
    /// How the kernel's counted instructions compare with its measured ones.
    pub pace: f64,
}

// A multiprocessor of an H100. The fractional numbers, here and in each `pace`, are a fit to the
// times of several thousand candidates, made so that the first guess is close to the fastest.
const WARP: usize = 32;
const SCHEDULERS: f64 = 4.0;
const REGISTERS: usize = 65_536;
const SHARED_BYTES: usize = 224 << 10;
const RESIDENT_THREADS: usize = 2048;
const BYTES_PER_CYCLE: f64 = 13.7;
const LAUNCH_CYCLES: f64 = 1280.0;
const ROUND_TRIP_CYCLES: f64 = 194.0;
/// Cycles per instruction of a busy scheduler, and of a lone warp.
const ISSUE_CYCLES: f64 = 1.15;
const DEPENDENT_CYCLES: f64 = 1.86;
/// The limits overlap, but never perfectly: they add up as in a norm of this order.
const OVERLAP: f64 = 1.64;
/// The share of a thread's life for which the device drains at the end.
const TAIL: f64 = 0.15;
/// How far a partly filled wave, or round of warps, costs as much as a full one.
const WHOLE_WAVES: f64 = 0.25;
const WHOLE_WARPS: f64 = 0.77;

/// The registers per thread that would bound the occupancy as the grid's shared memory does.
pub(crate) fn registers_for_shared(grid: &Grid) -> usize {
    grid.shared_bytes * REGISTERS / SHARED_BYTES / grid.group_size
}

impl Cost {
    /// About the cost of so many such launches.
    pub const fn times(self, count: usize) -> Self {
        let Self { threads, bytes, launches, .. } = self;
        Self { threads: threads * count, bytes: bytes * count, launches: launches * count, ..self }
    }

    /// The estimate, in cycles.
    pub fn cycles(&self, gpu: &Gpu) -> f64 {
        let units = gpu.target.limits.compute_units.max(1) as f64;
        let groups = self.threads.div_ceil(self.group_size) as f64 / units;
        let resident_threads = RESIDENT_THREADS.min(REGISTERS / self.registers.max(24));
        let resident = (resident_threads / self.group_size).max(1) as f64;
        let blend =
            |whole: f64, exact: f64, share: f64| share * whole.ceil() + (1.0 - share) * exact;
        let waves = blend(groups.ceil() / resident, (groups / resident).max(1.0), WHOLE_WAVES);
        let warps_per_group = self.group_size as f64 / WARP as f64 / SCHEDULERS;
        let warps = blend(groups.ceil() * warps_per_group, groups * warps_per_group, WHOLE_WARPS);

        let instructions = self.instructions as f64 * self.pace;
        let life = self.round_trips as f64 * ROUND_TRIP_CYCLES + instructions * DEPENDENT_CYCLES;
        let limits = [
            warps * instructions * ISSUE_CYCLES,
            waves * life,
            self.bytes as f64 / (units * BYTES_PER_CYCLE),
        ];
        let busy =
            limits.iter().map(|limit| limit.powf(OVERLAP)).sum::<f64>().powf(OVERLAP.recip());
        busy + TAIL * life + self.launches as f64 * LAUNCH_CYCLES
    }
}

/// A way to launch, before it is worth building.
pub(crate) struct Estimate<T> {
    pub choice: T,
    /// Options of one family run the same kernel.
    pub family: usize,
    pub cost: Cost,
}

/// Estimates each option. Those of one family run the same kernel.
pub(crate) fn estimate<T>(
    families: impl IntoIterator<Item = Vec<T>>,
    cost: impl Fn(&T) -> Cost,
) -> Vec<Estimate<T>> {
    let numbered = (families.into_iter().enumerate())
        .flat_map(|(family, options)| options.into_iter().map(move |choice| (family, choice)));
    numbered.map(|(family, choice)| Estimate { cost: cost(&choice), choice, family }).collect()
}

/// Builds the options that `tuning` should time, best guess first. The model is better at sizing
/// one kernel's launch than at comparing kernels, so no family may crowd out the others.
pub(crate) fn shortlist<T>(
    estimates: Vec<Estimate<T>>,
    gpu: &Gpu,
    tuning: Tuning,
    build: impl Fn(&T) -> Option<Candidate>,
) -> Vec<Candidate> {
    let mut seen = vec![0; estimates.iter().map(|estimate| estimate.family + 1).max().unwrap_or(0)];
    let mut ranked: Vec<_> =
        estimates.into_iter().map(|estimate| (estimate.cost.cycles(gpu), estimate)).collect();
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (cycles, estimate) in &mut ranked {
        *cycles *= 1.0 + 0.1 * f64::from(seen[estimate.family]);
        seen[estimate.family] += 1;
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked
        .iter()
        .filter_map(|(_, estimate)| build(&estimate.choice))
        .take(shortlist_len(tuning))
        .collect()
}
