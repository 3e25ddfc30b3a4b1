//! Gives the tables of a file their meaning.

mod constant;
mod convolution;
mod elementwise;
mod external;
mod groups;
mod image;
mod operator;
mod tags;

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
pub(crate) use external::External;
use flatbuffers::Verifier;
use mnn_core_api::{DataType, ModelError, Tensor, Unsupported};
use tags::Tags;

use crate::schema::{self, data_type, format};
use crate::wire::{self, Field, Parameters};
use crate::{Graph, GraphNode, Input, Layout, LoadOptions, Operator, Summary, limits, within};

/// Why a node was not translated.
enum Refusal {
    /// The op's type is one that we lack.
    UnknownType,
    /// We lack the op in this form, which completes "`<type>` …".
    Unsupported(String),
    /// The node makes no sense.
    Invalid(String),
    /// The fault is not the node's.
    Model(ModelError),
}

impl From<ModelError> for Refusal {
    fn from(error: ModelError) -> Self {
        Self::Model(error)
    }
}

type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Refuses a value of an attribute.
fn unsupported<T>(attribute: &str, value: impl std::fmt::Display) -> Result<T> {
    Err(Refusal::Unsupported(format!("with {attribute} {value}")))
}

/// A size, which the file holds as a signed number.
fn size(what: &str, value: i32) -> Result<usize> {
    usize::try_from(value).map_err(|_| Refusal::Invalid(format!("its {what} is {value}")))
}

fn pair(what: &str, height: i32, width: i32) -> Result<[usize; 2]> {
    Ok([size(what, height)?, size(what, width)?])
}

fn layout(format: i8) -> Result<Layout> {
    match format {
        format::NCHW => Ok(Layout::Nchw),
        format::NHWC => Ok(Layout::Nhwc),
        format::NC4HW4 => Ok(Layout::Nc4hw4),
        other => unsupported("data format", other),
    }
}

/// All that was learnt from a file.
#[derive(Default)]
pub(crate) struct Reading {
    pub summary: Summary,
    /// Without the unsupported nodes, and not yet validated.
    graph: Graph,
    /// The first node whose weights were invented.
    weightless: Option<String>,
}

impl Reading {
    pub fn into_graph(mut self, options: &LoadOptions) -> Result<Graph, ModelError> {
        if !self.summary.unsupported.is_empty() {
            return Err(ModelError::Unsupported(self.summary.unsupported));
        }
        self.graph.validate()?;
        groups::rejoin(&mut self.graph);
        match self.weightless {
            Some(node) if !options.invent_weights => Err(ModelError::Weightless { node }),
            _ => Ok(self.graph),
        }
    }
}

struct Reader<'a> {
    file: &'a Bytes,
    verifier: Verifier<'a, 'a>,
    external: External,
    options: &'a LoadOptions,
    /// The framework that the model was converted from.
    source: i8,
    reading: Reading,
    /// What `reading.summary.unsupported` already lists.
    listed: HashSet<String>,
    tags: Tags,
    stored_weights: usize,
    invented_weights: usize,
}

pub(crate) fn read(
    file: &Bytes,
    external: External,
    options: &LoadOptions,
) -> Result<Reading, ModelError> {
    let verifier_options = wire::verifier_options(file.len());
    let mut verifier = Verifier::new(&verifier_options, file);
    let net = schema::Net::read(file, &mut verifier, 0);
    let net = net.map_err(|error| wire::explain(error, file.len()))?;
    if net.ops.is_empty() {
        return Err(ModelError::Malformed { reason: "it holds no ops".to_owned() });
    }
    within("nodes", net.ops.len(), limits::NODES)?;
    let reader = Reader {
        file,
        verifier,
        external,
        options,
        source: net.source,
        reading: Reading::default(),
        listed: HashSet::new(),
        tags: Tags::default(),
        stored_weights: 0,
        invented_weights: 0,
    };
    reader.net(net)
}

