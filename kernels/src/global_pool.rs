//! The global pooling kernel.

use crate::activation::LANES;
use crate::params::kernel_params;
use crate::variant::kernel_constants;
use crate::{Buffer, Divisor, Spec};

kernel_params! {
    /// Offsets and pitches count vectors of `lanes` channels.
    pub struct GlobalPoolParams {
        /// Vectors of channels per group.
        width: Divisor,
        /// Groups across the channels.
        blocks: Divisor,
        /// Groups across a plane.
        parts: Divisor,
        slots: Divisor,
        /// Images per group, and in all.
        items: i32,
        batch: i32,
        vectors: i32,
        pixels: i32,
        part_pixels: i32,
        src_offset: i32,
        src_pitch: i32,
        dst_offset: i32,
        dst_pitch: i32,
        is_max: i32,
        scale: f32,
    }
}

kernel_constants! {
    /// Reduces planes, or one of two stages of that.
    pub struct GlobalPool {
        threads: usize,
        lanes: usize,
        from_parts: bool,
        to_parts: bool,
    }
}

impl GlobalPool {
    /// The group size, which every device allows.
    pub const THREADS: usize = 128;

    /// A group size with which one group can keep a multiprocessor busy.
    pub const LARGE_GROUP: usize = 1024;
}

impl Spec for GlobalPool {
    type Params = GlobalPoolParams;
    const NAME: &'static str = "global_pool";
    const SOURCES: &'static [&'static str] = &[LANES, include_str!("../portable/global_pool.h")];

    fn buffers(&self) -> &'static [Buffer] {
        &[Buffer::In("src"), Buffer::Out("dst")]
    }

    fn variants(half: bool) -> Vec<Self> {
        let stage = |lanes, from_parts, to_parts| Self {
            threads: Self::THREADS,
            lanes,
            from_parts,
            to_parts,
        };
        let all_stages = |lanes| {
            [stage(lanes, false, false), stage(lanes, false, true), stage(lanes, true, false)]
        };
        let mut variants = [all_stages(1), all_stages(4)].concat();
        if half {
            variants.extend([stage(8, false, false), stage(8, false, true)]);
        }
        let large = |to_parts| Self {
            threads: Self::LARGE_GROUP,
            ..stage(if half { 8 } else { 4 }, false, to_parts)
        };
        variants.extend([large(false), large(true)]);
        variants
    }

    fn reads_images(&self) -> bool {
        self.lanes == 4 && !self.from_parts
    }
}
