//! What runs and sessions allocate, and give back.

use anyhow::{Result, ensure};
use mnn_core::{Api, DeviceBuffer, OutputBuffer, PinnedBuffer, Runtime, TensorView};

use super::{network, on_device, random};
use crate::allocations;

pub fn a_steady_run_allocates_nothing(runtime: &Runtime) -> Result<()> {
    let mut session = runtime.session(&network(4)?, &on_device())?;
    // The second is uploaded by several threads.
    let (small, large) = (random(&[1, 3, 8, 8]), random(&[1, 3, 600, 600]));
    let pinned = PinnedBuffer::<u8>::new(runtime, small.len())?;
    let mut kept = DeviceBuffer::<f32>::new(runtime, 4)?;
    let mut output = [0.0; 4];
    let mut round = |inputs: &[TensorView<'_>]| -> Result<()> {
        for &input in inputs {
            session.run_into(&[input], &mut [OutputBuffer::f32(&mut output)])?;
            session.finish_into(&mut [kept.output()])?;
        }
        Ok(())
    };
    let inputs = [(&large).into(), (&small).into(), pinned.view(small.dims())];
    (0..3).try_for_each(|_| round(&inputs))?;
    let before = (allocations::made(), runtime.allocated_bytes());
    (0..100).try_for_each(|number| round(&inputs[usize::from(number >= 5)..]))?;
    let made = allocations::made() - before.0;
    // The CPU backend hands each run to rayon, whose queue takes a new block for every 63 jobs.
    let queue_blocks = if runtime.device().api == Api::Cpu { 205usize.div_ceil(63) } else { 0 };
    ensure!(made <= queue_blocks, "205 runs made {made} allocations");
    ensure!(runtime.allocated_bytes() == before.1);
    Ok(())
}

pub fn a_thousand_sessions_leak_nothing(runtime: &Runtime) -> Result<()> {
    const CYCLES: usize = 1000;
    let inputs = [random(&[1, 3, 8, 8])];
    let cycle = |_| -> Result<()> {
        runtime.session(&network(8)?, &on_device())?.run(&inputs)?;
        Ok(())
    };
    (0..10).try_for_each(cycle)?;
    let before = allocations::live_bytes();
    (0..CYCLES).try_for_each(cycle)?;
    // Thread pools free their queues some time later. A leak takes at least a word each time.
    let grown = allocations::live_bytes().saturating_sub(before);
    ensure!(grown < CYCLES * size_of::<usize>(), "the heap grew by {grown} bytes");
    ensure!(runtime.allocated_bytes().unwrap_or(0) == 0);
    Ok(())
}

/// Only for CUDA: other drivers would fill the host's memory before they refuse.
#[cfg(feature = "cuda")]
pub fn after_the_device_runs_out_the_earlier_size_still_runs(runtime: &Runtime) -> Result<()> {
    const PIECE: usize = 256 << 20;
    let (mut session, inputs) =
        (runtime.session(&network(64)?, &on_device())?, [random(&[1, 3, 8, 8])]);
    let expected = session.run(&inputs)?;
    let everything: Vec<_> =
        std::iter::from_fn(|| DeviceBuffer::<u8>::new(runtime, PIECE).ok()).collect();
    let refusal = session.resize(&[&[64, 3, 512, 512]]);
    let gives_the_size =
        matches!(refusal, Err(mnn_core::Error::OutOfMemory { needed, .. }) if needed > PIECE);
    ensure!(gives_the_size, "{refusal:?}");
    ensure!(session.run(&inputs)? == expected);
    drop(everything);
    Ok(())
}
