//! A seeded, quick run of both fuzz targets, on damaged copies of the stored cases.

use std::{fs, panic};

use fastrand::Rng;
use walkdir::WalkDir;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases/ops");
const COPIES: usize = 100;
const EXTREMES: [i32; 10] = [0, 1, 2, -1, 255, 1 << 12, 1 << 16, 1 << 28, i32::MAX, i32::MIN];

/// Most of a model's numbers are aligned words.
fn damage(file: &mut [u8], rng: &mut Rng) {
    for _ in 0..rng.usize(1..4) {
        let position = rng.usize(..file.len());
        match rng.choice(EXTREMES).filter(|_| rng.bool()) {
            Some(value) => file[position / 4 * 4..][..4].copy_from_slice(&value.to_le_bytes()),
            None => file[position] = rng.u8(..),
        }
    }
}

#[test]
fn a_damaged_model_is_refused_or_runs() {
    let (mut rng, mut ran, mut refused) = (Rng::with_seed(1), 0, 0);
    let entries = WalkDir::new(CASES).sort_by_file_name().into_iter().map(Result::unwrap);
    for entry in entries.filter(|entry| entry.file_name() == "model.mnn") {
        let original = fs::read(entry.path()).unwrap();
        for copy in 0..COPIES {
            let mut file = original.clone();
            damage(&mut file, &mut rng);
            match panic::catch_unwind(|| mnn_fuzz::load_and_plan(&file)) {
                Ok(Ok(has_run)) => ran += usize::from(has_run),
                Ok(Err(_)) => refused += 1,
                Err(_) => panic!("copy {copy} of {:?} panics", entry.path()),
            }
        }
    }
    assert!(ran > 1000 && refused > 1000, "{ran} ran and {refused} were refused");
}

#[test]
fn a_damaged_weight_stream_is_refused_or_decodes() {
    let dense = [&[0, 1, 0x3f][..], &[2, 1, 0, 4, 0, 4, 0xFE, 0xFF, 0, 1, 0x1E, 0, 0]].concat();
    let sparse = [&[3, 4, 0x3f][..], &[2, 2, 0, 3, 0, 2, 0, 0, 0, 2, 0x70, 2, 9, 7, 0x80, 0, 0]];
    let mut rng = Rng::with_seed(1);
    for (original, weights) in [(dense, 4), (sparse.concat(), 6)] {
        assert_eq!(mnn_fuzz::idst(&original).unwrap(), weights);
        let decodes = |_: &usize| {
            let mut data = original.clone();
            damage(&mut data, &mut rng);
            mnn_fuzz::idst(&data).is_ok()
        };
        let decoded = (0..5000).filter(decodes).count();
        assert!((100..4900).contains(&decoded), "{decoded} were decoded");
    }
}
