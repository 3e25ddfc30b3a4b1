//! How far a result is from the expected one, and how far it may be.

use mnn_core::{Precision, Tensor, TensorData};

/// The largest [`relative_error`] of a single op.
pub fn op_tolerance(precision: Precision) -> f32 {
    match precision {
        Precision::F32 => 1e-4,
        Precision::F16 => 1e-2,
    }
}

/// The largest [`relative_error`] of a whole model.
pub fn model_tolerance(precision: Precision) -> f32 {
    match precision {
        Precision::F32 => 1e-3,
        Precision::F16 => 3e-2,
    }
}

/// `max|actual − expected| / max|expected|` of two slices of one length.
///
/// It is infinite if either holds a NaN, or an infinity that the other lacks.
pub fn relative_error(actual: &[f32], expected: &[f32]) -> f32 {
    let distance = |(a, e): (&f32, &f32)| match (a - e).abs() {
        _ if a == e => 0.0,
        distance if distance.is_nan() => f32::INFINITY,
        distance => distance,
    };
    let worst = actual.iter().zip(expected).map(distance).fold(0.0, f32::max);
    if worst == 0.0 { 0.0 } else { worst / magnitude(expected) }
}

/// The largest finite absolute value.
pub(crate) fn magnitude(values: &[f32]) -> f32 {
    values.iter().map(|value| if value.is_finite() { value.abs() } else { 0.0 }).fold(0.0, f32::max)
}

/// A difference that no tolerance allows.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each field is explained by its message")]
pub enum Mismatch {
    /// The shapes differ.
    #[error("its dims are {actual:?}, not {expected:?}")]
    Dims { actual: Vec<usize>, expected: Vec<usize> },
    /// One holds floats and the other integers.
    #[error("its elements are {actual:?}, not {expected:?}")]
    Type { actual: mnn_core::DataType, expected: mnn_core::DataType },
    /// Integers differ.
    #[error("element {position} is {actual}, not {expected}")]
    Integer { position: usize, actual: i32, expected: i32 },
}

/// The [`relative_error`] of a float tensor, or 0 for an integer one, which must match exactly.
pub fn tensor_error(actual: &Tensor, expected: &Tensor) -> Result<f32, Mismatch> {
    if actual.dims() != expected.dims() {
        return Err(Mismatch::Dims {
            actual: actual.dims().into(),
            expected: expected.dims().into(),
        });
    }
    match (actual.data(), expected.data()) {
        (TensorData::F32(actual), TensorData::F32(expected)) => {
            Ok(relative_error(actual, expected))
        }
        (TensorData::I32(actual), TensorData::I32(expected)) => {
            let differing = actual.iter().zip(expected).position(|(a, e)| a != e);
            differing.map_or(Ok(0.0), |position| {
                let (actual, expected) = (actual[position], expected[position]);
                Err(Mismatch::Integer { position, actual, expected })
            })
        }
        _ => Err(Mismatch::Type { actual: actual.dtype(), expected: expected.dtype() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_relative_to_the_largest_expected_value() {
        const INFINITY: f32 = f32::INFINITY;
        assert_eq!(relative_error(&[1.0, -8.0], &[3.0, -8.0]), 0.25);
        assert_eq!(relative_error(&[0.0], &[0.0]), 0.0);
        assert_eq!(relative_error(&[1e-9], &[0.0]), INFINITY);
        assert_eq!(relative_error(&[f32::NAN, 1.0], &[1.0, 1.0]), INFINITY);
        assert_eq!(relative_error(&[INFINITY, 1.0], &[INFINITY, 2.0]), 0.5);
        assert_eq!(relative_error(&[5.0, 2.0], &[INFINITY, 2.0]), INFINITY);
    }

    #[test]
    fn dims_types_and_integers_must_match_exactly() {
        let expected = Tensor::new([2], vec![1, 1_000_000]).unwrap();
        assert_eq!(tensor_error(&expected, &expected), Ok(0.0));
        let wrong = [
            Tensor::new([2], vec![1, 1_000_001]),
            Tensor::new([1, 2], vec![1, 1_000_000]),
            Tensor::new([2], vec![1.0, 1e6]),
        ];
        for actual in wrong {
            assert!(tensor_error(&actual.unwrap(), &expected).is_err());
        }
    }
}
