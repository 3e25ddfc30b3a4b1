//! Undoes the converter's division of a grouped convolution into a split, one convolution per
//! group and a concatenation. With narrow groups, that is dozens of launches with little to do.

use mnn_core_api::{Fingerprint, Weights};

use crate::{Convolution, Graph, GraphNode, Operator, Split, StoredFilter, limits};

/// Fewer or wider groups are faster apart, where each is a dense product that fills matrix units.
const FEWEST_GROUPS: usize = 4;
const MOST_INPUTS_PER_GROUP: usize = 32;

/// Replaces the last node of each such pattern in a valid graph. The other nodes stay, and run
/// only if their results are asked for.
pub(super) fn rejoin(graph: &mut Graph) {
    let mut producers = vec![None; graph.tensor_names.len()];
    for index in 0..graph.nodes.len() {
        let producer = |tensor: usize| producers[tensor].map(|node: usize| &graph.nodes[node]);
        if let Some((conv, input)) = grouped(&graph.nodes[index], producer) {
            let node = &mut graph.nodes[index];
            (node.op, node.inputs) = (Operator::Convolution(Box::new(conv)), vec![input]);
        }
        graph.nodes[index].outputs.iter().for_each(|&output| producers[output] = Some(index));
    }
}

/// The convolution that `concat` ends, and its input.
fn grouped<'a>(
    concat: &GraphNode,
    producer: impl Fn(usize) -> Option<&'a GraphNode>,
) -> Option<(Convolution, usize)> {
    let groups = concat.inputs.len();
    if !matches!(concat.op, Operator::Concat(1)) || groups < FEWEST_GROUPS {
        return None;
    }
    let part = |&tensor: &usize| {
        let node = producer(tensor)?;
        let Operator::Convolution(conv) = &node.op else { return None };
        let is_dense = conv.groups == Some(1) && !conv.output_shape;
        is_dense.then_some((&**conv, conv.filter.as_ref()?, node.inputs[0]))
    };
    let parts: Vec<_> = concat.inputs.iter().map(part).collect::<Option<_>>()?;
    let (first, filter, first_input) = parts[0];
    let width = filter.weights.len() / (first.out_channels * first.size[0] * first.size[1]);

    let split = producer(first_input)?;
    let Operator::Split { axis: 1, parts: Split::Cuts(cuts) } = &split.op else { return None };
    let layer = |conv: &Convolution| {
        let window = (conv.size, conv.stride, conv.dilation, conv.padding, conv.output_padding);
        (window, conv.transposed, conv.out_channels, conv.activation)
    };
    let matches = split.inputs.len() == 1
        && cuts.iter().map(|&cut| cut as usize).eq((1..groups).map(|group| group * width))
        && split.outputs.iter().eq(parts.iter().map(|(_, _, input)| input))
        && parts.iter().all(|(conv, other, _)| {
            layer(conv) == layer(first) && other.weights.len() == filter.weights.len()
        });
    let fits = filter.weights.len().saturating_mul(groups) <= limits::ELEMENTS;
    (matches && fits && width <= MOST_INPUTS_PER_GROUP).then(|| {
        let filter = Some(StoredFilter {
            weights: joined(parts.iter().map(|(_, filter, _)| filter.weights.clone()).collect()),
            bias: joined(parts.iter().map(|(_, filter, _)| filter.bias.clone()).collect()),
        });
        let out_channels = groups * first.out_channels;
        (Convolution { out_channels, groups: Some(groups), filter, ..*first }, split.inputs[0])
    })
}

fn joined(parts: Vec<Weights>) -> Weights {
    let len = parts.iter().map(Weights::len).sum();
    Weights::lazy(Fingerprint::of(&parts), len, move || {
        parts.iter().flat_map(Weights::decode).collect()
    })
}

#[cfg(test)]
mod tests {
    use mnn_core_api::DataType;

    use super::*;
    use crate::{Input, Layout};

    /// Four groups of two channels, whose weights all equal the group's number.
    fn divided() -> Graph {
        let mut graph = Graph::default();
        let tensor = graph.add_tensor("x");
        let (dtype, layout) = (DataType::F32, Layout::Nc4hw4);
        graph.inputs.push(Input { tensor, dims: vec![], dtype, layout });
        let slices: Vec<usize> = (0..4).map(|_| graph.add_tensor("slice")).collect();
        let op = Operator::Split { axis: 1, parts: Split::Cuts(vec![2, 4, 6]) };
        let (inputs, outputs) = (vec![tensor], slices.clone());
        graph.nodes.push(GraphNode { name: "split".into(), op, inputs, outputs });
        let convolve = |(group, slice): (usize, usize)| {
            let [weights, bias] = [2, 1].map(|len| vec![group as f32; len].into());
            let filter = Some(StoredFilter { weights, bias });
            let conv = Convolution { out_channels: 1, filter, ..Convolution::default() };
            graph.add_node("part", Operator::Convolution(Box::new(conv)), &[slice])
        };
        let parts: Vec<usize> = slices.into_iter().enumerate().map(convolve).collect();
        graph.outputs = vec![graph.add_node("y", Operator::Concat(1), &parts)];
        graph
    }

    fn rejoined(mut graph: Graph) -> GraphNode {
        rejoin(&mut graph);
        graph.validate().unwrap();
        graph.nodes.pop().unwrap()
    }

    #[test]
    fn equal_groups_become_one_convolution() {
        let GraphNode { op: Operator::Convolution(conv), inputs, .. } = rejoined(divided()) else {
            panic!("the groups stayed apart");
        };
        assert_eq!((inputs, conv.groups, conv.out_channels), (vec![0], Some(4), 4));
        assert_eq!(conv.filter.unwrap().weights.decode(), [0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0]);
    }

    #[test]
    fn any_difference_keeps_them_apart() {
        let changes: [fn(&mut [GraphNode]); 3] = [
            |nodes| nodes[5].inputs.swap(1, 2),
            |nodes| nodes[0].op = Operator::Split { axis: 1, parts: Split::Cuts(vec![2, 4, 7]) },
            |nodes| {
                let Operator::Convolution(conv) = &mut nodes[3].op else { unreachable!() };
                conv.dilation = [2, 2];
            },
        ];
        for change in changes {
            let mut graph = divided();
            change(&mut graph.nodes);
            std::assert_matches!(rejoined(graph).op, Operator::Concat(1));
        }
    }
}
