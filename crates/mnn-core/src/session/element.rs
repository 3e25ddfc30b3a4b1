//! The element types that a caller can pass.

use half::f16;
use mnn_core_api::DataType;

/// `f32`, `i32`, [`f16`](struct@f16) or `u8`. A float input takes all but `i32`.
pub trait Element: Sealed {}

pub trait Sealed: bytemuck::Pod + Send + Sync {
    const TYPE: ElementType;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    F32,
    I32,
    F16,
    U8,
}

macro_rules! elements {
    ($($element:ty: $variant:ident),*) => {$(
        impl Element for $element {}

        impl Sealed for $element {
            const TYPE: ElementType = ElementType::$variant;
        }
    )*};
}

elements!(f32: F32, i32: I32, f16: F16, u8: U8);

impl ElementType {
    pub(super) fn size(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F16 => 2,
            Self::U8 => 1,
        }
    }
}

impl From<DataType> for ElementType {
    fn from(dtype: DataType) -> Self {
        match dtype {
            DataType::F32 => Self::F32,
            DataType::F16 => Self::F16,
            DataType::I32 => Self::I32,
        }
    }
}
