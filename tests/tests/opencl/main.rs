//! OpenCL C programs that check themselves, run by the interpreter and on both emulated targets.
//!
//! Each `.cl` file here has a kernel `test(out)`. Each item finds -1 in `out`, which no pass can foresee,
//! and stores the line of its last failed `CHECK`, or 0.
//! The file's first line gives the launch, so that CI can hold the checks against PoCL too.

use std::path::Path;

use vc4_core::interpret::{Launch, interpret};
use vc4_core::{compile, opencl};
use vc4_runtime::{Arg, Device, Program, Range, Target};

fn check(name: &str, runs_on_drm: bool) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/opencl/{name}.cl"));
    let source = std::fs::read_to_string(&path).unwrap();
    let size = |key| source.split(' ').find_map(|word| word.strip_prefix(key)?.parse::<u32>().ok());
    let (items, group) = (size("global=").unwrap(), size("local=").unwrap_or(1));
    let passed = vec![0; items as usize];

    let mut translation =
        opencl::translate(&path, &opencl::Options::default(), &mut opencl::read_file);
    let targets =
        [Target::Firmware].into_iter().chain(runs_on_drm.then_some(Target::Drm)).collect();
    let options = compile::Options { targets, verify_each: true, ..Default::default() };
    let (binary, _) = translation.compile(&options);
    let render = |diagnostic| translation.sources.render(diagnostic, false);
    let messages: String = translation.diagnostics.iter().map(render).collect();
    assert!(messages.is_empty(), "{messages}");

    let launch = Launch { group: [group, 1, 1], ..Launch::new(&[items]) };
    let mut arguments = [vec![0xff; 4 * items as usize]];
    interpret(&translation.kernels[0].function, &launch, &mut arguments).unwrap();
    let lines: Vec<i32> = arguments[0].chunks(4).map(bytemuck::pod_read_unaligned).collect();
    assert_eq!(lines, passed, "lines that failed in the interpreter");

    // SAFETY: the compiler has just made these bytes.
    let program = unsafe { Program::from_bytes(&binary.to_bytes()) }.unwrap();
    for target in options.targets {
        let gpu = Device::emulator(target);
        let mut out = gpu.upload(&vec![-1; items as usize]).unwrap();
        let arguments = [Arg::buffer_mut(&mut out)];
        program.launch(&gpu, "test", Range::new(items).group(group), &arguments).unwrap();
        assert_eq!(out.to_vec().unwrap(), passed, "lines that failed on {target}");
    }
}

#[test]
fn scalars() {
    check("scalars", true);
}

#[test]
fn vectors() {
    check("vectors", true);
}

#[test]
fn aggregates() {
    check("aggregates", true);
}

#[test]
fn control() {
    check("control", true);
}

#[test]
fn pointers() {
    check("pointers", false);
}

#[test]
fn builtins() {
    check("builtins", true);
}

/// Not a `.cl` file of its own, because PoCL's mode is another.
#[test]
fn halves_are_stored_rounded_toward_zero() {
    let source = "kernel void k(global half *out, float x) {
        vstore_half(x, 0, out);
        vstore_half_rte(x, 1, out);
        vstore_half2((float2)(-x, 1e9f), 1, out);
        vstorea_half4((float4)(x), 1, out);
    }";
    let read = &mut |_: &Path| Ok(source.into());
    let translation = opencl::translate(Path::new("k.cl"), &opencl::Options::default(), read);
    // Three quarters of the way from 1, which is 0x3c00, to the next half.
    let mut arguments = [vec![0; 16], (1.0 + 0.75f32 / 1024.0).to_le_bytes().to_vec()];
    interpret(&translation.kernels[0].function, &Launch::new(&[1]), &mut arguments).unwrap();
    let halves: Vec<u16> = arguments[0].chunks(2).map(bytemuck::pod_read_unaligned).collect();
    assert_eq!(halves, [0x3c00, 0x3c01, 0xbc00, 0x7bff, 0x3c00, 0x3c00, 0x3c00, 0x3c00]);
}

#[test]
fn exact_floats_are_a_build_option() {
    let source = "kernel void k(global float4 *out, global const float4 *in, int n) {
        float4 x = in[0];
        out[0] = x / 255.0f * 255.0f + 0.1f;
        out[1] = sqrt(x) - (float)n * x;
    }";
    let mut options = opencl::Options::default();
    options.parse("-cl-vc4-exact-floats").unwrap();
    let mut translation =
        opencl::translate(Path::new("k.cl"), &options, &mut |_| Ok(source.into()));
    let (binary, _) = translation.compile(&compile::Options::default());
    // SAFETY: the compiler has just made these bytes.
    let program = unsafe { Program::from_bytes(&binary.to_bytes()) }.unwrap();
    let (x, n) = ([1.0f32, 7.0, 0.3, 200.0], 16_777_219);
    let expected = [x.map(|x| x / 255.0 * 255.0 + 0.1), x.map(|x| x.sqrt() - n as f32 * x)];
    for target in [Target::Drm, Target::Firmware] {
        let gpu = Device::emulator(target);
        let (mut out, input) = (gpu.zeros::<[f32; 4]>(2).unwrap(), gpu.upload(&[x]).unwrap());
        let arguments = [Arg::buffer_mut(&mut out), Arg::buffer(&input), Arg::value(&n)];
        program.launch(&gpu, "k", Range::new(1), &arguments).unwrap();
        assert_eq!(out.to_vec().unwrap(), expected, "on {target}");
    }
    assert!(options.parse("-cl-fast-relaxed-math").is_err());
}
