//! Single nodes against the reference, with every candidate forced in turn.
//!
//! The nodes go straight to the creators and the backend. That leaves the planner no say in their
//! layouts, and lets a case see every byte that a kernel writes.

mod bottleneck;
mod case;
mod convolution;
mod elementwise;
mod functions;
mod geometry;
mod pooling;
mod rig;
mod rows;
mod sampling;
mod views;

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use mnn_core::backend::{Candidate, Target};
use mnn_core::{DataType, Precision};

use self::case::{Case, Generator};
pub use self::convolution::ACTIVATIONS;
use self::geometry::SQUARES;
use self::rig::Rig;
use crate::setting::Setting;
use crate::{Check, Verdict, candidates, simulator};

/// How many failures of a group are described in full.
const DESCRIBED: usize = 4;

type Generate = fn(&mut Generator) -> Vec<Case>;
type GenerateWith = dyn Fn(&mut Generator) -> Vec<Case> + Send;

/// The groups whose ops must be able to read image objects, beside the square windows.
const IMAGE_GROUPS: [(&str, Generate); 11] = [
    ("depthwise/lines", convolution::depthwise_lines),
    ("depthwise/dilated", convolution::depthwise_dilated),
    ("depthwise/random", convolution::depthwise_random),
    ("depthwise/features", convolution::depthwise_features),
    ("depthwise/extremes", convolution::depthwise_extremes),
    ("depthwise-deconv/windows", convolution::depthwise_deconv_windows),
    ("depthwise-deconv/features", convolution::depthwise_deconv_features),
    ("pool/lines", pooling::lines),
    ("pool/random", pooling::random),
    ("pool/extremes", pooling::extremes),
    ("pool/global", pooling::global),
];

const BUFFER_GROUPS: [(&str, Generate); 39] = [
    ("depthwise/unaligned", convolution::depthwise_unaligned),
    ("depthwise/multipliers", convolution::depthwise_multipliers),
    ("depthwise/batches", convolution::depthwise_batches),
    ("pool/unaligned", pooling::unaligned),
    ("bottleneck/expanding", bottleneck::expanding),
    ("bottleneck/projecting", bottleneck::projecting),
    ("bottleneck/extremes", bottleneck::extremes),
    ("bottleneck/squeezes", bottleneck::squeezes),
    ("conv/pointwise", convolution::pointwise),
    ("conv/windows", convolution::dense_windows),
    ("conv/stems", convolution::stems),
    ("conv/heads", convolution::heads),
    ("conv/grouped", convolution::grouped),
    ("conv/features", convolution::dense_features),
    ("conv/extremes", convolution::dense_extremes),
    ("deconv/windows", convolution::deconv_windows),
    ("deconv/features", convolution::deconv_features),
    ("glue/copies", elementwise::copies),
    ("glue/unary", elementwise::unary),
    ("glue/binary", elementwise::binary),
    ("glue/chains", elementwise::chains),
    ("glue/reductions", rows::reductions),
    ("glue/softmaxes", rows::softmaxes),
    ("glue/normalizations", rows::normalizations),
    ("glue/scans", rows::scans),
    ("glue/indexing", rows::indexing),
    ("glue/products", rows::products),
    ("glue/resamples", sampling::resamples),
    ("glue/grid-samples", sampling::grid_samples),
    ("glue/views/copies", views::copies),
    ("glue/views/concatenations", views::concatenations),
    ("glue/views/short-rows", views::short_rows),
    ("glue/views/affine-chains", views::affine_chains),
    ("glue/views/reductions", views::reductions),
    ("glue/views/normalizations", views::normalizations),
    ("glue/views/long-rows", views::long_rows),
    ("glue/views/indexing", views::indexing),
    ("glue/functions/unary", functions::unary),
    ("glue/functions/binary", functions::binary),
];

/// The groups that run again, with nodes that own the vectors which their outputs touch.
const OWNING_GROUPS: [(&str, Generate); 9] = [
    ("copies", elementwise::copies),
    ("chains", elementwise::chains),
    ("resamples", sampling::resamples),
    ("grid-samples", sampling::grid_samples),
    ("views/copies", views::copies),
    ("views/concatenations", views::concatenations),
    ("views/short-rows", views::short_rows),
    ("views/affine-chains", views::affine_chains),
    ("views/normalizations", views::normalizations),
];

/// Cases that make one trial.
struct Group {
    name: String,
    generate: Box<GenerateWith>,
}

impl Group {
    fn all(setting: &Setting) -> Vec<Self> {
        let mut groups = Vec::new();
        if setting.precision == Precision::F16 && setting.float() == DataType::F32 {
            // The nodes would be those of the f32 setting again.
            return groups;
        }
        for size in SQUARES {
            let generate = Box::new(move |g: &mut _| convolution::depthwise_squares(g, size));
            groups.push(Self { name: format!("depthwise/square-{size}"), generate });
            let generate = Box::new(move |g: &mut _| pooling::squares(g, size));
            groups.push(Self { name: format!("pool/square-{size}"), generate });
        }
        let others = BUFFER_GROUPS.into_iter().filter(|_| !setting.images);
        for (name, generate) in IMAGE_GROUPS.into_iter().chain(others) {
            groups.push(Self { name: name.into(), generate: Box::new(generate) });
        }
        if setting.target().limits.unaligned_pixels && !setting.images {
            let generate = Box::new(sampling::resampled_views);
            groups.push(Self { name: "glue/views/resamples".into(), generate });
            groups.push(Self::owning("views/resamples", sampling::resampled_views));
            groups.extend(OWNING_GROUPS.map(|(name, generate)| Self::owning(name, generate)));
        }
        groups
    }

