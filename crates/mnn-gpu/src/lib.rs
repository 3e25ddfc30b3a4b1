//! Host logic that the GPU backends of `mnn-core` share: which kernel variants suit a node, how
//! they are launched, and how their weights are packed.
//!
//! A backend supplies a [`Library`] of kernels in its own language and gets every creator from
//! [`register`]. This crate is an implementation detail of `mnn-core`.

#![deny(unsafe_code)]

mod activation;
mod bottleneck;
mod choices;
mod compose;
mod conv;
mod cost;
pub mod driver;
mod filter;
mod fragments;
mod global_pool;
mod launch;
mod squeeze;
mod strided;
mod window;

use std::sync::Arc;

use mnn_core_api::{Execution, Node, OpKind, Registry, Target};

pub use launch::Library;
use launch::{Gpu, Kernels};

/// Returns `None` to decline the node.
type Create = fn(&Node, &Gpu) -> Option<Box<dyn Execution>>;

const CREATORS: &[(OpKind, Create)] = &[
    (OpKind::Depthwise, window::create),
    (OpKind::DepthwiseDeconv, window::create),
    (OpKind::Pool, window::create),
    (OpKind::GlobalPool, global_pool::create),
    (OpKind::Conv, conv::create),
    (OpKind::Deconv, conv::create),
    (OpKind::Bottleneck, bottleneck::create),
    (OpKind::Squeeze, squeeze::create),
    (OpKind::Copy, strided::map::create),
    (OpKind::Concat, strided::concat::create),
    (OpKind::Elementwise, strided::map::create),
    (OpKind::Reduce, strided::reduce::create),
    (OpKind::Softmax, strided::normalize::create),
    (OpKind::Normalize, strided::normalize::create),
    (OpKind::TopK, strided::top_k::create),
    (OpKind::CumSum, strided::cumsum::create),
    (OpKind::Gather, strided::indexed::create),
    (OpKind::Scatter, strided::indexed::create),
    (OpKind::MatMul, strided::matmul::create),
    (OpKind::GridSample, strided::grid_sample::create),
    (OpKind::Resample, strided::resample::create),
];

/// Registers a creator for every GPU op, running the kernels of `library`.
pub fn register(registry: &mut Registry, library: impl Library + 'static) {
    let kernels = Arc::new(Kernels::new(library));
    for (kind, create) in CREATORS {
        let kernels = Arc::clone(&kernels);
        let create = move |node: &Node, target: &Target| {
            create(node, &Gpu::new(Arc::clone(&kernels), target.clone()))
        };
        #[allow(unsafe_code)]
        // SAFETY: the creators derive every size from the node's operands.
        unsafe {
            registry.register_kernels(kind.clone(), create);
        }
    }
}
