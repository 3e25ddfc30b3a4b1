//! Turns a kernel variant and its parameters into a step. Every launch goes through here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use mnn_core_api::{
    Access, Binding, DataType, Dispatch, Image, Kernel, Node, Operand, Slot, Step, Target, Work,
};
use mnn_kernels::{Buffer, Params, Spec, Storage, Variant};

/// The catalogue's kernels, in the language of one API and with the features of one device.
pub trait Library: Send + Sync {
    /// `None` if the device cannot run the variant. It is asked once per variant.
    fn kernel(&self, variant: &Variant) -> Option<Kernel>;

    /// Whether its kernels for the matrix units only emulate them, as on a software driver.
    fn emulates_matrix_units(&self) -> bool {
        false
    }

    /// Whether a launch costs far more than the microsecond that it does in a CUDA graph.
    fn has_slow_launches(&self) -> bool {
        true
    }

    /// Whether its staged kernels multiply with Hopper's warp groups.
    fn has_warp_groups(&self) -> bool {
        false
    }
}

/// The shared memory per thread that emulating the matrix units takes; `EXCHANGE` in `matrix.h`.
const EXCHANGE_BYTES: usize = 24;

/// Remembers a library's answers.
pub(crate) struct Kernels {
    library: Box<dyn Library>,
    known: Mutex<HashMap<String, Option<Kernel>>>,
}

impl Kernels {
    pub fn new(library: impl Library + 'static) -> Self {
        Self { library: Box::new(library), known: Mutex::default() }
    }

    fn get(&self, variant: &Variant) -> Option<Kernel> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(variant.name().into()).or_insert_with(|| self.library.kernel(variant)).clone()
    }
}

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    pub groups: usize,
    /// At most 256, unless the kernel fixes it with the constant `threads`.
    pub group_size: usize,
    /// The shared memory that the kernel declares.
    pub shared_bytes: usize,
}

impl Grid {
    /// At least `threads` threads, without shared memory.
    pub fn covering(threads: usize, group_size: usize) -> Self {
        Self { groups: threads.div_ceil(group_size), group_size, shared_bytes: 0 }
    }
}

/// The device that a creator plans for.
#[derive(Clone)]
pub(crate) struct Gpu {
    kernels: Arc<Kernels>,
    pub target: Target,
}

impl Gpu {
    pub fn new(kernels: Arc<Kernels>, target: Target) -> Self {
        Self { kernels, target }
    }

    /// Whether the session stores f16.
    pub fn half(&self) -> bool {
        self.target.float == DataType::F16
    }

    /// What the device's kernels can do.
    pub fn library(&self) -> &dyn Library {
        &*self.kernels.library
    }

    /// The channels of an image with its padding. Writing them all fills whole memory sectors, which
    /// spares the device from reading them first.
    pub fn whole_vectors(&self, channels: usize) -> usize {
        channels.next_multiple_of(self.target.float.lanes())
    }

    /// The operand as an image of the session's float type, if it is one.
    pub fn image(&self, operand: &Operand) -> Option<Image> {
        operand.image().filter(|_| operand.dtype == self.target.float)
    }

    /// The first input and output of a node that also takes images without alignment, and whether
    /// either of them lacks it, so that channels must be accessed one by one.
    pub fn pixels(&self, node: &Node) -> Option<(Image, Image, bool)> {
        let pixels =
            |operand: &Operand| operand.pixels().filter(|_| operand.dtype == self.target.float);
        let (input, output) = (&node.inputs[0], &node.outputs[0]);
        Some((pixels(input)?, pixels(output)?, input.image().and(output.image()).is_none()))
    }

    /// Whether the session wants image objects, and the device has one that covers the operand.
    pub fn reads_through_image(&self, operand: &Operand) -> bool {
        self.target.prefer_images
            && operand.storage_bytes() <= self.target.limits.max_image_bytes(operand.dtype)
    }

    /// Launches `spec`, with one slot per buffer of the kernel. `None` if the device lacks the
    /// variant or the launch is beyond its limits.
    pub fn step<S: Spec>(
        &self,
        spec: S,
        params: &S::Params,
        grid: Grid,
        slots: &[Slot],
    ) -> Option<Step> {
        self.step_reading(false, spec, params, grid, slots)
    }

    /// As [`Gpu::step`], reading the first slot through an image object if `image`.
    pub fn step_reading<S: Spec>(
        &self,
        image: bool,
        spec: S,
        params: &S::Params,
        grid: Grid,
        slots: &[Slot],
    ) -> Option<Step> {
        let limits = &self.target.limits;
        let emulated = S::MATRIX_UNITS && self.library().emulates_matrix_units();
        let exchange_bytes = usize::from(emulated) * EXCHANGE_BYTES * grid.group_size.max(256);
        let fits = grid.group_size <= limits.max_group_size
            && grid.shared_bytes + exchange_bytes <= limits.max_shared_bytes
            && slots.len() <= limits.max_bindings
            && i32::try_from(grid.groups.checked_mul(grid.group_size)?).is_ok();
        if !fits || (image && !spec.reads_images()) {
            return None;
        }
        let kernel = self.kernels.get(&Variant::new(spec, Storage { half: self.half(), image }))?;

        assert_eq!(slots.len(), spec.buffers().len(), "{} needs a slot per buffer", S::NAME);
        let bind = |(position, (&slot, buffer)): (usize, (&Slot, &Buffer))| {
            let access = match buffer {
                Buffer::In(_) if image && position == 0 => Access::ReadImage(self.target.float),
                Buffer::In(_) => Access::Read,
                Buffer::Out(_) => Access::Write,
            };
            Binding { slot, access }
        };
        let bindings = slots.iter().zip(spec.buffers()).enumerate().map(bind).collect();

        let (groups, group_size) = (grid.groups as u32, grid.group_size as u32);
        let shared_bytes = if S::STAGED { grid.shared_bytes as u32 } else { 0 };
        #[allow(unsafe_code)]
        // SAFETY: the kernel's interface is generated from `spec.buffers()` and `S::Params`, as
        // these bindings and bytes are, and the creators derive every size from the node's operands.
        let dispatch =
            unsafe { Dispatch::new(kernel, groups, group_size, shared_bytes, params.to_bytes()) };
        Some(Step { work: Work::Dispatch(dispatch), bindings })
    }
}
