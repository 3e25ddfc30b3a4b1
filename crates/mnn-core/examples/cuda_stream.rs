//! Runs a model between the application's own `cudarc` buffers, in the order of its stream.

use mnn_core::op::BinaryOp;
use mnn_core::{Api, Config, GraphBuilder, OutputBuffer, Runtime, RuntimeConfig, TensorView, cuda};

const LEN: usize = 1 << 20;

/// Doubles an array ten times, and waits for the device only at the end.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &[LEN]);
    let doubled = graph.binary(BinaryOp::Add, x, x);
    let runtime = Runtime::open(&RuntimeConfig { api: Some(Api::Cuda), ..Default::default() })?;
    let mut session = runtime.session(&graph.build(&[doubled])?, &Config::default())?;

    // Any `CudaContext::new` of the same device would do.
    let stream = cuda::context(runtime.backend())?.new_stream()?;
    let mut input = stream.clone_htod(&(0..LEN).map(|i| i as f32).collect::<Vec<_>>())?;
    let mut output = stream.alloc_zeros::<f32>(LEN)?;
    for _ in 0..10 {
        session.run_into(
            &[TensorView::cuda(&[LEN], &input, &stream)],
            &mut [OutputBuffer::cuda(&mut output, &stream)],
        )?;
        stream.memcpy_dtod(&output, &mut input)?;
    }
    let result = stream.clone_dtoh(&input)?;
    stream.synchronize()?;
    assert!(result.into_iter().eq((0..LEN).map(|i| 1024.0 * i as f32)));
    Ok(())
}
