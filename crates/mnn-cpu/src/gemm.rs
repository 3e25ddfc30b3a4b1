//! The matrix product behind dense convolution and `MatMul`.
//!
//! The right-hand matrix is packed as panels of a few vectors of columns. A panel starts with a
//! row of biases, and its columns are filled up to whole vectors with zeros.

use std::marker::PhantomData;
use std::ops::Range;

use mnn_core_api::op::Epilogue;
use pulp::{Simd, WithSimd};

use crate::epilogue::{Tile, activate_tile, unrolled};
use crate::microkernels::{MAX_ROWS, MAX_VECTORS, Matrix, Microkernels};
use crate::simd::{arch, load, store};
use crate::view::{blocks, step};

/// Multiples of this many rows fill whole tiles on every instruction set.
pub(crate) const ROW_MULTIPLE: usize = 24;

/// How the columns of a right-hand matrix are divided into panels.
#[derive(Clone, Copy, Hash)]
pub(crate) struct Panels {
    lanes: usize,
    /// The most columns of a panel.
    widest: usize,
    columns: usize,
}

impl Panels {
    pub(crate) fn new(columns: usize) -> Self {
        let kernels = Microkernels::detect();
        Self { lanes: kernels.lanes, widest: kernels.columns(), columns }
    }

    /// The number of columns, with those that fill up the last vector.
    pub(crate) fn padded_columns(&self) -> usize {
        self.columns.next_multiple_of(self.lanes)
    }

    pub(crate) fn vectors(&self) -> usize {
        self.columns.div_ceil(self.lanes)
    }

    pub(crate) fn count(&self) -> usize {
        self.columns.div_ceil(self.widest)
    }

    /// The columns of a panel, and its width with padding. Panels are as even as they can be.
    pub(crate) fn get(&self, panel: usize) -> (Range<usize>, usize) {
        let edge = |panel: usize| panel * self.vectors() / self.count() * self.lanes;
        let (start, end) = (edge(panel), edge(panel + 1));
        (start..end.min(self.columns), end - start)
    }
}

/// An output that several threads write, in rectangles that do not meet.
pub(crate) struct SharedOutput<'a> {
    elements: *mut [f32],
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the only access is `slice`, whose callers keep threads apart.
unsafe impl Sync for SharedOutput<'_> {}

impl<'a> SharedOutput<'a> {
    pub(crate) fn new(elements: &'a mut [f32]) -> Self {
        Self { elements, borrow: PhantomData }
    }

    /// # Safety
    ///
    /// Nothing else may use these elements while the slice lives.
    #[inline(always)]
    #[expect(clippy::mut_from_ref, reason = "the caller guarantees exclusive use")]
    unsafe fn slice(&self, start: usize, len: usize) -> &mut [f32] {
        assert!(start <= self.elements.len() && len <= self.elements.len() - start);
        // SAFETY: the bounds were just checked, and the caller guarantees exclusive use.
        unsafe { std::slice::from_raw_parts_mut(self.elements.cast::<f32>().add(start), len) }
    }
}

/// `output = epilogue(left × panel)`.
pub(crate) struct Product<'a> {
    pub(crate) left: Matrix<'a>,
    pub(crate) panel: &'a [f32],
    /// The panel's width with padding.
    pub(crate) width: usize,
    /// Where the panel's columns are within a row of the output or of the residual.
    pub(crate) columns: Range<usize>,
    pub(crate) epilogue: Epilogue,
    pub(crate) output: &'a SharedOutput<'a>,
    /// The position of each row of the output.
    pub(crate) output_rows: &'a [usize],
    pub(crate) residual: &'a [f32],
    pub(crate) residual_rows: &'a [usize],
}

impl Product<'_> {
    /// # Safety
    ///
    /// No other thread may use these columns of these rows of the output.
    pub(crate) unsafe fn run(&self) {
        arch().dispatch(Exclusive(self));
    }
}

/// A product whose part of the output no other thread uses.
#[derive(Clone, Copy)]
struct Exclusive<'a>(&'a Product<'a>);

impl WithSimd for Exclusive<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        match self.0.width / S::F32_LANES {
            1 => self.rows::<S, 1>(simd),
            2 => self.rows::<S, 2>(simd),
            3 => self.rows::<S, 3>(simd),
            _ => self.rows::<S, MAX_VECTORS>(simd),
        }
    }
}

impl Exclusive<'_> {
    #[inline(always)]
    fn rows<S: Simd, const VECTORS: usize>(self, simd: S) {
        let Product { left, panel, output_rows, .. } = *self.0;
        let (kernels, width) = (Microkernels::of(simd), VECTORS * S::F32_LANES);
        let (bias, weights) = panel.split_at(width);
        let mut sums: Tile<S, MAX_ROWS, VECTORS> = [[simd.splat_f32s(0.0); VECTORS]; MAX_ROWS];
        for rows in blocks(0..output_rows.len(), kernels.rows) {
            let left = Matrix { start: step(left.start, rows.start, left.strides[0]), ..left };
            let floats = bytemuck::cast_slice_mut(sums[..rows.len()].as_flattened_mut());
            kernels.multiply(left, weights, width, floats);
            if rows.len() == MAX_ROWS {
                self.finish(simd, rows.start, bias, sums);
            } else {
                for (row, sums) in rows.zip(&sums) {
                    self.finish(simd, row, bias, [*sums]);
                }
            }
        }
    }

    #[inline(always)]
    fn finish<S: Simd, const ROWS: usize, const VECTORS: usize>(
        self,
        simd: S,
        first: usize,
        bias: &[f32],
        mut sums: Tile<S, ROWS, VECTORS>,
    ) {
        let Product { epilogue, output, output_rows, residual, residual_rows, .. } = *self.0;
        let (start, len) = (self.0.columns.start, self.0.columns.len());
        assert!(len > (VECTORS - 1) * S::F32_LANES);
        unrolled!(vector < VECTORS => {
            let bias = load(simd, &bias[vector * S::F32_LANES..]);
            unrolled!(row < ROWS => sums[row][vector] = simd.add_f32s(sums[row][vector], bias));
        });
        activate_tile(simd, epilogue.first, &mut sums);
        if epilogue.residual {
            let rows = &residual_rows[first..][..ROWS];
            unrolled!(row < ROWS => {
                let values = &residual[rows[row] + start..][..len];
                unrolled!(vector < VECTORS => {
                    let value = load(simd, &values[vector * S::F32_LANES..]);
                    sums[row][vector] = simd.add_f32s(sums[row][vector], value);
                });
            });
            activate_tile(simd, epilogue.last, &mut sums);
        }
        let rows = &output_rows[first..][..ROWS];
        unrolled!(row < ROWS => {
            // SAFETY: this is within the product's own part of the output.
            let values = unsafe { output.slice(rows[row] + start, len) };
            unrolled!(vector < VECTORS => store(simd, &mut values[vector * S::F32_LANES..], sums[row][vector]));
        });
    }
}
