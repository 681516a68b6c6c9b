//! Registers, time, and what is left to the CPU.

use vc4_core::interpret::Launch;
use vc4_runtime::ErrorKind;

use crate::harness::{Kernel, on_the_cpu};

const MAP: &str = "global const uint *a, global uint *b, int n";

/// Eighty statements, with `#` standing for a number.
fn each(statement: &str) -> String {
    (0..80).map(|k| statement.replace('#', &k.to_string())).collect()
}

#[test]
fn eighty_live_values_are_split_into_passes() {
    let stir = each("v# += carry; carry = rotate(carry, 7u) ^ v#;");
    let (load, fold) =
        (each("uint v# = a[80 * X + #];"), each("carry = (carry >> 3) + (carry ^ v#);"));
    let body = format!("if (X >= n) return; uint carry = 1; {load} {stir} {fold} b[X] = carry;");
    let cost = Kernel::new(MAP, &body).check(&[12], &[800, 12, 10]);
    assert!(cost.host_stores + cost.host_items == 0 && cost.passes <= 4, "{cost:?}");
}

#[test]
fn values_that_pass_a_crowded_loop_wait_in_memory() {
    let some = |statement: &str| -> String {
        (0..18).map(|k| statement.replace('#', &k.to_string())).collect()
    };
    let make = some("uint p# = c = c * 5 + a[X + #]; uint q# = c >> 3 ^ c * c; uint v# = a[#];");
    let (stir, fold) = (some("v# += c; c = c * 2 ^ v#;"), some("c = (c >> 1 ^ p#) + (q# ^ v#);"));
    let body =
        format!("uint c = 1; {make} for (int r = 0; r < X % n; r++) {{ {stir} }} {fold} b[X] = c;");
    let cost = Kernel::new(MAP, &body).check(&[9], &[30, 9, 4]);
    assert_eq!(cost.host_stores + cost.host_items, 0);
}

#[test]
fn a_load_out_of_range_stays_inside_its_view() {
    let kernel = Kernel::new(
        "global const uchar *a, global const int *b, global int *c",
        "c[X] = a[c[X]] + b[c[X]];",
    );
    // On seed 0 the bytes are a whole buffer, which owns the rest of its last word.
    for (seed, bytes) in [(0, 8), (1, 5), (2, 5), (3, 5)] {
        let indices = bytemuck::cast_slice(&[-1i32, 5, 6, 9999, -70]).to_vec();
        let mut arguments = [vec![1; bytes], bytemuck::cast_slice(&[2i32; 3]).to_vec(), indices];
        kernel.run(&Launch::new(&[5]), seed, &mut arguments).unwrap();
        assert_eq!(arguments[2], bytemuck::cast_slice::<i32, u8>(&[3; 5]));
    }
}

#[test]
fn the_cpu_runs_what_shaders_cannot() {
    let crowded = format!(
        "uint c = 1; {}\nfor (int r = 0; r < n; r++) {{\n{} }}\nb[X] = c;",
        each("uint v# = a[X + #];"),
        each("v# += c; c = rotate(c, 7u) ^ v#;\n")
    );
    let old_value = "b[X + 1] = atomic_add(b + 10 + X, a[X]);";
    let effect = "atomic_inc(b + X); b[X + 10] = b[X];";
    for body in [old_value, effect, &crowded] {
        assert_eq!(Kernel::new(MAP, body).check(&[6], &[90, 20, 3]), on_the_cpu(6));
    }
}

#[test]
fn an_endless_loop_on_the_cpu_is_an_error() {
    let kernel = Kernel::new(MAP, "while (atomic_or(b, 0) != n) {}");
    let error = kernel.run(&Launch::new(&[4]), 0, &mut kernel.arguments(&[4, 4, 8])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::KernelFailed);
}

#[test]
fn buffers_must_be_aligned_for_the_accesses_to_them() {
    let launch = Launch::new(&[2]);
    let words_of_bytes = Kernel::new("global uchar *a", "((global uint *)a)[X] = 1;");
    assert!(words_of_bytes.run(&launch, 0, &mut [vec![0; 8]]).is_ok());
    let ragged = Kernel::new("global int *a", "a[X] = 1;");
    let skewed =
        Kernel::new("global int *a, int n", "*(global int *)((global char *)a + n + 4 * X) = 1;");
    for (error, cause) in [
        (words_of_bytes.run(&launch, 1, &mut [vec![0; 8]]), "accessed 4 bytes at a time"),
        (ragged.run(&launch, 0, &mut [vec![0; 10]]), "no whole number of `int`"),
        (skewed.run(&launch, 0, &mut [vec![0; 12], vec![2, 0, 0, 0]]), "not aligned"),
    ] {
        let error = error.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_pitch_may_be_a_vast_power() {
    let body = format!("uint m = n; {} b[X * m] = X;", "m *= m;".repeat(40));
    Kernel::new(MAP, &body).check(&[4], &[1, 4, 1]);
}
