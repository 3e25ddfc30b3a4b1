//! Finds the first node at which a device's results leave those of the CPU backend in f32.

use half::f16;
use mnn_core::graph::Operator;
use mnn_core::{Config, Model, Precision, Result, Runtime, Tensor};
use serde::Serialize;

use crate::accuracy;

/// Two runs of a model that should agree.
#[derive(Clone, Copy, Debug)]
pub struct Comparison<'a> {
    /// What runs.
    pub model: &'a Model,
    /// One per input of the model.
    pub inputs: &'a [Tensor],
    /// The device under test.
    pub runtime: &'a Runtime,
    /// Its settings. The comparison sets [`Config::outputs`] itself.
    pub config: &'a Config,
    /// The device that is trusted. It runs in f32, without fusion.
    pub reference: &'a Runtime,
    /// The largest [relative error](accuracy::relative_error) at which two tensors agree.
    pub tolerance: f32,
}

/// How one tensor compares.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The node that writes it.
    pub node: String,
    /// Its name.
    pub tensor: String,
    /// Its dims.
    pub dims: Vec<usize>,
    /// Its [relative error](accuracy::relative_error); infinite if integers differ.
    pub error: f32,
    /// The largest finite absolute value of the reference, if that holds floats.
    pub magnitude: Option<f32>,
    /// The verdict.
    pub status: Status,
}

/// The verdict on a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Its error is within the tolerance.
    Agrees,
    /// Its error is not.
    Diverges,
    /// It is stored as f16, but its true values are beyond that range.
    Saturates,
}

impl Comparison<'_> {
    /// Compares every computed tensor, in the order of the graph.
    ///
    /// A tensor that is asked for cannot be fused away, so this does not test fused kernels.
    /// [`Comparison::outputs`] does.
    pub fn layers(&self) -> Result<Vec<Difference>> {
        let nodes = self.model.graph().nodes.iter();
        let computed = nodes.filter(|node| !matches!(node.op, Operator::Constant(..)));
        self.tensors(&computed.flat_map(|node| node.outputs.clone()).collect::<Vec<_>>())
    }

    /// Compares the model's outputs, planned as in any run.
    pub fn outputs(&self) -> Result<Vec<Difference>> {
        self.tensors(&self.model.graph().outputs)
    }

    fn tensors(&self, tensors: &[usize]) -> Result<Vec<Difference>> {
        let graph = self.model.graph();
        let mut writers: Vec<&str> = graph.tensor_names.iter().map(String::as_str).collect();
        for node in &graph.nodes {
            node.outputs.iter().for_each(|&tensor| writers[tensor] = &node.name);
        }
        let outputs: Vec<_> = tensors.iter().map(|&t| graph.tensor_names[t].clone()).collect();
        let run = |runtime: &Runtime, config: Config| {
            let config = Config { outputs: outputs.clone(), ..config };
            runtime.session(self.model, &config)?.run(self.inputs)
        };
        let actual = run(self.runtime, self.config.clone())?;
        let expected = run(self.reference, Config { fusion: false, ..Config::default() })?;

        let is_half =
            self.config.precision == Precision::F16 && self.runtime.backend().limits().half_storage;
        let difference = |(&tensor, (actual, expected)): (&usize, (&Tensor, &Tensor))| {
            let error = error(actual, expected);
            let magnitude = expected.as_f32().map(accuracy::magnitude);
            let status = match magnitude {
                Some(most) if is_half && most > f16::MAX.to_f32() && error > 0.0 => {
                    Status::Saturates
                }
                _ if error > self.tolerance => Status::Diverges,
                _ => Status::Agrees,
            };
            let (node, tensor) = (writers[tensor].into(), graph.tensor_names[tensor].clone());
            Difference { node, tensor, dims: expected.dims().into(), error, magnitude, status }
        };
        Ok(tensors.iter().zip(actual.iter().zip(&expected)).map(difference).collect())
    }
}

/// A NaN that the reference has too is no fault of the device: random input can cause one.
fn error(actual: &Tensor, expected: &Tensor) -> f32 {
    match (accuracy::tensor_error(actual, expected), actual.as_f32().zip(expected.as_f32())) {
        (Ok(f32::INFINITY), Some((actual, expected))) => {
            let numbers = actual.iter().zip(expected).filter(|(a, e)| !(a.is_nan() && e.is_nan()));
            let (actual, expected): (Vec<f32>, Vec<f32>) = numbers.unzip();
            accuracy::relative_error(&actual, &expected)
        }
        (error, _) => error.unwrap_or(f32::INFINITY),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_nan_on_both_sides_is_left_out() {
        let tensor = |values: [f32; 2]| Tensor::new([2], values.to_vec()).unwrap();
        let expected = tensor([f32::NAN, 4.0]);
        assert_eq!(error(&tensor([f32::NAN, 5.0]), &expected), 0.25);
        assert_eq!(error(&tensor([0.0, 4.0]), &expected), f32::INFINITY);
        assert_eq!(error(&tensor([f32::NAN; 2]), &expected), f32::INFINITY);
    }
}
