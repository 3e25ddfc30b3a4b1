//! Packs weights in the order in which the threads of a warp hold them; see `matrix.h`.

use mnn_core_api::{DataType, VECTOR_BYTES, Weights};

use crate::filter::FilterView;

/// The threads that multiply together.
pub(crate) const WARP: usize = 32;

/// The depth of one product: a 16-byte vector for each member of a quad.
pub(crate) const fn step_depth(dtype: DataType) -> usize {
    4 * dtype.lanes()
}

/// A filter for the matrix units: an f32 bias, then 16-byte vectors in the order
/// `[column][step][lanes / 2 tiles][2][thread]`.
///
/// A column is `8 · lanes` output channels. They are dealt to the tiles' rows so that each thread's
/// sums are `lanes` adjacent channels.
#[derive(Clone, Hash)]
pub(crate) struct Fragments {
    pub weights: Weights,
    pub bias: Weights,
    pub view: FilterView,
    pub lanes: usize,
    pub steps: usize,
    pub dtype: DataType,
}

impl Fragments {
    pub fn columns(&self) -> usize {
        self.view.out_channels.div_ceil(8 * self.lanes)
    }

    /// The size of the bias, which is where the weights start.
    pub fn bias_bytes(&self) -> usize {
        self.columns() * 8 * self.lanes * size_of::<f32>()
    }

    pub fn bytes(&self) -> usize {
        self.bias_bytes() + self.columns() * 8 * self.lanes * self.steps * 4 * VECTOR_BYTES
    }

    pub fn pack(&self) -> Vec<u8> {
        Self::pack_views(std::slice::from_ref(self))
    }

    /// Views of one filter, one after another.
    pub fn pack_views(views: &[Self]) -> Vec<u8> {
        let (weights, bias) = (views[0].weights.decode(), views[0].bias.decode());
        views.iter().map(|view| view.pack_decoded(&weights, &bias)).collect::<Vec<_>>().concat()
    }

    fn pack_decoded(&self, weights: &[f32], bias: &[f32]) -> Vec<u8> {
        let mut bias = bias[self.view.first_channel..][..self.view.out_channels].to_vec();
        bias.resize(self.bias_bytes() / size_of::<f32>(), 0.0);
        let matrix = self.view.matrix(weights);
        let mut values = Vec::with_capacity(self.bytes() / self.dtype.size());
        let per_word = 4 / self.dtype.size();
        for tile in 0..self.columns() * self.steps {
            let (column, step) = (tile / self.steps, tile % self.steps);
            for piece in 0..self.lanes {
                for thread in 0..WARP {
                    let channel = (column * 8 + thread / 4) * self.lanes + piece / 2 * 2;
                    let first_word = (step * 4 + thread % 4) * 4 + piece % 2 * 2;
                    for (row, word) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
                        let depths =
                            (first_word + word) * per_word..(first_word + word + 1) * per_word;
                        values.extend(depths.map(|depth| matrix(channel + row, depth)));
                    }
                }
            }
        }
        [DataType::F32.encode(&bias), self.dtype.encode(&values)].concat()
    }
}
