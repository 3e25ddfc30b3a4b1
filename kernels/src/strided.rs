//! The host's half of `strided.h` and `teams.h`: parameters that several kernels share.

use crate::params::{Field, kernel_params};
use crate::variant::kernel_enum;
use crate::{Divisor, Params};

/// Addresses, loads and stores strips. It needs `lanes.h` and [`definitions`].
pub(crate) const STRIDED: &str = include_str!("../include/strided.h");

/// Shares rows among threads, for a kernel that has [`Teams`].
pub(crate) const TEAMS: &str = include_str!("../include/teams.h");

/// Turns values into keys that order them.
pub(crate) const ORDER: &str = include_str!("../include/order.h");

kernel_enum! {
    /// The type of an operand's elements, known at run time.
    pub enum ElementType {
        F32,
        /// Only in variants that store halves.
        F16,
        I32,
    }
}

/// The names that `strided.h` needs.
pub(crate) fn definitions() -> String {
    format!("#define MAX_AXES {}\n{}", Space::MAX_AXES, ElementType::definitions())
}

/// The elements of a full strip: 16 bytes of the session's floats.
pub const fn strip_lanes(half: bool) -> usize {
    if half { 8 } else { 4 }
}

/// Points that a kernel visits, numbered along the first axis first.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    /// Each axis's [`Divisor`], with its step in columns as the spare word.
    sizes: [[i32; 4]; Self::MAX_AXES],
    strides: [[i32; 4]; Self::MAX_AXES],
    rank: usize,
    count: usize,
}

impl Space {
    /// The most axes.
    pub const MAX_AXES: usize = 8;

    /// Adds an outer axis, each step of which moves the operands by `strides` and the strip's
    /// column by `columns`.
    ///
    /// # Panics
    ///
    /// If the space is full.
    pub fn push(&mut self, size: usize, strides: [i32; 4], columns: usize) {
        if size > 1 {
            let [value, multiplier, shift, _] = bytemuck::cast(Divisor::from(size));
            self.sizes[self.rank] = [value, multiplier, shift, columns as i32];
            self.strides[self.rank] = strides;
            self.rank += 1;
            self.count *= size;
        }
    }

    /// The number of points.
    pub const fn count(&self) -> usize {
        self.count
    }
}

/// A single point.
impl Default for Space {
    fn default() -> Self {
        Self { sizes: Default::default(), strides: Default::default(), rank: 0, count: 1 }
    }
}

impl Field for Space {
    const ALIGNMENT: usize = 16;

    fn declare(name: &str) -> String {
        let axes = Self::MAX_AXES;
        format!(
            "uint4 {name}_sizes[{axes}]; int4 {name}_strides[{axes}]; \
             int {name}_rank; int {name}_count"
        )
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        self.sizes.write(bytes);
        self.strides.write(bytes);
        (self.rank as i32).write(bytes);
        (self.count as i32).write(bytes);
    }
}

kernel_params! {
    /// The four operands of `strided.h`.
    pub struct Views {
        /// The position of each one's first element.
        origins: [i32; 4],
        /// Each one's [`ElementType`].
        types: [i32; 4],
    }
}

kernel_params! {
    /// How one axis is cut into strips.
    pub struct Strips {
        /// The distance between the elements of a strip, in each operand.
        lane_strides: [i32; 4],
        strips: i32,
        /// How many of the first strips have `long_length` elements rather than `short_length`.
        long_strips: i32,
        long_length: i32,
        short_length: i32,
        /// A whole strip if the output's spare lanes may be overwritten, and otherwise 0.
        least_stored: i32,
    }
}

kernel_params! {
    /// How `teams.h` shares rows among threads.
    pub struct Teams {
        /// Groups across the rows.
        row_groups: Divisor,
        /// A power of two.
        team_size: i32,
        teams_per_group: i32,
        /// The lowest bit of a thread's number that tells the members of a team apart.
        member_shift: i32,
        /// The lowest bit that tells the teams of a group apart.
        team_shift: i32,
        /// Groups along a row.
        parts: i32,
        /// Strips per thread.
        rounds: i32,
        /// Whether a strip crosses rows rather than lying in one.
        across: i32,
    }
}

/// Lets a block be part of another, where kernels see its fields under their own names. Each
/// starts with a vector, and is padded to a whole number of them.
macro_rules! inline_fields {
    ($($block:ty),*) => {$(
        impl Field for $block {
            const ALIGNMENT: usize = 16;

            fn declare(name: &str) -> String {
                let words = size_of::<Self>() / 4;
                let padding = (words..words.next_multiple_of(4)).map(|word| format!("int {name}_word{word};"));
                let fields: String = [Self::declaration()].into_iter().chain(padding).collect();
                fields.trim().trim_end_matches(';').to_owned()
            }

            fn write(&self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_bytes());
            }
        }
    )*};
}

inline_fields!(Views, Strips, Teams);
