// The warnings are errors here, so that they are recorded.
#![deny(deprecated)]

use vc4_runtime::{Atomics, Item, Scatter, qpu_kernel, qpu_module};

#[qpu_kernel]
fn warned(item: Item, order: &[u32], out: &Scatter<u32>) {
    out.store(order[item.index()] as usize, 1);
}

#[qpu_module(cpu(deny))]
mod strict {
    use super::*;

    #[qpu_kernel]
    pub fn denied(counter: &Atomics<u32>, ticket: &mut u32) {
        *ticket = counter.fetch_add(0, 1);
    }

    #[qpu_kernel(cpu(allow))]
    pub fn accepted(counter: &Atomics<u32>, ticket: &mut u32) {
        *ticket = counter.fetch_add(0, 1);
    }
}

#[qpu_kernel(targets(firmware))]
fn never_on_drm(counter: &Atomics<u32>, ticket: &mut u32) {
    *ticket = counter.fetch_add(0, 1);
}

#[qpu_kernel(cpu(never))]
fn misspelt() {}

#[vc4_runtime::qpu_fn]
fn mark(at: u32, out: &Scatter<u32>) {
    out.store(at as usize, 1);
}

#[qpu_kernel]
fn warned_in_shared_code(item: Item, places: &[u32], out: &Scatter<u32>) {
    mark(places[item.index()], out);
}

fn main() {}