impl Reader<'_> {
    fn net(mut self, mut net: schema::Net) -> Result<Reading, ModelError> {
        self.reading.graph.outputs = outputs(&net)?;
        self.reading.graph.tensor_names = std::mem::take(&mut net.tensor_names);

        let quantised = net.descriptions.iter().filter(|tensor| tensor.quantisation.is_some());
        let quantised: HashSet<i32> = quantised.map(|tensor| tensor.index).collect();
        for mut op in net.ops {
            if op.name.is_empty() {
                let output = op.outputs.first().and_then(|&output| self.tensor(output).ok());
                op.name = output.map(|at| self.tensor_name(at)).unwrap_or_default();
            }
            if op.outputs.iter().any(|output| quantised.contains(output)) {
                self.lack("int8 activations".to_owned(), &op);
            }
            if net.usage == schema::STATIC_USAGE {
                self.lack("a static model's fixed regions".to_owned(), &op);
            }
            self.op(op)?;
        }
        let Graph { outputs, tensor_names, .. } = &self.reading.graph;
        let output = |&tensor: &usize| (tensor_names[tensor].clone(), self.tags.certain(tensor));
        self.reading.summary.outputs = outputs.iter().map(output).collect();
        Ok(self.reading)
    }

    fn op(&mut self, mut op: schema::Op) -> Result<(), ModelError> {
        let type_name =
            op.type_name().map_or_else(|| format!("op type {}", op.op_type), Into::into);
        let translated = if type_name == "Input" { self.input(&op) } else { self.node(&mut op) };
        match translated {
            Ok(()) => {}
            Err(Refusal::UnknownType) => self.lack(type_name.clone(), &op),
            Err(Refusal::Unsupported(form)) => self.lack(format!("{type_name} {form}"), &op),
            Err(Refusal::Invalid(reason)) => {
                return Err(ModelError::InvalidNode { node: op.name, reason });
            }
            Err(Refusal::Model(error)) => return Err(error),
        }
        *self.reading.summary.op_counts.entry(type_name).or_default() += 1;
        Ok(())
    }

    fn lack(&mut self, what: String, op: &schema::Op) {
        if self.listed.insert(what.clone()) {
            self.reading.summary.unsupported.push(Unsupported { what, node: op.name.clone() });
        }
    }

    fn tensor(&self, index: i32) -> Result<usize> {
        let count = self.reading.graph.tensor_names.len();
        let tensor = usize::try_from(index).ok().filter(|&tensor| tensor < count);
        tensor.ok_or_else(|| Refusal::Invalid(format!("there is no tensor {index} among {count}")))
    }

    /// Many nodes may ask for one name, so only its start is copied.
    fn tensor_name(&self, tensor: usize) -> String {
        self.reading.graph.tensor_names[tensor].chars().take(limits::NAME_CHARS).collect()
    }

    fn input(&mut self, op: &schema::Op) -> Result<()> {
        let table: schema::Input = self.parameters(op)?;
        let &[tensor] = op.outputs.as_slice() else {
            return Err(Refusal::Invalid("an input must have one tensor".to_owned()));
        };
        let tensor = self.tensor(tensor)?;
        let dtype = match table.data_type {
            data_type::FLOAT | data_type::DOUBLE | data_type::HALF => DataType::F32,
            data_type::INT32 | data_type::INT64 | data_type::BOOL => DataType::I32,
            data_type::UINT8 | data_type::INT8 => DataType::I32,
            other => return unsupported("data type", other),
        };
        let dims = table.dims.iter().map(|&dim| (dim > 0).then_some(dim as usize)).collect();
        let input = Input { tensor, dims, dtype, layout: layout(table.format)? };
        self.tags.add_input(tensor, input.layout);
        self.reading.summary.inputs.push((self.tensor_name(tensor), input.clone()));
        self.reading.graph.inputs.push(input);
        Ok(())
    }

    fn node(&mut self, op: &mut schema::Op) -> Result<()> {
        while op.inputs.last().is_some_and(|&input| input < 0) {
            op.inputs.pop();
        }
        let operator = self.operator(op)?;
        let mut inputs = Vec::with_capacity(op.inputs.len());
        for &input in &op.inputs {
            inputs.push(if input < 0 { self.omitted_input() } else { self.tensor(input)? });
        }
        let outputs =
            op.outputs.iter().map(|&output| self.tensor(output)).collect::<Result<_>>()?;
        let node = GraphNode { name: op.name.as_str().into(), op: operator, inputs, outputs };
        self.tags.add_node(&node)?;
        self.reading.graph.nodes.push(node);
        Ok(())
    }

    /// An empty tensor, which stands for an optional input that is left out before another.
    fn omitted_input(&mut self) -> usize {
        let empty = Tensor::new([0], Vec::<i32>::new()).expect("no elements fill an axis of 0");
        self.reading.graph.add_node("", Operator::Constant(empty.into(), Layout::Nchw), &[])
    }

    /// The op's table, if it has one of this kind.
    fn optional_parameters<T: Parameters>(&mut self, op: &schema::Op) -> Result<Option<T>> {
        let position = op.parameters.filter(|_| op.parameters_tag == T::TAG);
        let table = position.map(|position| T::read(self.file, &mut self.verifier, position.0));
        Ok(table.transpose().map_err(|error| wire::explain(error, self.file.len()))?)
    }

    /// The op's table, or the defaults if it has none.
    fn parameters<T: Parameters>(&mut self, op: &schema::Op) -> Result<T> {
        match op.parameters_tag {
            tag if tag == 0 || tag == T::TAG => {
                Ok(self.optional_parameters(op)?.unwrap_or_default())
            }
            tag => {
                Err(Refusal::Invalid(format!("its parameters are of kind {tag}, not {}", T::TAG)))
            }
        }
    }
}

/// The tensors that the file names as outputs, or else those that no op reads.
fn outputs(net: &schema::Net) -> Result<Vec<usize>, ModelError> {
    let written = net.ops.iter().flat_map(|op| &op.outputs);
    let mut written: Vec<usize> = written.filter_map(|&tensor| tensor.try_into().ok()).collect();
    let mut seen = HashSet::new();
    written.retain(|&tensor| tensor < net.tensor_names.len() && seen.insert(tensor));
    if net.output_names.is_empty() {
        let read: HashSet<i32> = net.ops.iter().flat_map(|op| &op.inputs).copied().collect();
        written.retain(|&tensor| !read.contains(&(tensor as i32)));
        return Ok(written);
    }
    let by_name: HashMap<&String, usize> =
        written.into_iter().map(|tensor| (&net.tensor_names[tensor], tensor)).collect();
    let find = |name| {
        let reason = || format!("no node writes its output {name:?}");
        by_name.get(name).copied().ok_or_else(|| ModelError::InvalidGraph { reason: reason() })
    };
    net.output_names.iter().map(find).collect()
}
