//! The checks on the dims that a caller passes.

use mnn_core_api::{Error, Result};
use mnn_model::{Layout, limits};

use crate::InputInfo;

/// Refuses dims of another rank than the model's, or past the limits.
pub(super) fn check_dims(input: &InputInfo, dims: &[usize]) -> Result<()> {
    let too_large = |count: usize| count > limits::ELEMENTS;
    let expected = if !input.dims.is_empty() && dims.len() != input.dims.len() {
        format!("{} axes, as in {}", input.dims.len(), suggested_dims(input))
    } else if dims.len() > limits::RANK {
        format!("at most {} axes", limits::RANK)
    } else if element_count(dims).is_none_or(too_large) || dims.iter().copied().any(too_large) {
        format!("at most {} elements", limits::ELEMENTS)
    } else {
        return Ok(());
    };
    Err(mismatch(input, expected, format!("dims {dims:?}")))
}

/// The error for an image with other channels than the model suggests. Some models take any number,
/// so this only serves to explain a failure.
pub(super) fn wrong_channels(input: &InputInfo, dims: &[usize]) -> Option<Error> {
    let axis = if input.layout == Layout::Nhwc { 3 } else { 1 };
    let channels = (input.dims.len() == 4).then(|| input.dims[axis])??;
    (dims[axis] != channels).then(|| {
        let expected =
            format!("{channels} channels on axis {axis}, as in {}", suggested_dims(input));
        mismatch(input, expected, format!("dims {dims:?}"))
    })
}

pub(super) fn element_count(dims: &[usize]) -> Option<usize> {
    dims.iter().try_fold(1usize, |len, &dim| len.checked_mul(dim))
}

fn suggested_dims(input: &InputInfo) -> String {
    let spell = |dim: &Option<usize>| dim.map_or("?".to_owned(), |dim| dim.to_string());
    format!("[{}]", input.dims.iter().map(spell).collect::<Vec<_>>().join(", "))
}

pub(super) fn mismatch(input: &InputInfo, expected: String, given: String) -> Error {
    Error::TensorMismatch { role: "input", name: input.name.clone(), expected, given }
}
