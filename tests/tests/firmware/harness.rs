//! Compiles a kernel, and runs it on both the interpreter and the emulator.

use std::path::Path;

use vc4_core::binary::firmware::Plan;
use vc4_core::binary::{self, ParamKind};
use vc4_core::compile::{Level, Options, compile};
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::{Function, parse};
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Program, Range, Stats, Target};
use vc4_tests::Random;

pub struct Kernel {
    function: Function,
    /// At `-O2`, and at `-O0`, which has only the general variant.
    builds: [Program; 2],
}

impl Kernel {
    pub fn ir(text: &str) -> Self {
        Self::new(parse(text).unwrap_or_else(|error| panic!("{error:?}")))
    }

    pub fn opencl(text: &str) -> Self {
        let mut translation =
            opencl::translate(Path::new("test.cl"), &Default::default(), &mut |_| Ok(text.into()));
        Self::new(
            translation
                .kernels
                .pop()
                .unwrap_or_else(|| panic!("{:?}", translation.diagnostics))
                .function,
        )
    }

    fn new(function: Function) -> Self {
        let builds = [Level::O2, Level::O0].map(|level| {
            let options = Options {
                targets: vec![Target::Firmware],
                level,
                verify_each: level == Level::O0,
                ..Options::default()
            };
            let kernel = compile(function.clone(), &options, &|_| None).unwrap().kernel;
            vc4_tests::load(&binary::Program { kernels: vec![kernel] }.to_bytes()).unwrap()
        });
        Self { function, builds }
    }

    /// The instruction times that the best variant allows a chunk, with twelve programs running.
    pub fn slots_for_a_chunk(&self, input: impl FnMut(binary::Input) -> u32) -> u64 {
        let kernel = &self.builds[0].binary().kernels[0];
        let binary::Support::Built { expressions, .. } = &kernel.firmware else {
            panic!("refused")
        };
        let (values, plan) = (expressions.evaluate(input), self.plan());
        values.bits(plan.own_slots) + 12 * values.bits(plan.shared_slots)
    }

    /// The plan of the best variant.
    pub fn plan(&self) -> &Plan {
        self.builds[0].binary().kernels[0].firmware.plans().next().unwrap()
    }

    /// Checks that every build leaves what the interpreter does, and returns the best one's cost.
    #[track_caller]
    pub fn check(&self, global: &[u32], group: &[u32], arguments: &[Vec<u8>]) -> Stats {
        let mut expected = arguments.to_vec();
        let launch = Launch { group: padded(group), ..Launch::new(global) };
        interpret(&self.function, &launch, &mut expected).unwrap();
        let compare = |(build, seed)| {
            let (after, stats) =
                self.run(build, seed, global, group, arguments).unwrap_or_else(|error| {
                    panic!("{global:?} in {group:?}, build {build}, seed {seed}: {error}");
                });
            for (index, (after, expected)) in after.iter().zip(&expected).enumerate() {
                let is_local = self.function.signature.params[index].kind == ParamKind::Local;
                let wrong =
                    after.iter().zip(expected).position(|(a, b)| a != b).filter(|_| !is_local);
                assert_eq!(
                    wrong, None,
                    "argument {index}: {global:?} in {group:?}, build {build}, seed {seed}"
                );
            }
            stats
        };
        let [best, ..] = [(0, 0), (0, 1), (1, 2)].map(compare);
        best
    }

    /// The arguments after a launch. Each buffer is a view between guard bytes, which must survive.
    pub fn run(
        &self,
        build: usize,
        seed: u64,
        global: &[u32],
        group: &[u32],
        arguments: &[Vec<u8>],
    ) -> vc4_runtime::Result<(Vec<Vec<u8>>, Stats)> {
        const GUARD: [u8; 68] = [0xa5; 68];
        let (device, signature) =
            (Device::emulator_with_seed(Target::Firmware, seed), &self.function.signature);
        let upload = |bytes: &Vec<u8>| device.upload(&[&GUARD[..], bytes, &GUARD].concat());
        let mut buffers = arguments.iter().map(upload).collect::<Result<Vec<_>, _>>()?;
        let views = buffers
            .iter_mut()
            .zip(arguments)
            .map(|(buffer, bytes)| buffer.view_mut(GUARD.len()..GUARD.len() + bytes.len()));
        let mut views = views.collect::<Result<Vec<_>, _>>()?;
        let args: Vec<Arg> = (signature.params.iter().zip(&mut views).zip(arguments))
            .map(|((param, view), bytes)| match param.kind {
                ParamKind::Value => Arg::bytes(bytes),
                ParamKind::Local => Arg::local(bytes.len()),
                _ => Arg::buffer_mut(view),
            })
            .collect();
        let range = Range::new(padded(global)).group(padded(group));
        let stats = self.builds[build].launch(&device, &signature.name, range, &args)?.wait()?;
        drop(args);
        drop(views);
        let mut after = Vec::new();
        for buffer in &buffers {
            let all = buffer.to_vec()?;
            let inner = all.strip_prefix(&GUARD).and_then(|rest| rest.strip_suffix(&GUARD));
            after.push(inner.expect("a store left its buffer").to_vec());
        }
        Ok((after, stats))
    }
}

fn padded(size: &[u32]) -> [u32; 3] {
    std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1))
}

pub fn bytes(count: u32) -> Vec<u8> {
    Random::new(count.into()).bytes(count as usize)
}

pub fn words(count: u32) -> Vec<u8> {
    bytes(4 * count)
}

pub fn ints(values: impl IntoIterator<Item = i32>) -> Vec<u8> {
    values.into_iter().flat_map(i32::to_le_bytes).collect()
}

pub fn int(value: u32) -> Vec<u8> {
    ints([value as i32])
}

/// The DMA stores and DMA loads of a launch.
pub fn dmas(stats: &Stats) -> (u64, u64) {
    stats.modelled.as_ref().map(|modelled| (modelled.dma_stores, modelled.dma_loads)).unwrap()
}
