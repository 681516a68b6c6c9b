//! Made-up launches, in which a launch expression is evaluated to guess what it usually is.

use crate::interface::MAX_GROUP_ITEMS;
use crate::ir::{Axis, Input};

/// A launch with no offset, whose buffers start on a word.
#[derive(Clone, Copy)]
pub struct SampleLaunch {
    /// Each argument and size.
    pub number: u32,
    /// The length of the first buffer, and what each further parameter adds to that.
    pub bytes: u32,
    pub growth: i32,
    /// If given, the range is one group of this size.
    pub group: Option<[u32; 3]>,
}

impl SampleLaunch {
    pub const fn with_all(number: u32) -> Self {
        Self { number, bytes: number, growth: 0, group: None }
    }

    /// One whose buffers have room to spare.
    pub const fn roomy(number: u32) -> Self {
        Self { bytes: 1 << 28, ..Self::with_all(number) }
    }

    /// The same launch for one group, as long as it can be along an axis.
    pub fn in_longest_group(self, axis: Axis) -> Self {
        let mut group = [1; 3];
        group[axis as usize] = MAX_GROUP_ITEMS;
        Self { group: Some(group), ..self }
    }

    pub fn inputs(self) -> impl Fn(Input) -> u32 {
        move |input| match (input, self.group) {
            (Input::Length { param } | Input::Room { param }, _) => {
                self.bytes.wrapping_add_signed(self.growth.wrapping_mul(param.into()))
            }
            (Input::GlobalOffset(_) | Input::Misalignment { .. }, _) => 0,
            (Input::GlobalSize(axis) | Input::GroupSize(axis), Some(size)) => size[axis as usize],
            _ => self.number,
        }
    }
}
