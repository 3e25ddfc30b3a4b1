//! Devices that fail at each call in turn, and creators that must not be trusted.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::{Context, Result, ensure};
use mnn_cli::accuracy::op_tolerance;
use mnn_core::backend::Target;
use mnn_core::op::{Node, OpKind, PoolKind};
use mnn_core::{Config, Error, Runtime, Session, Tensor};

use super::net::{Net, Problem};
use crate::restricted;
use crate::setting::{self, Setting};

fn problem(setting: &Setting) -> Result<Problem> {
    let mut net = Net::new(setting.rng("failures"));
    let values = net.random(&[1, 6, 5, 8], 2.0);
    let input = net.input(values);
    let filtered = net.depthwise(&input, 3, 1);
    let pooled = net.pool(&filtered, PoolKind::Max, 3, 2);
    net.output(&pooled);
    net.finish()
}

/// Plans and runs the problem, grows the arena for another size, and runs the problem again.
fn work(
    setting: &Setting,
    problem: &Problem,
    runtime: &Runtime,
    session: &mut Option<Session>,
) -> mnn_core::Result<Vec<Tensor>> {
    let session = match session {
        Some(session) => session,
        None => session.insert(runtime.session(&problem.model, &setting.config())?),
    };
    session.run(&problem.inputs)?;
    session.resize(&[&[2, 8, 6, 5]])?;
    session.run(&problem.inputs)
}

/// With `is_lasting`, the device stays lost. Otherwise the same session must work at the next try.
fn fail_each_call(setting: &Setting, is_lasting: bool) -> Result<()> {
    let problem = problem(setting)?;
    let check = |outputs: Vec<Tensor>| problem.check(&outputs, op_tolerance(setting.precision));
    let (runtime, faults) = restricted::wrap(&setting.runtime, setting.target().limits)?;
    check(work(setting, &problem, &runtime, &mut None)?)?;
    let calls = faults.calls();
    let compile = setting.is_gpu().then_some("compile");
    for call in
        ["queue", "allocate", "write", "record", "submit", "read"].into_iter().chain(compile)
    {
        ensure!(calls.contains(&call), "the work makes no call to `{call}`");
    }

    for (number, call) in (1..).zip(calls) {
        let fail = || {
            faults.fail(number, is_lasting);
            let mut session = None;
            let mut attempt = || work(setting, &problem, &runtime, &mut session);
            for _ in 0..if is_lasting { 2 } else { 1 } {
                let outcome = attempt();
                ensure!(matches!(outcome, Err(Error::Driver { .. })), "it gives {outcome:?}");
            }
            if !is_lasting {
                check(attempt()?)?;
            }
            drop(session);
            ensure!(faults.live_buffers() == 0, "a buffer leaks");
            Ok(())
        };
        fail().with_context(|| format!("when call {number}, `{call}`, fails"))?;
    }
    let reopened = setting::open(runtime.device().api, runtime.device().index)?;
    check(work(setting, &problem, &reopened, &mut None)?)
}

/// A creator in safe code could return the launch of a larger node.
pub fn safe_creators_launch_nothing(setting: &Setting) -> Result<()> {
    let (mut runtime, original) = (setting.runtime.clone(), setting.runtime.registry().clone());
    let create = move |node: &Node, target: &Target| original.create(node, target);
    runtime.registry_mut().register(OpKind::Pool, create);
    let outcome = work(setting, &problem(setting)?, &runtime, &mut None);
    let is_refused = outcome.as_ref().is_err_and(|it| it.to_string().contains("register_kernels"));
    ensure!(if setting.is_gpu() { is_refused } else { outcome.is_ok() }, "it gives {outcome:?}");
    Ok(())
}

/// Mobile and integrated GPUs give a kernel with many registers fewer threads than the device has.
pub fn groups_shrink_to_what_kernels_allow(setting: &Setting) -> Result<()> {
    let problem = problem(setting)?;
    let run = |limit, fallback| {
        let (runtime, faults) = restricted::wrap(&setting.runtime, setting.target().limits)?;
        faults.kernel_group_size.store(limit, SeqCst);
        let config = Config { fallback, ..setting.config() };
        let mut session = runtime.session(&problem.model, &config)?;
        problem.check(&session.run(&problem.inputs)?, op_tolerance(setting.precision))?;
        ensure!(faults.refused_groups.load(SeqCst) > 0, "no kernel was refused");
        Ok(session.report()?.cpu_fallback)
    };
    run(64, false).context("with 64 threads")?;
    ensure!(!run(24, true)?.is_empty(), "with 24 threads, nothing fell back to the CPU");
    let refusal = run(24, false).err().and_then(|error| error.downcast::<Error>().ok());
    ensure!(
        matches!(refusal, Some(Error::GroupTooLarge { limit: 24, .. })),
        "it gives {refusal:?}"
    );
    Ok(())
}

pub fn a_failed_call_can_be_retried(setting: &Setting) -> Result<()> {
    fail_each_call(setting, false)
}

pub fn a_lost_device_is_never_a_wrong_result(setting: &Setting) -> Result<()> {
    fail_each_call(setting, true)
}
