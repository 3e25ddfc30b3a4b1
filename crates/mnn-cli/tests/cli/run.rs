//! `mnn run` on tensors.

use std::fs;

use mnn_core::{Api, Config, Model, Runtime, RuntimeConfig, Tensor};

use crate::sandbox::Sandbox;

const RUN: &str = "run model.mnn --backend cpu";

/// What the library gives for the sandbox's model.
pub fn logits(sandbox: &Sandbox, input: Tensor) -> Tensor {
    let model = Model::load(sandbox.path("model.mnn")).unwrap();
    let cpu = Runtime::open(&RuntimeConfig { api: Some(Api::Cpu), ..Default::default() }).unwrap();
    cpu.session(&model, &Config::default()).unwrap().run(&[input]).unwrap().remove(0)
}

#[test]
fn the_input_file_sets_the_size_and_the_output_is_the_library_s() {
    let sandbox = Sandbox::new();
    let input = sandbox.save_waves("lr=1.npy", &[2, 3, 40, 56]);
    let expected = logits(&sandbox, input);
    assert_eq!(expected.dims(), [2, 1000]);
    assert_eq!(sandbox.ok(&format!("{RUN} --input lr=1.npy --output a.npy")), "");
    sandbox.ok(&format!("{RUN} --input input=lr=1.npy --output logits=b.npy"));
    assert_eq!([sandbox.load("a.npy"), sandbox.load("b.npy")], [expected.clone(), expected]);

    let summary = sandbox.ok(&format!("{RUN} --input lr=1.npy"));
    let row: Vec<_> = summary.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row[..3], ["logits", "float32", "2x1000"]);
}

#[test]
fn a_tensor_inside_the_model_can_be_written() {
    let sandbox = Sandbox::new();
    sandbox.save_waves("x.npy", &[1, 3, 32, 32]);
    let layers = sandbox.json(0, "compare model.mnn --backend cpu --input x.npy");
    let layer = &layers["layers"][3];
    let name = layer["tensor"].as_str().unwrap();
    sandbox.ok(&format!("{RUN} --input x.npy --output {name}=inner.npy"));
    assert_eq!(serde_json::json!(sandbox.load("inner.npy").dims()), layer["dims"]);
}

#[test]
fn a_failed_run_leaves_the_files_as_they_were() {
    let sandbox = Sandbox::new();
    sandbox.save_waves("x.npy", &[1, 3, 32, 32]);
    sandbox.write("old.npy", "old");
    let files = || sandbox.path("").read_dir().unwrap().count();
    let before = files();
    for impossible in ["absent/new.npy", "absent/", "old.npy/new.npy", "."] {
        let line = format!("{RUN} --input x.npy --output old.npy --output {impossible}");
        sandbox.refuses(1, &line, &format!("cannot write {impossible:?}"));
        assert_eq!(fs::read(sandbox.path("old.npy")).unwrap(), b"old");
        assert_eq!(files(), before);
    }
}

#[test]
fn a_new_file_can_go_into_a_folder_with_an_equals_sign() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("lr=0.1")).unwrap();
    sandbox.ok(&format!("{RUN} --input cat.jpg --output lr=0.1/y.npy"));
    assert_eq!(sandbox.load("lr=0.1/y.npy").dims(), [1, 1000]);
    sandbox.refuses(2, &format!("{RUN} --input cat.jpg --output logit=lr=0.1/y.npy"), "\"logit\"");
}

#[test]
#[cfg(unix)]
fn a_private_file_stays_private() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::new();
    sandbox.write("y.npy", "old");
    fs::set_permissions(sandbox.path("y.npy"), fs::Permissions::from_mode(0o600)).unwrap();
    sandbox.ok(&format!("{RUN} --input cat.jpg --output y.npy"));
    assert_eq!(sandbox.load("y.npy").dims(), [1, 1000]);
    assert_eq!(sandbox.path("y.npy").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn options_for_photos_are_not_silently_lost_on_a_tensor() {
    let sandbox = Sandbox::new();
    sandbox.save_waves("x.npy", &[1, 3, 32, 32]);
    let warns = |options| sandbox.expect(0, &format!("{RUN} {options}")).1.contains("ignored");
    assert!(warns("--input x.npy --mean 127.5"));
    assert!(!warns("--input x.npy") && !warns("--input cat.jpg --mean 127.5"));
}
