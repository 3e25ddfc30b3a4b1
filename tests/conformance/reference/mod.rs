//! Every primitive, computed naively in f64 from its definition. It shares no code with a backend.

mod rows;
mod scalar;
mod windows;

use mnn_core::DataType;
use mnn_core::op::{Op, PoolKind};

pub use self::rows::{concat, normalize, softmax};
pub use self::scalar::activate;
pub use self::windows::{convolve, global_pool, pool, resample};
use crate::array::Array;

/// The outputs of `op`. The first has the dims of `before`, which is what a scatter starts from.
pub fn evaluate(op: &Op, inputs: &[&Array], dtypes: &[DataType], before: &Array) -> Vec<Array> {
    let (input, dims) = (inputs[0], before.dims.as_slice());
    let ints = dtypes[0] == DataType::I32;
    vec![match op {
        Op::Conv(conv) => convolve(conv, inputs, dims),
        Op::Bottleneck(block) => return windows::bottleneck(block, inputs, dims).into(),
        Op::Squeeze(block) => {
            block.layers().fold(global_pool(PoolKind::Average, input), |means, conv| {
                convolve(conv, &[&means], &[dims[0], 1, 1, conv.out_channels])
            })
        }
        Op::Pool(window) => return pool(window, input, dims).into(),
        Op::GlobalPool(kind) => global_pool(*kind, input),
        Op::Copy => input.clone(),
        Op::Concat => concat(inputs),
        Op::Elementwise(chain) => scalar::chain(chain, inputs, dtypes),
        Op::Reduce(reduce) => rows::reduce(*reduce, input, ints),
        Op::Softmax => softmax(input),
        Op::Normalize(settings) => normalize(*settings, inputs),
        Op::TopK(top_k) => return rows::top_k(*top_k, input, dims).into(),
        Op::CumSum(cumsum) => rows::cumsum(*cumsum, input),
        Op::Gather => rows::gather(input, inputs[1]),
        Op::Scatter => rows::scatter(input, inputs[1], before),
        Op::MatMul => rows::matmul(input, inputs[1], dims),
        Op::Resample(taps) => resample(taps, input, dims),
        Op::GridSample(sample) => windows::grid_sample(*sample, input, inputs[1], dims),
        other => unimplemented!("no case uses {other:?}"),
    }]
}
