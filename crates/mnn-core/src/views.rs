//! Reasoning about which elements views touch.

use std::ops::Range;

use mnn_core_api::{Operand, Region, Strides};
use smallvec::SmallVec;

/// The size and stride of each axis that moves through memory.
fn moving_axes(view: &Operand) -> impl Iterator<Item = (usize, isize)> {
    let axes = view.dims.iter().copied().zip(view.strides.iter().copied());
    axes.filter(|&(dim, stride)| dim > 1 && stride != 0)
}

/// The positions from the lowest element to just past the highest, along the axes that `keep`
/// accepts the stride of.
fn reach(view: &Operand, keep: impl Fn(isize) -> bool) -> Range<isize> {
    let start = view.offset as isize;
    let steps = moving_axes(view).filter(|&(_, stride)| keep(stride));
    steps.fold(start..start + 1, |range, (dim, stride)| {
        let distance = (dim as isize - 1) * stride;
        range.start + distance.min(0)..range.end + distance.max(0)
    })
}

/// The bytes of the smallest aligned binding that holds `view`.
pub(crate) fn window(view: &Operand) -> Range<usize> {
    let lowest = reach(view, |_| true).start as usize * view.dtype.size();
    lowest / Region::ALIGNMENT * Region::ALIGNMENT..view.storage_bytes()
}

/// Everything that writing `view` may change: the writer of an image may fill its last vectors.
fn footprint(view: &Operand) -> Operand {
    let mut footprint = view.clone();
    if let Some(image) = view.image().or(view.narrow_image()) {
        footprint.dims[3] = image.channels.next_multiple_of(view.dtype.lanes()).min(image.pitch);
        footprint.strides[3] = 1;
    }
    footprint
}

/// `view` with its runs of neighbours lengthened to whole vectors, if they all start one and none
/// ends one.
pub(crate) fn rounded_to_vectors(view: &Operand) -> Option<Operand> {
    let mut axes: SmallVec<_, 6> = moving_axes(view).collect();
    axes.sort_by_key(|&(_, stride)| stride.abs());
    let mut run = 1;
    axes.retain(|&(dim, stride)| {
        let continues = stride == run as isize;
        run *= if continues { dim } else { 1 };
        !continues
    });
    let aligned = |position: usize| position.is_multiple_of(view.dtype.lanes());
    let starts = aligned(view.offset) && axes.iter().all(|axis| aligned(axis.1.unsigned_abs()));
    let rounded = (run.next_multiple_of(view.dtype.lanes()), 1);
    let (dims, strides) = axes.into_iter().rev().chain([rounded]).unzip();
    (starts && !aligned(run)).then_some(Operand { dims, strides, ..*view })
}

/// Whether the writers of two views of one storage are sure to leave each other's elements alone.
pub(crate) fn apart(a: &Operand, b: &Operand) -> bool {
    let (a, b) = (footprint(a), footprint(b));
    let (whole_a, whole_b) = (reach(&a, |_| true), reach(&b, |_| true));
    // Slices along an inner axis interleave, but are apart modulo the stride of an outer one.
    let apart_modulo = |period: isize| {
        let (a, b) = (reach(&a, |step| step % period != 0), reach(&b, |step| step % period != 0));
        let gap = (b.start - a.start).rem_euclid(period);
        a.len() as isize <= gap && gap + b.len() as isize <= period
    };
    whole_a.end <= whole_b.start
        || whole_b.end <= whole_a.start
        || moving_axes(&a).any(|(_, stride)| apart_modulo(stride.abs()))
}

/// The elements of a view, not counting the repeats of a broadcast.
pub(crate) fn distinct_elements(view: &Operand) -> usize {
    let axes = view.dims.iter().zip(&view.strides);
    axes.map(|(&dim, &stride)| if stride == 0 { dim.min(1) } else { dim }).product()
}

/// Whether two views have the same element at every index.
pub(crate) fn same(a: &Operand, b: &Operand) -> bool {
    (a.storage, a.offset, &a.dims) == (b.storage, b.offset, &b.dims)
        && (0..a.dims.len()).all(|axis| a.dims[axis] == 1 || a.strides[axis] == b.strides[axis])
}

/// Whether two views hold the same elements once each, in whatever order.
pub(crate) fn same_elements(a: &Operand, b: &Operand) -> bool {
    (a.storage, a.offset) == (b.storage, b.offset)
        && runs(a, a).is_some_and(|runs_of_a| Some(runs_of_a) == runs(b, b))
}

