//! Tensors beyond Vulkan's guaranteed 128 MiB in a binding and 65,535 groups in a row.

use anyhow::{Result, ensure};
use mnn_core::graph::{Padding, Pooling};
use mnn_core::op::PoolKind;
use mnn_core::{Config, Error, GraphBuilder, Runtime};

use super::{agrees_with_the_cpu, network, on_device, random};

pub fn a_batch_passes_a_binding(runtime: &Runtime) -> Result<()> {
    let (model, inputs) = (network(48)?, [random(&[64, 3, 112, 112])]);
    let mut session = runtime.session(&model, &Config { fusion: false, ..on_device() })?;
    let outputs = session.run(&inputs)?;
    ensure!(session.report()?.peak_live_bytes > 2 * (128 << 20));
    agrees_with_the_cpu(&model, &inputs, &outputs)
}

pub fn one_photo_passes_a_binding(runtime: &Runtime) -> Result<()> {
    let (model, inputs) = (network(4)?, [random(&[1, 3, 3400, 3400])]);
    ensure!(inputs[0].bytes().len() > 128 << 20);
    agrees_with_the_cpu(&model, &inputs, &runtime.session(&model, &on_device())?.run(&inputs)?)
}

pub fn a_signal_passes_a_binding_and_a_grid(runtime: &Runtime) -> Result<()> {
    let inputs = [random(&[1, 2, 1, 19_000_000])];
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", inputs[0].dims());
    let (kind, size, stride, padding) = (PoolKind::Max, [1, 3], [1, 2], Padding::Same);
    let pooled =
        graph.pool(x, Pooling { kind, size, stride, padding, ceil: false, count_padding: false });
    let outputs = runtime.session(&graph.build(&[pooled])?, &on_device())?.run(&inputs)?;

    // With an even length, all the padding is at the end.
    let channels = inputs[0].as_f32().unwrap_or_default().chunks(19_000_000);
    let expected = channels.flat_map(|signal| {
        let window =
            |start: usize| signal[start..].iter().take(3).copied().fold(f32::MIN, f32::max);
        (0..signal.len()).step_by(2).map(window)
    });
    ensure!(outputs[0].as_f32().unwrap_or_default().iter().copied().eq(expected));
    Ok(())
}

pub fn a_tensor_beyond_the_index_range_is_refused(runtime: &Runtime) -> Result<()> {
    let mut session = runtime.session(&network(64)?, &on_device())?;
    let input = session.resize(&[&[1, 3, 1 << 15, 1 << 15]]);
    ensure!(matches!(input, Err(Error::TensorMismatch { .. })), "{input:?}");
    // The input has 3 × 2²⁶ elements, and the first convolution's result exactly 2³².
    let inner = session.resize(&[&[1, 3, 1 << 13, 1 << 13]]);
    ensure!(matches!(inner, Err(Error::Node { .. })), "{inner:?}");
    Ok(())
}
