//! Launches of the fused kernel.

use mnn_core_api::op::{Epilogue, Window};
use mnn_core_api::{Candidate, Constants, DataType, Image, Node, Op, Slot, Tuning, VECTOR_BYTES};
use mnn_kernels::{BottleneckParams, BottleneckWalk, Spec, WindowParams};

use super::parts::Parts;
use crate::choices::name_after_last_step;
use crate::cost::{Cost, Estimate, shortlist};
use crate::filter::FilterSource;
use crate::fragments::{Fragments, WARP, step_depth};
use crate::launch::{Gpu, Grid};
use crate::window::{GROUP_SIZES, strip_lengths, strip_rows};
use crate::{activation, global_pool, window};

/// Halves in a word.
const PAIR: usize = 2;

/// One of the pointwise layers.
struct Pointwise {
    filter: FilterSource,
    epilogue: Epilogue,
    input: Image,
    output: Image,
    residual: Option<Image>,
    float: DataType,
}

impl Pointwise {
    fn new(node: &Node, gpu: &Gpu) -> Option<Self> {
        let Op::Conv(conv) = &node.op else { return None };
        let residual = match node.inputs.get(1) {
            Some(operand) => Some(gpu.image(operand)?),
            None => None,
        };
        (conv.window == Window::POINT && conv.groups == 1).then_some(Self {
            filter: FilterSource::new(node, conv),
            epilogue: conv.epilogue,
            input: gpu.image(&node.inputs[0])?,
            output: gpu.image(&node.outputs[0])?,
            residual,
            float: gpu.target.float,
        })
    }

    fn steps(&self) -> usize {
        self.input.channels.div_ceil(step_depth(self.float))
    }

    fn fragments(&self, lanes: usize, steps: usize) -> Option<Fragments> {
        let (weights, bias) = self.filter.constant()?;
        Some(Fragments {
            weights: weights.clone(),
            bias: bias.clone(),
            view: self.filter.whole(),
            lanes,
            steps,
            dtype: self.float,
        })
    }
}

pub(super) struct Walk {
    expand: Option<Pointwise>,
    depthwise: window::Problem,
    project: Option<Pointwise>,
    pool: Option<global_pool::Problem>,
}

#[derive(Clone, Copy)]
struct Launch {
    spec: BottleneckWalk,
    longest_strip: usize,
    group_size: usize,
}

/// How a launch divides the work.
struct Division {
    rows: usize,
    strips: usize,
    column_tiles: usize,
    /// Warps across the wide channels.
    blocks: usize,
    groups_per_strip: usize,
}

/// `Some(None)` for a part that is absent, and `None` for one that cannot run.
fn optional<T>(node: &Option<Node>, new: impl Fn(&Node) -> Option<T>) -> Option<Option<T>> {
    node.as_ref().map_or(Some(None), |node| new(node).map(Some))
}

impl Walk {
    pub fn new(parts: &Parts, gpu: &Gpu) -> Option<Self> {
        let walk = Self {
            expand: optional(&parts.expand, |node| Pointwise::new(node, gpu))?,
            depthwise: window::Problem::new(&parts.depthwise, gpu)?,
            project: optional(&parts.project, |node| Pointwise::new(node, gpu))?,
            pool: optional(&parts.pool, |node| global_pool::Problem::new(node, gpu))?,
        };
        let expands_cleanly = walk.expand.as_ref().is_none_or(|expand| {
            expand.input.channels.is_multiple_of(expand.float.lanes())
                && activation::keeps_zero(expand.epilogue.first)
        });
        (expands_cleanly
            && !walk.depthwise.unaligned
            && walk.depthwise.multiplier == 1
            && walk.depthwise.axes.iter().all(|axis| axis.dilation == 1))
        .then_some(walk)
    }

    /// As measured. Fusing recomputes and serialises. Saving a launch repays that for the lightest
    /// blocks, or for any small one where launches are slow, and saving a trip to device memory for
    /// a few more.
    pub fn beats_its_parts(&self) -> bool {
        const SMALL_BYTES_PER_UNIT: usize = 8 << 10;
        const CACHED_BYTES_PER_UNIT: usize = 128 << 10;
        let ([wide_bytes, _], gpu) = (self.depthwise.bytes(), &self.depthwise.gpu);
        let units = gpu.target.limits.compute_units;
        let saves_slow_launch = gpu.library().has_slow_launches()
            && self.pool.is_none()
            && wide_bytes <= SMALL_BYTES_PER_UNIT * units;
        let is_large = wide_bytes > CACHED_BYTES_PER_UNIT * units;
        let is_light = |expand: &Pointwise| expand.steps() <= 2 && self.depthwise.axes[0].taps == 3;
        match (&self.expand, &self.project) {
            (Some(_), Some(_)) => false,
            _ if saves_slow_launch => true,
            (Some(expand), None) => is_light(expand) || (is_large && expand.steps() <= 2),
            (None, _) => is_large && self.depthwise.input.channels <= step_depth(DataType::F16),
        }
    }

