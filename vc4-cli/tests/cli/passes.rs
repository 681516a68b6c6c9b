//! `vc4 opt`, and what the passes save.

use vc4_core::binary::{Program, Target};

use crate::Folder;

#[test]
fn passes_are_listed_and_mistakes_are_named() {
    let folder = Folder::new();
    let listing = folder.vc4("opt --list").stdout;
    assert!(
        listing
            .lines()
            .any(|line| line.starts_with("dead-components ") && line.ends_with("undefined"))
    );
    folder.write("good.ir", "kernel k {\n}\n");
    folder.write("bad.ir", "kernel k {\n v = frobnicate 1\n}\n");
    for (arguments, cause) in [
        ("opt good.ir --pass csee", "no pass called `csee`"),
        ("opt good.ir --pass schedule cse", "cannot be run beside `schedule`"),
        ("opt good.ir --pass spill", "does not go through `spill`"),
        ("opt bad.ir --pass cse", "bad.ir: line 2"),
    ] {
        let run = folder.vc4(arguments);
        assert!(run.status == 1 && run.stderr.contains(cause), "{arguments}: {}", run.stderr);
    }
}

#[test]
fn jumps_between_blocks_cost_nothing() {
    let jumping = "goto one; two: out[i] = x * x; return; one: x += 1; goto two;";
    let straight = "x += 1; out[i] = x * x;";
    let [jumping, straight] =
        [jumping, straight].map(|body| instructions(&format!("float x = in[i]; {body}"), ""));
    assert_eq!(jumping, straight);
}

#[test]
fn a_vector_of_which_one_component_is_used_costs_what_a_scalar_does() {
    let sum = "s = 0; for (int k = 0; k < n; k++) s = s * v + 1;";
    let vector = format!("float4 v = vload4(i, in), {sum} out[4 * i] = s.x;");
    let scalar = format!("float v = in[4 * i], {sum} out[4 * i] = s;");
    assert_eq!(instructions(&vector, ""), instructions(&scalar, ""));
}

#[test]
fn a_repeated_expression_is_computed_once() {
    let twice = "out[i] = exp(in[i]) * exp(in[i]);";
    assert_eq!(instructions(twice, ""), instructions("float e = exp(in[i]); out[i] = e * e;", ""));
    assert!(instructions(twice, "") < instructions(twice, " --disable cse"));
}

/// How many instructions the programs of a kernel with this body have.
fn instructions(body: &str, flags: &str) -> usize {
    let folder = Folder::new();
    let head = "kernel void k(global const float *in, global float *out, int n)";
    folder.write("k.cl", format!("{head} {{ int i = get_global_id(0); {body} }}"));
    let run = folder.vc4(&format!("build k.cl --target firmware -o k.bin{flags}"));
    assert_eq!(run.status, 0, "{}", run.stderr);
    let program = Program::from_bytes(&folder.read("k.bin")).unwrap();
    program.kernels[0].codes(Target::Firmware).iter().map(|code| code.words.len()).sum()
}
