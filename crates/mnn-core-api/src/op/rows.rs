//! Ops along the last axes of a view. Lowering moves the model's axes there by permuting strides.

use super::Activation;

/// Reduces the input's last `axes` axes. The output has the dims that remain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    /// How elements combine.
    pub reduction: Reduction,
    /// At least 1.
    pub axes: usize,
}

/// How a [`Reduce`] combines floats or integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The mean, truncated for integers.
    Mean,
    /// The product.
    Product,
    /// The largest.
    Max,
    /// The smallest.
    Min,
    /// The row-major position of the first largest, as i32. NaN counts as largest.
    ArgMax,
    /// The row-major position of the first smallest, as i32. NaN counts as smallest.
    ArgMin,
}

/// `(x − mean) / √(variance + epsilon)` over the last `axes` axes.
///
/// With three inputs, the result is multiplied by the second and the third is added. All operands
/// have the same dims.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Normalize {
    /// At least 1.
    pub axes: usize,
    /// Added to the biased variance.
    pub epsilon: f32,
    /// If false, the mean is taken as 0.
    pub centred: bool,
    /// Applied last.
    pub activation: Activation,
}

/// The first elements of each sorted row, and their i32 positions, as two outputs. Their last dim
/// says how many. Ties keep their order, and NaN sorts above everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    /// Whether rows are sorted in descending order.
    pub largest: bool,
}

/// Running sums of floats or integers. A reversed sum is this op on reversed views.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CumSum {
    /// Whether each sum leaves out its own element.
    pub exclusive: bool,
}
