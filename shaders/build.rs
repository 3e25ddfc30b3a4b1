//! Compiles every variant of the catalogue to SPIR-V, for each set of features that changes it.

use std::process::ExitCode;

use glslang::error::GlslangError;
use glslang::{
    Compiler, CompilerOptions, ShaderInput, ShaderSource, ShaderStage, SpirvVersion, Target,
    VulkanVersion,
};
use mnn_kernels::precompile::{Job, Result, compile_all, embed};
use mnn_kernels::{Language, Variant, catalogue};

#[path = "src/features.rs"]
mod features;

use features::{Features, LAYOUT_PROBE};

const PRELUDE: &str = include_str!("prelude.glsl");

/// There `glslang` is not built, so the calls to it must be gone before this script is linked.
const ON_DOCS_RS: bool = option_env!("DOCS_RS").is_some();

fn main() -> ExitCode {
    if ON_DOCS_RS {
        return embed(|| Ok(Vec::new()));
    }
    embed(|| {
        let probe =
            Job { name: LAYOUT_PROBE.into(), source: include_str!("layout_probe.comp").into() };
        let jobs: Vec<_> = catalogue().iter().flat_map(jobs).chain([probe]).collect();
        let compiler = "glslang 0.9, Vulkan 1.1, SPIR-V 1.3";
        compile_all(&jobs, compiler, "comp", |job, _| compile(&job.source))
    })
}

/// One job for each module that some device would ask for.
fn jobs(variant: &Variant) -> Vec<Job> {
    let devices = [(false, false), (true, false), (true, true)].map(|(storage_16bit, direct)| {
        Features { storage_16bit, direct, cooperative_matrix: direct }
    });
    let mut builds: Vec<_> =
        devices.into_iter().filter_map(|device| device.build_of(variant)).collect();
    builds.sort();
    builds.dedup();
    let job = |(name, features): (String, Vec<&str>)| {
        let defines: Vec<_> = features.into_iter().map(|feature| (feature, 1)).collect();
        Job { name, source: variant.source(Language::Glsl, PRELUDE, &defines) }
    };
    builds.into_iter().map(job).collect()
}

fn compile(source: &str) -> Result<Vec<u8>> {
    let compiler = Compiler::acquire().ok_or("glslang does not start")?;
    let (version, spirv_version) = (VulkanVersion::Vulkan1_1, SpirvVersion::SPIRV1_3);
    let options =
        CompilerOptions { target: Target::Vulkan { version, spirv_version }, ..Default::default() };
    let (text, no_defines) = (ShaderSource::from(source), None::<&[(&str, Option<&str>)]>);
    let words = ShaderInput::new(&text, ShaderStage::Compute, &options, no_defines, None)
        .and_then(|input| compiler.create_shader(input)?.compile())
        .map_err(|error| quote_lines(&error, source))?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// The messages, each followed by the line of `source` that it is about.
fn quote_lines(error: &GlslangError, source: &str) -> String {
    let quote = |message: &str| {
        let number: usize = message.strip_prefix("ERROR: 0:")?.split(':').next()?.parse().ok()?;
        Some(format!("{message}\n    {}\n", source.lines().nth(number.checked_sub(1)?)?.trim()))
    };
    error.to_string().lines().map(|line| quote(line).unwrap_or(format!("{line}\n"))).collect()
}
