use vc4_runtime::{Group, Item, qpu_kernel};

#[qpu_kernel(targets(firmware))]
fn barrier_that_some_miss(item: Item, group: Group, out: &mut u32) {
    if item.x() > 3 {
        group.barrier();
    }
    *out = 1;
}

#[qpu_kernel(targets(firmware))]
fn barrier_after_some_return(group: Group, out: &mut u32) {
    if *out == 0 {
        return;
    }
    *out = group.max(*out);
}

fn main() {}
