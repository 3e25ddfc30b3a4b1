//! The tags that say where a tensor's channels are, and how they pass from node to node.

use super::Operator;

/// The tag that tells image ops where a tensor's channels are. It says nothing about memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Channels are axis 1.
    #[default]
    Nchw,
    /// Channels are the last axis.
    Nhwc,
    /// Channels are axis 1. Only `Shape` and `Reshape` tell this from [`Layout::Nchw`].
    Nc4hw4,
}

/// Where a node's output gets its [`Layout`] from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayoutSource {
    /// The operator sets it.
    Fixed(Layout),
    /// The input at this position, or the default if there is none.
    Input(usize),
    /// Whichever of the first two inputs has more axes, or the first if they have as many.
    HigherRank,
}

impl Operator {
    /// Where the output at `position` gets its tag from.
    pub fn layout_source(&self, position: usize) -> LayoutSource {
        match *self {
            Self::Constant(_, layout) | Self::Convert(layout) | Self::Shape { layout, .. } => {
                LayoutSource::Fixed(layout)
            }
            Self::Rank(layout) | Self::Size(layout) => LayoutSource::Fixed(layout),
            Self::Binary { .. } => LayoutSource::HigherRank,
            Self::Select | Self::Fill | Self::ScatterNd => LayoutSource::Input(1),
            Self::Identity => LayoutSource::Input(position),
            _ => LayoutSource::Input(0),
        }
    }
}
