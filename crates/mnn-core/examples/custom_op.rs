//! Adds an op, `Cube`, with an OpenCL kernel of its own and a CPU version for every other device.
//!
//! Run it with `--features opencl` to use the kernel.

use std::sync::Arc;

use mnn_core::backend::{
    Access, Binding, Candidate, Code, Dispatch, Fingerprint, HostBuffers, Kernel, Slot, Step,
    Target, Work,
};
use mnn_core::graph::{CustomNode, CustomOp, Operator, TensorType};
use mnn_core::op::{Custom, Node, OpKind};
use mnn_core::{Api, Config, DataType, Execution, GraphBuilder, Runtime, RuntimeConfig, Tensor};

const GROUP_SIZE: u32 = 64;

const SOURCE: &str = "
typedef struct { uint len; } Params;

kernel void entry(global uchar* input, ulong input_offset,
                  global uchar* output, ulong output_offset, Params params) {
    uint i = get_global_id(0);
    if (i >= params.len) return;
    float x = ((global float*)(input + input_offset))[i];
    ((global float*)(output + output_offset))[i] = x * x * x;
}";

fn main() -> mnn_core::Result<()> {
    // To load a file that has such nodes, put the declaration in `LoadOptions::custom_ops`.
    let declaration = CustomOp::new("Cube", |_, inputs| match inputs {
        [input @ TensorType { dtype: DataType::F32, .. }] => Ok(vec![input.clone()]),
        _ => Err("it takes one float tensor".to_owned()),
    });
    let op = Custom { type_name: "Cube".to_owned(), attributes: Default::default() };
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &[3]);
    let y = graph.node("y", Operator::Custom(Box::new(CustomNode { declaration, op })), &[x]);
    let model = graph.build(&[y])?;

    let opencl = RuntimeConfig { api: Some(Api::OpenCl), ..Default::default() };
    let mut runtime = Runtime::open(&opencl).or_else(|_| Runtime::new())?;
    let kind = OpKind::Custom("Cube".to_owned());
    runtime.cpu_registry_mut().register(kind.clone(), on_cpu);
    if runtime.device().api == Api::OpenCl {
        // SAFETY: it sizes the launch by the node that it is given.
        unsafe { runtime.registry_mut().register_kernels(kind, on_opencl) };
    }

    let mut session = runtime.session(&model, &Config::default())?;
    let outputs = session.run(&[Tensor::new([3], vec![1.0, 2.0, 3.0])?])?;
    assert_eq!(outputs[0].as_f32(), Some(&[1.0, 8.0, 27.0][..]));
    println!("{:?} on {}", outputs[0], runtime.device().api);
    Ok(())
}

fn on_cpu(node: &Node, _: &Target) -> Option<Box<dyn Execution>> {
    let len = node.outputs[0].len();
    one_step(Work::Host(Arc::new(move |buffers: HostBuffers<'_, '_>| {
        let input: &[f32] = bytemuck::cast_slice(buffers.reads[0]);
        let output: &mut [f32] = bytemuck::cast_slice_mut(buffers.writes[0]);
        output.iter_mut().zip(&input[..len]).for_each(|(y, x)| *y = x * x * x);
        Ok(())
    })))
}

fn on_opencl(node: &Node, _: &Target) -> Option<Box<dyn Execution>> {
    // Declining sends the node to the CPU backend.
    let ([input], [output]) = (&node.inputs[..], &node.outputs[..]) else { return None };
    if input.dims != output.dims || [input.dtype, output.dtype] != [DataType::F32; 2] {
        return None;
    }
    let len = u32::try_from(output.len()).ok()?;
    let kernel = Kernel::new("cube", Fingerprint::of(SOURCE), || Code::OpenCl(SOURCE.to_owned()));
    let (groups, params) = (len.div_ceil(GROUP_SIZE), len.to_ne_bytes().to_vec());
    // SAFETY: the kernel takes these two bindings and `len`, and touches only the first `len`
    // floats of each. A custom op's operands are dense, and both have that many.
    one_step(Work::Dispatch(unsafe { Dispatch::new(kernel, groups, GROUP_SIZE, 0, params) }))
}

fn one_step(work: Work) -> Option<Box<dyn Execution>> {
    let bindings = vec![
        Binding { slot: Slot::Input(0), access: Access::Read },
        Binding { slot: Slot::Output(0), access: Access::Write },
    ];
    let steps = vec![Step { work, bindings }];
    Some(Box::new(Candidate { name: "cube".to_owned(), steps, ..Default::default() }))
}
