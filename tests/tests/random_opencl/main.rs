//! Random OpenCL kernels give the same bytes on the interpreter, unoptimised, as on both targets.
//! Odd seeds give kernels with groups. `VC4_SEEDS=0..2000` asks for a longer run,
//! and a range of one seed prints its kernel.

mod regular;
mod source;

use std::path::Path;

use source::{INPUT, OWN};
use vc4_core::binary;
use vc4_core::compile::{Level, Options, Pass, compile};
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::Function;
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Program, Range, Stats, Target};
use vc4_tests::Random;
use vc4_tests::groups::{BINS, Groups, MemoryKind};

const INPUTS: usize = 2;
const BUFFERS: usize = 8;
const VALUES: usize = 2;

#[test]
fn random_kernels_agree_everywhere() {
    let (mut failures, mut on_the_gpu) = (Vec::new(), 0);
    let seeds = vc4_tests::seeds(12);
    for seed in seeds.clone() {
        let mut random = Random::new(seed);
        let groups = (seed % 2 == 1).then(|| Groups::new(&mut random));
        let text = source::kernel(&mut random, groups.as_ref());
        if seeds.clone().count() == 1 {
            println!("{text}");
        }
        let outcome = std::panic::catch_unwind(|| check(&text, groups.as_ref(), seed));
        match outcome.unwrap_or(Err("a panic".into())) {
            Ok([firmware, drm]) => {
                on_the_gpu += usize::from(drm.host_items == 0);
                let launches = [(Target::Firmware, firmware), (Target::Drm, drm)];
                vc4_tests::report_cliff(&format!("seed {seed}"), &launches);
            }
            Err(fault) => {
                eprintln!("{text}seed {seed}: {fault}\n");
                failures.push(seed);
            }
        }
    }
    println!("{} kernels, of which drm runs {on_the_gpu} on the GPU", seeds.clone().count());
    assert!(failures.is_empty(), "seeds {failures:?} disagree");
    assert!(4 * on_the_gpu >= seeds.count(), "drm leaves too many to the CPU");
}

/// Gives what the default setting took on `firmware`, and on `drm`.
fn check(text: &str, groups: Option<&Groups>, seed: u64) -> Result<[Stats; 2], String> {
    let mut translation =
        opencl::translate(Path::new("random.cl"), &Default::default(), &mut |_| Ok(text.into()));
    let function =
        translation.kernels.pop().ok_or_else(|| format!("{:?}", translation.diagnostics))?.function;

    let mut random = Random::new(!seed);
    let (size, group) = match groups {
        Some(groups) => (groups.range(), groups.size),
        None => ([1 + random.below(40), random.pick(&[1, 1, 2, 5]), 1], [1; 3]),
    };
    let before = arguments(&mut random, size.iter().product(), groups);
    let mut expected = before.clone();
    let [global, local] = [size, group].map(|sides| sides.map(|side| side as u32));
    let launch = Launch { group: local, ..Launch::new(&global) };
    let outcome =
        interpret(&function, &launch, &mut expected).map_err(|error| error.to_string())?;
    assert_eq!(outcome.stray_accesses, 0, "the generator keeps every index in range");

    let mut all_stats = Vec::new();
    // Compiling takes most of the time, so a kernel gets at most one setting beside the default.
    let other_setting = match random.below(4) {
        0 => Some((Level::O0, vec![])),
        1 => Some((random.pick(&[Level::O1, Level::O2]), vec![random.pick(Pass::ALL)])),
        _ => None,
    };
    // These launches are too small to take four words a pixel by themselves.
    let wide = (Level::O2, vec![Pass::WeighFourWords]);
    for (level, disabled) in [(Level::O2, vec![]), wide].into_iter().chain(other_setting) {
        let options = Options { level, disabled, verify_each: seed % 8 < 2, ..Options::default() };
        let setting =
            format!("{size:?} in groups of {group:?}, {level:?} without {:?}", options.disabled);
        let program = build(&function, &options).map_err(|fault| format!("{setting}: {fault}"))?;
        for target in [Target::Firmware, Target::Drm] {
            let range = Range::new(size).group(group);
            let device = Device::emulator_with_seed(target, seed);
            let (after, stats) = run(&program, &device, range, &before)
                .map_err(|error| format!("{setting}, {target}: {error}"))?;
            all_stats.push(stats);
            if let Some(index) = (0..BUFFERS).find(|&index| after[index] != expected[index]) {
                let byte = after[index].iter().zip(&expected[index]).position(|(a, b)| a != b);
                return Err(format!(
                    "{setting}, {target}: argument {index} differs at byte {byte:?}"
                ));
            }
        }
    }
    Ok([all_stats.remove(0), all_stats.remove(0)])
}

/// Random bytes for each of the kernel's parameters.
fn arguments(random: &mut Random, items: usize, groups: Option<&Groups>) -> Vec<Vec<u8>> {
    let pool = 4 * groups.map_or(1, Groups::buffer_words);
    let buffers: [_; BUFFERS] =
        [4 * INPUT, INPUT, 4 * OWN * items, items, 2 * items, 4 * BINS, 4 * items, pool];
    let locals = (groups.iter().flat_map(|groups| &groups.memories))
        .filter(|memory| memory.kind == MemoryKind::Argument)
        .map(|memory| memory.length * memory.element.bits / 8);
    let lengths = buffers.into_iter().chain([4; VALUES]).chain(locals);
    lengths.map(|length| random.bytes(length)).collect()
}

fn build(function: &Function, options: &Options) -> Result<Program, String> {
    let compiled = compile(function.clone(), options, &|_| None).map_err(|error| error.message)?;
    let bytes = binary::Program { kernels: vec![compiled.kernel] }.to_bytes();
    Ok(vc4_tests::load(&bytes).unwrap())
}

fn run(
    program: &Program,
    device: &Device,
    range: Range,
    before: &[Vec<u8>],
) -> vc4_runtime::Result<(Vec<Vec<u8>>, Stats)> {
    let mut buffers = before[..BUFFERS]
        .iter()
        .map(|bytes| device.upload(bytes))
        .collect::<Result<Vec<_>, _>>()?;
    let (inputs, outputs) = buffers.split_at_mut(INPUTS);
    let args: Vec<Arg> = (inputs.iter().map(|buffer| Arg::buffer(buffer)))
        .chain(outputs.iter_mut().map(|buffer| Arg::buffer_mut(buffer)))
        .chain(before[BUFFERS..][..VALUES].iter().map(|bytes| Arg::bytes(bytes)))
        .chain(before[BUFFERS + VALUES..].iter().map(|bytes| Arg::local(bytes.len())))
        .collect();
    let stats = program.launch(device, "k", range, &args)?.wait()?;
    Ok((buffers.iter().map(|buffer| buffer.to_vec()).collect::<Result<_, _>>()?, stats))
}