    pub fn candidates(&self, tuning: Tuning) -> Vec<Candidate> {
        let mut estimates = Vec::new();
        let specs = BottleneckWalk::variants(self.depthwise.gpu.half())
            .into_iter()
            .filter(|spec| self.suits(spec));
        for (family, spec) in specs.enumerate() {
            let whole_set = [self.blocks(&spec) * WARP];
            for &group_size in if spec.projects { &whole_set[..] } else { &GROUP_SIZES[..] } {
                for longest_strip in strip_lengths(self.depthwise.output.height) {
                    let choice = Launch { spec, longest_strip, group_size };
                    estimates.push(Estimate { choice, family, cost: self.cost(&choice) });
                }
            }
        }
        shortlist(estimates, &self.depthwise.gpu, tuning, |launch| self.build(launch))
    }

    fn blocks(&self, spec: &BottleneckWalk) -> usize {
        self.depthwise.input.channels.div_ceil(8 * spec.lanes)
    }

    fn suits(&self, spec: &BottleneckWalk) -> bool {
        let fits_one_group = self.blocks(spec) * WARP <= BottleneckWalk::MOST_THREADS;
        self.depthwise
            .axes
            .iter()
            .all(|axis| (axis.taps, axis.stride) == (spec.kernel_w, spec.stride))
            && spec.steps == self.expand.as_ref().map_or(0, Pointwise::steps)
            && spec.projects == self.project.is_some()
            && (fits_one_group || !spec.projects)
    }

    fn divide(&self, launch: &Launch) -> Division {
        let output = self.depthwise.output;
        let rows = strip_rows(output.height, launch.longest_strip);
        let (column_tiles, blocks) =
            (output.width.div_ceil(launch.spec.tile_w), self.blocks(&launch.spec));
        let warps_per_strip = (output.batch * column_tiles).div_ceil(4) * blocks;
        let groups_per_strip = warps_per_strip.div_ceil(launch.group_size / WARP);
        Division {
            rows,
            strips: output.height.div_ceil(rows),
            column_tiles,
            blocks,
            groups_per_strip,
        }
    }

    fn cost(&self, launch: &Launch) -> Cost {
        let BottleneckWalk { kernel_w, stride, lanes, tile_w, steps, .. } = launch.spec;
        let Division { rows, strips, blocks, groups_per_strip, .. } = self.divide(launch);
        let (columns, open) = ((tile_w - 1) * stride + kernel_w, kernel_w.div_ceil(stride));
        let (loads, iterations) = (columns.div_ceil(2) * steps, rows + open - 1);
        let input_row = 20 + loads * (12 + 2 * lanes) + columns * (lanes * 5 + 2);
        let project_rounds = self.project.as_ref().map_or(0, |project| {
            (project.output.channels.div_ceil(16) * tile_w.div_ceil(2)).div_ceil(blocks)
        });
        let output_row = tile_w * (4 * lanes + 4) + project_rounds * (110 + blocks * lanes * 4);
        let weights = kernel_w * kernel_w * lanes;
        let threads = strips * groups_per_strip * launch.group_size;
        let bytes =
            |image: Image| image.pixels() * image.channels * self.depthwise.gpu.target.float.size();
        let input = self.expand.as_ref().map_or(self.depthwise.input, |expand| expand.input);
        let output = self.project.as_ref().map_or(self.depthwise.output, |project| project.output);
        Cost {
            threads,
            group_size: launch.group_size,
            instructions: 200
                + weights * 2
                + iterations * (stride * input_row + weights * tile_w)
                + rows * output_row,
            registers: 36
                + weights
                + lanes * (open * tile_w + columns + 4 * steps)
                + 4 * stride * loads,
            round_trips: iterations + rows * project_rounds,
            launches: 1,
            bytes: bytes(input) + bytes(output),
            pace: 1.11,
        }
    }

