//! Nodes that the device declines.

use std::sync::Arc;

use mnn_core::backend::{Access, Binding, Candidate, HostBuffers, Slot, Step, Target, Work};
use mnn_core::graph::{CustomNode, CustomOp, Operator};
use mnn_core::op::{Custom, Node, OpKind};
use mnn_core::{Config, Error, Execution, Model, Precision, Registry, Value};

use crate::fusion::random_model;
use crate::mock::{Mock, cpu};
use crate::networks::{Net, assert_close, block, checked, image, run};

/// A candidate whose one step is `work`, from input 0 to output 0.
pub fn host_candidate(
    name: &str,
    work: impl Fn(&[f32], &mut [f32]) + Send + Sync + 'static,
) -> Candidate {
    let work = Work::Host(Arc::new(move |buffers: HostBuffers<'_, '_>| {
        work(bytemuck::cast_slice(buffers.reads[0]), bytemuck::cast_slice_mut(buffers.writes[0]));
        Ok(())
    }));
    let bindings = vec![
        Binding { slot: Slot::Input(0), access: Access::Read },
        Binding { slot: Slot::Output(0), access: Access::Write },
    ];
    Candidate { name: name.to_owned(), steps: vec![Step { work, bindings }], ..Default::default() }
}

pub fn negate(input: &[f32], output: &mut [f32]) {
    output.iter_mut().zip(input).for_each(|(y, x)| *y = -x);
}

pub fn negate_kind() -> OpKind {
    OpKind::Custom("Negate".to_owned())
}

/// Adds a node of the user's own op.
pub fn custom_negate(net: &mut Net, x: Value) -> Value {
    let declaration = CustomOp::new("Negate", |_, inputs| Ok(inputs.to_vec()));
    let op = Custom { type_name: "Negate".to_owned(), attributes: Default::default() };
    net.node("mine", Operator::Custom(Box::new(CustomNode { declaration, op })), &[x])
}

fn around(middle: impl FnOnce(&mut Net, Value) -> Value) -> Model {
    let (mut net, x) = Net::new(0, &[1, 3, 5, 5]);
    let x = net.dense(x, 3, 3, 6);
    let x = middle(&mut net, x);
    let x = net.depthwise(x, 6);
    net.model(&[x])
}

#[test]
fn a_users_op_runs_on_the_cpu_unless_that_is_forbidden() {
    let model = around(custom_negate);
    let (mut runtime, _) = Mock::new().open();
    let failure = |runtime: &mnn_core::Runtime, config: &Config| {
        runtime.session(&model, config).unwrap().run(&image(5)).unwrap_err()
    };
    assert!(
        matches!(failure(&runtime, &checked()), Error::NoCreator { node, .. } if node == "mine")
    );

    runtime.cpu_registry_mut().register(negate_kind(), |_: &Node, _: &Target| {
        Some(Box::new(host_candidate("negate", negate)) as Box<dyn Execution>)
    });
    let (actual, report) = run(&runtime, &model, &checked());
    let built_in = around(|net, x| net.unary(mnn_core::op::UnaryOp::Neg, x));
    assert_close(&actual, &run(&cpu(), &built_in, &checked()).0, 1e-6);
    assert_eq!(report.cpu_fallback, ["mine"]);

    let strict = Config { fallback: false, ..checked() };
    std::assert_matches!(failure(&runtime, &strict), Error::Fallback { node, .. } if node == "mine");
}

#[test]
fn half_tensors_are_widened_and_narrowed() {
    let mut mock = Mock::new();
    mock.limits.half_storage = true;
    mock.registry = Registry::default();
    let config = Config { precision: Precision::F16, ..checked() };
    let (actual, report) = run(&mock.open().0, &block(), &config);
    let (expected, _) = run(&cpu(), &block(), &config);
    assert_close(&actual, &expected, 1e-2);
    assert_ne!(actual, expected, "the CPU backend stores f32");
    assert_eq!((report.dispatches, report.cpu_fallback.len()), (0, report.nodes.len()));
}

#[test]
fn a_declined_node_keeps_the_rest_of_its_output() {
    let mut mock = Mock::new();
    mock.registry.remove(&OpKind::Copy);
    let (cpu, runtime) = (cpu(), mock.open().0);
    for model in (0..100).map(random_model) {
        assert_close(&run(&runtime, &model, &checked()).0, &run(&cpu, &model, &checked()).0, 1e-4);
    }
}
