//! The speed of a plain copy, which memory-bound kernels are judged against.

use std::time::Duration;

use mnn_core_api::{
    Api, DataType, Error, Node, Op, Operand, Precision, Result, StorageId, Tuning, VECTOR_BYTES,
};

use super::bench::{Bench, set_bytes};
use crate::runtime::Engine;

/// The bytes per second, read plus written, of the device's fastest dense copy.
pub(crate) fn copy_bandwidth(engine: &Engine) -> Result<f64> {
    let device = engine.backend.device();
    let on_cpu = device.software || device.api == Api::Cpu;
    let limits = engine.backend.limits();
    let limit = limits.max_binding_bytes.min(limits.max_buffer_bytes);
    let bytes = limit.min(if on_cpu { 128 << 20 } else { 1 << 30 }) / VECTOR_BYTES * VECTOR_BYTES;

    let dims = [bytes / DataType::F32.size()];
    let dense = |storage| vec![Operand::dense(StorageId(storage), DataType::F32, &dims)];
    let node = Node::new("copy", Op::Copy, dense(0), dense(1));
    let Some(execution) = engine.registry.create(&node, &engine.target(Precision::F32, false))
    else {
        return Err(Error::NoCreator { node: node.name.to_string(), kind: "Copy".to_owned() });
    };

    let mut queue = engine.backend.queue()?;
    let mut bench = Bench::new(engine, &mut *queue, None);
    let sets = bench.sets(&node, 1)?;
    let mut fastest = Duration::MAX;
    for candidate in execution.candidates(Tuning::Wide) {
        fastest = fastest.min(bench.launch_time(&sets, &candidate)?);
    }
    Ok(set_bytes(&node) as f64 / fastest.as_secs_f64())
}
