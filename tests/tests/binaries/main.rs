//! Stored binaries: those of every released format still run, and damaged ones are refused.
//!
//! `format-N.bin` is `kernels.cl`, as `vc4 build` wrote it in format N. Never rewrite one that is released.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use vc4_core::binary::wire::Wire;
use vc4_core::binary::{
    Axis, Kernel, LoadError, Program, Scalar, ScalarOp, VERSION, drm, firmware,
};
use vc4_core::isa::check::{ProgramKind, Rule, Strictness, check};
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, ErrorKind, Range, Target};
use vc4_tests::Random;

const STORED: [&[u8]; VERSION as usize] =
    [include_bytes!("format-1.bin"), include_bytes!("format-2.bin")];
const HEADER_BYTES: usize = 16;

fn run(
    program: &vc4_runtime::Program,
    target: Target,
    kernel: &str,
) -> vc4_runtime::Result<Vec<i32>> {
    run_on(&Device::emulator(target), program, kernel)
}

fn run_on(
    device: &Device,
    program: &vc4_runtime::Program,
    kernel: &str,
) -> vc4_runtime::Result<Vec<i32>> {
    let (input, mut output) = (device.upload(&[1, 2, 6, 3])?, device.zeros::<i32>(4)?);
    program.launch(
        device,
        kernel,
        Range::new(4),
        &[Arg::buffer(&input), Arg::buffer_mut(&mut output), Arg::value(&100)],
    )?;
    output.to_vec()
}

