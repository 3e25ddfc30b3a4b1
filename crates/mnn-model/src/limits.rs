//! The sizes past which a model is refused. All are well above those of real models.

/// Bytes in a model file, which is what a FlatBuffer can address.
pub const FILE_BYTES: usize = i32::MAX as usize;

/// Nodes in a graph.
pub const NODES: usize = 1 << 20;

/// Tensors in a graph.
pub const TENSORS: usize = 1 << 21;

/// Axes of a tensor.
pub const RANK: usize = mnn_core_api::op::MAX_RANK;

/// Elements of a tensor, and the size of any one axis, window, stride or padding.
pub const ELEMENTS: usize = i32::MAX as usize;

/// Weights in all layers together, after decoding.
pub const WEIGHTS: usize = u32::MAX as usize;

/// Weights that a model may decode to for each byte of its files, beyond [`FREE_WEIGHTS`].
pub const WEIGHTS_PER_BYTE: usize = 256;

/// Weights that a model of any size may decode to.
pub const FREE_WEIGHTS: usize = 1 << 20;

/// Weights that are invented for a graph that has none.
pub const INVENTED_WEIGHTS: usize = 1 << 28;

/// Weights that are invented for each byte of that graph's file.
pub const INVENTED_WEIGHTS_PER_BYTE: usize = 1 << 15;

/// Taps in a convolution's window.
pub const TAPS: usize = 1 << 16;

/// The product of a transposed convolution's strides.
pub const UPSAMPLING: usize = 1 << 12;

/// Bytes that the reader visits for each byte of a model's files. Only a file whose tables share
/// their contents many times over comes near it.
pub const VISITS_PER_BYTE: usize = 16;

/// FlatBuffer tables in a file. The schema is not recursive, so they nest four deep at most.
pub const TABLES: usize = 4 * NODES;

/// Characters of a tensor's name that serve as the name of a node without one, or in a summary.
pub(crate) const NAME_CHARS: usize = 512;
