//! The sizes and paddings that windows are tried at.

use mnn_core::op::Window;

use super::case::Generator;

/// Below, at and above the multiples of a vector and of a group's width.
pub const CHANNELS: [usize; 16] = [1, 2, 3, 5, 8, 12, 16, 17, 24, 31, 32, 40, 64, 67, 96, 150];

/// The sides of the square windows that are tried at each stride.
pub const SQUARES: [usize; 11] = [1, 2, 3, 4, 5, 7, 9, 11, 13, 17, 31];

/// The lengths of the windows that are one tap thick.
pub const LINES: [usize; 9] = [2, 3, 5, 7, 9, 11, 15, 21, 31];

pub fn square(size: usize, stride: usize) -> Window {
    Window { size: [size; 2], stride: [stride; 2], ..Window::POINT }
}

/// A row and a column of `size` taps, each with a stride of 1 and of 2 along itself.
pub fn line(size: usize) -> [Window; 4] {
    [([1, size], [1, 1]), ([size, 1], [1, 1]), ([1, size], [1, 2]), ([size, 1], [2, 1])]
        .map(|(size, stride)| Window { size, stride, ..Window::POINT })
}

/// A window over an image. Each pair is `[height, width]`.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub window: Window,
    pub transposed: bool,
    /// The padding below and to the right.
    pub after: [usize; 2],
    batch: usize,
    /// The number of positions of the window.
    positions: [usize; 2],
    /// Pixels at the end that the last window does not reach.
    spare: [usize; 2],
}

impl Geometry {
    pub fn pointwise([batch, height, width]: [usize; 3]) -> Self {
        let (window, positions) = (Window::POINT, [height, width]);
        Self { window, transposed: false, after: [0; 2], batch, positions, spare: [0; 2] }
    }

    /// A transposed window without padding, at each pixel of such an input.
    pub fn tiling(window: Window, input: [usize; 3]) -> Self {
        Self { window, ..Self::pointwise(input) }.transposed()
    }

    /// Each window twice: centred on an image that spans several tiles, and padded at random on
    /// one that may be smaller than the window.
    pub fn around(g: &mut Generator, windows: impl IntoIterator<Item = Window>) -> Vec<Self> {
        windows
            .into_iter()
            .flat_map(|window| [Self::centred(g, window), Self::uneven(g, window)])
            .collect()
    }

    /// A sample of the squares and the lines.
    pub fn assorted(g: &mut Generator) -> Vec<Self> {
        let forms = [
            (2, 2),
            (3, 1),
            (3, 2),
            (3, 3),
            (4, 4),
            (5, 1),
            (5, 2),
            (5, 3),
            (7, 1),
            (7, 2),
            (9, 1),
            (13, 1),
        ];
        let squares = forms.map(|(size, stride)| square(size, stride));
        Self::around(g, squares.into_iter().chain([2, 9].into_iter().flat_map(line)))
    }

    /// Windows whose two axes have nothing in common.
    pub fn random(g: &mut Generator, count: usize) -> Vec<Self> {
        let draw = |_| {
            let mut pair = |choices: &[usize]| [g.pick(choices), g.pick(choices)];
            let (size, stride) = (pair(&[1, 2, 3, 3, 4, 5, 6, 8]), pair(&[1, 1, 2, 2, 3, 5]));
            let window = Window { size, stride, dilation: pair(&[1, 1, 1, 2, 3]), pad: [0; 2] };
            Self::uneven(g, window)
        };
        (0..count).map(draw).collect()
    }

    fn centred(g: &mut Generator, window: Window) -> Self {
        let pad = [0, 1]
            .map(|axis| extent(&window, axis).saturating_sub(window.stride[axis]).div_ceil(2));
        let positions = g.pick(&[[7, 7], [14, 14], [9, 37], [35, 11], [19, 21], [3, 69]]);
        Self::new(g, Window { pad, ..window }, pad, positions)
    }

    fn uneven(g: &mut Generator, window: Window) -> Self {
        // Now and then the padding is as wide as the window, which then holds nothing else.
        let mut pads = || [0, 1].map(|axis| g.rng.usize(0..=extent(&window, axis)));
        let (pad, after) = (pads(), pads());
        let positions = [g.rng.usize(1..12), g.rng.usize(1..14)];
        Self::new(g, Window { pad, ..window }, after, positions)
    }

    fn new(g: &mut Generator, window: Window, after: [usize; 2], positions: [usize; 2]) -> Self {
        let spare = window.stride.map(|stride| g.rng.usize(..stride));
        Self { window, transposed: false, after, batch: g.pick(&[1, 1, 2, 3]), positions, spare }
    }

    /// The same window with input and output exchanged. The spare pixels become output padding.
    pub fn transposed(self) -> Self {
        Self { transposed: true, ..self }
    }

    pub fn batched(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    /// Shrinks the image until the output has at most `pixels` pixels, or is as small as can be.
    pub fn within(mut self, pixels: usize) -> Self {
        while self.output_dims(1).iter().product::<usize>() > pixels && self.positions != [1, 1] {
            let longer = usize::from(self.positions[1] > self.positions[0]);
            self.positions[longer] -= 1;
        }
        self
    }

    pub fn taps_per_output(&self) -> usize {
        let phases = if self.transposed { self.window.stride.iter().product() } else { 1 };
        self.window.taps().div_ceil(phases)
    }

    pub fn input_dims(&self, channels: usize) -> [usize; 4] {
        self.dims(!self.transposed, channels)
    }

    pub fn output_dims(&self, channels: usize) -> [usize; 4] {
        self.dims(self.transposed, channels)
    }

    /// The image that the window is `laid_over`, or else the one with a pixel per position.
    fn dims(&self, laid_over: bool, channels: usize) -> [usize; 4] {
        let [height, width] = [0, 1].map(|axis| {
            let Window { stride, pad, .. } = self.window;
            let reach = (self.positions[axis] - 1) * stride[axis] + extent(&self.window, axis);
            let len =
                (reach + self.spare[axis]).saturating_sub(pad[axis] + self.after[axis]).max(1);
            let fitting = (len + pad[axis] + self.after[axis] - extent(&self.window, axis))
                / stride[axis]
                + 1;
            if laid_over { len } else { fitting }
        });
        [self.batch, height, width, channels]
    }
}

fn extent(window: &Window, axis: usize) -> usize {
    (window.size[axis] - 1) * window.dilation[axis] + 1
}
