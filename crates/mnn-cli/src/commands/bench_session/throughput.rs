//! How much of the device's own speed reaches the caller.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use mnn_cli::profile::micros;
use mnn_core::{Config, OutputBuffer, PinnedBuffer, Preprocess, Session, Tensor, TensorView};

use super::memory::mib;
use super::{Figures, Subject};
use crate::commands::bench::{host_to_host, views};
use crate::inputs::image_axes;
use crate::random;

const THREADS: usize = 8;
/// How long a rate is measured for.
const PERIOD: Duration = Duration::from_millis(500);

pub(super) fn overhead(subject: &Subject<'_>, figures: &mut Figures) -> Result<()> {
    let mut session = subject.session()?;
    let mut outputs = session.run(subject.inputs)?;
    let device = micros(session.device_time()?);
    let host = micros(host_to_host(&mut session, &views(subject.inputs), &mut outputs)?);
    figures.add("device_us", device);
    figures.add("host_to_host_us", host);
    figures.add("transfer_overhead_us", host - device);
    let report = session.report()?;
    figures.add("arena_mib", mib(report.arena_bytes));
    figures.add("peak_live_mib", mib(report.peak_live_bytes));
    Ok(())
}

pub(super) fn threads(subject: &Subject<'_>, figures: &mut Figures) -> Result<()> {
    let mut sessions = (0..THREADS).map(|_| subject.session()).collect::<Result<Vec<_>>>()?;
    let expected = sessions[0].run(subject.inputs)?;
    sessions.iter_mut().try_for_each(|session| session.run(subject.inputs).map(drop))?;
    let serve = |session: &mut Session| -> Result<f64> {
        let (inputs, mut outputs) = (views(subject.inputs), expected.clone());
        outputs.iter_mut().for_each(|output| output.bytes_mut().fill(0xff));
        let mut buffers: Vec<_> = outputs.iter_mut().map(OutputBuffer::from).collect();
        let rate = rate(|| Ok(session.run_into(&inputs, &mut buffers)?))?;
        let same = outputs.iter().map(Tensor::bytes).eq(expected.iter().map(Tensor::bytes));
        ensure!(same, "two sessions gave different bits");
        Ok(rate)
    };
    // This raises the clocks of a device that has lowered them.
    sessions[0].device_time()?;
    let alone = serve(&mut sessions[0])?;
    let together = thread::scope(|scope| {
        let threads: Vec<_> = sessions.iter_mut().map(|own| scope.spawn(|| serve(own))).collect();
        let rates = threads.into_iter().map(|thread| thread.join());
        rates.map(|rate| rate.map_err(|_| anyhow!("a thread panicked"))?).sum::<Result<f64>>()
    })?;
    figures.add("one_thread_runs_per_s", alone);
    figures.add("eight_threads_runs_per_s", together);
    figures.add("eight_threads_speed_up", together / alone);
    Ok(())
}

pub(super) fn pipeline(subject: &Subject<'_>, batch: usize, figures: &mut Figures) -> Result<()> {
    let (mut dims, layout) = subject.image()?;
    dims[0] = batch;
    let len = random::element_count(&dims)?;
    let floats = random::uniform(len, 0)?;
    let mut pinned = PinnedBuffer::new(&subject.runtime, len)?;
    pinned.as_mut_slice()?.copy_from_slice(&floats);
    let mut session = subject.session()?;
    session.submit(&[pinned.view(&dims)])?;
    let mut outputs = session.finish()?;
    figures.add("batch_f32_device_us", micros(session.device_time()?));
    for (name, view) in
        [("ordinary", TensorView::f32(&dims, &floats)), ("pinned", pinned.view(&dims))]
    {
        let time = host_to_host(&mut session, &[view], &mut outputs)?;
        figures.add(format!("batch_f32_{name}_us"), micros(time));
    }
    drop((session, pinned));

    let [channels, height, width] = image_axes(layout).map(|axis| dims[axis]);
    let dims = [batch, height, width, channels];
    let steps = Preprocess { mean: vec![127.5], scale: vec![1.0 / 127.5], ..Preprocess::default() };
    let preprocess = [(subject.model.inputs()[0].name.clone(), steps)].into();
    let config = Config { preprocess, ..subject.config.clone() };
    let bytes: Vec<u8> = floats.iter().map(|value| (127.5 * (value + 1.0)) as u8).collect();
    let lane = || -> Result<_> {
        let mut frames = PinnedBuffer::new(&subject.runtime, len)?;
        frames.as_mut_slice()?.copy_from_slice(&bytes);
        Ok((subject.runtime.session(subject.model, &config)?, frames))
    };
    let ((first, first_frames), (second, second_frames)) = (lane()?, lane()?);
    let mut sessions = [first, second];
    sessions[0].submit(&[first_frames.view(&dims)])?;
    let device = micros(sessions[0].device_time()?);
    figures.add("batch_u8_device_us", device);
    let ordinary = [TensorView::u8(&dims, &bytes); 2];
    let pinned = [first_frames.view(&dims), second_frames.view(&dims)];
    for (name, frames) in [("ordinary", ordinary), ("pinned", pinned)] {
        let time = 1e6 / alternating_rate(&mut sessions, frames, &mut outputs)?;
        figures.add(format!("pipelined_u8_{name}_us"), time);
        figures.add(format!("pipelined_u8_{name}_share_of_device"), device / time);
    }
    Ok(())
}

/// The runs per second of two sessions, each of which gets its next batch as it finishes one.
fn alternating_rate(
    sessions: &mut [Session; 2],
    frames: [TensorView<'_>; 2],
    outputs: &mut [Tensor],
) -> Result<f64> {
    let mut outputs: Vec<_> = outputs.iter_mut().map(OutputBuffer::from).collect();
    let mut turn = 0;
    sessions.iter_mut().zip(frames).try_for_each(|(session, frames)| session.submit(&[frames]))?;
    let mut step = || {
        sessions[turn].finish_into(&mut outputs)?;
        sessions[turn].submit(&[frames[turn]])?;
        turn = 1 - turn;
        Ok(())
    };
    // The first two may have finished already.
    (0..2).try_for_each(|_| step())?;
    rate(step)
}

/// How often `run` returns per second.
fn rate(mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut runs) = (Instant::now(), 0.0);
    while start.elapsed() < PERIOD {
        run()?;
        runs += 1.0;
    }
    Ok(runs / start.elapsed().as_secs_f64())
}
