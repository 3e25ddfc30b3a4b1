//! A scratch folder to run `mnn` in.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Output};

use mnn_cli::npy;
use mnn_core::{DataType, Tensor};
use serde_json::Value;
use tempfile::TempDir;

/// It starts with the demo's files, as `model.mnn`, `cat.jpg` and `labels.txt`.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(tempfile::tempdir().unwrap());
        let demo = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../demo");
        let files = [
            ("mobilenetv3_small.mnn", "model.mnn"),
            ("chelsea.jpg", "cat.jpg"),
            ("imagenet-labels.txt", "labels.txt"),
        ];
        for (from, to) in files {
            fs::copy(demo.join(from), sandbox.path(to)).unwrap();
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    /// As Excel saves "Unicode Text", and as PowerShell redirects.
    pub fn write_utf16(&self, name: &str, text: &str) {
        let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
        self.write(name, units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    }

    pub fn save(&self, name: &str, tensor: &Tensor) {
        npy::write(tensor, File::create(self.path(name)).unwrap()).unwrap();
    }

    /// Saves a tensor whose values all differ from their neighbours.
    pub fn save_waves(&self, name: &str, dims: &[usize]) -> Tensor {
        let values = (0..dims.iter().product()).map(|i: usize| (i as f32 * 0.37).sin());
        let tensor = Tensor::new(dims, values.collect::<Vec<_>>()).unwrap();
        self.save(name, &tensor);
        tensor
    }

    pub fn load(&self, name: &str) -> Tensor {
        npy::read(&self.path(name), DataType::I32).unwrap()
    }

    /// `mnn` with the words of `line`. Its cache folder is inside the sandbox.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mnn"));
        command.current_dir(&self.0).env("XDG_CACHE_HOME", self.path("cache"));
        command.args(line.split_whitespace());
        command
    }

    /// Standard output and standard error of a call that must end with `status`.
    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> (String, String) {
        let Output { status: actual, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(actual.code(), Some(status), "mnn {line}\n{stdout}{stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.expect(0, line).0
    }

    #[track_caller]
    pub fn json(&self, status: i32, line: &str) -> Value {
        serde_json::from_str(&self.expect(status, &format!("{line} --json")).0).unwrap()
    }

    /// Asserts that the call prints no result, and an error that holds `cause`.
    #[track_caller]
    pub fn refuses(&self, status: i32, line: &str, cause: &str) {
        let (stdout, stderr) = self.expect(status, line);
        assert!(stdout.is_empty() && stderr.contains(cause), "mnn {line}\n{stdout}{stderr}");
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}
