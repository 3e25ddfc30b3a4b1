//! Host memory that a device copies from directly.

use std::any::Any;

use crate::{Error, Result};

/// What [`Backend::pin`](crate::Backend::pin) allocates. It is aligned for every element type, and
/// dropping it waits for its last upload.
pub trait PinnedMemory: Any + Send + Sync {
    /// Its contents.
    fn bytes(&self) -> &[u8];

    /// Waits until the device has read it, and gives it to be filled.
    fn bytes_mut(&mut self) -> Result<&mut [u8]>;

    /// Its first `len` bytes, if it has that many.
    fn head(&self, len: usize) -> Result<&[u8]> {
        let all = self.bytes();
        all.get(..len).ok_or_else(|| Error::TensorSize { dims: vec![len], len: all.len() })
    }
}

/// Ordinary memory, for a backend that gains nothing from pinning.
pub(crate) struct Pageable {
    words: Box<[u32]>,
    len: usize,
}

impl Pageable {
    pub fn zeroed(len: usize) -> Result<Self> {
        let words = bytemuck::try_zeroed_slice_box(len.div_ceil(size_of::<u32>()))
            .map_err(|()| Error::OutOfMemory { device: "the host".to_owned(), needed: len })?;
        Ok(Self { words, len })
    }
}

impl PinnedMemory for Pageable {
    fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.len]
    }

    fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        Ok(&mut bytemuck::cast_slice_mut(&mut self.words)[..self.len])
    }
}
