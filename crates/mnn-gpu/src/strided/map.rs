//! The creator of copies and elementwise chains.

use std::collections::HashSet;

use mnn_core_api::op::Chain;
use mnn_core_api::{DataType, Execution, Node, Op, Slot, Step, Tuning};
use mnn_kernels::{Map, MapForm, MapParams, strip_lanes};

use super::affine::Affine;
use super::layout::{Axis, DST, Layout, SRC, simplified, take_first};
use super::strips::{Cut, crossing_axis, thread_per_point};
use super::{chain, transpose};
use crate::choices::{candidate, choices};
use crate::fragments::WARP;
use crate::launch::{Gpu, Grid};

pub(crate) fn create(node: &Node, gpu: &Gpu) -> Option<Box<dyn Execution>> {
    let stages = chain::stages(node)?;
    if node.inputs.len() > Chain::MAX_INPUTS || stages.len() > Map::MAX_STAGES {
        return None;
    }
    let form = match stages.iter().map(|stage| stage.rare).max() {
        None => MapForm::Copy,
        Some(false) => MapForm::Common,
        Some(true) => MapForm::Full,
    };
    let mut program = MapParams { stage_count: stages.len() as i32, ..MapParams::default() };
    program.stages.iter_mut().zip(&stages).for_each(|(words, stage)| *words = stage.words);
    let inputs = [0, 1, 2].map(|input| (input < node.inputs.len()).then_some(input));
    let interpreted = Mapping::new(node, gpu, form, program, inputs)?;
    let general = candidate(vec![interpreted.step(Order::Plain, None)?], Order::Plain.name());

    let affine = match &node.op {
        Op::Elementwise(chain) if node.inputs[0].dtype != DataType::I32 => {
            Affine::of(&chain.stages)
        }
        _ => None,
    };
    let mapping = match affine {
        Some(affine) => Mapping::new(node, gpu, MapForm::Affine, affine.params(), affine.inputs())?,
        None => interpreted,
    };
    Some(choices(general, move |tuning| {
        let Mapping { gpu, layout, form, .. } = &mapping;
        let transposed = (*form == MapForm::Copy).then(|| transpose::step(gpu, layout)).flatten();
        let sizes: &[_] = if tuning >= Tuning::Wide { &[64, 128, 256] } else { &[] };
        let orders = mapping.orders();
        let tried = &orders[..if tuning > Tuning::None { orders.len() } else { 1 }];
        let ruled = tried.iter().map(|&order| (order, None));
        let sized = sizes.iter().map(|&size| (orders[0], Some(size)));
        let ordered = ruled.chain(sized).filter_map(|(order, size)| {
            Some(candidate(vec![mapping.step(order, size)?], order.name()))
        });
        let candidates =
            transposed.map(|step| candidate(vec![step], "")).into_iter().chain(ordered);
        let mut names = HashSet::new();
        candidates.filter(|candidate| names.insert(candidate.name.clone())).collect()
    }))
}

/// A plain copy between the first and the last operand of `layout`.
pub(super) fn copy_step(gpu: &Gpu, layout: Layout, from: Slot, to: Slot) -> Option<Step> {
    let (form, program) = (MapForm::Copy, MapParams::default());
    Mapping { gpu: gpu.clone(), form, program, layout, slots: vec![from, to] }
        .step(Order::Coalesced, None)
}

/// The order in which threads visit the elements.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    /// The output's own.
    Plain,
    /// Folded or tiled, where that suits the operands better.
    Coalesced,
    /// The first input's own, so that its strips are vectors and the stores are single elements.
    Gathered,
    /// Strips run along the output's second axis, so that a warp's single stores are adjacent.
    Across,
}

impl Order {
    const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Coalesced => "",
            Self::Gathered => "gathered",
            Self::Across => "across",
        }
    }
}

struct Mapping {
    gpu: Gpu,
    form: MapForm,
    /// The parameters that say what to compute, without those that say where.
    program: MapParams,
    layout: Layout,
    slots: Vec<Slot>,
}

impl Mapping {
    /// `inputs` says which of the node's are the kernel's.
    fn new(
        node: &Node,
        gpu: &Gpu,
        form: MapForm,
        mut program: MapParams,
        inputs: [Option<usize>; 3],
    ) -> Option<Self> {
        let output = node.outputs.first()?;
        let [a, b, c] = inputs.map(|input| node.inputs.get(input?));
        let layout = Layout::new(gpu, &output.dims, [a, b, c, Some(output)])?.of_node(gpu, node);
        program.inputs = (0..3).map(|bit| i32::from(inputs[bit].is_some()) << bit).sum();
        // The first input stands in for those that are not read.
        let bound = &inputs[..if form == MapForm::Copy { 1 } else { inputs.len() }];
        let slots = bound.iter().map(|input| Slot::Input(input.unwrap_or(0)));
        let slots = slots.chain([Slot::Output(0)]).collect();
        Some(Self { gpu: gpu.clone(), form, program, layout, slots })
    }

