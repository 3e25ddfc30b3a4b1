//! Cutting device buffers into regions, and filling them.

use std::ops::Range;

use mnn_core_api::{Backend, Buffer, Limits, Queue, Region, Result, VECTOR_BYTES};

/// Bytes that read as NaN in both float types.
pub(crate) const POISON: u8 = 0xff;

/// `size`, rounded up so that a region can follow it.
pub(crate) fn aligned(size: usize) -> usize {
    size.next_multiple_of(Region::ALIGNMENT)
}

/// `size`, rounded up to one or more whole vectors, as kernels access memory.
pub(crate) fn whole_vectors(size: usize) -> usize {
    size.max(1).next_multiple_of(VECTOR_BYTES)
}

/// The bytes `range` of `region`. The range must start at a multiple of [`Region::ALIGNMENT`].
pub(crate) fn part(region: &Region, range: Range<usize>) -> Region {
    debug_assert!(range.end <= region.size);
    Region { buffer: region.buffer.clone(), offset: region.offset + range.start, size: range.len() }
}

/// Regions of the given sizes, in as few allocations as the device allows.
pub(crate) fn allocate_together(backend: &dyn Backend, sizes: &[usize]) -> Result<Vec<Region>> {
    let mut regions = Vec::with_capacity(sizes.len());
    while regions.len() < sizes.len() {
        let mut ranges: Vec<Range<usize>> = Vec::new();
        let mut end = 0;
        for &size in &sizes[regions.len()..] {
            let start = aligned(end);
            if !ranges.is_empty() && start + size > backend.limits().furthest_end(size) {
                break;
            }
            end = start + size;
            ranges.push(start..end);
        }
        let whole = Region::whole(backend.allocate(end)?);
        regions.extend(ranges.into_iter().map(|range| part(&whole, range)));
    }
    Ok(regions)
}

/// Regions of the given sizes in `buffers`, one after another, if they all fit.
pub(crate) fn carve(limits: &Limits, buffers: &[Buffer], sizes: &[usize]) -> Option<Vec<Region>> {
    let (mut index, mut offset) = (0, 0);
    let next = |&size: &usize| {
        while offset + size > buffers.get(index)?.size().min(limits.furthest_end(size)) {
            (index, offset) = (index + 1, 0);
        }
        let region = Region { buffer: buffers[index].clone(), offset, size };
        offset += aligned(size);
        Some(region)
    };
    sizes.iter().map(next).collect()
}

/// Repeats `pattern`, whose length is a multiple of [`Region::ALIGNMENT`], all over `region`.
pub(crate) fn fill(queue: &mut dyn Queue, region: &Region, pattern: &[u8]) -> Result<()> {
    (0..region.size).step_by(pattern.len()).try_for_each(|start| {
        let len = pattern.len().min(region.size - start);
        queue.write(&part(region, start..start + len), &pattern[..len])
    })
}

/// Fills `region` with NaN.
pub(crate) fn poison(queue: &mut dyn Queue, region: &Region) -> Result<()> {
    const CHUNK_BYTES: usize = 4 << 20;
    fill(queue, region, &vec![POISON; aligned(region.size).min(CHUNK_BYTES)])
}
