//! The promises of sessions that depend on a driver, on every device and the CPU.

mod cache;
mod large;
mod memory;
mod sharing;
mod tensors;

#[cfg(feature = "cuda")]
#[path = "../../../crates/mnn-core/examples/cuda_stream.rs"]
mod cuda_stream;
#[cfg(feature = "opencl")]
#[path = "../../../crates/mnn-core/examples/opencl_handles.rs"]
mod opencl_handles;
#[cfg(feature = "vulkan")]
#[path = "../../../crates/mnn-core/examples/vulkan_handles.rs"]
mod vulkan_handles;

use anyhow::{Result, ensure};
use libtest_mimic::Trial;
use mnn_core::graph::{Convolution, Padding};
use mnn_core::op::PoolKind;
use mnn_core::{Api, Config, DeviceInfo, GraphBuilder, Model, Runtime, RuntimeConfig, Tensor};

type Check = (&'static str, fn(&Runtime) -> Result<()>);
type Example = fn() -> Result<(), Box<dyn std::error::Error>>;

const EVERY_DEVICE: &[Check] = checks![
    memory::a_steady_run_allocates_nothing,
    memory::a_thousand_sessions_leak_nothing,
    sharing::eight_threads_share_the_weights_and_agree_to_the_bit,
    sharing::every_device_works_beside_this_one,
    sharing::values_drop_in_any_order,
    tensors::inputs_are_the_same_from_every_place,
    tensors::buffers_that_do_not_suit_are_refused,
    large::a_batch_passes_a_binding,
    large::one_photo_passes_a_binding,
    large::a_signal_passes_a_binding_and_a_grid,
    large::a_tensor_beyond_the_index_range_is_refused,
];
const BINARIES: &[Check] = checks![cache::kernels_are_compiled_once_and_damage_is_repaired];
#[cfg(feature = "cuda")]
const CUDA: &[Check] = checks![
    memory::after_the_device_runs_out_the_earlier_size_still_runs,
    tensors::cudarc_views_work_on_any_stream_of_their_context,
];

pub fn trials(device: &DeviceInfo) -> Vec<Trial> {
    let name = |check| format!("{}:{}/sessions/{check}", device.api, device.index);
    let (special, example): (&[Check], Option<Example>) = match device.api {
        #[cfg(feature = "cuda")]
        Api::Cuda => (CUDA, Some(cuda_stream::main)),
        #[cfg(feature = "opencl")]
        Api::OpenCl => (&[], Some(opencl_handles::main)),
        #[cfg(feature = "vulkan")]
        Api::Vulkan => (&[], Some(vulkan_handles::main)),
        _ => (&[], None),
    };
    let binaries = BINARIES.iter().filter(|_| crate::gives_binaries(device.api));
    let trials = EVERY_DEVICE.iter().chain(binaries).chain(special).map(|&(check_name, check)| {
        let config = choosing(device);
        let run = move || check(&Runtime::open(&config)?);
        Trial::test(name(check_name), move || run().map_err(|error| format!("{error:#}").into()))
    });
    // An example opens its API's best device.
    let example = example.filter(|_| device.index == 0);
    let example = example.map(|main| Trial::test(name("example_of_the_api"), move || Ok(main()?)));
    trials.chain(example).collect()
}

fn choosing(device: &DeviceInfo) -> RuntimeConfig {
    RuntimeConfig { api: Some(device.api), device: Some(device.index), ..Default::default() }
}

fn on_device() -> Config {
    Config { fallback: false, ..Config::default() }
}

fn random(dims: &[usize]) -> Tensor {
    let mut random = fastrand::Rng::with_seed(dims.len() as u64);
    let values: Vec<_> = (0..dims.iter().product()).map(|_| random.f32() - 0.5).collect();
    Tensor::new(dims, values).expect("the length follows from the dims")
}

/// A dense and a depthwise convolution and a global pool, for images of 3 channels.
fn network(channels: usize) -> Result<Model> {
    let values = |len| random(&[len]).as_f32().unwrap_or_default().to_vec();
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &[1, 3, 8, 8]);
    let x = graph.conv(x, Convolution::default(), values(3 * channels), values(channels));
    let window =
        Convolution { size: [3, 3], padding: Padding::Same, groups: None, ..Default::default() };
    let x = graph.conv(x, window, values(9 * channels), values(channels));
    let x = graph.global_pool(x, PoolKind::Max);
    Ok(graph.build(&[x])?)
}

/// Checks f32 results against the CPU backend's, with the tolerance of the conformance suite.
fn agrees_with_the_cpu(model: &Model, inputs: &[Tensor], actual: &[Tensor]) -> Result<()> {
    let cpu = Runtime::open(&RuntimeConfig { api: Some(Api::Cpu), ..Default::default() })?;
    let expected = cpu.session(model, &Config::default())?.run(inputs)?;
    ensure!(actual[0].dims() == expected[0].dims());
    let [actual, expected] = [actual, &expected].map(|all| all[0].as_f32().unwrap_or_default());
    let tolerance = 1e-4 * expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    ensure!(
        tolerance > 0.0 && actual.iter().zip(expected).all(|(a, e)| (a - e).abs() <= tolerance)
    );
    Ok(())
}
