//! Inputs and outputs in pinned and device memory.

use anyhow::{Result, ensure};
use mnn_core::{
    Config, DeviceBuffer, Element, Error, GraphBuilder, PinnedBuffer, Precision, Runtime, Session,
    Tensor, TensorView, f16,
};

use super::{choosing, on_device};

const DIMS: [usize; 2] = [3, 7];

fn identity(runtime: &Runtime, precision: Precision) -> Result<Session> {
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &DIMS);
    Ok(runtime.session(&graph.build(&[x])?, &Config { precision, ..on_device() })?)
}

fn run(session: &mut Session, input: TensorView<'_>) -> mnn_core::Result<Tensor> {
    session.submit(&[input])?;
    Ok(session.finish()?.remove(0))
}

/// The numbers from `first` on, which every element type holds exactly.
fn numbers<T: From<u8>>(first: u8, len: u8) -> Vec<T> {
    (first..first + len).map(T::from).collect()
}

fn from_buffers<T: Element + From<u8>>(
    runtime: &Runtime,
    session: &mut Session,
    first: u8,
) -> Result<()> {
    // Longer than the input.
    let values = numbers::<T>(first, 30);
    let (mut pinned, device) =
        (PinnedBuffer::<T>::new(runtime, 30)?, DeviceBuffer::<T>::new(runtime, 30)?);
    pinned.as_mut_slice()?.copy_from_slice(&values);
    runtime.backend().queue()?.write(device.region(), bytemuck::cast_slice(&values))?;
    let expected = Tensor::new(DIMS, numbers::<f32>(first, 21))?;
    ensure!(run(session, pinned.view(&DIMS))? == expected);
    session.run(&[Tensor::new(DIMS, vec![0.0; 21])?])?;
    ensure!(run(session, device.view(&DIMS))? == expected);
    Ok(())
}

pub fn inputs_are_the_same_from_every_place(runtime: &Runtime) -> Result<()> {
    let (mut first, mut second) =
        (identity(runtime, Precision::F16)?, identity(runtime, Precision::F32)?);
    if runtime.backend().limits().half_storage {
        from_buffers::<f16>(runtime, &mut first, 1)?;
    }
    from_buffers::<u8>(runtime, &mut first, 200)?;
    from_buffers::<f32>(runtime, &mut first, 50)?;
    second.submit(&first.finish_on_device()?)?;
    let mut kept = DeviceBuffer::<f32>::new(runtime, 21)?;
    second.finish_into(&mut [kept.output()])?;
    from_buffers::<f32>(runtime, &mut second, 9)?;
    ensure!(run(&mut second, kept.view(&DIMS))? == Tensor::new(DIMS, numbers::<f32>(50, 21))?);
    Ok(())
}

pub fn buffers_that_do_not_suit_are_refused(runtime: &Runtime) -> Result<()> {
    let mut session = identity(runtime, Precision::F32)?;
    let (pinned, mut short) =
        (PinnedBuffer::<f32>::new(runtime, 20)?, DeviceBuffer::<f32>::new(runtime, 20)?);
    for view in [pinned.view(&DIMS), short.view(&DIMS), pinned.view(&[usize::MAX; 2])] {
        ensure!(matches!(session.submit(&[view]), Err(Error::TensorSize { len: 20, .. })));
    }
    let halves = DeviceBuffer::<f16>::new(runtime, 21)?;
    ensure!(matches!(session.submit(&[halves.view(&DIMS)]), Err(Error::TensorMismatch { .. })));
    // All CPU runtimes have one memory.
    if runtime.device().api != mnn_core::Api::Cpu {
        let theirs = DeviceBuffer::<f32>::new(&Runtime::open(&choosing(runtime.device()))?, 21)?;
        ensure!(matches!(session.submit(&[theirs.view(&DIMS)]), Err(Error::Foreign { .. })));
    }
    ensure!(matches!(
        PinnedBuffer::<f32>::new(runtime, usize::MAX),
        Err(Error::OutOfMemory { .. })
    ));
    ensure!(matches!(
        DeviceBuffer::<f32>::new(runtime, usize::MAX),
        Err(Error::OutOfMemory { .. })
    ));

    session.submit(&[TensorView::f32(&DIMS, &[1.0; 21])])?;
    for output in [short.output(), DeviceBuffer::<i32>::new(runtime, 21)?.output()] {
        ensure!(matches!(session.finish_into(&mut [output]), Err(Error::TensorMismatch { .. })));
    }
    ensure!(session.finish()?[0].as_f32() == Some(&[1.0; 21][..]));
    Ok(())
}

#[cfg(feature = "cuda")]
pub fn cudarc_views_work_on_any_stream_of_their_context(runtime: &Runtime) -> Result<()> {
    use mnn_core::{OutputBuffer, cuda};

    let (context, mut session) =
        (cuda::context(runtime.backend())?, identity(runtime, Precision::F32)?);
    let (owner, other) = (context.default_stream(), context.new_stream()?);
    for (stream, first) in [(&owner, 0), (&other, 100)] {
        let (input, mut output) =
            (owner.clone_htod(&numbers::<u8>(first, 30))?, owner.alloc_zeros::<f32>(23)?);
        session.run_into(
            &[TensorView::cuda(&DIMS, &input.slice(3..24), stream)],
            &mut [OutputBuffer::cuda(&mut output.slice_mut(1..22), stream)],
        )?;
        drop(input);
        let found = owner.clone_dtoh(&output)?;
        owner.synchronize()?;
        ensure!(found == [vec![0.0], numbers(first + 3, 21), vec![0.0]].concat());
    }

    let (input, stranger) =
        (owner.alloc_zeros::<f32>(21)?, cuda::context(runtime.backend())?.new_stream()?);
    let refusal = session.submit(&[TensorView::cuda(&DIMS, &input, &stranger)]);
    ensure!(matches!(refusal, Err(Error::Foreign { .. })));
    let refusal = session.submit(&[TensorView::cuda(&[3, 8], &input, &owner)]);
    ensure!(matches!(refusal, Err(Error::TensorSize { .. })));
    let cpu = Runtime::open(&mnn_core::RuntimeConfig {
        api: Some(mnn_core::Api::Cpu),
        ..Default::default()
    })?;
    let refusal =
        identity(&cpu, Precision::F32)?.submit(&[TensorView::cuda(&DIMS, &input, &owner)]);
    ensure!(matches!(refusal, Err(Error::Foreign { .. })) && cuda::context(cpu.backend()).is_err());
    Ok(())
}
