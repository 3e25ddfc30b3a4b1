//! Fits PTX that was compiled for the oldest supported GPU to a newer one, by the marks that the
//! CUDA prelude describes. The build script reads this file too.
//!
//! Architectures are compute capabilities times ten.

pub(crate) const BASELINE: u32 = 75;

/// The first architecture with programmatic dependent launch.
pub(crate) const DEPENDENT_LAUNCH: u32 = 90;

/// The only architecture with the instructions that [`ON_HOPPER`] marks.
pub(crate) const HOPPER: u32 = 90;

/// The versions of PTX that can have marks, but not the target `sm_90a`.
const BEFORE_HOPPER: &str = "7.";

const TARGET: &str = ".target sm_75";
const BEFORE_SM80: &str = "/*sm75*/ ";
const FROM_SM80: &str = "//sm80 ";
const FROM_SM90: &str = "//sm90 ";
const ON_HOPPER: &str = "//hopper ";

/// PTX without marks, such as a user's own, stays as it is: its version may not know the target.
pub(crate) fn specialise(ptx: &str, architecture: u32, dependent_launch: bool) -> String {
    let marked = [BEFORE_SM80, FROM_SM80, FROM_SM90].iter().any(|mark| has_line(ptx, mark));
    if architecture < 80 || !marked || !has_line(ptx, TARGET) {
        return ptx.to_owned();
    }
    let sm90 = dependent_launch && architecture >= DEPENDENT_LAUNCH;
    let knows_hopper = version(ptx).is_some_and(|version| !version.starts_with(BEFORE_HOPPER));
    let hopper = architecture == HOPPER && knows_hopper;
    let target = match (hopper, sm90) {
        (true, _) => ".target sm_90a",
        (false, true) => ".target sm_90",
        (false, false) => ".target sm_80",
    };
    let mut result = String::with_capacity(ptx.len());
    // Every line keeps its number, so the driver's messages apply to the original.
    for line in ptx.lines() {
        let code = line.trim_start();
        if let Some(options) = code.strip_prefix(TARGET) {
            result.extend([target, options]);
        } else if !code.starts_with(BEFORE_SM80) {
            let enabled = code.strip_prefix(FROM_SM90).filter(|_| sm90);
            let enabled = enabled.or(code.strip_prefix(ON_HOPPER).filter(|_| hopper));
            result.push_str(enabled.or(code.strip_prefix(FROM_SM80)).unwrap_or(line));
        }
        result.push('\n');
    }
    result
}

/// Whether the kernel waits for its predecessors, and so may start while they run.
pub(crate) fn awaits_inputs(specialised: &str) -> bool {
    has_line(specialised, "griddepcontrol.wait")
}

/// The version of PTX that a module is written in.
pub(crate) fn version(ptx: &str) -> Option<&str> {
    ptx.lines().find_map(|line| line.trim().strip_prefix(".version "))
}

/// The release of the `nvcc` that wrote a module, as a driver counts: 1000 × major + 10 × minor.
pub(crate) fn toolkit(ptx: &str) -> Option<i32> {
    let (major, minor) = ptx.split_once(", release ")?.1.split_once(',')?.0.split_once('.')?;
    Some(1000 * major.parse::<i32>().ok()? + 10 * minor.parse::<i32>().ok()?)
}

/// What the compiler calls an architecture, with all the instructions that `specialise` uses on it.
#[allow(dead_code, reason = "only the build script compiles machine code")]
pub(crate) fn machine(architecture: u32) -> String {
    format!("sm_{architecture}{}", if architecture == HOPPER { "a" } else { "" })
}

/// The name under which the build stores a variant's machine code.
pub(crate) fn machine_code_name(variant: &str, architecture: u32) -> String {
    format!("{variant}-sm_{architecture}")
}

fn has_line(ptx: &str, start: &str) -> bool {
    ptx.lines().any(|line| line.trim_start().starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKED: &str = ".version 8.0\n.target sm_75\n\t//sm90 griddepcontrol.wait;\n\
                          //sm80 new;\n/*sm75*/ old;\n//hopper own;\nret;\n";

    #[test]
    fn each_architecture_gets_its_own_lines() {
        let text = |target: &str, wait: &str, own: &str| {
            format!(
                ".version 8.0\n.target {target}\n{wait}griddepcontrol.wait;\nnew;\n\n{own}own;\nret;\n"
            )
        };
        let (no_wait, not_own) = ("\t//sm90 ", "//hopper ");
        for (architecture, dependent_launch, expected) in [
            (75, true, MARKED.into()),
            (80, false, text("sm_80", no_wait, not_own)),
            (89, true, text("sm_80", no_wait, not_own)),
            (90, false, text("sm_90a", no_wait, "")),
            (90, true, text("sm_90a", "", "")),
            (120, true, text("sm_90", "", not_own)),
        ] {
            let specialised = specialise(MARKED, architecture, dependent_launch);
            assert_eq!(specialised, expected);
            assert_eq!(awaits_inputs(&specialised), dependent_launch && architecture >= 90);
        }
    }

    #[test]
    fn a_version_gets_no_target_that_it_does_not_know() {
        let older = MARKED.replace("8.0", "7.8");
        assert!(specialise(&older, 90, true).starts_with(".version 7.8\n.target sm_90\n"));
        assert!(specialise(&older, 90, false).starts_with(".version 7.8\n.target sm_80\n"));
    }

    #[test]
    fn other_ptx_is_left_alone_and_does_not_start_early() {
        for ptx in [".version 6.3\n.target sm_75\nret;", &MARKED.replace("sm_75", "sm_86")] {
            assert_eq!(specialise(ptx, 90, true), ptx);
            assert!(!awaits_inputs(ptx));
        }
    }
}
