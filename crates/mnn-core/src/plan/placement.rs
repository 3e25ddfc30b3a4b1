//! Giving addresses to buffers, so that those alive at the same time do not overlap.

use std::cmp::Reverse;
use std::ops::Range;

use mnn_core_api::{Limits, Region};

use crate::memory::aligned;

/// How far above the peak of live bytes an arena may go to keep branches parallel, in percent.
const SLACK_PERCENT: usize = 12;

/// A buffer, and the times at which it is first and last needed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lifetime {
    pub bytes: usize,
    pub first: usize,
    pub last: usize,
    /// Until when it should keep its memory, if that costs little.
    pub preferred_last: usize,
}

#[derive(Debug)]
pub(super) struct Placement {
    /// One per buffer. No buffer crosses a multiple of `block_limit`.
    pub addresses: Vec<usize>,
    pub block_limit: usize,
    pub block_bytes: Vec<usize>,
    pub peak_bytes: usize,
}

impl Placement {
    fn bytes(&self) -> usize {
        self.block_bytes.iter().sum()
    }
}

/// Places buffers that each fit one allocation in blocks that do too.
pub(super) fn place(lifetimes: &[Lifetime], limits: &Limits) -> Placement {
    let peak_bytes = peak(lifetimes);
    let budget = peak_bytes + peak_bytes / 100 * SLACK_PERCENT;
    let attempt = |lifetimes: &[Lifetime], order: Order| Placement {
        peak_bytes,
        ..first_fit(lifetimes, limits, order)
    };

    // Small buffers belong to the small kernels that gain most from running together.
    if lifetimes.iter().any(|item| item.preferred_last > item.last) {
        for small in [peak_bytes, peak_bytes / 8, peak_bytes / 64] {
            let extend = |item: &Lifetime| match item.bytes <= small {
                true => Lifetime { last: item.preferred_last, ..*item },
                false => *item,
            };
            let extended: Vec<_> = lifetimes.iter().map(extend).collect();
            let placed = (peak(&extended) <= budget).then(|| attempt(&extended, ORDERS[0]));
            if let Some(placed) = placed.filter(|placed| placed.bytes() <= budget) {
                return placed;
            }
        }
    }
    let mut best = attempt(lifetimes, ORDERS[0]);
    for &order in &ORDERS[1..] {
        if best.bytes() <= budget {
            break;
        }
        best = std::cmp::min_by_key(best, attempt(lifetimes, order), Placement::bytes);
    }
    best
}

/// Buffers with larger keys are placed first.
type Order = fn(&Lifetime) -> usize;

/// No one order is best for every graph; the first nearly always is.
const ORDERS: [Order; 5] = [
    |item| item.bytes,
    |item| item.bytes.saturating_mul(item.last - item.first + 1),
    |item| item.last - item.first,
    |item| item.last,
    |item| usize::MAX - item.first,
];

fn horizon(lifetimes: &[Lifetime]) -> usize {
    lifetimes.iter().map(|item| item.last + 1).max().unwrap_or(0)
}

fn peak(lifetimes: &[Lifetime]) -> usize {
    let mut born_and_freed = vec![(0, 0); horizon(lifetimes)];
    for item in lifetimes {
        born_and_freed[item.first].0 += aligned(item.bytes);
        born_and_freed[item.last].1 += aligned(item.bytes);
    }
    let step = |(live, peak): (usize, usize), (born, freed): (usize, usize)| {
        (live + born - freed, peak.max(live + born))
    };
    born_and_freed.into_iter().fold((0, 0), step).1
}

/// Puts each buffer in turn at the lowest address that is free for its whole life.
fn first_fit(lifetimes: &[Lifetime], limits: &Limits, order: Order) -> Placement {
    // Rounded up, so that every block starts aligned. Buffers still end within the limit.
    // No larger than all of them, so that the addresses of later blocks do not overflow.
    let total = lifetimes.iter().map(|item| aligned(item.bytes)).fold(0, usize::saturating_add);
    let block_limit =
        aligned(limits.max_buffer_bytes.min(total).clamp(1, usize::MAX - Region::ALIGNMENT));
    let mut indexes: Vec<_> = (0..lifetimes.len()).collect();
    indexes.sort_by_key(|&index| Reverse((order(&lifetimes[index]), lifetimes[index].bytes)));
    let mut occupancy = Occupancy::new(horizon(lifetimes));
    let (mut addresses, mut block_bytes) = (vec![0; lifetimes.len()], Vec::new());
    for index in indexes {
        let Lifetime { bytes, first, last, .. } = lifetimes[index];
        let end = limits.furthest_end(bytes);
        let within_block = |address: usize| match address % block_limit + bytes <= end {
            true => address,
            false => address.next_multiple_of(block_limit),
        };
        let mut address = 0;
        for taken in occupancy.during(first, last) {
            if address + bytes <= taken.start {
                break;
            }
            address = within_block(address.max(taken.end));
        }
        occupancy.add(first, last, address..address + aligned(bytes));
        addresses[index] = address;
        let block = address / block_limit;
        block_bytes.resize(block_bytes.len().max(block + 1), 0);
        block_bytes[block] = block_bytes[block].max(address % block_limit + bytes);
    }
    Placement { addresses, block_limit, block_bytes, peak_bytes: 0 }
}

