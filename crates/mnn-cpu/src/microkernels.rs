//! The inner loops of the matrix product, which are those of the `gemm` crate.
//!
//! Its own entry point would pack the weights again and allocate at each call, and its order of
//! adding depends on the size of a thread's share.

use gemm_common::microkernel::MicroKernelFn;
use gemm_f32::microkernel as sets;
use pulp::{Simd, WithSimd};

use crate::simd::arch;
use crate::view::step;

/// The most rows and vectors of any tile.
pub(crate) const MAX_ROWS: usize = 6;
pub(crate) const MAX_VECTORS: usize = 4;

/// A left-hand matrix with any strides.
#[derive(Clone, Copy)]
pub(crate) struct Matrix<'a> {
    pub(crate) storage: &'a [f32],
    pub(crate) start: usize,
    /// From one row to the next, and along a row.
    pub(crate) strides: [isize; 2],
}

/// The loops of one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Microkernels {
    /// The floats in a vector.
    pub(crate) lanes: usize,
    /// The most rows of a tile.
    pub(crate) rows: usize,
    /// By the vectors across a tile, then by its rows.
    table: &'static [MicroKernelFn<f32>],
}

impl Microkernels {
    /// Those of the best instruction set of this CPU.
    pub(crate) fn detect() -> Self {
        struct Probe;
        impl WithSimd for Probe {
            type Output = Microkernels;

            fn with_simd<S: Simd>(self, simd: S) -> Microkernels {
                Microkernels::of(simd)
            }
        }
        arch().dispatch(Probe)
    }

    /// Those for the vectors of `simd`, whose existence shows that this CPU has them.
    #[inline(always)]
    pub(crate) fn of<S: Simd>(_simd: S) -> Self {
        let (rows, table) = match S::F32_LANES {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            16 => (sets::avx512f::f32::NR, sets::avx512f::f32::UKR.as_flattened()),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            8 => (sets::fma::f32::NR, sets::fma::f32::UKR.as_flattened()),
            #[cfg(target_arch = "aarch64")]
            4 => (sets::neon::f32::NR, sets::neon::f32::UKR.as_flattened()),
            1 => (sets::scalar::f32::NR, sets::scalar::f32::UKR.as_flattened()),
            lanes => unreachable!("no supported instruction set has {lanes} lanes"),
        };
        Self { lanes: S::F32_LANES, rows, table }
    }

    /// The most columns of a tile.
    pub(crate) fn columns(&self) -> usize {
        self.table.len() / self.rows * self.lanes
    }

    /// Sets `sums` to the first rows of `left × right`. Both have rows of `width` floats, which is
    /// a whole number of vectors.
    #[inline(always)]
    pub(crate) fn multiply(&self, left: Matrix, right: &[f32], width: usize, sums: &mut [f32]) {
        let (rows, depth) = (sums.len() / width, right.len() / width);
        assert!((1..=self.rows).contains(&rows) && width.is_multiple_of(self.lanes));
        let kernel = self.table[(width / self.lanes - 1) * self.rows + rows - 1];
        let [row_stride, depth_stride] = left.strides;
        for start in [left.start, step(left.start, rows - 1, row_stride)] {
            let within = |k| step(start, k, depth_stride) < left.storage.len();
            assert!(depth == 0 || (within(0) && within(depth - 1)));
        }
        let (left, right) = (left.storage.as_ptr().wrapping_add(left.start), right.as_ptr());
        let (sums, pitch) = (sums.as_mut_ptr(), width as isize);
        // Its matrices are column-major, so it is given the transposed product.
        // SAFETY: the CPU has the kernel's instructions, the four corners of the left tile lie
        // within its storage, and the other two sizes follow from their slices.
        #[rustfmt::skip]
        unsafe {
            kernel(
                width, rows, depth, sums, right, left, pitch, 1, pitch, depth_stride, row_stride,
                0.0, 1.0, 0, false, false, false, right,
            );
        };
    }
}
