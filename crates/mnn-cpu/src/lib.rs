//! The CPU backend of mnn-core: the default without a GPU, and the home of ops that a GPU declines.
//!
//! It stores f32 whatever the session's precision, and picks AVX-512, AVX2 or NEON at run time.
//! Its results do not depend on the number of threads.

mod activation;
mod backend;
mod conv;
mod creator;
mod detection;
mod elementwise;
mod epilogue;
mod gemm;
mod indexing;
mod matmul;
mod microkernels;
mod operands;
mod parallel;
mod pool;
mod reduce;
mod rows;
mod sampling;
mod simd;
#[cfg(test)]
mod tests;
mod view;

use std::sync::Arc;

use mnn_core_api::{Api, Backend, DeviceInfo, Node, Op, Registry, Result};

use crate::backend::CpuBackend;
use crate::conv::Convolution;
use crate::microkernels::Microkernels;
use crate::operands::{Operands, refuse};

/// Describes the host's CPU.
pub fn device() -> DeviceInfo {
    let bits = Microkernels::detect().lanes * 32;
    DeviceInfo {
        api: Api::Cpu,
        index: 0,
        name: format!("{} CPU with {bits}-bit vectors", std::env::consts::ARCH),
        driver: concat!("mnn-cpu ", env!("CARGO_PKG_VERSION")).into(),
        software: false,
    }
}

/// Opens the backend, with a creator for every built-in op but the fusions that only GPUs gain by.
///
/// It starts a pool of `threads` threads, by default one per core, which its queues share.
pub fn open(threads: Option<usize>) -> Result<(Arc<dyn Backend>, Registry)> {
    Ok((Arc::new(CpuBackend::new(threads)?), creator::registry()))
}

/// Runs one node at once on host memory, given the whole storage of each operand.
///
/// A storage must be aligned for its elements, and need only reach the operand's last element. The
/// call starts no thread, though it shares large ops with the rayon pool that it is made from.
pub fn evaluate(node: &Node, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) -> Result<()> {
    let operands = Operands::new(node, inputs, outputs);
    match &node.op {
        Op::Conv(conv) => {
            let convolution = Convolution::new(conv, node)
                .ok_or_else(|| refuse(node, "an operand is not laid out as an image"))?;
            let mut filter = vec![0.0; convolution.packed_len()];
            convolution.pack(&operands, &mut filter)?;
            convolution.run(operands, &filter)
        }
        Op::Pool(pool) => pool::pool(*pool, operands),
        Op::GlobalPool(kind) => pool::global_pool(*kind, operands),
        Op::Copy => elementwise::copy(operands),
        Op::Elementwise(chain) => elementwise::chain(&chain.stages, operands),
        Op::Reduce(reduce) => reduce::reduce(*reduce, operands),
        Op::Softmax => rows::softmax(operands),
        Op::Normalize(normalize) => rows::normalize(*normalize, operands),
        Op::TopK(top_k) => rows::top_k(*top_k, operands),
        Op::CumSum(cumsum) => rows::cumsum(*cumsum, operands),
        Op::Gather => indexing::gather(operands),
        Op::Scatter => indexing::scatter(operands),
        Op::MatMul => matmul::matmul(operands),
        Op::Resample(resample) => sampling::resample(resample, operands),
        Op::GridSample(sample) => sampling::grid_sample(*sample, operands),
        Op::DetectionPostProcess(op) => detection::post_process(*op, operands),
        _ => Err(refuse(node, "the CPU backend does not implement its op")),
    }
}
