//! Uses the project from outside the checkout, as its users do: from packaged crates, and from git.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{Run, is_ci, target, workspace};
use crate::toolchain::Toolchain;

/// The largest crate that the registry takes.
const MAX_CRATE_BYTES: u64 = 10_000_000;

const UNPUBLISHED: [&str; 3] = ["mnn-fuzz", "mnn-tests", "xtask"];

/// The examples of `mnn-core` that are the programs of the outside crate.
const EXAMPLES: [&str; 2] = ["classify", "own_backend"];

/// What the demo's model says of its photo.
const BEST_CLASS: &str = "Egyptian cat";

/// One way of getting the project.
struct Source {
    /// How a manifest names `mnn-core`.
    dependency: String,
    /// How `cargo install` names `mnn-cli`.
    install: Vec<String>,
    /// What every Cargo command needs beyond that.
    options: Vec<String>,
}

pub fn verify(toolchain: &Toolchain) -> Result<()> {
    for source in [packaged(toolchain)?, repository(toolchain)?] {
        let outside = tempfile::tempdir()?;
        use_library(toolchain, &source, outside.path())?;
        use_command(toolchain, &source, outside.path())?;
    }
    Ok(())
}

/// The packages, unpacked and standing in for the registry's.
fn packaged(toolchain: &Toolchain) -> Result<Source> {
    // Cargo looks for no workspace above `target/package`.
    let unpacked = emptied(target().join("package"))?;
    // The builds that follow verify every crate. Cargo's own would reuse an earlier run's code.
    let mut package = toolchain.cargo_workspace("package");
    package.args(["--allow-dirty", "--no-verify"]);
    package.args(UNPUBLISHED.map(|name| format!("--exclude={name}"))).run()?;
    toolchain.cargo("fetch").arg("--locked").run()?;

    let version = env!("CARGO_PKG_VERSION");
    let (suffix, mut patches) = (format!("-{version}.crate"), "[patch.crates-io]\n".to_owned());
    for entry in unpacked.read_dir()?.collect::<Result<Vec<_>, _>>()? {
        let (file, bytes) = (entry.file_name(), entry.metadata()?.len());
        let Some(name) = file.to_str().and_then(|file| file.strip_suffix(&suffix)) else {
            continue;
        };
        ensure!(bytes < MAX_CRATE_BYTES, "{name} takes {bytes} bytes, too many for the registry");
        // A package's files have one fixed date, which would hide changes from Cargo.
        Command::new("tar").arg("-xmf").arg(&file).current_dir(&unpacked).run()?;
        let folder = unpacked.join(format!("{name}-{version}"));
        patches += &format!("{name}.path = {folder:?}\n");
    }
    let config = unpacked.join("patches.toml");
    fs::write(&config, patches)?;
    // Being offline keeps `cargo install` to the versions that are built already.
    let options = vec!["--offline".to_owned(), format!("--config={}", config.display())];
    let install = vec![format!("--path={}", unpacked.join(format!("mnn-cli-{version}")).display())];
    Ok(Source { dependency: format!("version = \"{version}\""), install, options })
}

/// A repository whose one commit is the working tree, so that nothing need be committed first.
fn repository(toolchain: &Toolchain) -> Result<Source> {
    // `cargo install --git` takes an earlier revision's builds as fresh. Every crate depends on one
    // of these two.
    toolchain.cargo("clean").args(["--package=mnn-core-api", "--package=mnn-kernels"]).run()?;
    let folder = emptied(target().join("package/source.git"))?;
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(workspace()).env("GIT_DIR", &folder).env("GIT_WORK_TREE", workspace());
        git.args(["-c", "user.name=xtask", "-c", "user.email=xtask@localhost"]);
        git.args(arguments).run()
    };
    git(&["init", "--quiet"])?;
    git(&["add", "--all"])?;
    git(&["commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message=The working tree"])?;
    let url = format!("file://{}", folder.display());
    let install = ["--git", &url, "--locked", "mnn-cli"].map(String::from).into();
    Ok(Source { dependency: format!("git = {url:?}"), install, options: Vec::new() })
}

