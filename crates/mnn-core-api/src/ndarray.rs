//! Conversions between tensors and `ndarray`'s owned arrays.

use ndarray::{Array, ArrayD, Dimension};

use crate::{DataType, Error, Result, Tensor, TensorData};

/// Takes an array of `f32` or `i32` in any layout.
///
/// ```
/// # use mnn_core_api::{Error, Tensor};
/// use ndarray::{ArrayD, array};
///
/// let array = array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]].reversed_axes();
/// let tensor = Tensor::try_from(array.clone())?;
/// assert_eq!(tensor.as_f32(), Some(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0][..]));
/// assert!(ArrayD::<i32>::try_from(tensor.clone()).is_err());
/// assert_eq!(ArrayD::<f32>::try_from(tensor)?, array.into_dyn());
/// # Ok::<(), Error>(())
/// ```
impl<T, D: Dimension> TryFrom<Array<T, D>> for Tensor
where
    Vec<T>: Into<TensorData>,
{
    type Error = Error;

    fn try_from(array: Array<T, D>) -> Result<Self> {
        Self::new(array.shape().to_vec(), array.into_iter().collect::<Vec<_>>())
    }
}

macro_rules! into_array {
    ($($element:ty: $variant:ident),*) => {$(
        impl TryFrom<Tensor> for ArrayD<$element> {
            type Error = Error;

            fn try_from(tensor: Tensor) -> Result<Self> {
                let (dims, len, actual) = (tensor.dims().to_vec(), tensor.len(), tensor.dtype());
                let TensorData::$variant(values) = tensor.into_data() else {
                    return Err(Error::ElementType { actual, wanted: DataType::$variant });
                };
                Self::from_shape_vec(&dims[..], values).map_err(|_| Error::TensorSize { dims, len })
            }
        }
    )*};
}

into_array!(f32: F32, i32: I32);
