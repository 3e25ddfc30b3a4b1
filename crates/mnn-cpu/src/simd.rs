//! Vector instructions, chosen at run time.

use pulp::{Arch, Simd};

/// The best instruction set of this CPU.
#[inline(always)]
pub(crate) fn arch() -> Arch {
    #[cfg(test)]
    if let Some(forced) = crate::tests::FORCED_ARCH.get() {
        return forced;
    }
    Arch::new()
}

/// Runs `body` compiled for the best instructions of this CPU, so that its loops are vectorised.
///
/// Only code that is inlined into `body` gains, and `body` must be `#[inline(always)]` itself.
#[inline(always)]
pub(crate) fn vectorised<R>(body: impl FnOnce() -> R) -> R {
    arch().dispatch(body)
}

/// Replaces each value by `function` of it.
#[inline(always)]
pub(crate) fn map<T: Copy>(values: &mut [T], function: impl Fn(T) -> T) {
    vectorised(
        #[inline(always)]
        || {
            for value in values {
                *value = function(*value);
            }
        },
    );
}

/// Replaces each value by `function` of it and the matching one of `others`.
#[inline(always)]
pub(crate) fn zip<T: Copy, U: Copy>(values: &mut [T], others: &[U], function: impl Fn(T, U) -> T) {
    vectorised(
        #[inline(always)]
        || {
            for (value, &other) in values.iter_mut().zip(others) {
                *value = function(*value, other);
            }
        },
    );
}

/// The vector at `first`.
///
/// # Safety
///
/// A whole vector of floats must be readable there.
#[inline(always)]
pub(crate) unsafe fn load_unchecked<S: Simd>(first: *const f32) -> S::f32s {
    // SAFETY: the caller vouches for the bounds, and any bits are a valid vector.
    unsafe { first.cast::<S::f32s>().read_unaligned() }
}

/// The first vector of `values`, filled up with zeros if they are too few.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    match values.get(..S::F32_LANES) {
        Some(whole) => bytemuck::pod_read_unaligned(bytemuck::cast_slice(whole)),
        None => simd.partial_load_f32s(values),
    }
}

/// Stores as many lanes of `vector` as fit in `values`.
#[inline(always)]
pub(crate) fn store<S: Simd>(simd: S, values: &mut [f32], vector: S::f32s) {
    match values.get_mut(..S::F32_LANES) {
        Some(whole) => whole.copy_from_slice(bytemuck::cast_slice(&[vector])),
        None => simd.partial_store_f32s(values, vector),
    }
}
