//! Compiles every variant of the catalogue to PTX, and to machine code for `$MNN_CUDA_ARCHS`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use mnn_kernels::precompile::{Compiled, Job, Result, compile_all, embed, setting};
use mnn_kernels::{CUDA_PRELUDE, Language, Variant, catalogue};

#[path = "src/ptx.rs"]
#[allow(dead_code, reason = "the library uses the rest")]
mod ptx;

const NO_NVCC: &str = "\
nvcc was not found, and the `cuda` feature needs it to build. Any version from 12.0 on will do:
  - install NVIDIA's CUDA toolkit, or
  - conda install -c conda-forge cuda-nvcc, or
  - pip install --target DIR 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-runtime==13.0.*' \\
        'nvidia-cuda-cccl==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-crt==13.0.*'
    which puts it in DIR/nvidia/cu13/bin.
It must be no newer than the driver. Put it on PATH, or set NVCC to its path.";

fn main() -> ExitCode {
    embed(|| {
        let (nvcc, architectures) = (Nvcc::find()?, architectures()?);
        let job = |variant: &Variant| Job {
            name: variant.name().into(),
            source: variant.source(Language::Cuda, CUDA_PRELUDE, &[]),
        };
        let jobs: Vec<_> = catalogue().iter().filter(|v| !v.storage.image).map(job).collect();
        let portable = nvcc.compile(&jobs, "cu", "ptx", &format!("compute_{}", ptx::BASELINE))?;

        let mut modules = Vec::new();
        for architecture in architectures {
            let job = |module: &Compiled| Job {
                name: ptx::machine_code_name(&module.name, architecture),
                source: ptx::specialise(
                    &String::from_utf8_lossy(&module.bytes),
                    architecture,
                    true,
                ),
            };
            let jobs: Vec<_> = portable.iter().map(job).collect();
            modules.extend(nvcc.compile(&jobs, "ptx", "cubin", &ptx::machine(architecture))?);
        }
        modules.extend(portable);
        Ok(modules)
    })
}

fn architectures() -> Result<Vec<u32>> {
    let list = setting("MNN_CUDA_ARCHS").unwrap_or_default();
    let parse = |entry: &str| {
        entry.trim().parse().ok().filter(|&number| number >= ptx::BASELINE).ok_or(format!(
            "MNN_CUDA_ARCHS holds {entry:?}; it takes compute capabilities from 75 on, such as 86,90"
        ))
    };
    let mut architectures: Vec<_> =
        list.to_string_lossy().split_terminator(',').map(parse).collect::<Result<_>>()?;
    architectures.sort_unstable();
    architectures.dedup();
    Ok(architectures)
}

struct Nvcc {
    path: PathBuf,
    version: String,
}

impl Nvcc {
    fn find() -> Result<Self> {
        let homes = ["CUDA_HOME", "CUDA_PATH"].map(setting);
        if let Some(named) = setting("NVCC") {
            let broken = || format!("NVCC is {named:?}, which does not run.\n{NO_NVCC}");
            return Self::at(named.clone().into()).ok_or_else(broken);
        }
        let in_homes = homes.into_iter().flatten().map(|home| Path::new(&home).join("bin/nvcc"));
        let usual = ["nvcc", "/usr/local/cuda/bin/nvcc"].map(PathBuf::from);
        in_homes.chain(usual).find_map(Self::at).ok_or_else(|| NO_NVCC.into())
    }

    fn at(path: PathBuf) -> Option<Self> {
        let version = run(Command::new(&path).arg("--version")).ok()?;
        Some(Self { path, version })
    }

    /// Turns files with the extension `from` into `to`. No fast math: NaN and infinity must travel.
    fn compile(&self, jobs: &[Job], from: &str, to: &str, arch: &str) -> Result<Vec<Compiled>> {
        let options = [format!("-{to}"), format!("-arch={arch}")];
        compile_all(jobs, &format!("{} {options:?}", self.version), from, |_, source| {
            let output = source.with_extension(to);
            // Warnings about the prelude's unused functions would bury the errors.
            run(Command::new(&self.path)
                .args(&options)
                .args(["-w", "-o"])
                .arg(&output)
                .arg(source))?;
            fs::read(&output).map_err(|error| error.to_string())
        })
    }
}

/// The tool's output, or else its messages, in which it quotes the lines at fault.
fn run(command: &mut Command) -> Result<String> {
    let output = command.output().map_err(|error| error.to_string())?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(text) } else { Err(text) }
}
