//! Random OpenCL kernels give the same bytes on the interpreter, unoptimised, as on both targets at
//! every level of optimisation. `VC4_SEEDS=0..2000` asks for a longer run.

mod source;

use std::path::Path;
use std::time::Duration;

use source::{BINS, GROUP, INPUT, OWN};
use vc4_core::binary;
use vc4_core::compile::{Level, Options, Pass, compile};
use vc4_core::ir::Function;
use vc4_core::ir::interpret::{Launch, interpret};
use vc4_core::opencl;
use vc4_runtime::__private::{LazyProgram, emulator_with};
use vc4_runtime::{Arg, Device, ErrorKind, Range, Target, emulator};
use vc4_tests::Random;

const INPUTS: usize = 2;
const BUFFERS: usize = 7;
/// Fifty times what Linux allows.
const SLOW_TILE: Duration = Duration::from_secs(10);

#[test]
fn random_kernels_agree_everywhere() {
    let (mut failures, mut on_drm) = (Vec::new(), 0);
    let seeds = vc4_tests::seeds(12);
    for seed in seeds.clone() {
        let mut random = Random::new(seed);
        let text = source::kernel(&mut random);
        match std::panic::catch_unwind(|| check(&text, seed)).unwrap_or(Err("a panic".into())) {
            Ok(ran_on_drm) => on_drm += usize::from(ran_on_drm),
            Err(fault) => {
                eprintln!("{text}seed {seed}: {fault}\n");
                failures.push(seed);
            }
        }
    }
    println!("{} kernels, of which {on_drm} also run on drm", seeds.clone().count());
    assert!(failures.is_empty(), "seeds {failures:?} disagree");
    assert!(2 * on_drm >= seeds.count(), "too few run on drm");
}

/// Gives whether the `drm` target took the kernel.
fn check(text: &str, seed: u64) -> Result<bool, String> {
    let mut translation =
        opencl::translate(Path::new("random.cl"), &Default::default(), &mut |_| Ok(text.into()));
    let function =
        translation.kernels.pop().ok_or_else(|| format!("{:?}", translation.diagnostics))?.function;

    let mut random = Random::new(!seed);
    let has_groups = text.contains("barrier");
    let width = if has_groups { GROUP * (1 + random.below(9)) } else { 1 + random.below(40) };
    let size = [width as u32, random.pick(&[1, 1, 2, 5])];
    let items = width * size[1] as usize;
    let lengths = [4 * INPUT, INPUT, 4 * OWN * items, items, 2 * items, 4 * BINS, 4 * items, 4, 4];
    let before = lengths.map(|length| random.bytes(length));
    let group = [if has_groups { GROUP as u32 } else { 1 }, 1];
    let mut expected = before.clone();
    let launch = Launch { group: [group[0], 1, 1], ..Launch::new(&size) };
    interpret(&function, &launch, &mut expected).map_err(|error| error.to_string())?;

    let mut ran_on_drm = false;
    let disabled = vec![random.pick(Pass::ALL)];
    for (level, disabled) in [(Level::O2, vec![]), (Level::O1, disabled), (Level::O0, vec![])] {
        let options =
            Options { level, disabled, verify_each: seed.is_multiple_of(4), ..Options::default() };
        let setting = format!("{size:?}, {level:?} without {:?}", options.disabled);
        let (program, refused) =
            build(&function, &options).map_err(|fault| format!("{setting}: {fault}"))?;
        for target in
            [Target::Firmware, Target::Drm].into_iter().filter(|target| !refused.contains(target))
        {
            ran_on_drm |= target == Target::Drm;
            let range = Range::new(size).group(group);
            let run = |time_limit| {
                let options = emulator::Options { seed, time_limit, ..Default::default() };
                run(&program, &emulator_with(target, options), range, &before)
            };
            let after = run(None)
                .or_else(|error| {
                    if error.kind() != ErrorKind::Reset {
                        return Err(error);
                    }
                    // Linux would reset a tile this slow. Its code must still end, and be right.
                    println!("seed {seed}: {setting}: a tile takes too long for Linux");
                    run(Some(SLOW_TILE))
                })
                .map_err(|error| format!("{setting}, {target}: {error}"))?;
            if let Some(index) = (0..BUFFERS).find(|&index| after[index] != expected[index]) {
                let byte = after[index].iter().zip(&expected[index]).position(|(a, b)| a != b);
                return Err(format!(
                    "{setting}, {target}: argument {index} differs at byte {byte:?}"
                ));
            }
        }
    }
    Ok(ran_on_drm)
}

fn build(function: &Function, options: &Options) -> Result<(LazyProgram, Vec<Target>), String> {
    let compiled = compile(function.clone(), options, &|_| None).map_err(|error| error.message)?;
    let refused: Vec<Target> = compiled.refusals.iter().map(|(target, _)| *target).collect();
    if refused.contains(&Target::Firmware) {
        return Err(format!("refused: {:?}", compiled.refusals));
    }
    let bytes = binary::Program { kernels: vec![compiled.kernel] }.to_bytes();
    Ok((LazyProgram::new(bytes.leak()), refused))
}

fn run(
    program: &LazyProgram,
    device: &Device,
    range: Range,
    before: &[Vec<u8>],
) -> vc4_runtime::Result<Vec<Vec<u8>>> {
    let mut buffers = before[..BUFFERS]
        .iter()
        .map(|bytes| device.upload(bytes))
        .collect::<Result<Vec<_>, _>>()?;
    let (inputs, outputs) = buffers.split_at_mut(INPUTS);
    let args: Vec<Arg> = (inputs.iter().map(|buffer| Arg::buffer(buffer)))
        .chain(outputs.iter_mut().map(|buffer| Arg::buffer_mut(buffer)))
        .chain(before[BUFFERS..].iter().map(|bytes| Arg::bytes(bytes)))
        .collect();
    program.launch(device, "k", range, &args)?.wait()?;
    buffers.iter().map(|buffer| buffer.to_vec()).collect()
}
