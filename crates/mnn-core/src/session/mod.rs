//! Running a model.

mod buffers;
mod checks;
mod element;
mod frames;
mod inputs;
mod interop;
mod measure;
mod output;
mod plans;
mod report;
mod signature;
mod unpack;
mod view;

use std::fmt;

pub use buffers::{DeviceBuffer, PinnedBuffer};
pub use element::Element;
pub use frames::Preprocess;
use inputs::Inputs;
pub use measure::CandidateTime;
use mnn_core_api::{DataType, Error, Queue, Result, Target, Tensor, Tuning};
pub use output::OutputBuffer;
use plans::Plans;
pub use report::{NodeReport, Report};
use signature::{Given, Signature};
use smallvec::SmallVec;
use view::Place;
pub use view::TensorView;

use crate::plan::{Plan, Planner, Replay};
use crate::{Config, Model, Runtime};

/// Runs one model on one device, one inference at a time.
///
/// A session plans each new set of input sizes once, and keeps the plans of recent ones. For more
/// threads, make more sessions: they share the weights.
pub struct Session {
    // First, so that it waits for the device before anything else is dropped.
    queue: Box<dyn Queue>,
    runtime: Runtime,
    model: Model,
    config: Config,
    target: Target,
    outputs: Vec<usize>,
    output_names: Vec<String>,
    inputs: Inputs,
    /// Halves on their way to a session that stores f32.
    widened: Vec<f32>,
    plans: Plans,
    /// Whether the arena holds, or soon will, the outputs of the current plan.
    submitted: bool,
}

impl Session {
    pub(crate) fn new(runtime: Runtime, model: Model, config: Config) -> Result<Self> {
        let (outputs, output_names) = if config.outputs.is_empty() {
            (model.graph().outputs.clone(), model.output_names())
        } else {
            let outputs = config.outputs.iter().map(|name| model.output(name));
            (outputs.collect::<Result<_>>()?, config.outputs.clone())
        };
        Ok(Self {
            queue: runtime.backend().queue()?,
            target: runtime.engine.target(config.precision, config.images),
            inputs: Inputs::new(&model, &outputs, &config)?,
            widened: Vec::new(),
            plans: Plans::new(config.memory_limit),
            submitted: false,
            runtime,
            model,
            config,
            outputs,
            output_names,
        })
    }

    /// Runs the model on one tensor per [input](Model::inputs), resizing if they are new sizes.
    /// The results are in the order of [`Session::output_names`].
    pub fn run(&mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.submit(&inputs.iter().map(TensorView::from).collect::<Vec<_>>())?;
        self.finish()
    }

    /// As [`Session::run`], with inputs by name and in any order.
    pub fn run_named(&mut self, inputs: &[(&str, &Tensor)]) -> Result<Vec<Tensor>> {
        let mut views = vec![None; self.inputs.infos.len()];
        for &(name, tensor) in inputs {
            views[self.inputs.position(name)?] = Some(TensorView::from(tensor));
        }
        self.inputs.check_count(inputs.len())?;
        self.submit(&views.into_iter().flatten().collect::<Vec<_>>())?;
        self.finish()
    }

