//! Turning a camera frame into a model's input, as nodes in front of its graph.

use mnn_core_api::op::BinaryOp;
use mnn_core_api::{DataType, Result, Tensor, TensorData};
use mnn_model::{
    Arithmetic, Coordinates, Graph, Interp, InterpFilter, InterpSize, Layout, Operator, PadMode,
};

use super::checks::mismatch;
use crate::InputInfo;

/// What the device does to a batch of images before the model sees it, in the order of the fields.
///
/// ```
/// use mnn_core::{Config, GraphBuilder, Preprocess, Runtime, TensorView};
///
/// let mut graph = GraphBuilder::new();
/// let image = graph.input("image", &[1, 3, 1, 1]);
/// let model = graph.build(&[image])?;
///
/// let steps = Preprocess { size: Some([1, 1]), scale: vec![0.5], ..Preprocess::default() };
/// let config = Config { preprocess: [("image".into(), steps)].into(), ..Config::default() };
/// let mut session = Runtime::new()?.session(&model, &config)?;
/// session.submit(&[TensorView::u8(&[1, 1, 2, 3], &[0, 10, 200, 4, 30, 240])])?;
/// assert_eq!(session.finish()?[0].as_f32(), Some(&[1.0, 10.0, 110.0][..]));
/// # Ok::<(), mnn_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Preprocess {
    /// Where the caller's tensor has its channels. By default they are last, as in a decoded photo.
    pub layout: Layout,
    /// The rows and the columns to keep.
    pub crop: Option<[std::ops::Range<usize>; 2]>,
    /// The `[height, width]` to resize to: bilinear, on pixel centres, without antialiasing.
    pub size: Option<[usize; 2]>,
    /// Keeps the aspect ratio when resizing, and centres the image on a background of this value.
    pub letterbox: Option<f32>,
    /// What is subtracted: a value per channel, one for all, or nothing.
    pub mean: Vec<f32>,
    /// What the difference is multiplied by, likewise.
    pub scale: Vec<f32>,
}

impl Default for Preprocess {
    fn default() -> Self {
        let (mean, scale) = (Vec::new(), Vec::new());
        Self { layout: Layout::Nhwc, crop: None, size: None, letterbox: None, mean, scale }
    }
}

/// The channels, the height and the width among the four axes of an image.
fn axes(layout: Layout) -> [usize; 3] {
    if layout == Layout::Nhwc { [3, 1, 2] } else { [1, 2, 3] }
}

impl Preprocess {
    /// What the caller passes in place of the model's `input`.
    pub(super) fn frame(&self, input: &InputInfo) -> Result<InputInfo> {
        if input.dtype != DataType::F32 || ![0, 4].contains(&input.dims.len()) {
            let given = format!("{:?} elements on {} axes", input.dtype, input.dims.len());
            return Err(mismatch(input, "to be a float image for preprocessing".to_owned(), given));
        }
        let fits = |side: &usize| (1..=mnn_model::limits::ELEMENTS).contains(side);
        if let Some(size) = self.size.filter(|size| !size.iter().all(fits)) {
            return Err(mismatch(input, "a size of 1 to 2³¹ − 1".to_owned(), format!("{size:?}")));
        }
        let mut dims = vec![None; 4];
        dims[axes(self.layout)[0]] = input.dims.get(axes(input.layout)[0]).copied().flatten();
        Ok(InputInfo { dims, layout: self.layout, ..input.clone() })
    }

