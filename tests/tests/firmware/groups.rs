//! Work-groups with barriers and local memory.

use vc4_core::binary::MAX_LOCAL_BYTES;

use crate::harness::{Kernel, bytes, dmas, int, ints, words};

/// Each item stores a stripe of local memory and sums another item's. With `in_place`, it then
/// updates its stripe, which keeps the memory from having versions.
fn exchange(access: &str, size: u32, in_place: bool) -> Kernel {
    let update = match in_place {
        true => format!(
            "old = load.{access}region2 own\n new = add old, sum\n store.{access}region2 own, new\n barrier"
        ),
        false => String::new(),
    };
    Kernel::ir(&format!(
        "kernel k {{
            param from read int 4
            param out write int 4
            param shared local element {size}
            region0 from param 0
            region1 out param 1
            region2 shared param 2
            $0: i32 = mul $group_size.x, {size}
            i = global_id.x
            me = local_id.x
            at = shl i, 2
            value = load.region0 at
            own = mul me, {size}
            end = loop k = own {{
                stored = add value, k
                store.{access}region2 k, stored
                next = add k, $0
                more = ult next, $length.2
                yield next
            }} while more
            barrier
            back = sub $length.2, own
            mirrored = sub back, {size}
            wild = urem value, $group_size.x
            random = mul wild, {size}
            a = load.{access}region2 mirrored
            b = load.{access}region2 random
            sum = add a, b
            barrier
            {update}
            c = load.{access}region2 0
            kept = xor sum, value
            all = add kept, c
            store.region1 at, all
        }}"
    ))
}

#[test]
fn groups_of_any_size_share_elements_of_each_width() {
    for in_place in [false, true] {
        for (access, size) in [("u8.", 1), ("u16.", 2), ("", 4)] {
            let kernel = exchange(access, size, in_place);
            for (group, groups) in [(1, 3), (12, 14), (17, 2), (64, 2), (65, 1), (256, 2)] {
                let items = group * groups;
                kernel.check(
                    &[items],
                    &[group],
                    &[words(items), words(items), bytes(group * size)],
                );
            }
        }
    }
}

#[test]
fn a_group_may_have_the_most_local_memory() {
    for in_place in [false, true] {
        exchange("", 4, in_place).check(
            &[512],
            &[256],
            &[words(512), words(512), bytes(MAX_LOCAL_BYTES)],
        );
    }
}

#[test]
fn small_local_memory_that_is_updated_in_place_stays_in_the_vpm() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *in, global int *out) {
            local int sums[64];
            int me = get_local_id(0);
            sums[me] = in[get_global_id(0)];
            for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me < step) sums[me] += sums[me + step];
            }
            if (me == 0) out[get_group_id(0)] = sums[0];
        }",
    );
    assert_eq!(dmas(&kernel.check(&[320], &[64], &[words(320), words(5)])).1, 0);
    kernel.check(&[24], &[8], &[words(24), words(3)]);
}

#[test]
fn tiles_are_copied_only_if_a_step_leaves_part_of_them() {
    let kernel = Kernel::opencl(
        "kernel void k(global const int *in, global int *out, int steps) {
            local int tile[8][8];
            int x = get_local_id(0), y = get_local_id(1), at = get_global_id(1) * get_global_size(0) + get_global_id(0);
            int sum = 0;
            for (int k = x + 8 * y; k < 64; k += 8 * get_local_size(1)) tile[0][k] = k;
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int t = 0; t < steps; t++) {
                tile[y][x] = in[at + t] + sum;
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int k = 0; k < 8; k++) sum += tile[x][k] ^ tile[k][y];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            out[at] = sum;
        }",
    );
    let arguments = [words(16 * 16 + 3), words(16 * 16), int(3)];
    let copies = |rows| dmas(&kernel.check(&[16, 16], &[8, rows], &arguments)).1;
    assert!(copies(4) > 0);
    assert_eq!(copies(8), 0);
}

#[test]
fn values_and_control_flow_cross_barriers() {
    let kernel = Kernel::opencl(
        "kernel void k(global const uint *in, global uint *out) {
            local uint votes[256], again;
            uint me = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
            uint size = get_local_size(0) * get_local_size(1) * get_local_size(2);
            uint i = me + size * (get_group_id(0) + get_num_groups(0) * get_group_id(1));
            uint a = in[i], b = a * 3, history[5] = {1, 2, 3, 4, 5}, rounds = 0;
            bool odd = a & 1;
            do {
                votes[me] = a;
                history[a % 5] += b;
                barrier(CLK_LOCAL_MEM_FENCE);
                uint t = a; a = b + votes[(me + 1) % size]; b = t;
                if (votes[0] & 2) {
                    barrier(CLK_LOCAL_MEM_FENCE);
                    a ^= votes[size - 1];
                    odd = !odd;
                }
                if (me == 0) again = ++rounds < 3 + (a & 1);
                barrier(CLK_LOCAL_MEM_FENCE);
            } while (again);
            out[i] = a + 2 * b + odd + history[b % 5];
        }",
    );
    for [x, y, z] in [[5, 1, 1], [3, 7, 2], [16, 16, 1]] {
        let items = 4 * x * y * z;
        kernel.check(&[2 * x, 2 * y, z], &[x, y, z], &[words(items), words(items)]);
    }
}

