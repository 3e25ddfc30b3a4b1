//! Tuning results.

use std::collections::{BTreeMap, HashSet};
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
pub(super) struct Verdicts {
    pub current: BTreeMap<Key, Verdict>,
    /// When those were made that have been replaced since the last merge. The file still has them.
    #[serde(skip)]
    replaced: HashSet<(Key, SystemTime)>,
}

impl Verdicts {
    pub fn insert(&mut self, key: Key, verdict: Verdict) {
        let old = self.current.insert(key, verdict);
        self.replaced.extend(old.map(|old| (key, old.made)));
    }

    /// The verdict on this problem, or else on the same layer at the nearest size.
    pub fn nearest(&self, key: &Key) -> Option<&Verdict> {
        let ratio = |other: &Key| other.size.max(key.size) as f64 / other.size.min(key.size) as f64;
        self.current.get(key).or_else(|| {
            let from = Key { size: 0, operands: 0, ..*key };
            let family =
                self.current.range(from..).take_while(|(other, _)| other.family == key.family);
            let near = family.filter(|(other, _)| ratio(other) <= MAX_BORROW_RATIO);
            near.min_by(|a, b| ratio(a.0).total_cmp(&ratio(b.0))).map(|(_, verdict)| verdict)
        })
    }

    /// Takes in other processes' verdicts. On one problem the higher level wins, and then the newer.
    pub fn merge(&mut self, others: Self) {
        let (replaced, rank) =
            (std::mem::take(&mut self.replaced), |it: &Verdict| (it.level, it.made));
        for (key, theirs) in others.current {
            let is_better = self.current.get(&key).is_none_or(|ours| rank(ours) < rank(&theirs));
            if is_better && !replaced.contains(&(key, theirs.made)) {
                self.current.insert(key, theirs);
            }
        }
        let mut by_age: Vec<_> =
            self.current.iter().map(|(&key, verdict)| (verdict.made, key)).collect();
        by_age.sort_unstable();
        for (_, key) in by_age.iter().rev().skip(CAPACITY) {
            self.current.remove(key);
        }
    }
}
