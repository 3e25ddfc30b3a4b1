//! Threads, several devices, and the order of dropping.

use std::any::Any;
use std::thread;

use anyhow::{Result, ensure};
use mnn_core::{DeviceBuffer, PinnedBuffer, Runtime, Session};

use super::{agrees_with_the_cpu, choosing, network, on_device, random};

pub fn eight_threads_share_the_weights_and_agree_to_the_bit(runtime: &Runtime) -> Result<()> {
    let (model, inputs) = (network(24)?, [random(&[2, 3, 31, 17])]);
    let serve = || -> Result<_> {
        let mut session = runtime.session(&model, &on_device())?;
        Ok(((0..20).map(|_| session.run(&inputs)).collect::<Result<Vec<_>, _>>()?, session))
    };
    let served =
        thread::scope(|scope| [(); 8].map(|()| scope.spawn(serve)).map(|t| t.join().unwrap()));
    let (results, sessions): (Vec<_>, Vec<Session>) = served.into_iter().collect::<Result<_>>()?;
    let (arena, with_eight) = (sessions[0].report()?.arena_bytes, runtime.allocated_bytes());
    drop(sessions);

    let (alone, _session) = serve()?;
    ensure!(results.iter().all(|results| *results == alone));
    ensure!(with_eight == runtime.allocated_bytes().map(|with_one| with_one + 7 * arena));
    agrees_with_the_cpu(&model, &inputs, &alone[0])
}

/// This device is among the others, and so is open twice.
pub fn every_device_works_beside_this_one(runtime: &Runtime) -> Result<()> {
    let (model, inputs) = (network(8)?, [random(&[1, 3, 8, 8])]);
    let mut sessions = vec![runtime.session(&model, &on_device())?];
    for device in Runtime::devices() {
        sessions.push(Runtime::open(&choosing(&device))?.session(&model, &on_device())?);
    }
    sessions.iter_mut().try_for_each(|session| session.submit(&[(&inputs[0]).into()]))?;
    sessions
        .iter_mut()
        .try_for_each(|session| agrees_with_the_cpu(&model, &inputs, &session.finish()?))
}

/// Each of them is dropped last in turn, and all with a run under way.
pub fn values_drop_in_any_order(runtime: &Runtime) -> Result<()> {
    let inputs = [random(&[1, 3, 8, 8])];
    for first in 0..5 {
        let (runtime, model) = (Runtime::open(&choosing(runtime.device()))?, network(8)?);
        let mut pinned = PinnedBuffer::new(&runtime, inputs[0].len())?;
        pinned.as_mut_slice()?.copy_from_slice(inputs[0].as_f32().unwrap_or_default());
        let [mut session, mut survivor] =
            [runtime.session(&model, &on_device())?, runtime.session(&model, &on_device())?];
        for session in [&mut survivor, &mut session] {
            session.submit(&[pinned.view(inputs[0].dims())])?;
        }
        let buffer = DeviceBuffer::<f32>::new(&runtime, 1)?;
        let mut values: [Box<dyn Any + Send>; 5] = [
            Box::new(runtime),
            Box::new(model),
            Box::new(pinned),
            Box::new(session),
            Box::new(buffer),
        ];
        values.rotate_left(first);
        let [others @ .., last] = values;
        drop(others);
        agrees_with_the_cpu(&network(8)?, &inputs, &survivor.finish()?)?;
        drop(survivor);
        thread::spawn(|| drop(last)).join().expect("dropping does not panic");
    }
    Ok(())
}