    fn build(&self, launch: &Launch) -> Option<Candidate> {
        let (spec, gpu) = (launch.spec, &self.depthwise.gpu);
        let Division { rows, strips, column_tiles, blocks, groups_per_strip } = self.divide(launch);
        let mut window = WindowParams {
            column_tiles: column_tiles.into(),
            strips: strips.into(),
            rows: rows as i32,
            ..self.depthwise.params(spec.lanes)
        };
        // One phase, whose window starts in the padding.
        for map in [&mut window.map_y, &mut window.map_x] {
            map[1..3].fill(1);
        }
        let mut params = BottleneckParams {
            groups_per_strip: groups_per_strip.into(),
            blocks: blocks.into(),
            ..Default::default()
        };

        let mut candidate = Candidate::default();
        let filter = self.depthwise.filter.as_ref()?;
        let weights = filter.provide(gpu, filter.whole(), &mut candidate)?;
        let matrices = self.describe_pointwise(&spec, &mut window, &mut params)?;
        let key = ("bottleneck", matrices.clone());
        candidate
            .constants
            .push(Constants::new(key, move || matrices.iter().flat_map(Fragments::pack).collect()));

        let partial = self.pool.as_ref().map(|pool| pool.partial_results(strips * column_tiles));
        params.sums_pitch = partial.map_or(0, |partial| partial.pitch as i32);
        // A buffer that the kernel will not touch gets any slot.
        let last = match (partial, spec.projects) {
            (Some(_), _) => Slot::Scratch(0),
            (None, true) => Slot::Input(params.has_residual as usize),
            (None, false) => Slot::Output(0),
        };
        let wide_row_bytes =
            BottleneckWalk::MOST_THREADS * spec.lanes * spec.tile_w.div_ceil(2) * 4;
        let grid = Grid {
            groups: strips * groups_per_strip,
            group_size: launch.group_size,
            shared_bytes: usize::from(spec.projects) * 2 * wide_row_bytes,
        };
        let slots = [Slot::Input(0), weights, Slot::Constants(1), Slot::Output(0), last];
        candidate.steps.push(gpu.step(spec, &(window, params), grid, &slots)?);

        let mut candidate =
            name_after_last_step(candidate, &format!("rows{}", launch.longest_strip));
        if let Some((pool, partial)) = self.pool.as_ref().zip(partial) {
            candidate.scratch.push(global_pool::scratch_bytes(&partial));
            candidate.steps.push(pool.combine(&partial, Slot::Output(1))?);
        }
        Some(candidate)
    }

    /// Fills in the parameters of the pointwise layers, and returns their filters in buffer order.
    fn describe_pointwise(
        &self,
        spec: &BottleneckWalk,
        window: &mut WindowParams,
        params: &mut BottleneckParams,
    ) -> Option<Vec<Fragments>> {
        let mut matrices = Vec::new();
        let place =
            |image: Image, unit: usize| ((image.offset / unit) as i32, (image.pitch / unit) as i32);
        if let Some(expand) = &self.expand {
            let fragments = expand.fragments(spec.lanes, spec.steps)?;
            (window.src_offset, window.src_pitch) = place(expand.input, expand.float.lanes());
            params.input_vectors = (expand.input.channels / expand.float.lanes()) as i32;
            params.expand_at = (fragments.bias_bytes() / VECTOR_BYTES) as i32;
            (params.expand_form, params.expand_a, params.expand_b) =
                activation::arguments(expand.epilogue.first);
            matrices.push(fragments);
        }
        if let Some(project) = &self.project {
            let fragments = project.fragments(PAIR, project.steps())?;
            let start: usize = matrices.iter().map(Fragments::bytes).sum();
            (window.dst_offset, window.dst_pitch) = (0, 1);
            params.project_bias_at = (start / (PAIR * size_of::<f32>())) as i32;
            params.project_at = ((start + fragments.bias_bytes()) / VECTOR_BYTES) as i32;
            params.project_columns = fragments.columns() as i32;
            params.project_steps = fragments.steps as i32;
            params.project_pairs = project.output.channels.div_ceil(PAIR) as i32;
            (params.project_offset, params.project_pitch) = place(project.output, PAIR);
            if let Some(residual) = project.residual {
                params.has_residual = 1;
                (params.residual_offset, params.residual_pitch) = place(residual, PAIR);
            }
            (params.project_form, params.project_a, params.project_b) =
                activation::arguments(project.epilogue.first);
            (params.last_lower, params.last_upper) = activation::bounds(project.epilogue.last);
            matrices.push(fragments);
        }
        Some(matrices)
    }
}
