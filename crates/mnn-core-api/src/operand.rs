//! Strided views of device memory.
//!
//! Transposes, slices, broadcasts and most reshapes only change a view, so they cost nothing.

use half::f16;
use smallvec::SmallVec;

/// The widest access that a thread makes. Channels of an [`Image`] are padded to it.
pub const VECTOR_BYTES: usize = 16;

/// The size of each axis.
pub type Dims = SmallVec<usize, 6>;

/// The distance in elements between neighbours along each axis: 0 broadcasts, negative reverses.
pub type Strides = SmallVec<isize, 6>;

/// An element type in memory. Arithmetic on both float types is done in f32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// IEEE binary32.
    F32,
    /// IEEE binary16. Stores round to nearest, and finite values saturate at ±65504.
    F16,
    /// Two's complement.
    I32,
}

impl DataType {
    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::I32 => 4,
        }
    }

    /// Elements in [`VECTOR_BYTES`].
    pub const fn lanes(self) -> usize {
        VECTOR_BYTES / self.size()
    }

    /// The bytes that hold `values` in this type.
    pub fn encode(self, values: &[f32]) -> Vec<u8> {
        let limit = f16::MAX.to_f32();
        let saturate = |x: f32| if x.is_finite() { x.clamp(-limit, limit) } else { x };
        match self {
            Self::F32 => bytemuck::cast_slice(values).to_vec(),
            Self::F16 => {
                let halves: Vec<f16> = values.iter().map(|&x| f16::from_f32(saturate(x))).collect();
                bytemuck::cast_slice(&halves).to_vec()
            }
            Self::I32 => values.iter().flat_map(|&x| (x as i32).to_ne_bytes()).collect(),
        }
    }

    /// The values that `bytes` holds in this type.
    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        use bytemuck::pod_collect_to_vec as collect;
        match self {
            Self::F32 => collect(bytes),
            Self::F16 => collect::<u8, f16>(bytes).iter().map(|x| x.to_f32()).collect(),
            Self::I32 => collect::<u8, i32>(bytes).iter().map(|&x| x as f32).collect(),
        }
    }
}

/// Names one flat array of a plan. Its size is a multiple of [`VECTOR_BYTES`], and it has fewer
/// than 2³¹ elements, so kernels index it with 32-bit integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StorageId(pub usize);

/// A view of a storage: element `i` is at `offset + Σ i[axis] · strides[axis]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    /// The array that is viewed.
    pub storage: StorageId,
    /// The type of that array's elements.
    pub dtype: DataType,
    /// The size of each axis.
    pub dims: Dims,
    /// One per axis. The stride of an axis of size 1 means nothing.
    pub strides: Strides,
    /// The position of the first element.
    pub offset: usize,
}

/// An operand seen as `[batch, height, width, channels]`, with pixels at a constant pitch.
///
/// The offset and the pitch are multiples of [`DataType::lanes`], so channels can be accessed as
/// whole vectors. The lanes that fill up the last vector of a pixel may hold anything, NaN
/// included: a reader must keep them out of its results, and a writer may overwrite them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the four dims are named above")]
pub struct Image {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// Elements from one pixel to the next. A slice of channels keeps its parent's pitch.
    pub pitch: usize,
    /// The position of the first element.
    pub offset: usize,
}

impl Image {
    /// The pitch of an [`Operand::narrow_image`].
    pub const NARROW_PITCH: usize = 4;

    /// The number of pixels in the whole batch.
    pub const fn pixels(&self) -> usize {
        self.batch * self.height * self.width
    }
}

impl Operand {
    /// A row-major view from the start of `storage`.
    pub fn dense(storage: StorageId, dtype: DataType, dims: &[usize]) -> Self {
        let mut strides: Strides = smallvec::from_elem(1, dims.len());
        for axis in (1..dims.len()).rev() {
            strides[axis - 1] = strides[axis] * dims[axis] as isize;
        }
        Self { storage, dtype, dims: dims.into(), strides, offset: 0 }
    }

    /// A row-major view whose last axis is padded to whole vectors; at rank 4, an [`Image`].
    pub fn padded(storage: StorageId, dtype: DataType, dims: &[usize]) -> Self {
        let mut padded: Dims = dims.into();
        if let Some(channels) = padded.last_mut() {
            *channels = channels.next_multiple_of(dtype.lanes());
        }
        Self { dims: dims.into(), ..Self::dense(storage, dtype, &padded) }
    }

    /// The number of elements in the view.
    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// Whether some axis has size 0.
    pub fn is_empty(&self) -> bool {
        self.dims.contains(&0)
    }

    /// The bytes of the smallest storage that holds the view.
    pub fn storage_bytes(&self) -> usize {
        let reach =
            |(&dim, &stride): (&usize, &isize)| dim.saturating_sub(1) * stride.max(0) as usize;
        let last = self.offset + self.dims.iter().zip(&self.strides).map(reach).sum::<usize>();
        ((last + 1) * self.dtype.size()).next_multiple_of(VECTOR_BYTES)
    }

    /// The view as an image, if it has four axes and that layout.
    pub fn image(&self) -> Option<Image> {
        let aligned = |n: usize| n.is_multiple_of(self.dtype.lanes());
        self.pixels().filter(|image| aligned(image.pitch) && aligned(image.offset))
    }

    /// As [`Operand::image`], if it is of f16 and each pixel has half a vector to itself.
    pub fn narrow_image(&self) -> Option<Image> {
        let is_narrow = |image: &Image| {
            image.pitch == Image::NARROW_PITCH && image.offset.is_multiple_of(Image::NARROW_PITCH)
        };
        self.pixels().filter(|image| self.dtype == DataType::F16 && is_narrow(image))
    }

    /// If it is `[batch, height, width, channels, repeats]` with a last stride of 0: the view of
    /// the first four axes, and the repeats.
    pub fn without_repeats(&self) -> Option<(Self, usize)> {
        let (&[_, _, _, _, repeats], &[.., 0]) = (&self.dims[..], &self.strides[..]) else {
            return None;
        };
        let (dims, strides) = (self.dims[..4].into(), self.strides[..4].into());
        Some((Self { dims, strides, ..*self }, repeats))
    }

    /// As [`Operand::image`], but without the alignment, and so without lanes to spare.
    pub fn pixels(&self) -> Option<Image> {
        let &[batch, height, width, channels] = self.dims.as_slice() else { return None };
        let pitch = match (0..3).rev().find(|&axis| self.dims[axis] > 1) {
            Some(axis) => usize::try_from(self.strides[axis]).ok()?,
            None => channels.next_multiple_of(self.dtype.lanes()),
        };
        let expected = [height * width * pitch, width * pitch, pitch, 1];
        let regular = (0..4).all(|a| self.dims[a] == 1 || self.strides[a] == expected[a] as isize);
        (regular && pitch >= channels).then_some(Image {
            batch,
            height,
            width,
            channels,
            pitch,
            offset: self.offset,
        })
    }
}
