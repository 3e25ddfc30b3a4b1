//! Writing and reading.

use anyhow::{Result, ensure};

use crate::rig::{Rig, ramp};

pub fn every_size_makes_the_round_trip(mut rig: Rig) -> Result<()> {
    // The largest needs each stage of a queue several times.
    for size in [0, 1, 3, 255, 4097, (2 << 20) - 1, 2 << 20, (2 << 20) + 1, 4 << 20, (21 << 20) + 7]
    {
        let mut expected = vec![0xa5; size + 9];
        let region = rig.region(expected.len())?;
        rig.queue.write(&region, &expected)?;
        fastrand::Rng::with_seed(size as u64).fill(&mut expected[..size]);
        rig.queue.write(&region, &expected[..size])?;

        let mut found = vec![0; expected.len()];
        rig.queue.read(&region, &mut found)?;
        ensure!(found == expected, "{size} bytes, or those after them, changed");
    }
    Ok(())
}

pub fn writes_and_runs_keep_their_order(mut rig: Rig) -> Result<()> {
    let (len, rounds) = (50_000, 100);
    let (term, total) = (rig.region(4 * len)?, rig.upload(&vec![0; len])?);
    let accumulate = rig.record(&[rig.add([&term, &total, &total], 0, &[])])?;
    for round in 0..rounds {
        rig.queue.write(&term, bytemuck::cast_slice(&ramp(len, 1, round)))?;
        rig.queue.submit(&accumulate)?;
    }
    ensure!(rig.download(&total)? == ramp(len, rounds, (0..rounds).sum()));
    Ok(())
}

pub fn pinned_memory_is_read_before_it_changes(mut rig: Rig) -> Result<()> {
    let (len, rounds) = (1_000_000, 20);
    let (term, total) = (rig.region(4 * len)?, rig.upload(&vec![0; len])?);
    let accumulate = rig.record(&[rig.add([&term, &total, &total], 0, &[])])?;
    let other = Rig::open(rig.backend.device())?;
    for backend in [&rig.backend, &other.backend] {
        let mut pinned = backend.pin(4 * len + 3)?;
        ensure!(pinned.bytes() == vec![0; 4 * len + 3]);
        ensure!(rig.queue.write_pinned(&term, &*pinned, 4 * len + 1).is_err());
        ensure!(rig.queue.write_pinned(&term, &*backend.pin(0)?, 1).is_err());
        for round in 0..rounds {
            pinned.bytes_mut()?[..4 * len]
                .copy_from_slice(bytemuck::cast_slice(&ramp(len, 1, round)));
            rig.queue.write_pinned(&term, &*pinned, 4 * len)?;
            rig.queue.submit(&accumulate)?;
        }
    }
    ensure!(rig.download(&total)? == ramp(len, 2 * rounds, 2 * (0..rounds).sum::<u32>()));
    Ok(())
}

pub fn a_copy_follows_earlier_work_and_stays_in_bounds(mut rig: Rig) -> Result<()> {
    let len = 100_000;
    let (source, target) = (rig.upload(&ramp(len, 1, 0))?, rig.upload(&vec![7; len])?);
    rig.run(&[rig.add([&source; 3], 1, &[])])?;
    for bytes in [0, 4 * (len - 1)] {
        rig.queue.copy(&source, &target, bytes)?;
    }
    ensure!(rig.queue.copy(&source, &target, 4 * len + 1).is_err());
    ensure!(rig.queue.copy(&source, &source, 4).is_err());
    ensure!(rig.download(&target)? == [ramp(len - 1, 2, 1), vec![7]].concat());
    Ok(())
}
