//! Random networks through the public API: fused, unfused and with each candidate forced.

mod blocks;
mod failures;
mod fallback;
mod forcing;
mod net;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mnn_cli::accuracy::op_tolerance;
use mnn_core::op::{Activation, PoolKind};
use mnn_core::{Config, DataType, Runtime, RuntimeConfig, Tensor, Tuning};

use self::blocks::{BLOCKS, Block, WIDTHS};
use self::forcing::Forcing;
use self::net::{Net, Problem};
use crate::Check;
use crate::array::Array;
use crate::setting::Setting;

/// The networks per kind of block. The first few are that block alone.
const NETWORKS: usize = 8;
const SINGLE_BLOCKS: usize = 4;

pub fn checks(setting: &Arc<Setting>) -> Vec<Check> {
    let (mut checks, is_minimal) = (Vec::new(), setting.unrestricted.is_some());
    for (name, block) in BLOCKS {
        checks.push(Check::new(setting, &format!("graphs/{name}"), move |setting| {
            (0..NETWORKS).try_for_each(|number| {
                let problem = network(setting, name, block, number)?;
                let force = number < SINGLE_BLOCKS && !is_minimal && setting.forces_all(number);
                agrees(setting, &problem, force).with_context(|| format!("network {number}"))
            })
        }));
    }
    if is_minimal {
        return checks;
    }
    checks.extend([
        Check::new(setting, "graphs/safe-creators", failures::safe_creators_launch_nothing),
        Check::new(setting, "graphs/failed-calls", failures::a_failed_call_can_be_retried),
        Check::new(setting, "graphs/lost-device", failures::a_lost_device_is_never_a_wrong_result),
        Check::new(setting, "graphs/repeats-give-the-same-bits", repeats_give_the_same_bits),
        Check::new(
            setting,
            "graphs/nan-survives-clamps-and-maxima",
            nan_survives_clamps_and_maxima,
        ),
        Check::new(
            setting,
            "graphs/a-large-mean-does-not-overflow",
            a_large_mean_does_not_overflow,
        ),
        Check::new(setting, "graphs/a-mask-is-stored-narrowly", a_mask_is_stored_narrowly),
        Check::new(setting, "graphs/user-op-runs-on-the-cpu", fallback::user_op_runs_on_the_cpu),
    ]);
    // Tuning would make a software driver compile each kernel at many group sizes.
    if !setting.runtime.device().software {
        checks.push(Check::new(setting, "graphs/tuning-keeps-the-answer", tuning_keeps_the_answer));
    }
    if setting.is_gpu() {
        let check = failures::groups_shrink_to_what_kernels_allow;
        checks.push(Check::new(setting, "graphs/small-groups", check));
    } else {
        checks.push(Check::new(
            setting,
            "graphs/threads-give-the-same-bits",
            threads_give_the_same_bits,
        ));
    }
    checks
}

/// `block`, alone or followed by two others.
fn network(setting: &Setting, name: &str, block: Block, number: usize) -> Result<Problem> {
    let mut net = Net::new(setting.rng(&format!("{name} {number}")));
    let [height, width] = net.pick(&[[7, 7], [14, 14], [5, 19], [23, 17], [1, 9]]);
    let dims = [net.pick(&[1, 1, 2, 3]), height, width, net.pick(&WIDTHS)];
    let values = net.random(&dims, 2.0);
    let input = net.input(values);
    let mut x = block(&mut net, &input);
    for _ in 0..if number < SINGLE_BLOCKS { 0 } else { 2 } {
        x = net.pick(&BLOCKS).1(&mut net, &x);
    }
    net.output(&x);
    net.finish()
}

/// Every block in a row, each an output, on an image that is large enough to be split up.
fn deep_network(setting: &Setting) -> Result<Problem> {
    let mut net = Net::new(setting.rng("deep"));
    let values = net.random(&[2, 45, 51, 24], 2.0);
    let input = net.input(values);
    BLOCKS.iter().fold(input, |x, (_, block)| {
        let y = block(&mut net, &x);
        net.output(&y);
        y
    });
    net.finish()
}

fn run(runtime: &Runtime, problem: &Problem, config: &Config) -> Result<Vec<Tensor>> {
    Ok(runtime.session(&problem.model, config)?.run(&problem.inputs)?)
}

fn agrees(setting: &Setting, problem: &Problem, force: bool) -> Result<()> {
    let check = |runtime: &Runtime, fusion| {
        let mut session =
            runtime.session(&problem.model, &Config { fusion, ..setting.config() })?;
        let outputs = session.run(&problem.inputs)?;
        let nodes = session.report()?.nodes;
        let plan = nodes
            .iter()
            .map(|node| format!("  {} {:?}: {}\n", node.name, node.dims, node.candidate));
        (problem.check(&outputs, op_tolerance(setting.precision)))
            .with_context(|| format!("as the plan\n{}", plan.collect::<String>()))
    };
    check(&setting.runtime, false).context("unfused")?;
    check(&setting.runtime, true).context("fused")?;

    let (forcing, mut round) = (Forcing::default(), 0);
    while force && (round == 0 || round < forcing.rounds()) {
        check(&forcing.runtime(&setting.runtime, round), true).context("with candidates forced")?;
        round += 1;
    }
    Ok(())
}