#[test]
fn a_barrier_shows_a_group_its_stores_to_buffers() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *a, global int *out) {
            int i = get_global_id(0);
            a[i] += 1;
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] = a[i - 2 * get_local_id(0) + get_local_size(0) - 1];
        }",
    );
    kernel.check(&[120], &[40], &[words(120), words(120)]);
}

#[test]
fn small_groups_that_share_nothing_still_fill_the_lanes() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *out) {
            out[get_group_id(0) * get_local_size(0) + get_local_id(0)] = 100 * get_group_id(0) + get_local_id(0);
        }",
    );
    assert_eq!(dmas(&kernel.check(&[15], &[3], &[words(15)])), (1, 0));
    kernel.check(&[700], &[7], &[words(700)]);
}

#[test]
fn any_one_item_can_store_to_any_local_word() {
    for ty in ["int", "short", "char"] {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global int *out, int chosen, int place) {{
                local {ty} list[20];
                int l = get_local_id(0);
                list[l] = 50;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (l == chosen) list[place] = 6;
                barrier(CLK_LOCAL_MEM_FENCE);
                list[l] += 10;
                out[l] = list[l];
            }}"
        ));
        for (chosen, place) in [(0, 0), (3, 0), (19, 0), (3, 3), (3, 16), (16, 0)] {
            kernel.check(&[20], &[20], &[words(20), int(chosen), int(place)]);
        }
    }
}

#[test]
fn items_may_differ_on_control_flow_that_holds_barriers() {
    let exchange = "t[l] = v; barrier(CLK_LOCAL_MEM_FENCE);
                    v += t[19 - l] * (j + 1); barrier(CLK_LOCAL_MEM_FENCE);";
    for body in [
        "for (; j < n + l % 5; j++) { if (j < n) { EXCHANGE } v += j; }",
        "for (;; j++) { if (j < n) { EXCHANGE } if (j > n + (l ^ 5) % 3) break; v ^= j; }",
        "if (l % 3 == 1 || n > 0) { v *= 3; if (n > 0) { EXCHANGE } } else v = -v;",
        "for (; j < n + l % 2; j++) for (int i = 0; i < n + l % 3; i++)
             if (i < n && j < n) { EXCHANGE } else v += i;",
    ] {
        let kernel = Kernel::opencl(&format!(
            "kernel void k(global int *out, int n) {{
                local int t[20];
                int l = get_local_id(0), v = l, j = 0;
                {}
                out[get_global_id(0)] = v + j;
            }}",
            body.replace("EXCHANGE", exchange)
        ));
        for rounds in [0, 3] {
            kernel.check(&[40], &[20], &[words(40), int(rounds)]);
        }
    }
}

#[test]
fn an_item_sees_its_own_store_when_a_barrier_is_optimised_away() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *out, global const int *in, global const int *places,
                       global const int *flags, int n) {
            local int tile[64];
            int l = get_local_id(0), g = get_global_id(0), waits = flags[0], sum = 0;
            for (int i = 0; i < n; i++) { sum += in[g + i]; waits = 0; }
            tile[l] = sum;
            if (waits) barrier(CLK_LOCAL_MEM_FENCE);
            out[g] = tile[places[g]];
        }",
    );
    for rounds in [0, 5] {
        let own = ints((0..128).map(|item| item % 64));
        kernel.check(&[128], &[64], &[words(128), words(133), own, int(1), int(rounds)]);
    }
}

#[test]
fn a_group_votes_on_a_loop_whose_barrier_orders_nothing() {
    let kernel = Kernel::opencl(
        "kernel void k(global int *out, global const int *in) {
            int g = get_global_id(0), v = 1;
            for (int k = 0; k < (in[g] & 3); k++) { v = v * 3 + k; barrier(CLK_GLOBAL_MEM_FENCE); }
            out[g] = v;
        }",
    );
    kernel.check(&[60], &[20], &[words(60), ints((0..60).map(|item| item / 20))]);
}
