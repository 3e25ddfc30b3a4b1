//! Tuning results.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use mnn_core_api::Tuning;
use serde::{Deserialize, Serialize};

use crate::tune::Key;

/// The most results that are kept; the oldest go first.
pub(super) const CAPACITY: usize = 8192;
/// A size borrows from none that is more than this many times larger or smaller.
const MAX_BORROW_RATIO: f64 = 3.0;

/// The outcome of tuning one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Verdict {
    #[serde(with = "Level")]
    pub level: Tuning,
    /// The digest of all candidates at that level, or `None` if not all of them were timed.
    pub rivals: Option<u128>,
    pub winner: String,
    /// The digest of the winner alone.
    pub code: u128,
    /// What one launch of the winner took.
    pub time: Duration,
    pub made: SystemTime,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Tuning")]
enum Level {
    None,
    Fast,
    Normal,
    Wide,
    Heavy,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Verdicts(pub BTreeMap<Key, Verdict>);

impl Verdicts {
    /// The verdict on this problem, or else on the same layer at the nearest size.
    pub fn nearest(&self, key: &Key) -> Option<&Verdict> {
        let ratio = |other: &Key| other.size.max(key.size) as f64 / other.size.min(key.size) as f64;
        self.0.get(key).or_else(|| {
            let from = Key { size: 0, operands: 0, ..*key };
            let family = self.0.range(from..).take_while(|(other, _)| other.family == key.family);
            let near = family.filter(|(other, _)| ratio(other) <= MAX_BORROW_RATIO);
            near.min_by(|a, b| ratio(a.0).total_cmp(&ratio(b.0))).map(|(_, verdict)| verdict)
        })
    }

    /// Takes in another process's verdicts, and keeps the newest of all.
    pub fn merge(&mut self, others: Self) {
        for (key, theirs) in others.0 {
            // A verdict is only replaced when it is stale or of a lower level, so newer is better.
            if self.0.get(&key).is_none_or(|ours| ours.made < theirs.made) {
                self.0.insert(key, theirs);
            }
        }
        let mut by_age: Vec<_> = self.0.iter().map(|(&key, verdict)| (verdict.made, key)).collect();
        by_age.sort_unstable();
        for (_, key) in by_age.iter().rev().skip(CAPACITY) {
            self.0.remove(key);
        }
    }
}
