//! A kernel together with the values of its compile-time constants.

use std::fmt::Write;
use std::hash::{Hash, Hasher};

use crate::Params;
use crate::occupancy::register_hint;

/// How a variant's float tensors are stored and read. Kernels see `HALF` and `IMAGE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    /// Whether the session stores f16.
    pub half: bool,
    /// Whether the first buffer is read through an image object. Only OpenCL builds these.
    pub image: bool,
}

/// A buffer that a kernel names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// Read only.
    In(&'static str),
    /// Written, and perhaps read.
    Out(&'static str),
}

impl Buffer {
    /// Its name in the kernel.
    pub const fn name(self) -> &'static str {
        match self {
            Self::In(name) | Self::Out(name) => name,
        }
    }
}

/// Values that the compiler sees as `#define`s. Made by `kernel_constants!`.
pub trait Constants {
    /// Each constant's name, in lower case, and its value.
    fn values(&self) -> Vec<(&'static str, usize)>;
}

/// Declares a struct of integers, booleans or plain enums and implements [`Constants`] for it.
macro_rules! kernel_constants {
    ($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the kernel's header explains the plain ones")]
        pub struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl $crate::Constants for $name {
            #[allow(clippy::unnecessary_cast)]
            fn values(&self) -> Vec<(&'static str, usize)> {
                vec![$((stringify!($field), self.$field as usize)),*]
            }
        }
    };
}
pub(crate) use kernel_constants;

/// Declares an enum for the host, and its variants for kernels as `Name_Variant`.
macro_rules! kernel_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$variant_meta:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "the kernel's header explains the plain ones")]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)*
        }

        impl $name {
            /// The definitions that kernels need, as a piece of source.
            pub(crate) fn definitions() -> String {
                let define = |variant: &str, value: Self| {
                    format!("#define {}_{variant} {}\n", stringify!($name), value as usize)
                };
                [$(define(stringify!($variant), Self::$variant)),*].concat()
            }
        }
    };
}
pub(crate) use kernel_enum;

/// A kernel. A value of the implementing type picks its compile-time constants.
pub trait Spec: Constants + Copy {
    /// Its run-time parameters.
    type Params: Params;

    /// The stem of its variants' names.
    const NAME: &'static str;

    /// The headers that it needs beyond `common.h`, then its body.
    const SOURCES: &'static [&'static str];

    /// Whether it needs the matrix units, which not every device has.
    const MATRIX_UNITS: bool = false;

    /// Whether it uses `stages.h`. Its shared memory is then sized at launch on CUDA.
    const STAGED: bool = false;

    /// Whether NVIDIA's assembler may rearrange its addresses and bounds tests. That lengthens a loop
    /// with many accesses, but is about 3% faster elsewhere.
    const PLAIN_ADDRESSING: bool = false;

    /// The definitions of the `kernel_enum!`s that it uses.
    fn enums() -> String {
        String::new()
    }

    /// Its buffers, in the order of a step's bindings.
    fn buffers(&self) -> &'static [Buffer];

    /// The choices worth building for one kind of storage.
    fn variants(half: bool) -> Vec<Self>;

    /// Whether this choice can read its first buffer through an image.
    fn reads_images(&self) -> bool {
        false
    }
}

/// One compilable kernel.
#[derive(Clone, Debug)]
pub struct Variant {
    name: String,
    /// How its tensors are stored.
    pub storage: Storage,
    /// See [`Spec::MATRIX_UNITS`].
    pub matrix_units: bool,
    /// Whether it takes PTX for sm_80: for asynchronous copies, or to multiply f32 as TF32.
    pub needs_sm80: bool,
    /// See [`Spec::buffers`].
    pub buffers: &'static [Buffer],
    pub(crate) constants: Vec<(&'static str, usize)>,
    pub(crate) sources: &'static [&'static str],
    pub(crate) enums: fn() -> String,
    pub(crate) params: fn() -> String,
}

impl Variant {
    /// The kernel `S` with the constants `spec`.
    pub fn new<S: Spec>(spec: S, storage: Storage) -> Self {
        let mut constants = spec.values();
        let mut name = format!("{}_{}", S::NAME, if storage.half { "f16" } else { "f32" });
        for (constant, value) in &constants {
            name.push('_');
            name.extend(constant.split('_').filter_map(|word| word.chars().next()));
            write!(name, "{value}").expect("writing to a string cannot fail");
        }
        if storage.image {
            name.push_str("_image");
        }
        constants.extend(register_hint(&name));
        constants.extend(S::PLAIN_ADDRESSING.then_some(("plain_addressing", 1)));
        Self {
            name,
            storage,
            matrix_units: S::MATRIX_UNITS,
            needs_sm80: S::STAGED || (S::MATRIX_UNITS && !storage.half),
            buffers: spec.buffers(),
            constants,
            sources: S::SOURCES,
            enums: S::enums,
            params: S::Params::declaration,
        }
    }

    /// Every variant of `S`.
    pub(crate) fn all<S: Spec>() -> Vec<Self> {
        let mut variants = Vec::new();
        for half in [false, true] {
            for spec in S::variants(half) {
                variants.push(Self::new(spec, Storage { half, image: false }));
                if spec.reads_images() {
                    variants.push(Self::new(spec, Storage { half, image: true }));
                }
            }
        }
        variants
    }

    /// Whether it ever stores a half that is not part of a whole word.
    pub fn stores_single_halves(&self) -> bool {
        let by_element = self.sources.iter().any(|source| source.contains("WRITE_HALF"));
        self.storage.half && (by_element || self.constants.contains(&("lanes", 1)))
    }

    /// A unique name: the kernel's, the storage, then each constant's initials and value.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// Hashes all that the variant's source depends on, apart from the prelude.
impl Hash for Variant {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.name, &self.constants, self.buffers, crate::assemble::COMMON, self.sources)
            .hash(state);
        ((self.enums)(), (self.params)()).hash(state);
    }
}