    /// Runs from and into the caller's memory. At a size that is planned, this allocates nothing.
    ///
    /// [`Session::resize`] and [`Session::output_dims`] tell how large the buffers must be.
    pub fn run_into(
        &mut self,
        inputs: &[TensorView<'_>],
        outputs: &mut [OutputBuffer<'_>],
    ) -> Result<()> {
        self.submit(inputs)?;
        self.finish_into(outputs)
    }

    /// Uploads the inputs and starts a run, without waiting for the device.
    pub fn submit(&mut self, inputs: &[TensorView<'_>]) -> Result<()> {
        self.submitted = false;
        self.inputs.check_count(inputs.len())?;
        let (float, infos) = (self.target.float, &self.inputs.infos);
        inputs.iter().zip(infos).try_for_each(|(view, input)| view.check(input, float))?;
        self.select(&|index| {
            let view = &inputs[index];
            Given { dims: view.dims(), element: view.received_as(float), values: view.plain() }
        })?;
        let queue = &mut *self.queue;
        if self.config.poison {
            self.plans.arena().poison(queue)?;
        }
        let replay = self.plans.replay()?;
        for (view, region) in inputs.iter().zip(&replay.inputs) {
            if let Some(region) = region {
                view.upload(queue, float, region, &mut self.widened)?;
            }
        }
        replay.submit(queue)?;
        self.submitted = true;
        Ok(())
    }

    /// Waits for the run that was submitted last, and returns its outputs.
    pub fn finish(&mut self) -> Result<Vec<Tensor>> {
        let operands = &last_run(&self.plans, self.submitted)?.0.outputs;
        let tensors = operands.iter().map(|tensor| output::zeros(&tensor.dims, tensor.dtype));
        let mut tensors = tensors.collect::<Result<Vec<_>>>()?;
        self.finish_into(&mut tensors.iter_mut().map(OutputBuffer::from).collect::<Vec<_>>())?;
        Ok(tensors)
    }

    /// As [`Session::finish`], into the caller's memory.
    pub fn finish_into(&mut self, outputs: &mut [OutputBuffer<'_>]) -> Result<()> {
        let (Plan { outputs: operands, .. }, replay) = last_run(&self.plans, self.submitted)?;
        if outputs.len() != operands.len() {
            let (expected, given) = (self.output_names.clone(), outputs.len());
            return Err(Error::TensorCount { role: "output", expected, given });
        }
        for ((buffer, operand), name) in outputs.iter().zip(operands).zip(&self.output_names) {
            buffer.check(name, operand)?;
        }
        for (buffer, region) in outputs.iter_mut().zip(&replay.outputs) {
            if let Some(region) = region {
                buffer.download(&mut *self.queue, region)?;
            }
        }
        Ok(())
    }

    /// As [`Session::finish`], but the outputs stay on the device. Another session of the same
    /// runtime can take them as inputs.
    pub fn finish_on_device(&mut self) -> Result<Vec<TensorView<'_>>> {
        let (plan, replay) = last_run(&self.plans, self.submitted)?;
        self.queue.wait()?;
        let views = plan.outputs.iter().zip(&replay.outputs).map(|(output, region)| {
            let place = region.as_ref().map_or(Place::Host(&[]), Place::Device);
            TensorView::new(&output.dims, output.dtype.into(), place)
        });
        Ok(views.collect())
    }

    /// Plans for f32 or i32 inputs of these dims, one list per input, ahead of a run.
    ///
    /// If it fails, the session still runs at its earlier sizes.
    pub fn resize(&mut self, dims: &[&[usize]]) -> Result<()> {
        self.submitted = false;
        self.inputs.check_count(dims.len())?;
        let infos = &self.inputs.infos;
        infos.iter().zip(dims).try_for_each(|(input, dims)| checks::check_dims(input, dims))?;
        let elements: SmallVec<_, 8> = infos.iter().map(|input| input.dtype.into()).collect();
        self.select(&|index| Given { dims: dims[index], element: elements[index], values: None })
    }

    /// The names of the outputs, in the order that a run gives them.
    pub fn output_names(&self) -> &[String] {
        &self.output_names
    }

    /// The dims of an output at the current input sizes, if there are any yet.
    pub fn output_dims(&self, output: usize) -> Option<&[usize]> {
        Some(&self.plans.current().ok()?.outputs.get(output)?.dims)
    }

    /// The element type of an output, under the same condition.
    pub fn output_dtype(&self, output: usize) -> Option<DataType> {
        Some(self.plans.current().ok()?.outputs.get(output)?.dtype)
    }

    /// Sets the tuning of the sizes that are planned from now on. After [`Tuning::None`], a new
    /// size borrows the choices of the nearest one that was tuned.
    pub fn set_tuning(&mut self, tuning: Tuning) {
        self.config.tuning = tuning;
    }

    /// Makes the plan for these inputs the current one.
    fn select<'a>(&mut self, given: &dyn Fn(usize) -> Given<'a>) -> Result<()> {
        let (runtime, config, target) = (&self.runtime, &self.config, &self.target);
        if self.plans.select(given, runtime, &mut *self.queue)? {
            return Ok(());
        }
        let signature = Signature::new(given, &self.inputs.decide_shapes)?;
        let program = self.inputs.program(&self.model, &signature, &self.outputs, target.float)?;
        let plan = Planner { runtime, config, target }.plan(program, &mut *self.queue)?;
        self.plans.insert(signature, plan, runtime, &mut *self.queue)
    }
}

/// The plan whose outputs are, or soon will be, in the arena.
fn last_run(plans: &Plans, submitted: bool) -> Result<(&Plan, &Replay)> {
    plans.recorded().filter(|_| submitted).ok_or(Error::NotReady { first: "submit" })
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session")
            .field("device", self.runtime.device())
            .field("config", &self.config)
            .finish_non_exhaustive()
    }
}