/// Builds a new crate with no feature and with each backend's, and classifies the photo on each.
fn use_library(toolchain: &Toolchain, source: &Source, outside: &Path) -> Result<()> {
    let manifest = format!(
        "[package]\nname = \"outside\"\nedition = \"2024\"\n\n[dependencies]\n\
         image = {{ version = \"0.25\", default-features = false, features = [\"jpeg\"] }}\n\
         mnn-core = {{ {} }}\n",
        source.dependency
    );
    fs::write(outside.join("Cargo.toml"), manifest)?;
    fs::copy(workspace().join("Cargo.lock"), outside.join("Cargo.lock"))?;
    fs::create_dir_all(outside.join("src/bin"))?;
    for file in EXAMPLES.map(|example| format!("{example}.rs")) {
        let example = workspace().join("crates/mnn-core/examples").join(&file);
        fs::copy(example, outside.join("src/bin").join(file))?;
    }

    let cargo = |subcommand| cargo_outside(toolchain, source, outside, subcommand);
    cargo("run").arg("--bin=own_backend").run()?;
    for backend in ["cpu"].into_iter().chain(toolchain.backends()) {
        let feature = (backend != "cpu").then(|| format!("--features=mnn-core/{backend}"));
        cargo("build").arg("--bin=classify").args(feature).run()?;
        let mut classify = Command::new(target().join("debug/classify"));
        let output = classify.args(demo_files()).arg(backend).output()?;
        let [printed, error] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        // CUDA alone has no software device that CI could use.
        if error.contains("has no device") && (backend == "cuda" || !is_ci()) {
            eprintln!("The crate builds with {backend}, which has no device here.");
            continue;
        }
        names_the_cat(&printed).with_context(|| format!("on {backend}: {error}"))?;
    }
    Ok(())
}

fn use_command(toolchain: &Toolchain, source: &Source, outside: &Path) -> Result<()> {
    let mut install = cargo_outside(toolchain, source, outside, "install");
    // The default features must need no `nvcc`.
    install.env("NVCC", outside.join("absent")).args(["--debug", "--root=."]);
    install.args(&source.install).run()?;
    let [model, photo, labels] = demo_files();
    let files = [model.as_os_str(), OsStr::new("--input"), photo.as_os_str()];
    let mut mnn = Command::new(outside.join("bin/mnn"));
    names_the_cat(&mnn.args(["run", "--no-cache"]).args(files).arg("--labels").arg(labels).read()?)
}

/// The workspace's target folder is shared, since it holds the GLSL compiler, which builds slowly.
fn cargo_outside(toolchain: &Toolchain, source: &Source, folder: &Path, task: &str) -> Command {
    let mut cargo = toolchain.cargo(task);
    cargo
        .current_dir(folder)
        .arg("--quiet")
        .args(&source.options)
        .arg("--target-dir")
        .arg(target());
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
    cargo
}

fn demo_files() -> [PathBuf; 3] {
    ["mobilenetv3_small.mnn", "chelsea.jpg", "imagenet-labels.txt"]
        .map(|file| workspace().join("demo").join(file))
}

/// Both programs print a heading, and then the best class.
fn names_the_cat(printed: &str) -> Result<()> {
    eprintln!("{printed}");
    let is_right = printed.lines().nth(1).is_some_and(|best| best.contains(BEST_CLASS));
    ensure!(is_right, "the best class is not {BEST_CLASS:?}");
    Ok(())
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&folder)
        .and_then(|()| fs::remove_dir_all(&folder))
        .and_then(|()| fs::create_dir(&folder))
        .with_context(|| format!("cannot empty {folder:?}"))?;
    Ok(folder)
}
