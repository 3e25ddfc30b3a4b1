//! `mnn check`

use std::fs;

use mnn_core::Tensor;
use serde_json::{Value, json};

use crate::run::logits;
use crate::sandbox::{Sandbox, list, number};

/// Adds a case whose expected output is the true one times `factor`.
fn add_case(sandbox: &Sandbox, folder: &str, factor: f32, f32_only: bool) {
    fs::create_dir_all(sandbox.path(folder)).unwrap();
    fs::copy(sandbox.path("model.mnn"), sandbox.path(folder).join("model.mnn")).unwrap();
    let output = logits(sandbox, sandbox.save_waves(&format!("{folder}/in0.npy"), &[1, 3, 32, 32]));
    let scaled: Vec<f32> = output.as_f32().unwrap().iter().map(|value| value * factor).collect();
    sandbox.save(&format!("{folder}/out0.npy"), &Tensor::new(output.dims(), scaled).unwrap());
    let manifest = json!({
        "inputs": { "input": "in0.npy" }, "outputs": { "logits": "out0.npy" }, "f32_only": f32_only,
    });
    sandbox.write(&format!("{folder}/case.json"), manifest.to_string());
}

fn statuses(results: &Value) -> Vec<&str> {
    list(&results["cases"]).iter().map(|case| case["status"].as_str().unwrap()).collect()
}

#[test]
fn the_tolerance_depends_on_the_kind_of_case_and_the_precision() {
    let sandbox = Sandbox::new();
    add_case(&sandbox, "cases/models/near", 1.0005, false);
    add_case(&sandbox, "cases/ops/exact", 1.0, true);
    add_case(&sandbox, "cases/ops/near", 1.0005, false);

    let single = sandbox.json(1, "check cases --backend cpu");
    assert_eq!(statuses(&single), ["passed", "passed", "failed"]);
    assert_eq!([&single["passed"], &single["failed"], &single["skipped"]], [2, 1, 0]);
    assert_eq!(single["cases"][2]["case"], "cases/ops/near");
    assert!((number(&single["cases"][2]["error"]) - 5e-4).abs() < 1e-5);

    let half = sandbox.json(0, "check cases --backend cpu --precision f16");
    assert_eq!(statuses(&half), ["passed", "skipped", "passed"]);
    let text = sandbox.ok("check cases/models cases/ops/exact --backend cpu");
    assert!(text.ends_with("2 passed, 0 failed, 0 skipped\n"), "{text}");
}

#[test]
fn a_case_that_cannot_run_fails_and_so_does_finding_none() {
    let sandbox = Sandbox::new();
    for name in ["a-nan", "b-cut-model", "c-no-manifest", "d-no-output", "e-wrong-shape"] {
        let factor = if name == "a-nan" { f32::NAN } else { 1.0 };
        add_case(&sandbox, &format!("cases/{name}"), factor, false);
    }
    sandbox.write("cases/b-cut-model/model.mnn", "MNN");
    fs::remove_file(sandbox.path("cases/c-no-manifest/case.json")).unwrap();
    sandbox.write("cases/d-no-output/case.json", r#"{"inputs": {}, "outputs": {}}"#);
    sandbox.save_waves("cases/e-wrong-shape/out0.npy", &[1000]);
    assert_eq!(statuses(&sandbox.json(1, "check cases --backend cpu")), ["failed"; 5]);

    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.refuses(1, "check empty", "no case");
    sandbox.refuses(1, "check absent", "absent");
}

#[test]
fn a_case_s_input_may_be_saved_as_integers() {
    let sandbox = Sandbox::new();
    add_case(&sandbox, "case", 1.0, false);
    let dims = [1, 3, 32, 32];
    sandbox.save("case/in0.npy", &Tensor::new(dims, vec![2; 3072]).unwrap());
    sandbox.save("case/out0.npy", &logits(&sandbox, Tensor::new(dims, vec![2.0; 3072]).unwrap()));
    assert_eq!(statuses(&sandbox.json(0, "check case --backend cpu")), ["passed"]);
}
