//! Global pooling: in one launch, or in two when a plane is too large for one group.

use mnn_core_api::op::PoolKind;
use mnn_core_api::{Candidate, Execution, Image, Node, Op, Slot, Step, Tuning};
use mnn_kernels::{GlobalPool, GlobalPoolParams};

use crate::choices::{candidate, choices};
use crate::cost::{Cost, Estimate, shortlist};
use crate::launch::{Gpu, Grid};

const THREADS: usize = GlobalPool::THREADS;

/// The loads that a thread has in flight.
const IN_FLIGHT: usize = 8;

/// The most pixels that one thread adds up, which keeps the sums accurate.
const LONGEST_RUN: usize = 1024;

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let problem = Problem::new(node, gpu)?;
    let general = problem.build(&Launch {
        threads: THREADS,
        lanes: problem.lanes,
        widest: 1,
        run: LONGEST_RUN,
        shortest_run: 1,
    })?;
    Some(choices(general, move |tuning| problem.candidates(tuning)))
}

/// The size of an image of partial results.
pub(crate) fn scratch_bytes(partial: &Image) -> usize {
    partial.pixels() * partial.pitch * size_of::<f32>()
}

pub(crate) struct Problem {
    gpu: Gpu,
    kind: PoolKind,
    input: Image,
    output: Image,
    through_image: bool,
    /// Channels per access in the general kernel and the second stage.
    lanes: usize,
}

#[derive(Clone, Copy)]
struct Launch {
    threads: usize,
    lanes: usize,
    /// The most vectors of channels per group.
    widest: usize,
    /// The most pixels per thread.
    run: usize,
    /// The fewest, in a plane that has so many. Threads that are left over take other images.
    shortest_run: usize,
}

/// How a launch divides one image.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Division {
    width: usize,
    blocks: usize,
    slots: usize,
    parts: usize,
    /// Images per group.
    items: usize,
}

impl Division {
    const fn groups(&self, image: &Image) -> usize {
        image.batch.div_ceil(self.items) * self.blocks * self.parts
    }
}

impl Launch {
    fn divide(&self, image: &Image) -> Division {
        let (vectors, pixels) = (image.channels.div_ceil(self.lanes), image.height * image.width);
        let blocks = vectors.div_ceil(self.widest);
        let even = vectors.div_ceil(blocks);
        // Two groups that shared a run of 64 bytes would both fetch it.
        let width = if blocks > 1 { even.next_multiple_of(4).min(self.widest) } else { even };
        let slots = (self.threads / width).min(pixels.div_ceil(self.shortest_run));
        let items = (self.threads / (width * slots)).min(image.batch);
        Division { width, blocks, slots, parts: pixels.div_ceil(slots * self.run), items }
    }
}

impl Problem {
    pub fn new(node: &Node, gpu: &Gpu) -> Option<Self> {
        let Op::GlobalPool(kind) = node.op else { return None };
        let (input, output, unaligned) = gpu.pixels(node)?;
        Some(Self {
            gpu: gpu.clone(),
            kind,
            input,
            output,
            lanes: if unaligned { 1 } else { 4 },
            through_image: gpu.reads_through_image(&node.inputs[0]),
        })
    }

    /// The f32 image that holds `parts` partial results per plane.
    pub fn partial_results(&self, parts: usize) -> Image {
        let pitch = self.input.channels.next_multiple_of(8);
        Image { height: parts, width: 1, pitch, offset: 0, ..self.input }
    }

    fn candidates(&self, tuning: Tuning) -> Vec<Candidate> {
        let lanes = if self.through_image || self.lanes == 1 {
            self.lanes
        } else {
            self.gpu.target.float.lanes()
        };
        let mut launches: Vec<Launch> = Vec::new();
        let widths = [1, 2, 4, 8, 16, 32, 64, 128];
        for (threads, widest) in
            [THREADS, GlobalPool::LARGE_GROUP].into_iter().flat_map(|n| widths.map(|w| (n, w)))
        {
            let runs =
                [LONGEST_RUN, 128, 96, 64, 48, 32, 24, 16, IN_FLIGHT, 4, 2].map(|run| (run, 1));
            let shared = [IN_FLIGHT, 2 * IN_FLIGHT].map(|shortest| (LONGEST_RUN, shortest));
            for (run, shortest_run) in runs.into_iter().chain(shared) {
                let launch = Launch { threads, lanes, widest, run, shortest_run };
                if launches
                    .iter()
                    .all(|other| other.divide(&self.input) != launch.divide(&self.input))
                {
                    launches.push(launch);
                }
            }
        }
        let estimate =
            |choice: Launch| Estimate { choice, family: choice.widest, cost: self.cost(&choice) };
        shortlist(launches.into_iter().map(estimate).collect(), &self.gpu, tuning, |launch| {
            self.build(launch)
        })
    }