/// `from` and `to` have the same dims, which pairs their elements. Given `view`, of elements of
/// `from`, this is the view of their partners in `to`, if strides can express it.
pub(crate) fn follow(from: &Operand, to: &Operand, view: &Operand) -> Option<Operand> {
    let runs = runs(from, to)?;
    // The lowest and highest position that `view` takes along each run.
    let mut spans: SmallVec<[isize; 2], 6> = SmallVec::new();
    let mut rest = view.offset.checked_sub(from.offset)? as isize;
    let mut offset = to.offset as isize;
    for run in &runs {
        let position = rest / run.from;
        rest %= run.from;
        offset += position * run.to;
        spans.push([position; 2]);
    }
    let mut strides = Strides::new();
    for (&dim, &stride) in view.dims.iter().zip(&view.strides) {
        if dim == 1 || stride == 0 {
            strides.push(0);
            continue;
        }
        let index = runs.iter().position(|run| stride % run.from == 0)?;
        let steps = stride / runs[index].from;
        spans[index][usize::from(steps > 0)] += steps * (dim as isize - 1);
        strides.push(steps * runs[index].to);
    }
    let within = runs.iter().zip(&spans).all(|(run, &[low, high])| 0 <= low && high < run.len);
    let (dims, offset) = (view.dims.clone(), usize::try_from(offset).ok()?);
    (rest == 0 && within).then_some(Operand { dims, strides, offset, ..*to })
}

/// Axes that two views both step through evenly, merged into one.
#[derive(Clone, Copy, PartialEq)]
struct Run {
    len: isize,
    from: isize,
    to: isize,
}

/// The runs of two views of equal dims, from the outermost in `from`, which must move forwards
/// and visit no element twice.
fn runs(from: &Operand, to: &Operand) -> Option<SmallVec<Run, 6>> {
    let run = |axis: usize| Run {
        len: from.dims[axis] as isize,
        from: from.strides[axis],
        to: to.strides[axis],
    };
    let mut runs: SmallVec<Run, 6> =
        (0..from.dims.len()).map(run).filter(|run| run.len > 1).collect();
    runs.sort_by_key(|run| -run.from);
    runs.dedup_by(|inner, outer| {
        let even = (outer.from, outer.to) == (inner.from * inner.len, inner.to * inner.len);
        if even {
            *outer = Run { len: outer.len * inner.len, ..*inner };
        }
        even
    });
    let nested = runs.array_windows().all(|[outer, inner]| outer.from >= inner.from * inner.len);
    (nested && runs.iter().all(|run| run.from > 0)).then_some(runs)
}

/// The positions `range` of one axis.
pub(crate) fn slice(view: &Operand, axis: usize, range: Range<usize>) -> Operand {
    let mut part = view.clone();
    part.offset = view.offset.wrapping_add_signed(range.start as isize * view.strides[axis]);
    part.dims[axis] = range.len();
    part
}

/// An axis of `view` inside which an axis of `other` begins, and the positions before that.
pub(crate) fn straddling_axis(view: &Operand, other: &Operand) -> Option<(usize, usize)> {
    let mut axes = view.dims.iter().zip(&view.strides).enumerate();
    axes.find_map(|(axis, (&dim, &stride))| {
        let mut lengths = moving_axes(other)
            .filter(|&(_, outer)| stride > 0 && outer > stride && outer % stride == 0)
            .map(|(_, outer)| (outer / stride) as usize);
        Some((axis, lengths.find(|&inner| inner < dim && dim.is_multiple_of(inner))?))
    })
}

