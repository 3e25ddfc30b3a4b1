//! What the conformance suite cannot reach: other instruction sets, the op that only this backend
//! has, and misuse.

use std::cell::Cell;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use mnn_core_api::op::{Activation, Conv, DetectionPostProcess, Epilogue, Filter, Window};
use mnn_core_api::{
    Access, Bound, Command, DataType, Error, Node, Op, Operand, Region, Result, StorageId, Work,
};
use pulp::Arch;

thread_local! {
    /// Replaces the detected instruction set on this thread.
    pub(crate) static FORCED_ARCH: Cell<Option<Arch>> = const { Cell::new(None) };
}

fn dense(dims: &[usize]) -> Operand {
    Operand::dense(StorageId(0), DataType::F32, dims)
}

fn node(op: Op, inputs: &[&[usize]], outputs: &[&[usize]]) -> Node {
    let operands = |all: &[&[usize]]| all.iter().copied().map(dense).collect();
    Node::new("test", op, operands(inputs), operands(outputs))
}

fn run(node: &Node, inputs: &[Vec<f32>]) -> Result<Vec<Vec<f32>>> {
    let mut outputs: Vec<_> = node.outputs.iter().map(|view| vec![f32::NAN; view.len()]).collect();
    let reads: Vec<&[u8]> = inputs.iter().map(|values| cast_slice(values)).collect();
    let mut writes: Vec<_> = outputs.iter_mut().map(|values| cast_slice_mut(values)).collect();
    crate::evaluate(node, &reads, &mut writes)?;
    Ok(outputs)
}

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index * index % 11) as f32 - 4.0).collect()
}

fn convolution(ins: usize, outs: usize, groups: usize) -> Node {
    let conv = Conv {
        window: Window { size: [3, 3], pad: [1, 1], ..Window::POINT },
        in_channels: ins,
        out_channels: outs,
        groups,
        transposed: false,
        filter: Filter::Constant {
            weights: whole_numbers(9 * ins * outs / groups).into(),
            bias: whole_numbers(outs).into(),
        },
        gated: true,
        epilogue: Epilogue {
            first: Activation::Leaky(0.5),
            residual: true,
            last: Activation::Clamp(-500.0, 900.0),
        },
    };
    let output = [1, 5, 13, outs];
    node(Op::Conv(conv), &[&[1, 5, 13, ins], &[1, 1, 1, ins], &output], &[&output])
}

#[test]
fn every_instruction_set_gives_the_same_sums() {
    let mut others = vec![Arch::Scalar];
    #[cfg(target_arch = "x86_64")]
    others.extend(pulp::x86::V3::try_new().map(Arch::V3));

    for channels in [2, 7, 8, 19, 40, 117] {
        let product = node(Op::MatMul, &[&[29, 9], &[9, channels]], &[&[29, channels]]);
        for node in
            [convolution(channels, channels, channels), convolution(3, channels, 1), product]
        {
            let inputs: Vec<_> = node.inputs.iter().map(|view| whole_numbers(view.len())).collect();
            let best = run(&node, &inputs).unwrap();
            for &arch in &others {
                FORCED_ARCH.set(Some(arch));
                assert_eq!(run(&node, &inputs).unwrap(), best, "{arch:?} on {node:?}");
            }
            FORCED_ARCH.set(None);
        }
    }
}

#[test]
fn detection_keeps_the_best_of_overlapping_boxes() {
    let scales = [10.0, 10.0, 5.0, 5.0];
    let op = DetectionPostProcess { classes: 2, score_threshold: 0.25, iou_threshold: 0.5, scales };
    let inputs: [&[usize]; 3] = [&[1, 4, 4], &[1, 4, 3], &[4, 4]];
    let node = node(Op::DetectionPostProcess(op), &inputs, &[&[1, 3, 4], &[1, 3], &[1, 3], &[1]]);

    // The second box overlaps the first and beats it. The last has only a background score.
    let encodings = [[0.0; 4], [0.0; 4], [5.0, -5.0, 0.0, 0.0], [0.0; 4]];
    let scores = [[0.0, 0.75, 0.5], [0.0, 0.5, 0.875], [1.0, 0.5, 0.125], [1.0, 0.25, 0.0]];
    let anchors = [[1.0, 1.0, 2.0, 2.0], [1.0, 1.25, 2.0, 2.0], [8.0, 8.0, 2.0, 4.0], [20.0; 4]];
    let outputs = run(&node, &[encodings.concat(), scores.concat(), anchors.concat()]).unwrap();

    assert_eq!(outputs[0], [[0.0, 0.25, 2.0, 2.25], [8.0, 4.0, 10.0, 8.0], [0.0; 4]].concat());
    assert_eq!(outputs[1..], [vec![1.0, 0.0, 0.0], vec![0.875, 0.5, 0.0], vec![2.0]]);
}

#[test]
fn a_storage_must_reach_the_last_element_and_no_further() {
    let mut copy = node(Op::Copy, &[&[3]], &[&[3]]);
    assert_eq!(run(&copy, &[vec![1.0, 2.0, 3.0]]).unwrap(), [[1.0, 2.0, 3.0]]);
    std::assert_matches!(run(&copy, &[vec![1.0, 2.0]]), Err(Error::Node { .. }));
    std::assert_matches!(run(&copy, &[]), Err(Error::Node { .. }));
    copy.inputs[0].strides[0] = -1;
    std::assert_matches!(run(&copy, &[vec![1.0, 2.0, 3.0]]), Err(Error::Node { .. }));
}

#[test]
fn the_backend_refuses_what_it_cannot_do_safely() {
    let (backend, _) = crate::open(Some(1)).unwrap();
    std::assert_matches!(backend.allocate(usize::MAX), Err(Error::OutOfMemory { .. }));

    let (mut queue, region) =
        (backend.queue().unwrap(), Region::whole(backend.allocate(16).unwrap()));
    std::assert_matches!(queue.write(&region, &[0; 17]), Err(Error::Foreign { .. }));

    let bindings =
        [Access::Read, Access::Write].map(|access| Bound { region: region.clone(), access });
    let work = Work::Host(Arc::new(|_| Ok(())));
    let aliased = Command { work, bindings: bindings.into(), after: Vec::new() };
    // SAFETY: the step touches no memory, and there is no other queue.
    std::assert_matches!(unsafe { queue.record(&[aliased]) }, Err(Error::Foreign { .. }));
}
