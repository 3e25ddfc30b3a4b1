//! Prints the five best classes of a photo, with an ImageNet classifier from timm or torchvision.
//!
//! Usage: `classify MODEL.mnn PHOTO.jpg LABELS.txt [cuda|opencl|vulkan|cpu]`

use std::{env, fs};

use image::imageops::FilterType;
use mnn_core::{Config, Model, Preprocess, Runtime, RuntimeConfig, TensorView};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [model, photo, labels, backend @ ..] = &arguments[..] else {
        return Err("usage: classify MODEL.mnn PHOTO.jpg LABELS.txt [BACKEND]".into());
    };
    let find = |name: &String| {
        let mut apis = Runtime::devices().into_iter().map(|device| device.api);
        apis.find(|api| api.to_string() == *name).ok_or(format!("{name} has no device"))
    };
    let api = backend.first().map(find).transpose()?;
    let runtime = Runtime::open(&RuntimeConfig { api, ..RuntimeConfig::default() })?;

    // The photo is uploaded as bytes. The device crops and normalises it.
    let model = Model::load(model)?;
    let steps = Preprocess {
        crop: Some([16..240, 16..240]),
        mean: vec![123.675, 116.28, 103.53],
        scale: vec![1.0 / 58.395, 1.0 / 57.12, 1.0 / 57.375],
        ..Preprocess::default()
    };
    let preprocess = [(model.inputs().first().ok_or("no input")?.name.clone(), steps)].into();
    let mut session = runtime.session(&model, &Config { preprocess, ..Config::default() })?;
    let photo = image::open(photo)?.resize_to_fill(256, 256, FilterType::CatmullRom).into_rgb8();
    session.submit(&[TensorView::u8(&[1, 256, 256, 3], &photo)])?;
    let outputs = session.finish()?;

    let labels = fs::read_to_string(labels)?;
    let scores = outputs[0].as_f32().ok_or("the first output holds no scores")?;
    let mut classes: Vec<_> = scores.iter().zip(labels.lines()).collect();
    classes.sort_by(|a, b| b.0.total_cmp(a.0));
    println!("On {}:", runtime.device().name);
    for (score, label) in classes.into_iter().take(5) {
        println!("{score:8.3} {label}");
    }
    Ok(())
}
