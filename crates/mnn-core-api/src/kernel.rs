//! Device code and its launches, as a backend receives them.

use std::fmt;
use std::sync::Arc;

use crate::Fingerprint;

/// A kernel in the form that one API compiles.
///
/// A kernel receives the bindings of its [`Step`](crate::Step) in order, then the parameter block
/// of its [`Dispatch`].
#[derive(Clone, Debug)]
pub enum Code {
    /// A PTX module whose kernel `entry` takes a pointer per binding, then the block by value.
    Ptx(String),
    /// OpenCL C whose kernel `entry` takes a `global uchar*` and a `ulong` byte offset per buffer
    /// binding, or an `image1d_buffer_t` and an `int` texel offset per image binding, then the
    /// block by value.
    OpenCl(String),
    /// A compute shader with a storage buffer per binding in set 0, then the block as a uniform
    /// buffer. Specialisation constant 0 is the group size. The groups are folded into x and y;
    /// their true number is the one `uint` push constant.
    SpirV(Vec<u32>),
}

/// A handle to device code, which is produced only if a backend has to compile it.
#[derive(Clone)]
pub struct Kernel {
    name: Arc<str>,
    fingerprint: Fingerprint,
    code: Arc<dyn Fn() -> Code + Send + Sync>,
}

impl Kernel {
    /// `fingerprint` must determine what `code` returns: compiled kernels and tuning results are
    /// cached under it.
    pub fn new(
        name: impl Into<Arc<str>>,
        fingerprint: Fingerprint,
        code: impl Fn() -> Code + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), fingerprint, code: Arc::new(code) }
    }

    /// The name that messages and profiles show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The identity of the code.
    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Produces the code.
    pub fn code(&self) -> Code {
        (self.code)()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A launch of a kernel over a one-dimensional grid.
#[derive(Clone, Debug)]
pub struct Dispatch {
    kernel: Kernel,
    groups: u32,
    group_size: u32,
    shared_bytes: u32,
    params: Vec<u8>,
    pub(crate) is_vouched_for: bool,
}

impl Dispatch {
    /// Launches `groups` groups of `group_size` threads. `shared_bytes` is CUDA's dynamic shared
    /// memory, beyond what the kernel declares.
    ///
    /// # Safety
    ///
    /// The kernel must take these parameters and the bindings of the step that holds this
    /// dispatch, and stay within them: on a software driver it runs in this process.
    pub unsafe fn new(
        kernel: Kernel,
        groups: u32,
        group_size: u32,
        shared_bytes: u32,
        params: Vec<u8>,
    ) -> Self {
        Self { kernel, groups, group_size, shared_bytes, params, is_vouched_for: true }
    }

    /// False once it has passed through a creator that [`Registry::register`] added. It must then
    /// not be recorded.
    ///
    /// [`Registry::register`]: crate::Registry::register
    pub fn is_vouched_for(&self) -> bool {
        self.is_vouched_for
    }

    /// The code to run.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// The number of groups.
    pub fn groups(&self) -> u32 {
        self.groups
    }

    /// Threads per group.
    pub fn group_size(&self) -> u32 {
        self.group_size
    }

    /// Dynamic shared memory per group.
    pub fn shared_bytes(&self) -> u32 {
        self.shared_bytes
    }

    /// The parameter block.
    pub fn params(&self) -> &[u8] {
        &self.params
    }
}