/// Makes two axes of one. The second has `inner` positions.
pub(crate) fn cut_axis(view: &mut Operand, axis: usize, inner: usize) {
    view.dims.insert(axis, view.dims[axis] / inner);
    view.dims[axis + 1] = inner;
    view.strides.insert(axis, view.strides[axis] * inner as isize);
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use mnn_core_api::{DataType, StorageId};
    use proptest::prelude::*;

    use super::*;

    fn positions(view: &Operand) -> Vec<isize> {
        view.dims.iter().zip(&view.strides).fold(
            vec![view.offset as isize],
            |all, (&dim, &step)| {
                all.iter().flat_map(|at| (0..dim as isize).map(move |i| at + i * step)).collect()
            },
        )
    }

    fn permuted(view: &Operand, order: &[usize]) -> Operand {
        let dims = order.iter().map(|&axis| view.dims[axis]).collect();
        Operand { dims, strides: order.iter().map(|&axis| view.strides[axis]).collect(), ..*view }
    }

    fn order() -> impl Strategy<Value = Vec<usize>> {
        Just(vec![0, 1, 2, 3]).prop_shuffle()
    }

    /// A slice of one of several shapes of 96 elements.
    fn view() -> impl Strategy<Value = Operand> {
        let shapes = vec![[2, 3, 2, 8], [1, 6, 1, 16], [1, 1, 12, 8], [4, 2, 3, 4], [1, 1, 1, 96]];
        (prop::sample::select(shapes), 0..4usize, 0..96usize, 0..96usize).prop_map(
            |(dims, axis, a, b)| {
                let (a, b) = (a % dims[axis], b % dims[axis]);
                let whole = Operand::dense(StorageId(0), DataType::F32, &dims);
                slice(&whole, axis, a.min(b)..a.max(b) + 1)
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(4000))]

        #[test]
        fn a_followed_view_holds_the_partners(from in view(), view in view(), order in order()) {
            let stored = Operand::padded(StorageId(1), DataType::F32, &permuted(&from, &order).dims);
            let from = permuted(&from, &order);
            let partners: HashMap<_, _> = positions(&from).into_iter().zip(positions(&stored)).collect();
            prop_assert!(same(&follow(&from, &stored, &from).unwrap(), &stored));
            if let Some(followed) = follow(&from, &stored, &view) {
                let expected: Option<Vec<_>> =
                    positions(&view).iter().map(|at| partners.get(at).copied()).collect();
                prop_assert_eq!(Some(positions(&followed)), expected);
            }
        }

        #[test]
        fn cutting_an_axis_keeps_the_elements_in_order(view in view(), other in view()) {
            let mut cut = view.clone();
            while let Some((axis, inner)) = straddling_axis(&cut, &other) {
                cut_axis(&mut cut, axis, inner);
            }
            prop_assert_eq!(positions(&cut), positions(&view));
        }

        #[test]
        fn claims_about_elements_are_true(a in view(), b in view(), order in order()) {
            let set = |view: &Operand| positions(view).into_iter().collect::<HashSet<_>>();
            prop_assert!(same_elements(&a, &permuted(&a, &order)));
            prop_assert!(!same_elements(&a, &b) || set(&a) == set(&b));
            prop_assert!(!apart(&a, &b) || set(&footprint(&a)).is_disjoint(&set(&footprint(&b))));
        }

        #[test]
        fn a_rounded_view_is_the_vectors_that_it_touches(view in view(), order in order()) {
            let vector = |at: isize| at / 4 * 4..at / 4 * 4 + 4;
            let touched: HashSet<_> = positions(&view).into_iter().flat_map(vector).collect();
            if let Some(rounded) = rounded_to_vectors(&permuted(&view, &order)) {
                prop_assert!(touched.len() > view.len());
                prop_assert_eq!(positions(&rounded).into_iter().collect::<HashSet<_>>(), touched);
            }
        }
    }

    #[test]
    fn an_image_is_apart_from_its_neighbour_only_in_whole_vectors() {
        let image = Operand::padded(StorageId(0), DataType::F32, &[1, 2, 2, 12]);
        assert!(apart(&slice(&image, 3, 0..4), &slice(&image, 3, 4..11)));
        assert!(!apart(&slice(&image, 3, 0..3), &slice(&image, 3, 3..12)));
    }

    #[test]
    fn only_a_view_that_starts_its_vectors_is_rounded() {
        let image = Operand::padded(StorageId(0), DataType::F32, &[1, 2, 2, 12]);
        let rounded = rounded_to_vectors(&slice(&image, 3, 4..6)).unwrap();
        assert!(same_elements(&rounded, &slice(&image, 3, 4..8)));
        assert!(rounded_to_vectors(&slice(&image, 3, 5..7)).is_none());
    }

    #[test]
    fn a_narrow_image_has_its_pixels_to_itself() {
        let pixels = Operand::dense(StorageId(0), DataType::F16, &[1, 2, 2, 4]);
        assert!(!apart(&slice(&pixels, 3, 0..2), &slice(&pixels, 3, 2..4)));
        assert!(apart(&slice(&pixels, 1, 0..1), &slice(&pixels, 1, 1..2)));
    }
}
