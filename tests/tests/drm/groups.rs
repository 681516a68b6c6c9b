//! Barriers and local memory.

use crate::harness::{Cost, Kernel};

const MAP: &str = "global const uint *a, global uint *b, int n";
const NAMES: &str = "
#define L ((int)get_local_id(0))
#define SIZE ((int)get_local_size(0))
#define WAIT barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
";

fn kernel(body: &str) -> Kernel {
    Kernel::new(MAP, &format!("{NAMES} local uint t[64]; {body}"))
}

#[track_caller]
fn passes_on_the_gpu(cost: Cost) -> u64 {
    assert_eq!(cost.host_stores + cost.host_items, 0, "{cost:?}");
    cost.passes
}

#[test]
fn a_barrier_shows_a_group_its_stores_to_buffers() {
    let body = "b[X] = a[X] * 3; WAIT uint v = b[X - L + (L + n) % SIZE]; WAIT b[X] += v;";
    passes_on_the_gpu(kernel(body).check_groups(&[60], &[12], &[60, 60, 5]));
}

#[test]
fn the_cpu_repeats_the_stages_of_a_loop_that_depends_on_the_launch() {
    let body = "uint v = a[X]; t[L] = v;
        for (int k = 0; k < n; k++) {
            WAIT v = v * 3 + t[(L + k) % SIZE];
            if (k & 1) { WAIT t[L] ^= v; }
        }
        b[X] = v;";
    let kernel = kernel(body);
    for rounds in [0, 1, 5] {
        passes_on_the_gpu(kernel.check_groups(&[40], &[20], &[40, 40, rounds]));
    }
}

#[test]
fn groups_vote_on_a_loop_that_depends_on_their_data() {
    let body = "uint v = a[X];
        for (uint left = a[X - L] % 7; left > 0; left--) { t[L] = v; WAIT v += t[SIZE - 1 - L]; WAIT }
        b[X] = v;";
    passes_on_the_gpu(kernel(body).check_groups(&[48], &[6], &[48, 48, 0]));
}

#[test]
fn a_private_array_outlives_a_barrier() {
    let body = "uint row[100]; for (int k = 0; k < n; k++) row[k] = a[X + k];
        t[L] = a[X] % n; WAIT b[X] = row[t[SIZE - 1 - L]];";
    passes_on_the_gpu(kernel(body).check_groups(&[8], &[4], &[108, 8, 100]));
}
