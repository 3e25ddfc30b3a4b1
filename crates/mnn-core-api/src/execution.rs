//! How a node becomes steps: the op side of the backend seam.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use crate::{DataType, Dispatch, Fingerprint, Node, Result, Target};

/// Makes [`Execution`]s for one kind of op on one backend.
pub trait Creator: Send + Sync {
    /// Returns `None` to decline the node. The planner then tries the creators registered earlier,
    /// then the parts of a fused node, then the CPU backend.
    ///
    /// This is called for every new input shape and every fusion that is considered, so it must
    /// be cheap: heavy work belongs in [`Constants`].
    fn create(&self, node: &Node, target: &Target) -> Option<Box<dyn Execution>>;
}

impl<F> Creator for F
where
    F: Fn(&Node, &Target) -> Option<Box<dyn Execution>> + Send + Sync,
{
    fn create(&self, node: &Node, target: &Target) -> Option<Box<dyn Execution>> {
        self(node, target)
    }
}

/// The ways in which a backend can run one node at one shape.
pub trait Execution: Send + Sync {
    /// The candidate that is right for every shape. The tuner checks the others against it.
    fn general(&self) -> Candidate;

    /// The candidates worth timing at `tuning`, best guess first, and never none. Without tuning
    /// the first runs. Each level lists at least what the levels below it do.
    fn candidates(&self, _tuning: Tuning) -> Vec<Candidate> {
        vec![self.general()]
    }

    /// For a fused node: whether it is likely to beat its parts. Measurements overrule this.
    fn beats_its_parts(&self) -> bool {
        true
    }
}

/// An op with one way to run.
impl Execution for Candidate {
    fn general(&self) -> Candidate {
        self.clone()
    }
}

/// How hard to search for the fastest candidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tuning {
    /// Time nothing: use cached results, else choose by rule.
    #[default]
    None,
    /// Time the few most promising variants.
    Fast,
    /// Time most variants.
    Normal,
    /// Time every variant, at several group sizes.
    Wide,
    /// Time everything.
    Heavy,
}

/// One way to run a node.
#[derive(Clone, Debug, Default)]
pub struct Candidate {
    /// Unique within its [`Execution`], and the same for the same choice at another shape.
    pub name: String,
    /// Read-only data, bound as [`Slot::Constants`].
    pub constants: Vec<Constants>,
    /// The bytes of each [`Slot::Scratch`]. Scratch is undefined before the first step and free
    /// after the last.
    pub scratch: Vec<usize>,
    /// What to run, in order.
    pub steps: Vec<Step>,
}

/// Packed weights or tables. The runtime packs and uploads them once, and shares them between
/// shapes and sessions.
#[derive(Clone)]
pub struct Constants {
    fingerprint: Fingerprint,
    pack: Arc<dyn Fn() -> Vec<u8> + Send + Sync>,
}

impl Constants {
    /// `key` must determine what `pack` returns: the source data, and the way it is packed.
    pub fn new(key: impl Hash, pack: impl Fn() -> Vec<u8> + Send + Sync + 'static) -> Self {
        Self { fingerprint: Fingerprint::of(key), pack: Arc::new(pack) }
    }

    /// The identity of the packed bytes.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Produces the packed bytes.
    pub fn pack(&self) -> Vec<u8> {
        (self.pack)()
    }
}

impl fmt::Debug for Constants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fingerprint.fmt(f)
    }
}

/// Some work, and the memory that it touches. Barriers and arena reuse follow from the bindings.
#[derive(Clone, Debug)]
pub struct Step {
    /// What runs.
    pub work: Work,
    /// Everything that it reads or writes.
    pub bindings: Vec<Binding>,
}

/// Memory that a step touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Which memory.
    pub slot: Slot,
    /// What the step does with it.
    pub access: Access,
}

/// Memory as a candidate names it. An operand's slot is its whole storage: the step applies the
/// operand's offset and strides itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    /// The storage of one of the node's inputs.
    Input(usize),
    /// The storage of one of the node's outputs.
    Output(usize),
    /// One of [`Candidate::constants`].
    Constants(usize),
    /// One of [`Candidate::scratch`].
    Scratch(usize),
}

/// What a step does with a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Reads it.
    Read,
    /// Reads it through an image object of four-channel texels of this type.
    ReadImage(DataType),
    /// Writes all or part of it, and may read it. Inputs and constants cannot be written.
    Write,
}

/// What a step runs.
#[derive(Clone)]
pub enum Work {
    /// A kernel on a GPU.
    Dispatch(Dispatch),
    /// A closure on the CPU backend.
    Host(HostStep),
}

impl fmt::Debug for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dispatch(dispatch) => dispatch.fmt(f),
            Self::Host(_) => f.write_str("Host"),
        }
    }
}

/// A step of the CPU backend.
pub type HostStep = Arc<dyn Fn(HostBuffers<'_, '_>) -> Result<()> + Send + Sync>;

/// The bindings of a [`HostStep`], each list in the order of the step's bindings. Every slice is
/// aligned for its element type.
#[derive(Debug)]
pub struct HostBuffers<'step, 'memory> {
    /// The bindings that are only read.
    pub reads: &'step [&'memory [u8]],
    /// The bindings that are written.
    pub writes: &'step mut [&'memory mut [u8]],
}