    fn owning(name: &str, generate: Generate) -> Self {
        let generate = Box::new(move |g: &mut _| {
            let mut cases = generate(g);
            cases.iter_mut().for_each(|case| case.node.owns_vectors = true);
            cases
        });
        Self { name: format!("glue/owning/{name}"), generate }
    }

    fn cases(&self, setting: &Setting) -> Vec<Case> {
        let rng = setting.rng(&self.name);
        (self.generate)(&mut Generator {
            rng,
            float: setting.float(),
            special: false,
            unaligned: false,
        })
    }

    fn run(&self, setting: &Setting) -> Result<Verdict> {
        let backend = setting.runtime.backend().as_ref();
        let (mut queue, target) = (backend.queue()?, setting.target());
        let (mut runs, mut failures, mut culprits) = (0, Vec::new(), Vec::new());
        let mut cases: Vec<_> = self.cases(setting).into_iter().enumerate().collect();
        if setting.is_simulated() {
            // It gets only each kernel's first run, which should be the smallest.
            cases.sort_by_key(|(_, case)| case.elements());
        }
        let (mut offers, mut tried) = (0, HashSet::new());
        for (number, case) in &cases {
            let mut forced = forced(setting, &target, case);
            let kind = if setting.images { "reads an image" } else { "is offered" };
            ensure!(
                !forced.is_empty() || case.is_optional() || !case.suits(&target),
                "no candidate {kind} for case {number}: {case}"
            );
            offers += forced.len();
            if let Some(unrestricted) = &setting.unrestricted {
                let fits = |candidate| candidates::fits(candidate, &target.limits);
                ensure!(
                    forced.iter().all(fits),
                    "a candidate is too large in case {number}: {case}"
                );
                keep_new(&mut forced, unrestricted, case);
            }
            forced.retain(|candidate| {
                let is_new = tried.insert(candidates::kernels(candidate).collect::<Vec<_>>());
                if setting.is_simulated() {
                    return is_new && simulator::has_time_for(candidate, case.elements());
                }
                // Of the two software drivers, only PoCL runs the matrix units' kernels.
                is_new || setting.forces_all(*number) || candidates::needs_matrix_units(candidate)
            });
            if forced.is_empty() {
                continue;
            }
            let mut rig = Rig::new(backend, queue.as_mut(), case)?;
            for candidate in forced {
                runs += 1;
                let context = || format!("`{}` fails case {number}: {case}\n ", candidate.name);
                if let Err(error) = rig.check(&candidate).with_context(context) {
                    failures.push(format!("{error:#}"));
                    culprits.extend(candidates::kernels(&candidate));
                }
            }
        }
        culprits.sort();
        culprits.dedup();
        if offers == 0 {
            return Ok(Verdict::Skipped("the device has no kernel for an optional fusion".into()));
        }
        ensure!(
            failures.is_empty(),
            "{} of {runs} runs failed, with the kernels {culprits:?}\n{}",
            failures.len(),
            failures[..failures.len().min(DESCRIBED)].join("\n")
        );
        Ok(Verdict::Passed)
    }
}

/// The candidates to run. In an image setting, those that read only buffers are not run again.
fn forced(setting: &Setting, target: &Target, case: &Case) -> Vec<Candidate> {
    let execution = setting.runtime.registry().create(&case.node, target);
    let software = setting.runtime.device().software;
    let mut all = execution.map_or(Vec::new(), |execution| candidates::all(&*execution, software));
    all.retain(|candidate| !setting.images || candidates::reads_images(candidate));
    all
}

/// Keeps what a minimal device would launch, unless the trials of `full` launch just the same.
fn keep_new(candidates: &mut Vec<Candidate>, full: &Setting, case: &Case) {
    // Vulkan has a plain build of each kernel, and f16 reaches all that is different in it.
    let launches = |it: &Candidate| candidates::launches(it, full.precision == Precision::F16);
    let done: HashSet<_> = forced(full, &full.target(), case).iter().map(launches).collect();
    candidates.retain(|it| !candidates::needs_matrix_units(it) && !done.contains(&launches(it)));
}

pub fn checks(setting: &Arc<Setting>) -> Vec<Check> {
    let check =
        |group: Group| Check::skippable(setting, &group.name.clone(), move |s| group.run(s));
    Group::all(setting).into_iter().map(check).collect()
}

/// The kernel variants that the checks launch on a device like `target`.
pub fn kernels(setting: &Setting, target: &Target) -> HashSet<String> {
    let cases = Group::all(setting).into_iter().flat_map(|group| group.cases(setting));
    let forced = cases.flat_map(|case| forced(setting, target, &case));
    forced.flat_map(|candidate| candidates::kernels(&candidate).collect::<Vec<_>>()).collect()
}