    /// Makes input `index` of `graph` a `frame` of these dims, from which the old one is computed.
    pub(super) fn prepend(
        &self,
        graph: &mut Graph,
        index: usize,
        frame: &InputInfo,
        dims: &[usize],
    ) -> Result<()> {
        let [channels, height, width] = axes(self.layout).map(|axis| dims[axis]);
        let [rows, columns] = self.crop.clone().unwrap_or([0..height, 0..width]);
        if rows.is_empty() || columns.is_empty() || rows.end > height || columns.end > width {
            let expected = format!("pixels in rows {rows:?} and columns {columns:?}");
            return Err(mismatch(frame, expected, format!("dims {dims:?}")));
        }
        if let Some(len) =
            [self.mean.len(), self.scale.len()].into_iter().find(|&n| n > 1 && n != channels)
        {
            let expected = format!("{len} channels, as its mean or scale has");
            return Err(mismatch(frame, expected, format!("dims {dims:?}")));
        }

        let model_nodes = std::mem::take(&mut graph.nodes);
        let original = graph.inputs[index].clone();
        let tensor = graph.add_tensor(frame.name.clone());
        graph.inputs[index] =
            mnn_model::Input { tensor, dims: frame.dims.clone(), layout: self.layout, ..original };
        let mut steps = Steps { graph, name: &frame.name, tensor };
        steps.apply(Operator::Convert(Layout::Nchw), [])?;
        let cropped = [rows.len(), columns.len()];
        let begin = ints([0, 0, rows.start, columns.start]);
        steps.apply(Operator::Slice, [begin, ints([dims[0], channels, cropped[0], cropped[1]])])?;
        if let Some(size) = self.size {
            steps.resize(cropped, size, self.letterbox)?;
        }
        for (op, values) in [(BinaryOp::Sub, &self.mean), (BinaryOp::Mul, &self.scale)] {
            if !values.is_empty() {
                let op = Operator::Binary { op: Arithmetic::Plain(op), relu: false };
                steps.apply(op, [(vec![values.len(), 1, 1], values.clone().into())])?;
            }
        }
        steps.apply(Operator::Convert(original.layout), [])?;
        if let Some(last) = graph.nodes.last_mut() {
            last.outputs = vec![original.tensor];
        }
        graph.nodes.extend(model_nodes);
        Ok(())
    }
}

/// The dims and the elements of a constant.
type Argument = (Vec<usize>, TensorData);

fn ints<const N: usize>(values: [usize; N]) -> Argument {
    (vec![N], values.map(|value| value as i32).to_vec().into())
}

/// Nodes in a row, each on the result of the last.
struct Steps<'a> {
    graph: &'a mut Graph,
    name: &'a str,
    tensor: usize,
}

impl Steps<'_> {
    fn apply<const N: usize>(&mut self, op: Operator, arguments: [Argument; N]) -> Result<()> {
        let mut inputs = vec![self.tensor];
        for (dims, data) in arguments {
            let constant = Operator::Constant(Tensor::new(dims, data)?.into(), Layout::Nchw);
            inputs.push(self.graph.add_node(self.name, constant, &[]));
        }
        self.tensor = self.graph.add_node(self.name, op, &inputs);
        Ok(())
    }

    fn resize(&mut self, from: [usize; 2], to: [usize; 2], letterbox: Option<f32>) -> Result<()> {
        let zoom = f64::min(to[0] as f64 / from[0] as f64, to[1] as f64 / from[1] as f64);
        let fitted = |axis: usize| ((from[axis] as f64 * zoom).round() as usize).clamp(1, to[axis]);
        let inner = if letterbox.is_some() { [fitted(0), fitted(1)] } else { to };
        if inner != from {
            let size = InterpSize::Fixed([1, inner[0], inner[1]]);
            let (coordinates, filter) = (Coordinates::HalfPixels, InterpFilter::Linear);
            self.apply(Operator::Interp(Interp { size, coordinates, filter }), [])?;
        }
        let Some(background) = letterbox else { return Ok(()) };
        let [rows, columns] = [to[0] - inner[0], to[1] - inner[1]];
        let pads = ints([0, 0, 0, 0, rows / 2, rows.div_ceil(2), columns / 2, columns.div_ceil(2)]);
        self.apply(Operator::Pad(PadMode::Constant), [pads, (Vec::new(), vec![background].into())])
    }
}
