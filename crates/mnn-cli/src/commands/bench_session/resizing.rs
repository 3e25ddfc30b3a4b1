//! Many input sizes in one session, as an OCR service sees them.

use std::collections::HashSet;
use std::time::Instant;

use anyhow::{Result, ensure};
use mnn_cli::profile::micros;
use mnn_core::{Session, TensorView};

use super::memory::{mib, note_quarters};
use super::{Figures, Subject, quantile};
use crate::inputs::image_axes;
use crate::{WrongCall, random};

/// Fewer than a session keeps the plans of.
const KNOWN_SIZES: usize = 16;
const SWITCHES: usize = 1000;

pub(super) fn measure(subject: &Subject<'_>, count: usize, figures: &mut Figures) -> Result<()> {
    let sizes = sizes(subject, count)?;
    let lens = sizes.iter().map(|dims| dims.iter().product());
    let pixels = random::uniform(lens.max().unwrap_or(0), 0)?;
    let mut session = subject.session()?;
    session.run(subject.inputs)?;
    let first = session.report()?;
    let kernels = || subject.runtime.backend().compiled_kernels();
    let (mut weight_bytes, mut most_weight_bytes) = (first.weight_bytes, first.weight_bytes);
    let (mut times, mut uploads) = (Vec::new(), 0);
    for (done, dims) in (1..).zip(&sizes) {
        let known = kernels();
        let time = time_resize(&mut session, dims)?;
        session.submit(&[TensorView::f32(dims, &pixels[..dims.iter().product()])])?;
        session.finish()?;
        times.extend((kernels() == known).then_some(time / 1e3));
        let report = session.report()?;
        uploads += u32::from(report.weight_bytes > weight_bytes);
        weight_bytes = report.weight_bytes;
        most_weight_bytes = most_weight_bytes.max(weight_bytes);
        note_quarters(subject, "sizes", [done, count], figures);
    }
    figures.add("sizes_with_new_kernels", (count - times.len()) as f64);
    if !times.is_empty() {
        figures.add("new_size_median_ms", quantile(&mut times, 0.5));
        figures.add("new_size_p99_ms", quantile(&mut times, 0.99));
    }
    figures.add("sizes_with_new_weights", uploads.into());
    figures.add("weights_at_first_mib", mib(first.weight_bytes));
    figures.add("weights_at_most_mib", mib(most_weight_bytes));

    let known = sizes.iter().rev().take(KNOWN_SIZES).cycle().take(SWITCHES);
    let mut times =
        known.map(|dims| time_resize(&mut session, dims)).collect::<Result<Vec<_>>>()?;
    figures.add("known_size_median_us", quantile(&mut times, 0.5));
    Ok(())
}

/// In microseconds.
fn time_resize(session: &mut Session, dims: &[usize]) -> Result<f64> {
    let start = Instant::now();
    session.resize(&[dims])?;
    Ok(micros(start.elapsed()))
}

/// Different sizes in a seeded order, with sides from a half to one and a half of the input's.
fn sizes(subject: &Subject<'_>, count: usize) -> Result<Vec<[usize; 4]>> {
    let (own, layout) = subject.image()?;
    let [_, height, width] = image_axes(layout);
    let possible = own[height] * own[width] - 1;
    ensure!(count <= possible, WrongCall(format!("there are only {possible} sizes near this one")));
    let (mut random, mut seen) = (fastrand::Rng::with_seed(0), HashSet::from([own]));
    let sizes = std::iter::repeat_with(|| {
        let mut dims = own;
        for axis in [height, width] {
            dims[axis] = own[axis].div_ceil(2) + random.usize(..own[axis]);
        }
        dims
    });
    Ok(sizes.filter(|dims| seen.insert(*dims)).take(count).collect())
}
