//! From the command line to a model's input tensors.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use image::ImageFormat;
use mnn_cli::npy;
use mnn_core::graph::Layout;
use mnn_core::{DataType, InputInfo, Model, Tensor};

use crate::photo::Preprocessing;
use crate::{WrongCall, names, random, shape};

/// The height and width of an image that nothing else gives a size: ImageNet's.
const USUAL_SIDE: usize = 224;

const NPY_SIGNATURE: &[u8] = b"\x93NUMPY";

/// Tensors that were read from files.
pub struct Files {
    pub tensors: Vec<Tensor>,
    pub has_photo: bool,
}

/// Reads the file that `arguments` give for each input. Its contents tell its kind, not its name.
pub fn read(model: &Model, arguments: &[String], preprocessing: &Preprocessing) -> Result<Files> {
    let mut files = Files { tensors: Vec::new(), has_photo: false };
    for (input, file) in model.inputs().iter().zip(names::per_input(model, arguments)?) {
        let missing = || WrongCall(format!("input {:?} needs --input NAME=FILE", input.name));
        let path = Path::new(file.ok_or_else(missing)?);
        let mut read = || {
            let bytes = fs::read(path)?;
            match image::guess_format(&bytes) {
                Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png)) => {
                    files.has_photo = true;
                    preprocessing.apply(&bytes, format, input)
                }
                _ if bytes.starts_with(NPY_SIGNATURE) => Ok(npy::decode(&*bytes, input.dtype)?),
                _ => bail!("it is not a .npy, JPEG or PNG file"),
            }
        };
        let tensor = read().with_context(|| format!("cannot use {path:?}"))?;
        files.tensors.push(tensor);
    }
    if !files.has_photo && *preprocessing != Preprocessing::default() {
        tracing::warn!("the options for photos are ignored: a .npy file is used as it is");
    }
    Ok(files)
}

/// The positions of an image's channels, height and width.
pub fn image_axes(layout: Layout) -> [usize; 3] {
    if layout == Layout::Nhwc { [3, 1, 2] } else { [1, 2, 3] }
}

/// The model's own dims. An open batch is 1, and an image's open side is the usual one.
pub fn default_dims(input: &InputInfo) -> Option<Vec<usize>> {
    let mut input = input.clone();
    if input.dims.len() == 4 {
        for &side in &image_axes(input.layout)[1..] {
            input.dims[side].get_or_insert(USUAL_SIDE);
        }
    }
    input.default_dims()
}

#[derive(clap::Args)]
pub struct Shapes {
    /// The dims of an input, such as 1x3x224x224 [default: the model's, with an open batch of 1
    /// and open sides of 224]
    #[arg(long, value_name = "[NAME=]DIMS")]
    shape: Vec<String>,
}

impl Shapes {
    pub fn are_given(&self) -> bool {
        !self.shape.is_empty()
    }

    /// The dims of each input.
    pub fn dims(&self, model: &Model) -> Result<Vec<Vec<usize>>> {
        let dims = |(input, given): (&InputInfo, Option<&str>)| match given {
            Some(text) => shape::parse(text).map_err(|why| WrongCall(format!("--shape {why}"))),
            None => default_dims(input).ok_or_else(|| {
                let open = shape::format_open(&input.dims);
                WrongCall(format!("input {:?} is {open}; give its size with --shape", input.name))
            }),
        };
        let given = names::per_input(model, &self.shape)?;
        Ok(model.inputs().iter().zip(given).map(dims).collect::<Result<_, _>>()?)
    }

    /// Seeded random floats for each input. Integers are 0 or 1, which suit most uses.
    pub fn random(&self, model: &Model) -> Result<Vec<Tensor>> {
        let tensor = |((input, dims), seed): ((&InputInfo, Vec<usize>), u64)| {
            let values = random::uniform(random::element_count(&dims)?, seed)?;
            let bit = |value: f32| i32::from(value >= 0.0);
            Ok(match input.dtype {
                DataType::I32 => Tensor::new(dims, values.into_iter().map(bit).collect::<Vec<_>>()),
                _ => Tensor::new(dims, values),
            }?)
        };
        model.inputs().iter().zip(self.dims(model)?).zip(0..).map(tensor).collect()
    }
}
