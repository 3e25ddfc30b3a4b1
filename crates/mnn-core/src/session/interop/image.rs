use std::ops::Deref;

use image::{ImageBuffer, Pixel};

use crate::session::element::Sealed;
use crate::session::view::{Place, Shape};
use crate::{Element, TensorView};

/// A picture of bytes or floats, as an NHWC batch of one.
///
/// ```
/// use image::{Rgb, RgbImage};
/// use mnn_core::{Config, GraphBuilder, Preprocess, Runtime};
///
/// let mut graph = GraphBuilder::new();
/// let input = graph.input("image", &[1, 3, 1, 2]);
/// let steps = Preprocess::default();
/// let config = Config { preprocess: [("image".into(), steps)].into(), ..Config::default() };
/// let mut session = Runtime::new()?.session(&graph.build(&[input])?, &config)?;
///
/// let photo = RgbImage::from_fn(2, 1, |x, _| Rgb([x as u8, 50, 90]));
/// session.submit(&[(&photo).into()])?;
/// let seen = session.finish()?.remove(0);
/// assert_eq!(seen.dims(), [1, 3, 1, 2]);
/// assert_eq!(seen.as_f32(), Some(&[0.0, 1.0, 50.0, 50.0, 90.0, 90.0][..]));
/// # Ok::<(), mnn_core::Error>(())
/// ```
impl<'a, P, C> From<&'a ImageBuffer<P, C>> for TensorView<'a>
where
    P: Pixel<Subpixel: Element>,
    C: Deref<Target = [P::Subpixel]>,
{
    fn from(picture: &'a ImageBuffer<P, C>) -> Self {
        let dims =
            [1, picture.height() as usize, picture.width() as usize, P::CHANNEL_COUNT.into()];
        // Its container may be longer than its pixels.
        let samples = &picture.as_raw()[..dims.iter().product()];
        let place = Place::Host(bytemuck::cast_slice(samples));
        Self { shape: Shape::Picture(dims), element: P::Subpixel::TYPE, place }
    }
}