    fn cost(&self, launch: &Launch) -> Cost {
        let division @ Division { width, blocks, slots, parts, .. } = launch.divide(&self.input);
        let rounds = (self.input.height * self.input.width).div_ceil(parts * slots * IN_FLIGHT);
        let element = self.gpu.target.float.size();
        let bytes = self.input.pixels() * self.input.channels * element;
        // Device memory is read in runs of 64 bytes.
        let is_scattered = blocks > 1 && width * launch.lanes * element < 64;
        Cost {
            threads: division.groups(&self.input) * launch.threads,
            group_size: launch.threads,
            instructions: 80
                + rounds * IN_FLIGHT * (2 * launch.lanes + 5)
                + slots.ilog2() as usize * 40,
            registers: 64,
            round_trips: rounds,
            launches: 1 + usize::from(parts > 1),
            bytes: if is_scattered { bytes * 3 / 2 } else { bytes },
            pace: 1.5,
        }
    }

    fn build(&self, launch: &Launch) -> Option<Candidate> {
        let detail = format!("width{} run{}-{}", launch.widest, launch.shortest_run, launch.run);
        let parts = launch.divide(&self.input).parts;
        if parts == 1 {
            let step =
                self.stage(launch, (Slot::Input(0), &self.input), (Slot::Output(0), &self.output))?;
            return Some(candidate(vec![step], &detail));
        }
        let partial = self.partial_results(parts);
        let steps = vec![
            self.stage(launch, (Slot::Input(0), &self.input), (Slot::Scratch(0), &partial))?,
            self.combine(&partial, Slot::Output(0))?,
        ];
        Some(Candidate { scratch: vec![scratch_bytes(&partial)], ..candidate(steps, &detail) })
    }

    /// The step that turns the partial results in the first scratch into the output.
    pub fn combine(&self, partial: &Image, output: Slot) -> Option<Step> {
        let parts = partial.height;
        let launch = Launch {
            threads: THREADS,
            lanes: self.lanes,
            widest: (THREADS * IN_FLIGHT / parts).clamp(1, 32),
            run: parts,
            shortest_run: 1,
        };
        self.stage(&launch, (Slot::Scratch(0), partial), (output, &self.output))
    }

    fn stage(
        &self,
        launch: &Launch,
        (from, src): (Slot, &Image),
        (to, dst): (Slot, &Image),
    ) -> Option<Step> {
        let division @ Division { width, blocks, slots, parts, items } = launch.divide(src);
        let lanes = launch.lanes;
        let [from_parts, to_parts] = [from, to].map(|slot| slot == Slot::Scratch(0));
        let pixels = src.height * src.width;
        let divides = self.kind == PoolKind::Average && !to_parts;
        let params = GlobalPoolParams {
            width: width.into(),
            blocks: blocks.into(),
            parts: parts.into(),
            slots: slots.into(),
            items: items as i32,
            batch: src.batch as i32,
            vectors: src.channels.div_ceil(lanes) as i32,
            pixels: pixels as i32,
            part_pixels: pixels.div_ceil(parts) as i32,
            src_offset: (src.offset / lanes) as i32,
            src_pitch: (src.pitch / lanes) as i32,
            dst_offset: (dst.offset / lanes) as i32,
            dst_pitch: (dst.pitch / lanes) as i32,
            is_max: (self.kind == PoolKind::Max).into(),
            scale: if divides { 1.0 / (self.input.height * self.input.width) as f32 } else { 1.0 },
        };
        let grid = Grid {
            groups: division.groups(src),
            group_size: launch.threads,
            shared_bytes: launch.threads * lanes * size_of::<f32>(),
        };
        let spec = GlobalPool { threads: launch.threads, lanes, from_parts, to_parts };
        self.gpu.step_reading(self.through_image && !from_parts, spec, &params, grid, &[from, to])
    }
}
