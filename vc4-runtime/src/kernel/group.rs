//! Work-groups: barriers and reductions, as they work on the CPU.

use std::cell::{Cell, RefCell};
use std::fmt;

use vc4_core::isa::LANES;

use super::turns::take_turns;
use super::{Item, Number};

/// A work-item's view of its work-group. A kernel takes it as a parameter; `launch` does not.
///
/// All items of a group must reach the same calls of [`barrier`](Self::barrier),
/// [`sum`](Self::sum), [`min`](Self::min) and [`max`](Self::max), or the kernel does not compile.
/// On `drm` those four can cost further passes. [`run_groups`] runs such a kernel on the CPU.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    /// The group among the range's groups.
    place: Item,
    /// The item within the group.
    local: Item,
    /// Lets each other item of the group take its turn.
    pass_turn: &'a dyn Fn(),
    reduction: &'a Reduction,
}

macro_rules! positions {
    ($($(#[$doc:meta])* $name:ident = $field:ident.$method:ident;)*) => {$(
        $(#[$doc])*
        pub const fn $name(self) -> usize {
            self.$field.$method()
        }
    )*};
}

impl Group<'_> {
    positions! {
        /// The group's index among the range's groups, with the first axis running fastest.
        index = place.index;
        /// The group's position among the range's groups, along the first axis.
        x = place.x;
        /// The group's position along the second axis.
        y = place.y;
        /// The group's position along the third axis.
        z = place.z;
        /// The group's size along the first axis.
        width = local.width;
        /// The group's size along the second axis.
        height = local.height;
        /// The group's size along the third axis.
        depth = local.depth;
        /// The item's index within the group, from 0 to `size() - 1`.
        local_index = local.index;
        /// The item's position within the group, along the first axis.
        local_x = local.x;
        /// The item's position within the group, along the second axis.
        local_y = local.y;
        /// The item's position within the group, along the third axis.
        local_z = local.z;
    }

    /// How many items the group has.
    pub const fn size(self) -> usize {
        self.width() * self.height() * self.depth()
    }

    /// Waits for every item of the group. What they stored before, all of them can load after.
    pub fn barrier(self) {
        (self.pass_turn)();
    }

    /// The sum of every item's `value`. Integers wrap.
    pub fn sum<T: Number>(self, value: T) -> T {
        self.reduce(value, T::__wrapping_sum)
    }

    /// The least of every item's `value`.
    pub fn min<T: Number>(self, value: T) -> T {
        self.reduce(value, T::__lesser)
    }

    /// The greatest of every item's `value`.
    pub fn max<T: Number>(self, value: T) -> T {
        self.reduce(value, T::__greater)
    }

    /// Combines in the GPU's order: first the items that share a lane, then the lanes.
    fn reduce<T: Number>(self, value: T, combine: fn(T, T) -> T) -> T {
        let Reduction { offers, result } = self.reduction;
        let unwrap = |bytes: NumberBytes| bytemuck::pod_read_unaligned(&bytes[..size_of::<T>()]);
        let wrap = |number: T| {
            let mut bytes = NumberBytes::default();
            bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&number));
            bytes
        };
        offers[self.local_index()].set(wrap(value));
        self.barrier();
        // The first item has the first turn, so no offer has been replaced yet.
        if self.local_index() == 0 {
            let lane = |lane| {
                let own = offers.iter().skip(lane).step_by(LANES);
                own.map(|offer| unwrap(offer.get())).reduce(combine)
            };
            result.set(wrap((0..LANES).filter_map(lane).reduce(combine).unwrap_or(value)));
        }
        unwrap(result.get())
    }
}

/// The bytes of any [`Number`].
type NumberBytes = [u8; 8];

/// Each item's operand of a group's current reduction, and the result of the last.
struct Reduction {
    offers: Vec<Cell<NumberBytes>>,
    result: Cell<NumberBytes>,
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, local, .. } = self;
        f.debug_struct("Group").field("place", place).field("local", local).finish()
    }
}

/// Runs a range on the CPU, a group at a time. The items of a group take turns between barriers.
///
/// Each group gets a fresh `M` for its [`GroupMemory`](super::GroupMemory): one of them, a tuple of
/// them, or `()`. What `kernel` returns for each item comes back in the order of their indices.
///
/// ```
/// # use vc4_runtime::run_groups;
/// let sums = run_groups([4, 1, 1], [2, 1, 1], |item, group, _: &()| group.sum(item.x() as u32));
/// assert_eq!(sums, [1, 1, 5, 5]);
/// ```
///
/// # Panics
///
/// If `group_size` does not divide `size`, if `kernel` panics, or if an item ends while others of
/// its group wait at a barrier.
pub fn run_groups<M: Default, R>(
    size: [usize; 3],
    group_size: [usize; 3],
    kernel: impl Fn(Item, Group<'_>, &M) -> R,
) -> Vec<R> {
    let divides = |axis: usize| group_size[axis] > 0 && size[axis].is_multiple_of(group_size[axis]);
    assert!((0..3).all(divides), "groups of {group_size:?} do not divide the range {size:?}");
    let results = RefCell::new(Vec::new());
    for place in Item::all(std::array::from_fn(|axis| size[axis] / group_size[axis])) {
        let memory = M::default();
        run_group(place, group_size, &|item, group| {
            let result = kernel(item, group, &memory);
            results.borrow_mut().push((item.index(), result));
        });
    }
    let mut results = results.into_inner();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs the group at `place` among a range's groups.
pub(super) fn run_group(place: Item, group_size: [usize; 3], kernel: &dyn Fn(Item, Group<'_>)) {
    let [width, height, depth] = group_size;
    let size = [place.width() * width, place.height() * height, place.depth() * depth];
    let locals: Vec<_> = Item::all(group_size).collect();
    let offers = vec![Cell::default(); locals.len()];
    let reduction = &Reduction { offers, result: Cell::default() };
    take_turns(locals.len(), &|index, pass_turn| {
        let local = locals[index];
        let x = place.x() * width + local.x();
        let position = [x, place.y() * height + local.y(), place.z() * depth + local.z()];
        kernel(Item::new(position, size), Group { place, local, pass_turn, reduction });
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "did not all reach the same barrier"]
    fn a_missed_barrier_panics_instead_of_hanging() {
        run_groups([4, 1, 1], [4, 1, 1], |item, group, _: &()| {
            if item.x() > 0 {
                group.barrier();
            }
        });
    }
}
