use ndarray::{ArrayBase, Data, DataMut, Dimension};

use crate::{Element, Error, OutputBuffer, Result, TensorView};

/// Borrows an array in standard layout.
///
/// ```
/// use mnn_core::{Config, GraphBuilder, Runtime, TensorView, op::BinaryOp};
/// use ndarray::{Array2, array};
///
/// let mut graph = GraphBuilder::new();
/// let x = graph.input("x", &[2, 2]);
/// let squared = graph.binary(BinaryOp::Mul, x, x);
/// let mut session = Runtime::new()?.session(&graph.build(&[squared])?, &Config::default())?;
///
/// let (input, mut output) = (array![[1f32, 2.0], [3.0, 4.0]], Array2::<f32>::zeros([2, 2]));
/// session.run_into(&[(&input).try_into()?], &mut [(&mut output).try_into()?])?;
/// assert_eq!(output, array![[1.0, 4.0], [9.0, 16.0]]);
/// assert!(TensorView::try_from(&input.t()).is_err());
/// # Ok::<(), mnn_core::Error>(())
/// ```
impl<'a, S: Data<Elem: Element>, D: Dimension> TryFrom<&'a ArrayBase<S, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: &'a ArrayBase<S, D>) -> Result<Self> {
        Ok(Self::host(array.shape(), array.as_slice().ok_or(Error::NotRowMajor)?))
    }
}

/// Borrows an array in standard layout.
impl<'a, S: DataMut<Elem: Element>, D: Dimension> TryFrom<&'a mut ArrayBase<S, D>>
    for OutputBuffer<'a>
{
    type Error = Error;

    fn try_from(array: &'a mut ArrayBase<S, D>) -> Result<Self> {
        array.as_slice_mut().map(Self::host).ok_or(Error::NotRowMajor)
    }
}
