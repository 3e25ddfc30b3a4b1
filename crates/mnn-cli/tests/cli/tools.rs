//! `mnn inspect`, `mnn profile` and `mnn compare`.

use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, list, number};

/// Rewrites every `from` in the model's file as `to`, which is as long.
fn patch_model(sandbox: &Sandbox, from: &[u8], to: &[u8]) {
    let mut bytes = fs::read(sandbox.path("model.mnn")).unwrap();
    let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from)).collect();
    places.iter().for_each(|&at| bytes[at..][..from.len()].copy_from_slice(to));
    sandbox.write("model.mnn", bytes);
}

#[test]
fn inspect_describes_the_model_and_with_a_backend_its_plan() {
    let sandbox = Sandbox::new();
    let model = sandbox.json(0, "inspect model.mnn");
    assert_eq!(model["inputs"][0]["dims"], json!([1, 3, null, null]));
    assert_eq!(model["outputs"][0]["shape"], json!([1, 1000]));
    assert_eq!(model["outputs"][0]["layout"], "NCHW");
    assert_eq!(model["op_counts"]["ConvolutionDepthwise"], 11);
    // The network's published size is 2.5 million parameters and 56 million multiply-adds.
    assert!((2.5e6..2.6e6).contains(&number(&model["parameters"])));
    assert!((55e6..58e6).contains(&number(&model["multiply_adds"])));
    assert!(model["plan"].is_null() && list(&model["unsupported"]).is_empty());

    let planned = sandbox.json(0, "inspect model.mnn --backend cpu --shape 4x3x64x64");
    assert_eq!(planned["outputs"][0]["shape"], json!([4, 1000]));
    let steps = list(&planned["plan"]["steps"]);
    assert_eq!(steps.iter().filter(|step| step["op"] == "Depthwise").count(), 11);
}

#[test]
fn inspect_describes_a_damaged_model_but_fails() {
    let sandbox = Sandbox::new();
    patch_model(&sandbox, &1000i32.to_le_bytes(), &999i32.to_le_bytes());
    let (description, error) = sandbox.expect(1, "inspect model.mnn");
    assert!(description.contains("logits") && error.contains("999 filters"), "{error}");
}

#[test]
fn a_profile_s_shares_add_up_and_its_trace_has_every_step() {
    let sandbox = Sandbox::new();
    let profile =
        sandbox.json(0, "profile model.mnn --backend cpu --shape 1x3x32x32 --trace t.json");
    let steps = list(&profile["steps"]);
    assert!((steps.iter().map(|step| number(&step["share"])).sum::<f64>() - 1.0).abs() < 1e-6);

    let trace: Value = serde_json::from_slice(&fs::read(sandbox.path("t.json")).unwrap()).unwrap();
    let events = list(&trace["traceEvents"]).iter().filter(|event| event["ph"] == "X");
    let traced: Vec<_> = events.map(|event| (&event["name"], &event["dur"])).collect();
    let profiled: Vec<_> = steps.iter().map(|step| (&step["node"], &step["device_us"])).collect();
    assert_eq!(traced, profiled);
}

#[test]
fn compare_finds_that_the_cpu_agrees_with_itself() {
    let differences = Sandbox::new().json(0, "compare model.mnn --backend cpu --input cat.jpg");
    assert!(differences["first"].is_null() && list(&differences["layers"]).len() > 100);
    assert_eq!(differences["outputs"][0]["tensor"], "logits");
}

#[test]
fn names_from_a_model_cannot_drive_the_terminal() {
    let sandbox = Sandbox::new();
    patch_model(&sandbox, b"logits", b"\x1b[2J\nx");
    sandbox.save_waves("x.npy", &[1, 3, 32, 32]);
    for call in
        ["inspect model.mnn", "run model.mnn --input x.npy", "compare model.mnn --input x.npy"]
    {
        let text = sandbox.ok(&format!("{call} --backend cpu"));
        assert!(text.contains(r"\u{1b}[2J\nx") && !text.contains('\x1b'), "{call}: {text}");
    }
}
