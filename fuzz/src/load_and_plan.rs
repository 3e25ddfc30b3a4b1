//! Everything between a file's bytes and a result.

use std::sync::LazyLock;

use mnn_core::{
    Api, Config, DataType, InputInfo, LoadOptions, Model, Precision, Result, Runtime,
    RuntimeConfig, Tensor,
};

use crate::idle_gpu::SMALL_GPU;

/// Larger plans are refused, which keeps the fuzzer quick.
const MEMORY_LIMIT: usize = 4 << 20;

/// Plans with more multiply-adds are made but not run.
const MOST_WORK: u64 = 1 << 22;

/// A larger file may ask for more invented weights than the heap's limit allows.
const LARGEST_WEIGHTLESS: usize = 1 << 10;

/// The size of an axis that the model leaves open.
const OPEN_AXIS: usize = 8;

/// The CPU backend, on one thread.
pub static CPU: LazyLock<Runtime> = LazyLock::new(|| {
    let config = RuntimeConfig { api: Some(Api::Cpu), threads: Some(1), ..Default::default() };
    Runtime::open(&config).expect("the CPU backend opens")
});

/// Loads `file`, plans it for a GPU and for the CPU, and runs it on the CPU if that is quick.
/// Returns whether it ran.
pub fn load_and_plan(file: &[u8]) -> Result<bool> {
    // The file serves as its own weight file, so that external data is reached too.
    let invent_weights = file.len() <= LARGEST_WEIGHTLESS;
    let options = LoadOptions { invent_weights, ..LoadOptions::default() };
    let model = Model::from_bytes_with(file, Some(file.to_vec()), &options)?;
    let closed =
        |input: &InputInfo| input.dims.iter().map(|dim| dim.unwrap_or(OPEN_AXIS)).collect();
    let dims: Vec<Vec<usize>> = model.inputs().iter().map(closed).collect();
    let dims: Vec<&[usize]> = dims.iter().map(Vec::as_slice).collect();

    let precision = [Precision::F32, Precision::F16][file.len() / 4 % 2];
    let config = Config { precision, memory_limit: Some(MEMORY_LIMIT), ..Config::default() };
    let on_gpu = SMALL_GPU.session(&model, &config)?.resize(&dims);
    let mut session = CPU.session(&model, &config)?;
    session.resize(&dims)?;
    on_gpu?;

    let is_quick = session.report()?.nodes.iter().all(|node| node.multiply_adds <= MOST_WORK)
        && dims.iter().all(|dims| dims.iter().product::<usize>() <= MEMORY_LIMIT);
    if is_quick {
        let inputs = model.inputs().iter().zip(dims).map(|(input, dims)| ramp(input.dtype, dims));
        session.run(&inputs.collect::<Result<Vec<_>>>()?)?;
    }
    Ok(is_quick)
}

/// Values of both signs, which as indexes lie inside and outside a small tensor.
fn ramp(dtype: DataType, dims: &[usize]) -> Result<Tensor> {
    let values = (-9..=9).cycle().take(dims.iter().product());
    match dtype {
        DataType::I32 => Tensor::new(dims, values.collect::<Vec<i32>>()),
        _ => Tensor::new(dims, values.map(|value| value as f32).collect::<Vec<_>>()),
    }
}