#[test]
fn every_released_format_runs() {
    for program in STORED.map(|binary| vc4_tests::load(binary).unwrap()) {
        for device in
            [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()]
        {
            assert_eq!(run_on(&device, &program, "weigh").unwrap(), [107, 122, 166, 139]);
            assert_eq!(run_on(&device, &program, "count").unwrap(), [0, 100, 200, 100]);
            assert_eq!(run_on(&device, &program, "scale").unwrap(), [25, 50, 150, 75]);
            assert_eq!(run_on(&device, &program, "chain").unwrap(), [0, 100, 201, 303]);
        }
        assert_eq!(run(&program, Target::Firmware, "mirror").unwrap(), [103, 106, 102, 101]);
        assert_eq!(run_on(&Device::cpu(), &program, "mirror").unwrap(), [103, 106, 102, 101]);
    }
    let [first, latest] =
        STORED.map(|binary| run(&vc4_tests::load(binary).unwrap(), Target::Drm, "mirror"));
    assert_eq!(first.unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(latest.unwrap(), [103, 106, 102, 101]);
}

/// `format-1-checks.bin` is a Rust kernel with checks, `*out = table[indices[item.index()] as usize]`, which reported
/// them through one more argument.
#[test]
fn format_1_checks_still_report() {
    let program = vc4_tests::load(include_bytes!("format-1-checks.bin")).unwrap();
    for device in [Target::Drm, Target::Firmware].map(Device::emulator) {
        let (table, mut out) =
            (device.upload(&[7u32, 8, 9]).unwrap(), device.zeros::<u32>(3).unwrap());
        let mut launch = |indices: [u32; 3]| {
            let indices = device.upload(&indices)?;
            let args = [Arg::buffer(&table), Arg::buffer(&indices), Arg::buffer_mut(&mut out)];
            program.launch(&device, "look_up", Range::new(3), &args)?;
            out.to_vec()
        };
        assert_eq!(launch([2, 0, 1]).unwrap(), [9, 7, 8]);
        let error = launch([2, 3, 1]).unwrap_err();
        assert!(
            error.kind() == ErrorKind::KernelFailed && error.to_string().contains("(item 1)"),
            "{error}"
        );
    }
}

#[test]
fn format_1_code_that_writes_a_tmu_too_early_is_delayed() {
    let kernels = Program::from_bytes(STORED[0]).unwrap().kernels;
    let codes: Vec<_> = kernels.iter().flat_map(|kernel| kernel.codes(Target::Firmware)).collect();
    let broken_rule =
        |words: &[u64]| Some(check(words, ProgramKind::User, Strictness::All).err()?.rule);
    assert!(codes.iter().all(|code| broken_rule(&code.words).is_none()));
    // The first instruction of a delayed program is a `nop` that the upgrade added.
    assert!(codes.iter().any(|code| broken_rule(&code.words[1..]) == Some(Rule::EarlyTmuWrite)));
}

/// `format-1.tags` lists each enum's variants in the order of their tags.
#[test]
fn stored_tags_keep_their_meanings() {
    macro_rules! namers {
        ($($kind:ty),*) => { [$((|tag| <$kind>::from_tag(tag).map(<$kind>::name)) as fn(u16) -> _),*] };
    }
    let namers = namers!(Axis, Scalar, ScalarOp, drm::Given, firmware::Given);
    let stored: Vec<&str> = include_str!("format-1.tags").lines().collect();
    assert_eq!(namers.len(), stored.len());
    for (name_of, names) in namers.into_iter().zip(stored) {
        for (tag, name) in (0..).zip(names.split(' ')) {
            assert_eq!(name_of(tag), Some(name));
        }
    }
}

#[test]
fn the_same_source_gives_the_same_bytes() {
    let [one, other] = [(); 2].map(|()| {
        let mut loader = |_: &Path| Ok(include_bytes!("kernels.cl").to_vec());
        let mut translation =
            opencl::translate(Path::new("kernels.cl"), &Default::default(), &mut loader);
        translation.compile(&Default::default()).0.to_bytes()
    });
    assert!(one == other);
    let program = Program::from_bytes(&one).unwrap();
    assert!(program.kernels.len() == 5 && program.to_bytes() == one);
}

#[test]
fn foreign_newer_and_damaged_files_are_told_apart() {
    let whole = STORED[0];
    assert_eq!(Program::from_bytes(b"kernel void k() {}"), Err(LoadError::NotABinary));
    let newer = [&whole[..4], &(VERSION + 1).to_le_bytes(), &whole[8..]].concat();
    assert_eq!(Program::from_bytes(&newer), Err(LoadError::Newer { version: VERSION + 1 }));
    let mut random = Random::new(0);
    for _ in 0..50 {
        let (mut bytes, at) = (whole.to_vec(), 8 + random.below(whole.len() - 8));
        assert_eq!(Program::from_bytes(&bytes[..at]), Err(LoadError::Damaged));
        bytes[at] ^= 1 << random.below(8);
        assert_eq!(Program::from_bytes(&bytes), Err(LoadError::Damaged));
    }
}

/// The checksum catches accidents. This goes round it, to reach the decoder itself.
#[test]
fn the_decoder_accepts_only_what_it_would_write() {
    for seed in vc4_tests::seeds(300) {
        let (mut random, mut body) =
            (Random::new(seed), STORED[STORED.len() - 1][HEADER_BYTES..].to_vec());
        for _ in 0..1 + random.below(3) {
            let at = random.below(body.len());
            body[at] = random.pick(&[0, 1, 2, 3, 0x7f, 0xff]);
        }
        if let Ok(kernels) = Vec::<Kernel>::read(&mut &body[..]) {
            let mut written = Vec::new();
            kernels.write(&mut written);
            assert!(body.starts_with(&written), "seed {seed}");
        }
    }
}

/// What goes round the checksum may compute anything, but the runtime must survive it.
#[test]
fn a_damaged_plan_runs_or_is_an_error() {
    let whole = Program::from_bytes(STORED[STORED.len() - 1]).unwrap();
    let mut refused = 0;
    for seed in vc4_tests::seeds(60) {
        let (mut random, mut body) = (Random::new(seed), Vec::new());
        let kernel = &whole.kernels[random.below(whole.kernels.len())];
        kernel.write(&mut body);
        // Each change is kept only if the kernel still decodes.
        let mut damaged = kernel.clone();
        for _ in 0..4 {
            let (at, byte) = (random.below(body.len()), random.pick(&[0, 1, 2, 3, 0x7f, 0xff]));
            let before = std::mem::replace(&mut body[at], byte);
            match Kernel::read(&mut &body[..]) {
                Ok(kernel) => damaged = kernel,
                Err(_) => body[at] = before,
            }
        }
        let program = vc4_tests::load(&Program { kernels: vec![damaged] }.to_bytes()).unwrap();
        for device in
            [Device::emulator(Target::Drm), Device::emulator(Target::Firmware), Device::cpu()]
        {
            let launch = AssertUnwindSafe(|| {
                let outcome = run_on(&device, &program, &kernel.signature.name);
                device.stats().map(|stats| stats.profile().to_string()).and(outcome)
            });
            let outcome = catch_unwind(launch).unwrap_or_else(|_| panic!("seed {seed}, {device}"));
            refused += usize::from(outcome.is_err());
        }
    }
    assert!(refused > 0);
}
