//! Work-groups: barriers and reductions, with a thread for each item on the CPU.

use std::any::Any;
use std::fmt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use vc4_core::isa::LANES;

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
    meeting: &'a Meeting,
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
        self.meeting.wait();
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
        self.meeting.lock().offers[self.local_index()] = Box::new(value);
        self.barrier();
        let offers: Vec<T> = {
            let state = self.meeting.lock();
            state.offers.iter().map(|offer| *offer.downcast_ref().expect(DIVERGED)).collect()
        };
        self.barrier();
        let lane = |lane| offers.iter().copied().skip(lane).step_by(LANES).reduce(combine);
        (0..LANES).filter_map(lane).reduce(combine).unwrap_or(value)
    }
}

impl fmt::Debug for Group<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { place, local, .. } = self;
        f.debug_struct("Group").field("place", place).field("local", local).finish()
    }
}

/// Runs a range on the CPU, a group at a time, with a thread for each item of the group.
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
pub fn run_groups<M: Default + Sync, R: Send>(
    size: [usize; 3],
    group_size: [usize; 3],
    kernel: impl Fn(Item, Group<'_>, &M) -> R + Sync,
) -> Vec<R> {
    let divides = |axis: usize| group_size[axis] > 0 && size[axis].is_multiple_of(group_size[axis]);
    assert!((0..3).all(divides), "groups of {group_size:?} do not divide the range {size:?}");
    let mut results = Vec::new();
    for place in Item::all(std::array::from_fn(|axis| size[axis] / group_size[axis])) {
        let (meeting, memory) = (Meeting::new(group_size.iter().product()), M::default());
        let run = |local: Item| {
            let _departure = Departure(&meeting);
            let [width, height, depth] = group_size;
            let x = place.x() * width + local.x();
            let position = [x, place.y() * height + local.y(), place.z() * depth + local.z()];
            let item = Item::new(position, size);
            (item.index(), kernel(item, Group { place, local, meeting: &meeting }, &memory))
        };
        std::thread::scope(|scope| {
            let spawn = |local| scope.spawn(move || run(local));
            for thread in Item::all(group_size).map(spawn).collect::<Vec<_>>() {
                results
                    .push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
    }
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

const DIVERGED: &str = "the items of a group did not all reach the same barrier";

/// A barrier that, unlike the standard one, notices when a thread will never come.
struct Meeting {
    state: Mutex<MeetingState>,
    changed: Condvar,
}

struct MeetingState {
    /// Each item's operand of the current reduction.
    offers: Vec<Box<dyn Any + Send>>,
    waiting: usize,
    round: u64,
    has_departure: bool,
}

impl Meeting {
    fn new(items: usize) -> Self {
        let offers: Vec<_> = (0..items).map(|_| Box::new(()) as _).collect();
        let state = MeetingState { offers, waiting: 0, round: 0, has_departure: false };
        Self { state: state.into(), changed: Condvar::new() }
    }

    fn lock(&self) -> MutexGuard<'_, MeetingState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self) {
        let mut state = self.lock();
        let round = state.round;
        state.waiting += 1;
        if state.waiting == state.offers.len() {
            (state.waiting, state.round) = (0, round + 1);
            return self.changed.notify_all();
        }
        let state = self.changed.wait_while(state, |now| now.round == round && !now.has_departure);
        assert!(state.unwrap_or_else(PoisonError::into_inner).round > round, "{DIVERGED}");
    }
}

/// Tells the others when an item ends, however it does.
struct Departure<'a>(&'a Meeting);

impl Drop for Departure<'_> {
    fn drop(&mut self) {
        self.0.lock().has_departure = true;
        self.0.changed.notify_all();
    }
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