    fn step(&self, order: Order, group_size: Option<usize>) -> Option<Step> {
        let spec = Map { lanes: strip_lanes(self.gpu.half()), form: self.form };
        let params = self.addressing(order, spec.lanes);
        let points = params.points.count();
        let grid = group_size
            .map_or(thread_per_point(&self.gpu, points), |size| Grid::covering(points, size));
        self.gpu.step(spec, &params, grid, &self.slots)
    }

    /// The orders that are worth timing, best guess first.
    fn orders(&self) -> Vec<Order> {
        let lanes = strip_lanes(self.gpu.half());
        let lines = |operand: usize| {
            let mut rest = self.axes(operand);
            let inner = take_first(&mut rest);
            let aligned = self.layout.is_aligned(operand, &inner, &rest);
            (inner, rest, aligned)
        };
        let ((written, outer, stores_vectors), (read, _, loads_vectors)) = (lines(DST), lines(SRC));
        let is_short = |axis: &Axis| axis.size < WARP * lanes;
        // The last strip of a row is then stored element by element, and is much of the row.
        let is_ragged = self.form == MapForm::Copy
            && written.strides[SRC] == 1
            && written.size < 8 * lanes
            && !written.size.is_multiple_of(lanes)
            && !self.layout.fills(&written, &outer);
        if loads_vectors
            && is_short(&read)
            && read.strides[DST] != 1
            && written.strides[DST] == 1
            && written.size >= WARP
        {
            let mut orders = vec![Order::Coalesced, Order::Gathered];
            orders.rotate_left(usize::from(!stores_vectors || read.size > 2 * lanes));
            orders
        } else if (!stores_vectors || is_ragged)
            && is_short(&written)
            && !outer.is_empty()
            && !folds(&written, &outer, lanes)
        {
            vec![Order::Across, Order::Coalesced]
        } else {
            vec![Order::Coalesced]
        }
    }

    /// The axes, those densest in `operand` first.
    fn axes(&self, operand: usize) -> Vec<Axis> {
        let lane = self.layout.lone_lane().filter(|_| operand == DST);
        lane.into_iter().chain(simplified(&self.layout.axes, operand)).collect()
    }

    fn addressing(&self, order: Order, lanes: usize) -> MapParams {
        let mut rest = self.axes(if order == Order::Gathered { SRC } else { DST });
        let across = (order == Order::Across).then(|| take_first(&mut rest));
        let inner = take_first(&mut rest);
        let folds = order == Order::Coalesced && folds(&inner, &rest, lanes);
        let outer = if folds { take_first(&mut rest) } else { Axis::UNIT };
        let axis = Axis { size: inner.size * outer.size, ..inner };

        let mut cut = match across {
            Some(_) => Cut::spaced(&self.gpu, axis),
            None => Cut::new(&self.gpu, &self.layout, axis, &rest),
        };
        let mut strips = cut.strips();
        for input in (0..DST).filter(|&input| folds && !inner.continues_into(&outer, input)) {
            // This stride makes the kernel locate each element on its own.
            strips.lane_strides[input] = -1;
        }
        cut.axis.strides[..DST].fill(0);
        let crossing = match order {
            Order::Coalesced => crossing_axis(&inner, &rest),
            // A warp then takes enough neighbours in the output to fill its sectors.
            Order::Gathered => rest.iter().position(|axis| axis.reach(DST) == 1),
            Order::Plain | Order::Across => None,
        };
        MapParams {
            views: self.layout.views(),
            strips,
            fold: inner.size.into(),
            inner_strides: inner.strides_of(1),
            outer_strides: outer.strides_of(1),
            strip_pitch: cut.strip_pitch() as i32,
            lane_pitch: cut.lane_pitch() as i32,
            points: match crossing {
                Some(axis) => cut.tiled_space(&rest, axis),
                None => cut.space_around(across.as_slice(), &rest),
            },
            ..self.program
        }
    }
}

/// Whether to take the first of `rest` together with `inner`, whose strips would be mostly empty and
/// their stores not whole vectors.
fn folds(inner: &Axis, rest: &[Axis], lanes: usize) -> bool {
    inner.size < 4 * lanes
        && !inner.size.is_multiple_of(lanes)
        && rest.first().is_some_and(|outer| inner.continues_into(outer, DST))
}
