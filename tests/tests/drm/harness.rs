//! Runs an OpenCL kernel on both emulated targets, and holds every byte against the interpreter.

use std::path::Path;

use vc4_core::binary::{self, ParamKind};
use vc4_core::compile::{Compiled, Level, Options, Pass, compile};
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::Function;
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Program, Range, Result, Stats, Target};
use vc4_tests::Random;

/// Names for the ids, which every kernel here uses.
const PRELUDE: &str = "#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define Z ((int)get_global_id(2))
";
/// What lies around a view, and must stay there.
const FENCE: u8 = 0xa5;

pub struct Kernel {
    function: Function,
    /// Optimised, and not.
    programs: [Program; 2],
}

/// The passes and the CPU's share of an optimised launch on `drm`.
#[derive(Debug, PartialEq)]
pub struct Cost {
    pub passes: u64,
    pub host_stores: u64,
    pub host_items: u64,
}

pub fn passes(passes: u64) -> Cost {
    Cost { passes, host_stores: 0, host_items: 0 }
}

pub fn on_the_cpu(items: u64) -> Cost {
    Cost { passes: 0, host_stores: 0, host_items: items }
}

fn translate(parameters: &str, body: &str) -> Function {
    let text = format!("{PRELUDE}kernel void k({parameters}) {{\n{body}\n}}\n");
    let mut translation =
        opencl::translate(Path::new("k.cl"), &Default::default(), &mut |_| Ok(text.clone().into()));
    let kernel =
        translation.kernels.pop().unwrap_or_else(|| panic!("{:?}", translation.diagnostics));
    kernel.function
}

fn build(function: &Function, level: Level, disabled: &[Pass]) -> Compiled {
    let options = Options {
        level,
        disabled: disabled.into(),
        verify_each: level == Level::O2,
        ..Options::default()
    };
    compile(function.clone(), &options, &|_| None).unwrap()
}

impl Kernel {
    pub fn new(parameters: &str, body: &str) -> Self {
        Self::without(&[], parameters, body)
    }

    pub fn without(disabled: &[Pass], parameters: &str, body: &str) -> Self {
        let function = translate(parameters, body);
        let programs = [Level::O2, Level::O0].map(|level| {
            let compiled = build(&function, level, disabled);
            vc4_tests::load(&binary::Program { kernels: vec![compiled.kernel] }.to_bytes()).unwrap()
        });
        Self { function, programs }
    }

    /// Each number is an integer argument, or how many random elements a buffer has. The launch is
    /// repeated with other seeds, with views, and unoptimised.
    #[track_caller]
    pub fn check(&self, size: &[u32], numbers: &[i32]) -> Cost {
        self.check_launch(&Launch::new(size), numbers)
    }

    #[track_caller]
    pub fn check_groups(&self, size: &[u32], group: &[u32], numbers: &[i32]) -> Cost {
        let group = std::array::from_fn(|axis| group.get(axis).copied().unwrap_or(1));
        self.check_launch(&Launch { group, ..Launch::new(size) }, numbers)
    }

    #[track_caller]
    pub fn check_launch(&self, launch: &Launch, numbers: &[i32]) -> Cost {
        let before = self.arguments(numbers);
        let mut expected = before.clone();
        interpret(&self.function, launch, &mut expected).unwrap();
        let is_large = before.iter().any(|bytes| bytes.len() > 1 << 20);
        let mut costs = Vec::new();
        let seeds = 0..if is_large { 1 } else { 4 };
        for (target, seed) in seeds.flat_map(|seed| [(Target::Drm, seed), (Target::Firmware, seed)])
        {
            let mut actual = before.clone();
            let stats = self.run_on(target, launch, seed, &mut actual).unwrap();
            for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
                if self.function.signature.params[index].kind == ParamKind::Local {
                    continue;
                }
                let wrong = actual.iter().zip(expected).position(|(a, b)| a != b);
                assert_eq!(wrong, None, "argument {index} is wrong on {target} with seed {seed}");
            }
            costs.push(Cost {
                passes: stats.passes,
                host_stores: stats.host_stores,
                host_items: stats.host_items,
            });
        }
        costs.remove(0)
    }

    pub fn arguments(&self, numbers: &[i32]) -> Vec<Vec<u8>> {
        let mut random = Random::new(1);
        let argument = |(param, &number): (&binary::Param, &i32)| match param.kind {
            ParamKind::Value => i64::from(number).to_le_bytes()[..param.size as usize].to_vec(),
            _ => random.bytes(number as usize * param.size as usize),
        };
        self.function.signature.params.iter().zip(numbers).map(argument).collect()
    }

    pub fn run(&self, launch: &Launch, seed: u64, arguments: &mut [Vec<u8>]) -> Result<Stats> {
        self.run_on(Target::Drm, launch, seed, arguments)
    }

    /// Seeds from 1 on pass views that start `seed` elements into a fenced buffer. Seed 3 is unoptimised.
    pub fn run_on(
        &self,
        target: Target,
        launch: &Launch,
        seed: u64,
        arguments: &mut [Vec<u8>],
    ) -> Result<Stats> {
        let device = Device::emulator_with_seed(target, seed);
        let params = &self.function.signature.params;
        let margin = |index: usize| seed as usize * params[index].size as usize;
        let fenced = |(index, bytes): (usize, &Vec<u8>)| {
            let fence = vec![FENCE; margin(index)];
            device.upload(&[&fence[..], bytes, &fence].concat())
        };
        let mut buffers = arguments.iter().enumerate().map(fenced).collect::<Result<Vec<_>>>()?;
        let mut views = Vec::new();
        for (index, buffer) in buffers.iter_mut().enumerate() {
            views.push(buffer.view_mut(margin(index)..margin(index) + arguments[index].len())?);
        }
        let args: Vec<Arg> = (views.iter_mut().zip(params).zip(&*arguments))
            .map(|((view, param), bytes)| match param.kind {
                ParamKind::Value => Arg::bytes(bytes),
                ParamKind::Local => Arg::local(bytes.len()),
                ParamKind::Read => Arg::buffer(view),
                _ => Arg::buffer_mut(view),
            })
            .collect();
        let range = Range::new(launch.global).group(launch.group).offset(launch.offset);
        let stats =
            self.programs[usize::from(seed == 3)].launch(&device, "k", range, &args)?.wait()?;
        drop(args);
        drop(views);
        for (index, (buffer, bytes)) in buffers.iter().zip(arguments).enumerate() {
            let mut all = buffer.to_vec()?;
            *bytes = all.drain(margin(index)..margin(index) + bytes.len()).collect();
            assert!(all.iter().all(|&byte| byte == FENCE), "argument {index} was overrun");
        }
        Ok(stats)
    }
}
