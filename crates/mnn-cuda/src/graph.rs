//! Launches as one CUDA graph, whose edges are their dependencies.

use std::ffi::c_void;
use std::{mem, ptr};

use cudarc::driver::sys::{
    self, CUDA_KERNEL_NODE_PARAMS, CUgraph, CUgraphDependencyType, CUgraphEdgeData, CUgraphExec,
    CUgraphNode,
};
use mnn_core_api::{Access, Result};
use mnn_gpu::driver::{Driver, Launch};

use crate::context::Owned;
use crate::device::Cuda;
use crate::error::Check;
use crate::stream;

/// Lets the next kernel start once every group of this one has passed its wait.
const PROGRAMMATIC: CUgraphEdgeData = CUgraphEdgeData {
    from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
    to_port: 0,
    type_: CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
    reserved: [0; 5],
};

pub(crate) type Graph = Owned<CUgraphExec>;

/// # Safety
///
/// As for [`Stream::record`](mnn_gpu::driver::Stream::record).
pub(crate) unsafe fn instantiate(device: &Cuda, launches: &[Launch<'_, Cuda>]) -> Result<Graph> {
    let _current = device.context.enter()?;
    // SAFETY: the two calls are a pair, and an instantiated graph does not need its template.
    let template = unsafe {
        let create = |graph: &mut _| sys::cuGraphCreate(graph, 0).check("cuGraphCreate");
        Owned::create(&device.context, create, sys::cuGraphDestroy)?
    };

    let mut nodes = Vec::with_capacity(launches.len());
    let mut has_early_successor = vec![false; launches.len()];
    for launch in launches {
        // Programmatic edges form chains, as they do in streams. The driver does not document what
        // a kernel's wait covers at a join, so joins get ordinary edges.
        let early_after = match launch.after[..] {
            [only] if launch.program.starts_early && !has_early_successor[only] => Some(only),
            _ => None,
        };
        let ordinary = launch.after.iter().filter(|_| early_after.is_none());
        let ordinary: Vec<_> = ordinary.map(|&earlier| nodes[earlier]).collect();
        // SAFETY: the nodes are this graph's, and the caller vouches for the launch.
        let node = unsafe { add_kernel(device, *template, launch, &ordinary)? };
        if let Some(earlier) = early_after {
            has_early_successor[earlier] = true;
            // SAFETY: both are kernel nodes of this graph. `starts_early` means that the later one
            // waits, and that the driver has this call.
            unsafe {
                sys::cuGraphAddDependencies_v2(*template, &nodes[earlier], &node, &PROGRAMMATIC, 1)
            }
            .check("cuGraphAddDependencies")?;
        }
        nodes.push(node);
    }

    // SAFETY: the two calls are a pair, and queues keep what their work uses.
    unsafe {
        let create = |graph: &mut _| {
            sys::cuGraphInstantiateWithFlags(graph, *template, 0).check("cuGraphInstantiate")
        };
        Owned::create(&device.context, create, sys::cuGraphExecDestroy)
    }
}

/// # Safety
///
/// The context is current, `after` are nodes of `graph`, and the kernel takes these arguments.
unsafe fn add_kernel(
    device: &Cuda,
    graph: CUgraph,
    launch: &Launch<'_, Cuda>,
    after: &[CUgraphNode],
) -> Result<CUgraphNode> {
    let Launch { program, dispatch, bindings, .. } = launch;
    if bindings.iter().any(|(_, access)| matches!(access, Access::ReadImage(_))) {
        return Err(device.foreign("an image"));
    }
    if dispatch.shared_bytes() > 0 {
        program.allow_dynamic_shared_memory(device)?;
    }
    let addresses: Vec<u64> = bindings.iter().map(|(range, _)| stream::address(range)).collect();
    // An empty struct takes one byte in C++.
    let block = if dispatch.params().is_empty() { &[0] } else { dispatch.params() };
    let pointers = addresses.iter().map(|address| ptr::from_ref(address).cast());
    let mut arguments: Vec<*const c_void> = pointers.chain([block.as_ptr().cast()]).collect();

    let params = CUDA_KERNEL_NODE_PARAMS {
        func: program.function,
        gridDimX: dispatch.groups(),
        gridDimY: 1,
        gridDimZ: 1,
        blockDimX: dispatch.group_size(),
        blockDimY: 1,
        blockDimZ: 1,
        sharedMemBytes: dispatch.shared_bytes(),
        kernelParams: arguments.as_mut_ptr().cast(),
        // SAFETY: the other fields are pointers, which must be null.
        ..unsafe { mem::zeroed() }
    };
    let dependencies = if after.is_empty() { ptr::null() } else { after.as_ptr() };
    let mut node = ptr::null_mut();
    // SAFETY: the driver only reads the arguments, and copies them during the call.
    unsafe { sys::cuGraphAddKernelNode_v2(&mut node, graph, dependencies, after.len(), &params) }
        .check("cuGraphAddKernelNode")?;
    Ok(node)
}