fn same_bits(a: &[Tensor], b: &[Tensor]) -> bool {
    a.iter().map(Tensor::bytes).eq(b.iter().map(Tensor::bytes))
}

fn repeats_give_the_same_bits(setting: &Setting) -> Result<()> {
    let is_quick = setting.is_gpu() && !setting.runtime.device().software;
    let problem = deep_network(setting)?;
    let first = run(&setting.runtime, &problem, &setting.config())?;
    problem.check(&first, op_tolerance(setting.precision))?;
    let mut session =
        setting.runtime.session(&problem.model, &Config { poison: false, ..setting.config() })?;
    for repeat in 0..if is_quick { 1000 } else { 5 } {
        ensure!(same_bits(&session.run(&problem.inputs)?, &first), "repeat {repeat} differs");
    }
    Ok(())
}

fn threads_give_the_same_bits(setting: &Setting) -> Result<()> {
    let problem = deep_network(setting)?;
    let with_threads = |threads| {
        let api = Some(setting.runtime.device().api);
        let config = RuntimeConfig { api, threads: Some(threads), ..RuntimeConfig::default() };
        run(&Runtime::open(&config)?, &problem, &setting.config())
    };
    let alone = with_threads(1)?;
    for threads in [2, 3, 16] {
        ensure!(same_bits(&with_threads(threads)?, &alone), "{threads} threads differ from one");
    }
    Ok(())
}

fn tuning_keeps_the_answer(setting: &Setting) -> Result<()> {
    // A runtime of its own keeps the results from steering the other trials.
    let (backend, registry) =
        (setting.runtime.backend().clone(), setting.runtime.registry().clone());
    let runtime = Runtime::with_backend(backend, registry, &RuntimeConfig::default())?;
    let problem = deep_network(setting)?;
    let outputs = run(&runtime, &problem, &Config { tuning: Tuning::Fast, ..setting.config() })?;
    problem.check(&outputs, op_tolerance(setting.precision))
}

fn nan_survives_clamps_and_maxima(setting: &Setting) -> Result<()> {
    let mut net = Net::new(setting.rng("nan"));
    let mut values = net.random(&[2, 19, 21, 8], 2.0);
    for (index, special) in [([0, 3, 3, 1], f64::NAN), ([1, 15, 2, 7], f64::INFINITY)] {
        let position = values.position(&index);
        values.values[position] = special;
    }
    let input = net.input(values);
    let wide = net.pointwise(&input, 24);
    let wide = net.activate(&wide, Activation::RELU6);
    let filtered = net.depthwise(&wide, 3, 1);
    let filtered = net.activate(&filtered, Activation::RELU);
    let narrow = net.pointwise(&filtered, 8);
    let sum = net.add(&narrow, &input);
    let pooled = net.pool(&sum, PoolKind::Max, 3, 2);
    let maxima = net.global_pool(&input, PoolKind::Max);
    net.output(&pooled);
    net.output(&maxima);
    agrees(setting, &net.finish()?, true)
}

fn a_mask_is_stored_narrowly(setting: &Setting) -> Result<()> {
    let (pixels, target) = (2 * 33 * 31, setting.target());
    let mut net = Net::new(setting.rng("mask"));
    let values = net.random(&[2, 33, 31, 3], 2.0);
    let input = net.input(values);
    let mask = net.conv(&input, 2, 3, 1);
    net.output(&mask);
    let problem = net.finish()?;
    agrees(setting, &problem, true)?;

    if target.float == DataType::F16 && target.limits.unaligned_pixels && !target.prefer_images {
        let mut session = setting.runtime.session(&problem.model, &setting.config())?;
        session.run(&problem.inputs)?;
        // The input and the output in f32, and the mask at 8 bytes a pixel rather than 16.
        let live = session.report()?.peak_live_bytes;
        ensure!(live < pixels * (12 + 8 + 12), "{live} bytes are live for {pixels} pixels");
    }
    Ok(())
}

fn a_large_mean_does_not_overflow(setting: &Setting) -> Result<()> {
    let mut net = Net::new(setting.rng("mean"));
    let input = net.input(Array::from_fn(&[1, 512, 512, 1], |_| 60_000.0));
    let mean = net.global_pool(&input, PoolKind::Average);
    net.output(&mean);
    let problem = net.finish()?;
    problem.check(&run(&setting.runtime, &problem, &setting.config())?, 1e-5)
}
