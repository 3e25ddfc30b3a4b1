//! The inputs that a plan holds for.

use mnn_core_api::{DataType, Result, Tensor};

use super::element::ElementType;
use super::output;
use crate::lower::InputShape;

/// What is known about one input of a run or a resize.
pub(super) struct Given<'a> {
    pub dims: &'a [usize],
    /// The type in which the device receives it.
    pub element: ElementType,
    /// Its elements, if the host has them.
    pub values: Option<(DataType, &'a [u8])>,
}

pub(super) struct Signature(Vec<Input>);

struct Input {
    dims: Vec<usize>,
    element: ElementType,
    /// Kept only if they decide a shape.
    values: Option<Tensor>,
}

impl Signature {
    /// `given` describes the input at each position of `decides_shape`.
    pub fn new<'a>(given: &dyn Fn(usize) -> Given<'a>, decides_shape: &[bool]) -> Result<Self> {
        let input = |(index, &decides_shape): (usize, &bool)| {
            let Given { dims, element, values } = given(index);
            let mut input = Input { dims: dims.to_vec(), element, values: None };
            if let Some((dtype, bytes)) = values.filter(|_| decides_shape) {
                input.values.insert(output::zeros(dims, dtype)?).bytes_mut().copy_from_slice(bytes);
            }
            Ok(input)
        };
        decides_shape.iter().enumerate().map(input).collect::<Result<_>>().map(Self)
    }

    pub fn shapes(&self) -> Vec<InputShape<'_>> {
        let inputs = self.0.iter();
        inputs
            .map(|input| InputShape { dims: &input.dims, values: input.values.as_ref() })
            .collect()
    }

    pub fn elements(&self) -> impl Iterator<Item = ElementType> {
        self.0.iter().map(|input| input.element)
    }

    pub fn matches<'a>(&self, given: &dyn Fn(usize) -> Given<'a>) -> bool {
        self.0.iter().enumerate().all(|(index, input)| {
            let Given { dims, element, values } = given(index);
            let same = |kept: &Tensor| values.is_some_and(|(_, bytes)| bytes == kept.bytes());
            input.dims == dims && input.element == element && input.values.as_ref().is_none_or(same)
        })
    }
}
