//! From a JPEG or PNG file to a model's input.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use mnn_core::graph::Layout;
use mnn_core::{InputInfo, Tensor};
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::inputs::{default_dims, image_axes};
use crate::{WrongCall, shape};

/// The mean and the standard deviation of ImageNet's red, green and blue, from 0 to 255.
const IMAGENET_MEAN: [f32; 3] = [123.675, 116.28, 103.53];
const IMAGENET_DEVIATION: [f32; 3] = [58.395, 57.12, 57.375];

/// ImageNet classifiers see the middle 224 of 256 pixels.
const IMAGENET_CROP: f64 = 0.875;

/// The largest height or width that a photo is resized to.
const MAX_SIDE: usize = 16384;

/// Each input value is `(pixel − mean) × scale`. The defaults suit ImageNet classifiers.
#[derive(clap::Args, Default, PartialEq)]
#[group(requires = "input")]
#[command(next_help_heading = "Photos")]
pub struct Preprocessing {
    /// The size to resize to: HEIGHTxWIDTH, or one number [default: the model's, else 224]
    #[arg(long, value_parser = shape::parse_pair)]
    size: Option<[usize; 2]>,
    /// The share of the photo's side that is kept, around its centre [default: 0.875]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    crop: Option<f64>,
    /// Keep the whole photo, changing its proportions
    #[arg(long, conflicts_with = "crop")]
    stretch: bool,
    /// Subtracted from pixels of 0 to 255: one number, or one per channel
    /// [default: 123.675,116.28,103.53]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, value_parser = finite)]
    mean: Vec<f32>,
    /// Multiplies the result: one number, or one per channel [default: 1/58.395,1/57.12,1/57.375]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, value_parser = finite)]
    scale: Vec<f32>,
    /// Order the channels blue, green, red; --mean and --scale then follow that order
    #[arg(long)]
    bgr: bool,
}

/// A number, or a quotient such as `1/255`.
fn finite(text: &str) -> Result<f32> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    let value = numerator.trim().parse::<f32>()? / denominator.trim().parse::<f32>()?;
    ensure!(value.is_finite(), "expected a finite number");
    Ok(value)
}

fn share(text: &str) -> Result<f64> {
    let value = finite(text)?;
    ensure!(value > 0.0 && value <= 1.0, "expected a number above 0 and at most 1");
    Ok(value.into())
}

impl Preprocessing {
    /// The photo in `file` as a batch of one, in the input's layout.
    pub fn apply(&self, file: &[u8], format: ImageFormat, input: &InputInfo) -> Result<Tensor> {
        let dims = self.dims(input)?;
        let [channels, height, width] = image_axes(input.layout).map(|axis| dims[axis]);
        let mean = self.per_channel("--mean", &self.mean, IMAGENET_MEAN, channels)?;
        let usual_scale = IMAGENET_DEVIATION.map(f32::recip);
        let scale = self.per_channel("--scale", &self.scale, usual_scale, channels)?;

        let photo = self.fit(&decode(file, format)?, width as u32, height as u32);
        let pixels = if channels == 1 { photo.to_luma8().into_raw() } else { photo.into_bytes() };
        let value = |position: usize| {
            let (pixel, channel) = match input.layout {
                Layout::Nhwc => (position / channels, position % channels),
                _ => (position % (height * width), position / (height * width)),
            };
            let stored = if self.bgr { channels - 1 - channel } else { channel };
            (f32::from(pixels[pixel * channels + stored]) - mean[channel]) * scale[channel]
        };
        Ok(Tensor::new(dims, (0..pixels.len()).map(value).collect::<Vec<_>>())?)
    }

    fn dims(&self, input: &InputInfo) -> Result<Vec<usize>> {
        let [channels, height, width] = image_axes(input.layout);
        let mut image = input.clone();
        if let [batch, _, _, _] = &mut image.dims[..] {
            *batch = Some(1);
            image.dims[channels].get_or_insert(3);
        }
        let is_image = |dims: &Vec<usize>| dims.len() == 4 && matches!(dims[channels], 1 | 3);
        let mut dims = default_dims(&image).filter(is_image).with_context(|| {
            let dims = shape::format_open(&input.dims);
            format!("input {:?} is {dims}, not a grey or colour image; use a .npy file", input.name)
        })?;
        let size = self.size.unwrap_or([dims[height], dims[width]]);
        if !size.iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            let size = shape::format(&size);
            bail!(WrongCall(format!(
                "the size is {size}; give a --size of 1 to {MAX_SIDE} a side"
            )));
        }
        [dims[height], dims[width]] = size;
        Ok(dims)
    }

    fn per_channel(
        &self,
        option: &str,
        given: &[f32],
        mut usual: [f32; 3],
        channels: usize,
    ) -> Result<[f32; 3], WrongCall> {
        if self.bgr {
            usual.reverse();
        }
        match (given, channels) {
            ([], 1) => Ok([usual.iter().sum::<f32>() / 3.0; 3]),
            ([], _) => Ok(usual),
            (&[all], _) => Ok([all; 3]),
            (&[first, second, third], 3) => Ok([first, second, third]),
            _ => Err(WrongCall(format!(
                "{option} has {} numbers; give one, or one for each of the {channels} channels",
                given.len()
            ))),
        }
    }

    /// Crops and resizes to 8-bit RGB. Alpha is dropped, as training pipelines do.
    fn fit(&self, photo: &DynamicImage, width: u32, height: u32) -> DynamicImage {
        let (whole_width, whole_height) = (photo.width(), photo.height());
        let [kept_width, kept_height] = if self.stretch {
            [whole_width, whole_height]
        } else {
            let ratio = |whole: u32, wanted: u32| f64::from(whole) / f64::from(wanted);
            let crop = self.crop.unwrap_or(IMAGENET_CROP);
            let zoom = crop * ratio(whole_width, width).min(ratio(whole_height, height));
            [width, height].map(|side| (f64::from(side) * zoom).round().max(1.0) as u32)
        };
        let (left, top) = ((whole_width - kept_width) / 2, (whole_height - kept_height) / 2);
        let kept =
            DynamicImage::from(photo.crop_imm(left, top, kept_width, kept_height).into_rgb8());
        kept.resize_exact(width, height, FilterType::CatmullRom)
    }
}

/// The photo, turned upright as its EXIF data says.
fn decode(file: &[u8], format: ImageFormat) -> Result<DynamicImage> {
    let mut decoder = ImageReader::with_format(Cursor::new(file), format).into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    ensure!(format != ImageFormat::Jpeg || !is_cut_off(file), "it is cut off");
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    Ok(photo)
}

/// `image` fills the missing part of a JPEG with grey. Only the decoder beneath it will tell.
fn is_cut_off(jpeg: &[u8]) -> bool {
    let any_size = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let options = any_size.set_strict_mode(false);
    let mut decoder = zune_jpeg::JpegDecoder::new_with_options(ZCursor::new(jpeg), options);
    decoder.set_incremental_mode(true);
    decoder.decode().is_err_and(|error| error.is_recoverable_eof())
}
