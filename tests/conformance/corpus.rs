//! Converted models, checked against the outputs that are stored with them.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use mnn_cli::cases::{self, Outcome};

use crate::setting::Setting;
use crate::{Check, Verdict};

/// The name and folder of each case.
pub type Cases = Vec<(String, PathBuf)>;

/// A case that several data folders hold is taken from the first.
pub fn find() -> Result<Cases> {
    let roots =
        env::var_os("MNN_CASES").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/cases").into());
    let mut all = Cases::new();
    for root in env::split_paths(&roots) {
        let found = cases::find(&root).with_context(|| {
            format!("cannot search {root:?}; set MNN_CASES to the folder of cases")
        })?;
        ensure!(!found.is_empty(), "there is no case under {root:?}");
        for folder in found {
            let name = folder.strip_prefix(&root)?.display().to_string();
            if all.iter().all(|(known, _)| *known != name) {
                all.push((name, folder));
            }
        }
    }
    Ok(all)
}

pub fn checks(setting: &Arc<Setting>, cases: &Cases) -> Vec<Check> {
    let check = |(name, folder): (String, PathBuf)| {
        Check::skippable(setting, &format!("cases/{name}"), move |setting| {
            match cases::check(&folder, &setting.runtime, &setting.config()) {
                Outcome::Passed(_) => Ok(Verdict::Passed),
                Outcome::Skipped(reason) => Ok(Verdict::Skipped(reason.into())),
                Outcome::Failed(error) => Err(anyhow!(error)),
            }
        })
    };
    cases.iter().cloned().map(check).collect()
}
