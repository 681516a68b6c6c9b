//! Atomics on buffers and on local memory.

use crate::harness::{Kernel, dmas, int, ints, words};

/// An atomic at `place`, which may use `bin`. Its result is stored if `keeps_old`.
fn atomic(op: &str, place: &str, keeps_old: bool) -> Kernel {
    let operands = if op == "compare_exchange" { "bin, value" } else { "value" };
    let keep = if keeps_old { "store.region2 at, old" } else { "" };
    Kernel::ir(&format!(
        "kernel k {{
            param values read int 4
            param bins write int 4
            param olds write int 4
            param count value int 4
            region0 values param 0
            region1 bins param 1
            region2 olds param 2
            i = global_id.x
            at = shl i, 2
            value = load.region0 at
            bin = urem value, $arg.3
            varying = shl bin, 2
            low = and value, 0x300
            on = ne low, 0
            if on {{
                old = atomic.{op}.region1 {place}, {operands}
                {keep}
            }}
        }}"
    ))
}

#[test]
fn atomics_whose_order_does_not_matter_add_up_over_all_qpus() {
    for op in ["add", "and", "smin", "umax"] {
        atomic(op, "4", false).check(&[300], &[], &[words(300), words(2), words(1), int(1)]);
    }
    for op in ["xor", "or", "smax", "umin"] {
        let kernel = atomic(op, "varying", false);
        // In a table, partly out of bounds, and too many for a table.
        for (bins, count) in [(37, 37), (5, 9), (300, 300)] {
            kernel.check(&[300], &[], &[words(300), words(bins), words(1), int(count)]);
        }
    }
}

#[test]
fn the_lanes_of_a_batch_take_their_turns_in_order() {
    for op in ["add", "umin", "exchange", "compare_exchange"] {
        atomic(op, "varying", true).check(
            &[15],
            &[],
            &[words(15), ints([0, 1, 2]), words(15), int(3)],
        );
    }
}

#[test]
fn atomics_are_combined_before_they_reach_memory() {
    let arguments = [words(4096), words(16), words(4096), int(16)];
    for place in ["4", "varying"] {
        assert_eq!(dmas(&atomic("add", place, false).check(&[4096], &[], &arguments)), (12, 12));
    }
    let (_, stats) = atomic("add", "4", true).run(0, 0, &[4096], &[], &arguments).unwrap();
    assert_eq!(dmas(&stats).1, 4096 / 16);
}

#[test]
fn tickets_are_unique_over_all_qpus() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *next, global int *taken) { taken[atomic_inc(next)] = 7; }",
    );
    kernel.check(&[25, 9], &[], &[int(0), words(230)]);
}

#[test]
fn a_compare_and_exchange_loop_ends_with_idle_lanes() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *values, volatile global int *product) {
            int old;
            do old = *product; while (atomic_cmpxchg(product, old, old * (values[get_global_id(0)] | 1)) != old);
        }",
    );
    kernel.check(&[37], &[], &[words(37), int(1)]);
}

#[test]
fn a_lock_may_be_released_by_a_plain_store() {
    let kernel = Kernel::opencl(
        "kernel void k(volatile global int *lock, global int *total) {
            for (bool done = false; !done;) {
                if (atomic_cmpxchg(lock, 0, 1) == 0) {
                    *total += get_global_id(0);
                    *lock = 0;
                    done = true;
                }
            }
        }",
    );
    kernel.check(&[37], &[], &[int(0), int(0)]);
}

#[test]
fn local_atomics_in_the_vpm_and_in_memory() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uint *values, global uint *out, local uint *bins) {
            uint me = get_local_id(0), i = get_global_id(0);
            bins[me] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint ticket = atomic_add(&bins[0], values[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
            ticket ^= atomic_max(&bins[values[i] % 19 + 1], values[i]);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = ticket + bins[me];
        }",
    );
    for bins in [20, 4000] {
        kernel.check(&[60], &[20], &[words(60), words(60), words(bins)]);
    }
}

/// Values that cross a barrier go to memory in whole rows, with the lanes that are off.
#[test]
fn an_atomic_gives_lanes_that_are_off_no_unwritten_word() {
    let kernel = Kernel::opencl(
        "kernel void k(global int16 *out) {
            local int slots[3];
            int l = get_local_id(0);
            if (l < 3) slots[l] = l;
            barrier(CLK_LOCAL_MEM_FENCE);
            int16 kept = out[l] + atomic_or(&slots[l % 3], 0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[l] = kept;
        }",
    );
    kernel.check(&[5], &[5], &[words(80)]);
}
