//! Filling a stage without leaving it in the processor's caches.
//!
//! A device that must fetch each line from a core's cache reads at a third of the bus's rate.

/// As `to.copy_from_slice(from)`.
#[cfg(target_arch = "x86_64")]
pub(super) fn copy(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    let (head, vectors, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (from_head, rest) = from.split_at(head.len());
    let (from_vectors, from_tail) = rest.as_chunks::<16>();
    head.copy_from_slice(from_head);
    // SAFETY: every x86-64 processor has SSE2, the load needs no alignment, and the fence comes
    // before anything else touches what was stored.
    unsafe {
        for (to, from) in vectors.iter_mut().zip(from_vectors) {
            _mm_stream_si128(to, _mm_loadu_si128(from.as_ptr().cast()));
        }
        _mm_sfence();
    }
    tail.copy_from_slice(from_tail);
}

/// As `to.copy_from_slice(from)`.
#[cfg(not(target_arch = "x86_64"))]
pub(super) fn copy(to: &mut [u8], from: &[u8]) {
    to.copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_is_copied_at_every_alignment() {
        let from: Vec<u8> = (1..=100).collect();
        for (start, len) in (0..17).flat_map(|start| (0..70).map(move |len| (start, len))) {
            let (mut actual, mut expected) = ([0; 100], [0; 100]);
            super::copy(&mut actual[start..][..len], &from[3..][..len]);
            expected[start..][..len].copy_from_slice(&from[3..][..len]);
            assert_eq!(actual, expected);
        }
    }
}