/// The addresses in use over time: a segment tree, so that placing is near-linear.
struct Occupancy {
    leaves: usize,
    /// Per tree node, what is in use during all of its span.
    throughout: Vec<Ranges>,
    /// Per tree node, what comes into use during its span.
    starting: Vec<Ranges>,
}

impl Occupancy {
    fn new(horizon: usize) -> Self {
        let leaves = horizon.next_power_of_two();
        let nodes = vec![Ranges::default(); 2 * leaves];
        Self { leaves, throughout: nodes.clone(), starting: nodes }
    }

    fn add(&mut self, first: usize, last: usize, addresses: Range<usize>) {
        for node in self.cover(first, last) {
            self.throughout[node].insert(addresses.clone());
        }
        for node in self.path(first) {
            self.starting[node].insert(addresses.clone());
        }
    }

    /// Sorted by start. Another life overlaps this one if it holds `first` or starts within it.
    fn during(&self, first: usize, last: usize) -> Vec<Range<usize>> {
        let older = self.path(first).map(|node| &self.throughout[node]);
        let younger = self.cover(first, last).into_iter().map(|node| &self.starting[node]);
        let mut taken: Vec<_> =
            older.chain(younger).flat_map(|set| set.0.iter().cloned()).collect();
        taken.sort_by_key(|range| range.start);
        taken
    }

    /// The nodes whose spans hold `time`.
    fn path(&self, time: usize) -> impl Iterator<Item = usize> + use<> {
        std::iter::successors(Some(self.leaves + time), |&node| (node > 1).then_some(node / 2))
    }

    /// The fewest nodes whose spans make up `first..=last`.
    fn cover(&self, first: usize, last: usize) -> Vec<usize> {
        let (mut left, mut right) = (self.leaves + first, self.leaves + last + 1);
        let mut nodes = Vec::new();
        while left < right {
            nodes.extend((left % 2 == 1).then_some(left));
            nodes.extend((right % 2 == 1).then_some(right - 1));
            (left, right) = (left.div_ceil(2), right / 2);
        }
        nodes
    }
}

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Default)]
struct Ranges(Vec<Range<usize>>);

impl Ranges {
    fn insert(&mut self, new: Range<usize>) {
        let from = self.0.partition_point(|range| range.end < new.start);
        let to = self.0.partition_point(|range| range.start <= new.end);
        let merge =
            |all: Range<usize>, one: &Range<usize>| all.start.min(one.start)..all.end.max(one.end);
        let merged = self.0[from..to].iter().fold(new, merge);
        self.0.splice(from..to, [merged]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn lifetime(bytes: usize, first: usize, last: usize) -> Lifetime {
        Lifetime { bytes, first, last, preferred_last: last }
    }

    fn limits(max_buffer_bytes: usize, max_image_texels: usize) -> Limits {
        Limits {
            max_buffer_bytes,
            max_image_texels,
            ..mnn_cpu::open(Some(1)).unwrap().0.limits().clone()
        }
    }

    proptest! {
        #[test]
        fn live_buffers_never_overlap_and_stay_in_their_blocks(
            items in prop::collection::vec((1..5000usize, 0..30usize, 0..8usize, 0..4usize), 0..60),
            max_block in 5000..40_000usize,
            texels in 0..2000usize,
        ) {
            let lifetimes: Vec<_> = items.iter().map(|&(bytes, first, length, extra)| Lifetime {
                preferred_last: first + length + extra,
                ..lifetime(bytes, first, first + length)
            }).collect();
            let placed = place(&lifetimes, &limits(max_block, texels));
            let reaches = [8 * texels, 16 * texels];
            prop_assert!(placed.block_bytes.iter().all(|&bytes| 0 < bytes && bytes <= max_block));
            let all: Vec<_> = lifetimes.iter().zip(placed.addresses.iter().copied()).collect();
            for (index, &(a, at)) in all.iter().enumerate() {
                let (block, offset) = (at / placed.block_limit, at % placed.block_limit);
                prop_assert_eq!(offset % Region::ALIGNMENT, 0);
                prop_assert!(offset + a.bytes <= placed.block_bytes[block]);
                prop_assert!(reaches.iter().all(|&reach| a.bytes > reach || offset + a.bytes <= reach));
                for &(b, bt) in &all[..index] {
                    let together = a.first <= b.last && b.first <= a.last;
                    prop_assert!(!together || at + a.bytes <= bt || bt + b.bytes <= at);
                }
            }
        }
    }

    #[test]
    fn a_long_chain_needs_two_buffers() {
        let chain: Vec<_> = (0..10_000).map(|time| lifetime(1024, time, time + 1)).collect();
        let placed = place(&chain, &limits(usize::MAX, 0));
        assert_eq!((placed.block_bytes, placed.peak_bytes), (vec![2048], 2048));
    }

    #[test]
    fn only_cheap_lifetimes_are_extended() {
        let shares_memory = |bytes| {
            let early = Lifetime { preferred_last: 1, ..lifetime(bytes, 0, 0) };
            let placed = place(
                &[early, lifetime(bytes, 1, 1), lifetime(1 << 20, 0, 1)],
                &limits(1 << 30, 0),
            );
            placed.addresses[0] == placed.addresses[1]
        };
        assert!(!shares_memory(1 << 10));
        assert!(shares_memory(1 << 20));
    }
}
