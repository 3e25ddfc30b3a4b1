//! What the process and the device hold, as work goes on.

use anyhow::Result;

use super::{Figures, Subject};

pub(super) fn mib(bytes: usize) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}

/// Notes the memory in use at the end of each quarter of `total` steps.
pub(super) fn note_quarters(
    subject: &Subject<'_>,
    steps: &str,
    [done, total]: [usize; 2],
    figures: &mut Figures,
) {
    if (1..=4).all(|quarter| done != total * quarter / 4) {
        return;
    }
    let host = memory_stats::memory_stats().map(|stats| stats.physical_mem);
    for (side, bytes) in [("host", host), ("device", subject.runtime.allocated_bytes())] {
        if let Some(bytes) = bytes {
            figures.add(format!("{side}_after_{done}_{steps}_mib"), mib(bytes));
        }
    }
}

pub(super) fn cycles(subject: &Subject<'_>, count: usize, figures: &mut Figures) -> Result<()> {
    for done in 1..=count {
        subject.session()?.run(subject.inputs)?;
        note_quarters(subject, "cycles", [done, count], figures);
    }
    Ok(())
}
