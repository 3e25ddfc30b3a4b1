//! `mnn run` on photos.

use std::fs::{self, File};

use image::codecs::png::PngEncoder;
use image::{DynamicImage, ImageEncoder, Rgb, RgbImage};
use mnn_core::Tensor;

use crate::sandbox::Sandbox;

const RUN: &str = "run model.mnn --backend cpu";

/// EXIF data that says to turn the picture a quarter clockwise.
const TURN_RIGHT: &[u8] = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";

/// The tensor that the model is given for a photo.
fn preprocessed(sandbox: &Sandbox, arguments: &str) -> Tensor {
    sandbox.ok(&format!("{RUN} --output input=seen.npy --input {arguments}"));
    sandbox.load("seen.npy")
}

#[test]
fn the_cat_is_a_cat() {
    let table = Sandbox::new().ok(&format!("{RUN} --input cat.jpg --labels labels.txt --top 3"));
    let rows: Vec<&str> = table.lines().skip(1).map(str::trim).collect();
    assert!(rows[0].starts_with("285 ") && rows[0].ends_with("Egyptian cat"), "{table}");
    assert_eq!(rows.len(), 3);
}

#[test]
fn a_photo_needs_no_extension() {
    let sandbox = Sandbox::new();
    sandbox.write("download", fs::read(sandbox.path("cat.jpg")).unwrap());
    assert_eq!(preprocessed(&sandbox, "download"), preprocessed(&sandbox, "cat.jpg"));
}

#[test]
fn a_photo_that_is_cut_off_is_refused_but_one_with_an_appendix_is_not() {
    let sandbox = Sandbox::new();
    let jpeg = fs::read(sandbox.path("cat.jpg")).unwrap();
    for percent in [10, 50, 99] {
        sandbox.write("cut.jpg", &jpeg[..jpeg.len() * percent / 100]);
        sandbox.refuses(1, &format!("{RUN} --input cut.jpg"), "cut off");
    }
    // Phones append videos and depth maps.
    sandbox.write("long.jpg", [&jpeg, &jpeg[..jpeg.len() / 2]].concat());
    assert!(preprocessed(&sandbox, "long.jpg") == preprocessed(&sandbox, "cat.jpg"));
}

#[test]
fn labels_saved_on_windows_serve_but_a_wrong_number_is_refused() {
    let sandbox = Sandbox::new();
    let labels = fs::read_to_string(sandbox.path("labels.txt")).unwrap();
    sandbox.write("windows.txt", format!("\u{feff}{}\r\n", labels.replace('\n', "\r\n")));
    sandbox.write("shifted.txt", format!("background\n{labels}"));
    sandbox.write_utf16("wide.txt", &labels);
    sandbox.write("latin.txt", [b"caf\xe9 ", labels.as_bytes()].concat());
    let line = |file| format!("{RUN} --input cat.jpg --top 1000 --labels {file}");
    for file in ["windows.txt", "wide.txt"] {
        assert_eq!(sandbox.ok(&line(file)), sandbox.ok(&line("labels.txt")), "{file}");
    }
    sandbox.refuses(1, &line("latin.txt"), "save it as UTF-8");
    sandbox.refuses(1, &line("shifted.txt"), "1001 lines, but the model has 1000 classes");
}

#[test]
fn size_crop_mean_scale_and_channel_order_apply() {
    let sandbox = Sandbox::new();
    let striped = RgbImage::from_fn(6, 2, |x, y| Rgb([x as u8, 10 + y as u8, 20]));
    striped.save(sandbox.path("striped.png")).unwrap();
    let seen = |options: &str| preprocessed(&sandbox, &format!("striped.png {options}"));
    let tensor = |dims: [usize; 4], values: &[u8]| {
        Tensor::new(dims, values.iter().map(|&value| f32::from(value)).collect::<Vec<_>>()).unwrap()
    };
    let centre = tensor([1, 3, 2, 2], &[2, 3, 2, 3, 10, 10, 11, 11, 20, 20, 20, 20]);
    assert_eq!(seen("--size 2 --crop 1 --mean 0 --scale 1"), centre);
    let shifted = tensor([1, 3, 2, 2], &[5, 5, 5, 5, 0, 0, 1, 1, 6, 8, 6, 8]);
    assert_eq!(seen("--size 2 --crop 1 --bgr --mean 0,10,-1 --scale 1/4,1,2"), shifted);
    assert_eq!(seen("--size 4x3 --stretch").dims(), [1, 3, 4, 3]);
}

#[test]
fn grey_alpha_depth_and_exif_rotation_change_nothing() {
    let sandbox = Sandbox::new();
    let grey = DynamicImage::from(image::open(sandbox.path("cat.jpg")).unwrap().into_luma8());
    let forms: [(&str, DynamicImage); 5] = [
        ("plain.png", grey.to_rgb8().into()),
        ("grey.png", grey.clone()),
        ("alpha.png", grey.to_rgba8().into()),
        ("grey-alpha.png", grey.to_luma_alpha8().into()),
        ("deep.png", grey.to_rgb16().into()),
    ];
    forms.iter().for_each(|(name, photo)| photo.save(sandbox.path(name)).unwrap());
    let mut encoder = PngEncoder::new(File::create(sandbox.path("turned.png")).unwrap());
    encoder.set_exif_metadata(TURN_RIGHT.into()).unwrap();
    grey.rotate270().write_with_encoder(encoder).unwrap();

    let expected = preprocessed(&sandbox, "plain.png");
    for name in forms[1..].iter().map(|(name, _)| *name).chain(["turned.png"]) {
        assert!(preprocessed(&sandbox, name) == expected, "{name}");
    }
}
