//! Lets the items of a group take turns on one thread, each as far as its next barrier.

#![allow(unsafe_code)]

use std::sync::Mutex;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use crate::gpu::lock;

/// An item's arrays take up to 64 KiB, and a debug build copies them about. Only pages that are touched
/// take memory, but a 32-bit process must find addresses for 256 stacks on each core.
const STACK_BYTES: usize = if cfg!(target_pointer_width = "64") { 2 << 20 } else { 512 << 10 };

const DIVERGED: &str = "the items of a group did not all reach the same barrier";

/// Mapping a stack costs as much as hundreds of turns, so they are kept, a group's worth together.
static SPARE_STACKS: Mutex<Vec<Vec<DefaultStack>>> = Mutex::new(Vec::new());

/// Runs each item, and gives it the function that is its barrier. Turns go by the items' numbers.
///
/// Panics if an item ends while others wait.
pub(super) fn take_turns(items: usize, run: &dyn Fn(usize, &dyn Fn())) {
    let mut stacks = lock(&SPARE_STACKS).pop().unwrap_or_default();
    let mut start = |item| {
        let fresh = || DefaultStack::new(STACK_BYTES).expect("there is memory for an item's stack");
        let body = move |yielder: &Yielder<(), ()>, ()| run(item, &|| yielder.suspend(()));
        // SAFETY: the coroutine borrows only `run`, and ends or is dropped before this function returns.
        let mut turn =
            unsafe { Coroutine::with_stack_unchecked(stacks.pop().unwrap_or_else(fresh), body) };
        turn.resume(());
        turn
    };
    let mut turns = vec![start(0)];
    if turns[0].done() {
        // No item has a barrier, so none needs a stack.
        (1..items).for_each(|item| run(item, &|| panic!("{DIVERGED}")));
    } else {
        turns.extend((1..items).map(start));
    }
    while turns.iter().any(|turn| !turn.done()) {
        assert!(!turns.iter().any(Coroutine::done), "{DIVERGED}");
        turns.iter_mut().for_each(|turn| _ = turn.resume(()));
    }
    stacks.extend(turns.into_iter().map(Coroutine::into_stack));
    lock(&SPARE_STACKS).push(stacks);
}
