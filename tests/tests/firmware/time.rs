//! No mailbox call comes near Linux's limit.

use vc4_runtime::ErrorKind;

use crate::harness::{Kernel, int, words};

/// The estimate takes each of these loads to miss in every lane, so time passes quickly.
const CHASE: &str = "at = next[at & 1023] + next[(at >> 6) & 1023] + next[(at >> 12) & 1023] + next[(at >> 18) & 1023];";

fn chase(test: &str) -> Kernel {
    Kernel::opencl(&format!(
        "kernel void k(global const uint *next, global uint *out, uint n) {{
            uint at = get_global_id(0), k = 0;
            while ({test}) {{ {CHASE} k++; }}
            out[get_global_id(0)] = at;
        }}"
    ))
}

#[test]
fn a_loop_that_never_ends_is_an_error() {
    let kernel = chase("(at | 1) != n");
    assert!(kernel.plan().metered);
    let error = kernel.run(0, 0, &[192], &[], &[words(1024), words(192), int(2)]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::KernelFailed, "{error}");
    assert!(error.to_string().contains("ran for too long"), "{error}");
}

#[test]
fn a_bounded_loop_is_not_metered_unless_its_bound_is_too_large() {
    let kernel = chase("k < n && k * k < 9");
    assert!(!kernel.plan().metered);
    for bound in [0, 2, u32::MAX] {
        kernel.check(&[20], &[], &[words(1024), words(20), int(bound)]);
    }
}

#[test]
fn long_launches_are_cut_into_several_calls() {
    // The loop ends early, but the plan must allow for its bound.
    let bounded = chase("k < n && k * k < 9");
    assert!(bounded.check(&[1000], &[], &[words(1024), words(1000), int(5000)]).passes > 1);

    let metered = chase("k * k < n");
    assert!(metered.plan().metered);
    let arguments = [words(1024), words(400), int(2000 * 2000)];
    let (after, stats) = metered.run(0, 0, &[400], &[], &arguments).unwrap();
    assert!(stats.passes > 1);
    let next: Vec<u32> = arguments[0].chunks(4).map(bytemuck::pod_read_unaligned).collect();
    let step = |at: u32, _| {
        [0, 6, 12, 18]
            .iter()
            .fold(0u32, |sum, shift| sum.wrapping_add(next[(at >> shift) as usize & 1023]))
    };
    let expected: Vec<u8> =
        (0..400).flat_map(|item| (0..2000).fold(item, step).to_le_bytes()).collect();
    assert!(after[1] == expected);
}

#[test]
fn the_estimate_covers_a_group_whose_batches_store_columns() {
    const GROUP: u32 = 256;
    const ROUNDS: u32 = 4;
    let stores: String = (0..8).map(|k| format!("out[64 * i + {}] = i;", 2 * k)).collect();
    let kernel = Kernel::opencl(&format!(
        "__attribute__((reqd_work_group_size({GROUP}, 1, 1))) kernel void k(global int *out) {{
            int i = get_global_id(0); out[64 * i + 1] = 0; barrier(CLK_GLOBAL_MEM_FENCE); {stores}
        }}"
    ));
    let items = 12 * ROUNDS * GROUP;
    let (_, stats) =
        kernel.run(0, 0, &[items], &[GROUP], &[vec![0; 256 * items as usize]]).unwrap();
    let modelled = stats.modelled.unwrap();
    let slots = (modelled.cycles - modelled.launch_cycles) / 4;
    assert!(slots <= u64::from(ROUNDS) * kernel.slots_for_a_chunk(|_| 0), "{slots}");
}
