//! Padding, and its disappearance into the window of the op that follows.

use mnn_core_api::op::Scalar;
use mnn_core_api::{Dims, Operand};
use mnn_model::PadMode;
use smallvec::SmallVec;

use super::builder::Builder;
use super::fault::{Result, ensure};
use super::slice::part;
use super::view::View;

/// The amounts before and after each axis.
pub(super) type Margins = SmallVec<[usize; 2], 6>;

/// Says that `padded` is `source` surrounded by zeros.
pub(super) struct ZeroPadding {
    padded: Operand,
    source: Operand,
    margins: Margins,
}

/// An image without the zeros around its `[height, width]`.
pub(super) struct Inner {
    pub view: Operand,
    pub before: [usize; 2],
    pub after: [usize; 2],
}

impl Builder {
    pub(super) fn pad(
        &mut self,
        x: &Operand,
        mode: PadMode,
        pads: &Operand,
        fill: Option<&Operand>,
    ) -> Result<Operand> {
        let pads = self.ints(pads)?;
        ensure!(pads.len() == 2 * x.rank(), "it has {} pads for dims {:?}", pads.len(), x.dims);
        let (mut cropped, mut margins) = (x.clone(), Margins::new());
        for (axis, &pair) in pads.as_chunks::<2>().0.iter().enumerate() {
            let [start, end] = pair.map(|pad| -i64::from(pad.min(0)));
            cropped = part(&cropped, axis, start, x.dims[axis] as i64 - start - end)?;
            margins.push(pair.map(|pad| pad.max(0) as usize));
        }
        if margins.iter().all(|&margin| margin == [0, 0]) {
            return Ok(cropped);
        }
        if mode != PadMode::Constant {
            return self.pad_from_edges(&cropped, &margins, mode);
        }
        let is_zero =
            |fill| matches!(self.uniform(fill), Some(Scalar::Float(0.0) | Scalar::Int(0)));
        match fill.filter(|fill| !fill.is_empty() && !is_zero(fill)) {
            Some(fill) => {
                let fill = self.reshape(fill, &[])?;
                self.pad_with(&cropped, &margins, &fill)
            }
            None => self.pad_with_zeros(&cropped, &margins),
        }
    }

    fn new_padded(&mut self, x: &Operand, margins: &Margins) -> Result<Operand> {
        let grown = |(dim, [before, after]): (&usize, &[usize; 2])| before + dim + after;
        let dims: Dims = x.dims.iter().zip(margins).map(grown).collect();
        self.like(x, &dims, self.dtype_like(x))
    }

    fn pad_with(&mut self, x: &Operand, margins: &Margins, fill: &Operand) -> Result<Operand> {
        let padded = self.new_padded(x, margins)?;
        self.copy(&fill.broadcast(&padded.dims)?, &padded)?;
        let narrow =
            |view: Operand, axis: usize| view.narrowed(axis, margins[axis][0], x.dims[axis]);
        self.copy(x, &(0..x.rank()).fold(padded.clone(), narrow))?;
        Ok(padded)
    }

    pub(super) fn pad_with_zeros(&mut self, x: &Operand, margins: &Margins) -> Result<Operand> {
        if margins.iter().all(|&margin| margin == [0, 0]) {
            return Ok(x.clone());
        }
        let zero = self.scalar_like(x, 0.0);
        let padded = self.pad_with(x, margins, &zero)?;
        if !x.is_empty() {
            let (source, margins) = (x.clone(), margins.clone());
            let padding = ZeroPadding { padded: padded.clone(), source, margins };
            self.zero_paddings.insert(padded.storage, padding);
        }
        Ok(padded)
    }

    /// One copy for the interior and one for each edge and corner.
    fn pad_from_edges(&mut self, x: &Operand, margins: &Margins, mode: PadMode) -> Result<Operand> {
        let padded = self.new_padded(x, margins)?;
        let mut copies = vec![(x.clone(), padded.clone())];
        for (axis, &[before, after]) in margins.iter().enumerate().filter(|(_, m)| **m != [0, 0]) {
            let len = x.dims[axis];
            // How far from the edge the mirror image starts.
            let skipped = usize::from(mode == PadMode::Reflect);
            let needed = if mode == PadMode::Edge { 1 } else { before.max(after) + skipped };
            ensure!(len >= needed, "it pads from {needed} positions, but axis {axis} has {len}");
            let (first, step) = match mode {
                PadMode::Edge => ([0, len - 1], 0),
                _ => ([(before + skipped).saturating_sub(1), len - 1 - skipped], -1),
            };
            let pieces = [
                (first[0], step, 0, before),
                (0, 1, before, len),
                (first[1], step, before + len, after),
            ];
            let divide = |(from, to): &(Operand, Operand)| {
                pieces.map(|(start, step, target, len)| {
                    (from.stepped(axis, start, len, step), to.narrowed(axis, target, len))
                })
            };
            copies = copies.iter().flat_map(divide).filter(|(_, to)| !to.is_empty()).collect();
        }
        self.spend(copies.len() * size_of::<(Operand, Operand)>())?;
        copies.iter().try_for_each(|(from, to)| self.copy(from, to))?;
        Ok(padded)
    }

    /// What `image`, of dims `[batch, height, width, channels]`, surrounds with rows and columns of
    /// zeros. If only windows read the padded tensor, it is never made.
    pub(super) fn inside_zero_padding(&self, image: &Operand) -> Option<Inner> {
        let ZeroPadding { padded, source, margins } = self.zero_paddings.get(&image.storage)?;
        if image.offset != padded.offset || image.len() != padded.len() {
            return None;
        }
        let view = Operand { dims: image.dims.clone(), strides: image.strides.clone(), ..*source };
        let mut inner = Inner { view, before: [0; 2], after: [0; 2] };
        for axis in (0..4).filter(|&axis| image.dims[axis] > 1) {
            let key = (image.dims[axis], image.strides[axis]);
            let same = (0..padded.rank()).find(|&a| (padded.dims[a], padded.strides[a]) == key)?;
            inner.view.dims[axis] = source.dims[same];
            inner.view.strides[axis] = source.strides[same];
            match (axis, margins[same]) {
                (1 | 2, margin) => [inner.before[axis - 1], inner.after[axis - 1]] = margin,
                (_, [0, 0]) => {}
                _ => return None,
            }
        }
        Some(inner)
    }
}
