//! What a session takes, and the program that leads from there to its outputs.

use std::borrow::Cow;

use mnn_core_api::{DataType, Error, Result};

use super::signature::Signature;
use super::{Preprocess, checks, unpack};
use crate::program::Program;
use crate::{Config, InputInfo, Model, lower};

/// A model's inputs, as preprocessing changes them.
pub(super) struct Inputs {
    pub infos: Vec<InputInfo>,
    /// For each, whether its values decide a shape.
    pub decide_shapes: Vec<bool>,
    preprocess: Vec<(usize, Preprocess)>,
}

impl Inputs {
    pub fn new(model: &Model, outputs: &[usize], config: &Config) -> Result<Self> {
        let decide_shapes = lower::shape_inputs(model.graph(), outputs);
        let mut inputs =
            Self { infos: model.inputs().to_vec(), decide_shapes, preprocess: Vec::new() };
        for (name, steps) in &config.preprocess {
            let index = inputs.position(name)?;
            inputs.infos[index] = steps.frame(&inputs.infos[index])?;
            inputs.preprocess.push((index, steps.clone()));
        }
        Ok(inputs)
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let unknown =
            || Error::UnknownTensor { role: "input", name: name.into(), known: self.names() };
        self.infos.iter().position(|input| input.name == name).ok_or_else(unknown)
    }

    pub fn check_count(&self, given: usize) -> Result<()> {
        if given == self.infos.len() {
            return Ok(());
        }
        Err(Error::TensorCount { role: "input", expected: self.names(), given })
    }

    /// Lowers `model`, after the preprocessing and the widening of its inputs.
    pub fn program(
        &self,
        model: &Model,
        signature: &Signature,
        outputs: &[usize],
        float: DataType,
    ) -> Result<Program> {
        let shapes = signature.shapes();
        let mut graph = Cow::Borrowed(model.graph());
        for &(index, ref steps) in &self.preprocess {
            steps.prepend(graph.to_mut(), index, &self.infos[index], shapes[index].dims)?;
        }
        let mut program = lower::lower(&graph, &shapes, outputs, float).map_err(|error| {
            let mut inputs = self.infos.iter().zip(&shapes);
            inputs
                .find_map(|(input, shape)| checks::wrong_channels(input, shape.dims))
                .unwrap_or(error)
        })?;
        for (index, element) in signature.elements().enumerate() {
            unpack::prepend(&mut program, index, &self.infos[index].name, element)?;
        }
        Ok(program)
    }

    fn names(&self) -> Vec<String> {
        self.infos.iter().map(|input| input.name.clone()).collect()
    }
}
