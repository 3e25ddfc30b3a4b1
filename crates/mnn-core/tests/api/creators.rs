//! A user's own ops, and mistakes in their creators.

use std::sync::Arc;

use mnn_core::backend::{
    Access, Binding, Candidate, Constants, HostBuffers, Slot, Step, Target, Work,
};
use mnn_core::graph::{CustomNode, CustomOp, Operator, TensorType};
use mnn_core::op::{Custom, Node, OpKind};
use mnn_core::{DataType, Error, Execution, GraphBuilder, Runtime};

use crate::fallback::{custom_negate, host_candidate, negate, negate_kind};
use crate::mock::{Mock, cpu};
use crate::networks::{Net, checked, random_tensor};

/// The CPU backend, and a device that leaves the op to it.
fn runtimes(kind: &OpKind, candidate: &Candidate) -> [Runtime; 2] {
    [cpu(), Mock::new().open().0].map(|mut runtime| {
        let candidate = candidate.clone();
        runtime.cpu_registry_mut().register(kind.clone(), move |_: &Node, _: &Target| {
            Some(Box::new(candidate.clone()) as Box<dyn Execution>)
        });
        runtime
    })
}

#[test]
fn an_op_may_have_no_inputs() {
    let output = TensorType { dims: vec![2], dtype: DataType::F32 };
    let declaration = CustomOp::new("Ones", move |_, _| Ok(vec![output.clone()]));
    let op = Custom { type_name: "Ones".to_owned(), attributes: Default::default() };
    let mut graph = GraphBuilder::new();
    let ones = graph.node("ones", Operator::Custom(Box::new(CustomNode { declaration, op })), &[]);
    let model = graph.build(&[ones]).unwrap();

    let work = Work::Host(Arc::new(|buffers: HostBuffers<'_, '_>| {
        bytemuck::cast_slice_mut(buffers.writes[0]).fill(1f32);
        Ok(())
    }));
    let bindings = vec![Binding { slot: Slot::Output(0), access: Access::Write }];
    let candidate = Candidate { steps: vec![Step { work, bindings }], ..Default::default() };
    for runtime in runtimes(&OpKind::Custom("Ones".to_owned()), &candidate) {
        let outputs = runtime.session(&model, &checked()).unwrap().run(&[]).unwrap();
        assert_eq!(outputs[0].as_f32(), Some(&[1.0; 2][..]));
    }
}

/// Constants are shared between threads, and an input may be one.
#[test]
fn a_step_cannot_write_what_others_read_or_bind_what_is_not_there() {
    let (mut net, x) = Net::new(0, &[4]);
    let y = custom_negate(&mut net, x);
    let model = net.model(&[y]);
    for slot in [Slot::Constants(0), Slot::Input(0), Slot::Scratch(0), Slot::Output(1)] {
        let mut candidate = host_candidate("negate", negate);
        candidate.constants.push(Constants::new("table", || vec![0; 16]));
        let work = Work::Host(Arc::new(|_| Ok(())));
        let bindings = vec![Binding { slot, access: Access::Write }];
        candidate.steps.push(Step { work, bindings });
        for runtime in runtimes(&negate_kind(), &candidate) {
            let outcome =
                runtime.session(&model, &checked()).unwrap().run(&[random_tensor(0, &[4])]);
            let Err(Error::Node { node, reason }) = outcome else {
                panic!("{slot:?}: {outcome:?}")
            };
            assert!(node == "mine" && reason.contains(&format!("{slot:?}")), "{reason}");
        }
    }
}
