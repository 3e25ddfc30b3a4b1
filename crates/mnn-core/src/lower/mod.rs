//! Shape inference, constant folding, and the lowering of a graph's operators to primitives.
//!
//! One pass over the nodes does all three. Each tensor is a strided view, so moving axes about
//! emits nothing, and a copy appears only where a primitive needs another order in memory. A node
//! whose inputs are all constant is lowered in the same way, but its primitives run at once.

mod blocks;
mod builder;
mod constant;
mod convolution;
mod elementwise;
mod fault;
mod gather;
mod host;
mod join;
mod needs;
mod normalize;
mod operator;
mod order;
mod pad;
mod pooling;
mod product;
mod resample;
mod reshape;
mod rows;
mod slice;
#[cfg(test)]
mod tests;
mod unfold;
mod view;

use builder::Builder;
use fault::{Fault, ensure};
use mnn_core_api::{DataType, Error, Operand, Result, Tensor};
use mnn_model::{Graph, GraphNode, Layout, Operator};
use needs::Needs;
use smallvec::SmallVec;

use crate::program::Program;

/// What lowering knows about one of the graph's inputs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputShape<'a> {
    pub dims: &'a [usize],
    /// Needed where [`shape_inputs`] says so. The program then holds for these values only.
    pub values: Option<&'a Tensor>,
}

/// One of the graph's tensors.
#[derive(Clone, Debug)]
struct Value {
    /// With the axes in the model's order, whatever their order in memory.
    view: Operand,
    layout: Layout,
}

/// The program that computes the tensors `outputs` of a valid graph, storing floats as `float`.
pub(crate) fn lower(
    graph: &Graph,
    inputs: &[InputShape<'_>],
    outputs: &[usize],
    float: DataType,
) -> Result<Program> {
    let needs = Needs::of(graph, outputs);
    let mut builder = Builder::new(float);
    let mut values: Vec<Option<Value>> = vec![None; graph.tensor_names.len()];

    let mut input_views = Vec::with_capacity(inputs.len());
    for (input, shape) in graph.inputs.iter().zip(inputs) {
        let name = &graph.tensor_names[input.tensor];
        let view = builder.dense(shape.dims, input.dtype).map_err(|fault| at(name, fault))?;
        let known = shape.values.map(|values| builder.constant(values.clone()));
        let value = Value { view: known.unwrap_or_else(|| view.clone()), layout: input.layout };
        values[input.tensor] = Some(value);
        input_views.push(view);
    }

    for node in graph.nodes.iter().filter(|node| needs.node(node)) {
        builder.start(node.name.clone(), needs.image(node));
        let results = lower_node(&mut builder, node, &values);
        for (&tensor, value) in node.outputs.iter().zip(results.map_err(|e| at(&node.name, e))?) {
            values[tensor] = Some(value);
        }
    }

    let mut output_views = Vec::with_capacity(outputs.len());
    for &tensor in outputs {
        let name = graph.tensor_names[tensor].as_str();
        builder.start(name.into(), false);
        let view = written(&values, tensor)
            .and_then(|Value { view, .. }| builder.folding(&[view], |b| b.plain(view)));
        output_views.push(view.map_err(|fault| at(name, fault))?);
    }
    Ok(builder.finish(input_views, output_views))
}

/// For each input of the graph, whether its values determine a shape on the way to `outputs`.
pub(crate) fn shape_inputs(graph: &Graph, outputs: &[usize]) -> Vec<bool> {
    let needs = Needs::of(graph, outputs);
    graph.inputs.iter().map(|input| needs.values(input.tensor)).collect()
}

fn at(node: &str, fault: Fault) -> Error {
    Error::Node { node: node.to_owned(), reason: fault.to_string() }
}

fn written(values: &[Option<Value>], tensor: usize) -> fault::Result<&Value> {
    values[tensor].as_ref().ok_or_else(|| Fault::Invalid("no node writes the tensor".to_owned()))
}

fn lower_node(
    builder: &mut Builder,
    node: &GraphNode,
    values: &[Option<Value>],
) -> fault::Result<impl Iterator<Item = Value> + use<>> {
    let inputs = node.inputs.iter().map(|&tensor| written(values, tensor));
    let inputs: SmallVec<&Value, 4> = inputs.collect::<fault::Result<_>>()?;
    let views: SmallVec<&Operand, 4> = inputs.iter().map(|input| &input.view).collect();
    let lower = |builder: &mut Builder| builder.operator(node, &inputs, &views);
    let results =
        if is_foldable(&node.op) { builder.folding(&views, lower)? } else { lower(builder)? };

    let (made, wanted) = (results.len(), node.outputs.len());
    ensure!(made >= wanted, "it makes {made} tensors, but the model expects {wanted}");
    results.iter().try_for_each(|view| view::check_dims(&view.dims))?;
    let layouts: SmallVec<Layout, 4> =
        (0..wanted).map(|output| operator::layout(&node.op, &inputs, output)).collect();
    Ok(results.into_iter().zip(layouts).map(|(view, layout)| Value { view, layout }))
}

/// Whether the host can run the operator, in a time that the sizes of its tensors bound.
fn is_foldable(op: &Operator) -> bool {
    !matches!(
        op,
        Operator::Convolution(_)
            | Operator::Pooling(_)
            | Operator::Pooling3d(_)
            | Operator::MatMul { .. }
            | Operator::DetectionPostProcess { .. }
            | Operator::Custom(_)
    )
}
