//! What holds for every subcommand: exit statuses, help and pipes.

use std::io;

use crate::sandbox::{Sandbox, list};

#[test]
fn the_cpu_is_always_among_the_devices() {
    let devices = Sandbox::new().json(0, "devices");
    let cpu = list(&devices).iter().find(|device| device["backend"] == "cpu").unwrap();
    assert_eq!((&cpu["index"], &cpu["software"]), (&0.into(), &false.into()));
    assert!(cpu["name"].is_string() && cpu["driver"].is_string());
}

#[test]
fn a_wrong_call_ends_with_status_2() {
    let sandbox = Sandbox::new();
    let calls = [
        ("", "Usage"),
        ("bench", "MODEL"),
        ("bench model.mnn --ops table.csv", "cannot be used with"),
        ("bench model.mnn --backend metal", "possible values"),
        ("bench model.mnn --threads 0", "1 to 1024"),
        ("bench model.mnn --shape 1x3xbig", "1x3xbig"),
        ("bench model.mnn --shape image=1x3x8x8", r#"no input "image"; it has ["input"]"#),
        ("run model.mnn", "needs --input"),
        ("run model.mnn --input cat.jpg --input input=cat.jpg", "given twice"),
        ("run model.mnn --input cat.jpg --output scores=x.npy", r#"it has ["logits"]"#),
        ("run model.mnn --input cat.jpg --output ./model.mnn", "is the model"),
        ("run model.mnn --input cat.jpg --output cat.jpg", "no image is written"),
        ("run model.mnn --input cat.jpg --output x.npy --output input=./x.npy", "two outputs"),
        ("profile model.mnn --trace model.mnn", "is the model"),
        ("compare model.mnn --mean 0", "--input"),
        ("run model.mnn --input cat.jpg --mean 1,2", "--mean has 2 numbers"),
        ("run model.mnn --input cat.jpg --scale 1/0", "finite"),
        ("run model.mnn --input cat.jpg --size 0", "--size"),
    ];
    for (line, cause) in calls {
        sandbox.refuses(2, line, cause);
    }
}

#[test]
fn a_failure_ends_with_status_1_and_its_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("empty.mnn", "");
    sandbox.write("text.npy", "1 2 3");
    sandbox.save_waves("flat.npy", &[3, 8, 8]);
    let calls = [
        ("inspect absent.mnn", "absent.mnn"),
        ("inspect empty.mnn", "empty"),
        ("run model.mnn --input text.npy", r#""text.npy": it is not a .npy, JPEG or PNG"#),
        ("run model.mnn --input absent.png", "absent.png"),
        ("run model.mnn --input flat.npy --backend cpu", "4 axes"),
        ("bench model.mnn --backend cpu --device 1", "only device 0"),
        ("bench model.mnn --backend cpu --memory-limit 1000", "memory limit"),
        ("bench model.mnn --shape 100000x3x100000x100000", "limit"),
    ];
    for (line, cause) in calls {
        sandbox.refuses(1, line, cause);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    for line in ["inspect model.mnn", "completions bash"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[test]
#[cfg(unix)]
fn a_pipe_can_bring_a_photo_and_take_a_tensor() {
    use std::fs;
    use std::io::Write;
    use std::process::Stdio;

    let sandbox = Sandbox::new();
    let line = "run model.mnn --backend cpu --input /dev/stdin --output /dev/stdout";
    let run = |stdout: Stdio| {
        let mut command = sandbox.command(line);
        command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let photo = fs::read(sandbox.path("cat.jpg")).unwrap();
        child.stdin.take().unwrap().write_all(&photo).unwrap();
        child.wait_with_output().unwrap()
    };
    sandbox.ok("run model.mnn --backend cpu --input cat.jpg --output y.npy");
    assert!(run(Stdio::piped()).stdout == fs::read(sandbox.path("y.npy")).unwrap());
    let (_, closed) = io::pipe().unwrap();
    assert!(run(closed.into()).status.success());
}

#[test]
fn help_has_examples_and_completions_know_the_options() {
    let sandbox = Sandbox::new();
    for subcommand in ["", "run", "bench", "check", "inspect", "profile", "compare"] {
        assert!(sandbox.ok(&format!("{subcommand} --help")).contains("Example"), "{subcommand}");
    }
    assert!(sandbox.ok("completions zsh").contains("--opencl-memory"));
}
