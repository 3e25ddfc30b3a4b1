use std::path::Path;
use std::time::{Duration, SystemTime};

use mnn_core_api::Tuning;

use super::verdicts::CAPACITY;
use super::*;

fn key(size: u64) -> Key {
    Key { family: 7, size, operands: 1 }
}

fn verdict(number: u64) -> Verdict {
    Verdict {
        level: Tuning::Fast,
        rivals: Some(1),
        winner: number.to_string(),
        code: 2,
        time: Duration::ZERO,
        made: SystemTime::UNIX_EPOCH + Duration::from_secs(number),
    }
}

fn cache(file: Option<&Path>, sizes: impl IntoIterator<Item = u64>) -> Cache {
    let cache = Cache::open(file.map(Path::to_owned));
    sizes.into_iter().for_each(|size| cache.insert_verdict(key(size), verdict(size)));
    cache
}

fn put(cache: &Cache, number: u8, len: usize) {
    // SAFETY: no driver reads this cache.
    unsafe { cache.put(Fingerprint::of(number), vec![number; len]) };
}

fn get(cache: &Cache, number: u8) -> Option<Vec<u8>> {
    cache.get(Fingerprint::of(number)).map(|binary| binary.to_vec())
}

#[test]
fn every_cut_and_every_flipped_bit_reads_as_empty_and_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/cache");
    let writer = cache(Some(&path), [1]);
    put(&writer, 5, 20);
    writer.save();
    let contents = || {
        let reader = cache(Some(&path), []);
        (reader.verdict(&key(1)), get(&reader, 5))
    };
    assert_eq!(contents(), (Some(verdict(1)), Some(vec![5; 20])));
    let good = std::fs::read(&path).unwrap();
    let cuts = (0..good.len()).map(|len| good[..len].to_vec());
    let flips = (0..good.len() * 8).map(|bit| {
        let mut bytes = good.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for damaged in cuts.chain(flips) {
        std::fs::write(&path, damaged).unwrap();
        assert_eq!(contents(), (None, None));
        cache(Some(&path), [1]).save();
        assert_eq!(contents(), (Some(verdict(1)), None));
    }
}

#[test]
fn a_file_that_is_no_cache_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("labels.txt");
    for contents in [&b"x"[..], b"tench\ngoldfish\ngreat white shark\n", &[0; 100]] {
        std::fs::write(&path, contents).unwrap();
        cache(Some(&path), [1]).save();
        assert_eq!(std::fs::read(&path).unwrap(), contents);
    }
}

#[test]
fn a_lower_level_replaces_a_higher_one_only_if_it_knew_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache");
    let (wide, fast) = (Verdict { level: Tuning::Wide, ..verdict(1) }, verdict(2));
    let saved = |cache: Cache, verdict: &Verdict| {
        cache.insert_verdict(key(1), verdict.clone());
        cache.save();
        file::load(&path).verdicts.current[&key(1)].clone()
    };
    let (first, unaware) = (cache(Some(&path), []), cache(Some(&path), []));
    saved(first, &wide);
    assert_eq!(saved(unaware, &fast), wide);
    assert_eq!(saved(cache(Some(&path), []), &fast), fast);
}

#[test]
fn writers_keep_each_others_results_up_to_the_capacity() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache");
    let (first, second) = (cache(Some(&path), 1..=2), cache(Some(&path), 3..=CAPACITY as u64 + 1));
    first.save();
    second.save();
    let saved = file::load(&path).verdicts.current;
    assert_eq!(saved.len(), CAPACITY);
    assert!(!saved.contains_key(&key(1)) && saved.contains_key(&key(2)));
}

#[test]
fn the_binaries_used_last_are_kept_up_to_the_capacity() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache");
    let (first, second) = (cache(Some(&path), []), cache(Some(&path), []));
    let nearly_half = binaries::MAX_BYTES / 5 * 2;
    let later = || std::thread::sleep(Duration::from_millis(2));
    put(&first, 1, nearly_half);
    put(&first, 2, nearly_half);
    later();
    get(&first, 1);
    first.save();
    later();
    put(&second, 3, nearly_half);
    put(&second, 4, binaries::MAX_BYTES + 1);
    second.save();
    let reader = cache(Some(&path), []);
    assert_eq!([1, 2, 3, 4].map(|n| get(&reader, n).is_some()), [true, false, true, false]);
    assert!(path.metadata().unwrap().len() <= binaries::MAX_BYTES as u64);
}

#[test]
fn a_reader_never_sees_half_of_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cache");
    cache(Some(&path), [1]).save();
    let rewrite = |number| {
        for _ in 0..50 {
            let writer = cache(Some(&path), []);
            assert_eq!(writer.verdict(&key(1)), Some(verdict(1)));
            put(&writer, number, 100_000);
            writer.save();
        }
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|number| drop(scope.spawn(move || rewrite(number))))
    });
    assert_eq!(folder.path().read_dir().unwrap().count(), 1, "a temporary file is left");
}

#[test]
fn a_cache_that_cannot_be_written_still_serves_and_stays_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let read_only = folder.path().join("cache");
    cache(Some(&read_only), [1]).save();
    let mut permissions = read_only.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(&read_only, permissions).unwrap();
    for path in [folder.path(), &read_only] {
        let cache = cache(Some(path), [2]);
        cache.save();
        assert_eq!(cache.verdict(&key(2)), Some(verdict(2)));
    }
    assert!(file::load(&read_only).verdicts.current.into_keys().eq([key(1)]));
}

#[test]
fn only_near_sizes_of_the_same_layer_are_borrowed() {
    let cache = cache(None, [100, 200]);
    assert_eq!(cache.nearest_verdict(&key(130)), Some(verdict(100)));
    assert_eq!(cache.nearest_verdict(&key(150)), Some(verdict(200)));
    assert_eq!(cache.nearest_verdict(&key(10_000)), None);
    assert_eq!(cache.nearest_verdict(&Key { family: 6, ..key(100) }), None);
}
