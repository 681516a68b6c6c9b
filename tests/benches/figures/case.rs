//! The OpenCL benchmarks. Each file in `kernels/` holds one kernel, and says how to launch it:
//!
//! ```text
//! // run: kernel=k global=64,8 local=16,1 args=f32:2.5,in:f32[512],out:u8[512]@0..9 slots=3
//! ```
//!
//! `tests/conformance/README.md` explains that line. These options are the benchmark's own:
//!
//! | Option | Is |
//! |---|---|
//! | `name` | The name of a further launch of the kernel |
//! | `like` | The case to set it beside, item for item |
//! | `slots`, `flops` | The instructions of an item's arithmetic alone, and its float operations |
//! | `vc4c`, `arm11`, `a53_best`, `a53` | The milliseconds that the peers take |

use std::collections::HashMap;
use std::path::Path;

use bytemuck::Pod;
use vc4_core::binary::{ParamKind, Program};
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Range, Result, Stats};
use vc4_tests::Random;

pub struct Case {
    pub name: String,
    pub source: String,
    pub arguments: Vec<Argument>,
    settings: HashMap<String, String>,
}

pub struct Argument {
    pub way: Way,
    pub bytes: Vec<u8>,
    is_float: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Value,
    In,
    Out,
    Local,
}

pub struct Outcome {
    pub stats: Stats,
    /// What the last buffer that it writes then holds.
    pub output: Vec<u8>,
}

pub fn all() -> Vec<Case> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/figures/kernels");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let source = std::fs::read_to_string(&path).unwrap();
        for line in source.lines().filter_map(|line| line.strip_prefix("// run: ")) {
            let pairs = line.split(' ').filter_map(|word| word.split_once('='));
            let settings: HashMap<String, String> =
                pairs.map(|(key, value)| (key.into(), value.into())).collect();
            let name = settings.get("name").unwrap_or(&settings["kernel"]).clone();
            let mut random = Random::new(0);
            let arguments =
                settings["args"].split(',').map(|spec| argument(spec, &mut random)).collect();
            cases.push(Case { name, source: source.clone(), arguments, settings });
        }
    }
    cases
}

/// For both targets, as `vc4 build` does.
pub fn compile(source: &str) -> Program {
    let mut translation =
        opencl::translate(Path::new("benchmark.cl"), &Default::default(), &mut |_| {
            Ok(source.into())
        });
    let (program, _) = translation.compile(&Default::default());
    assert!(!translation.has_errors(), "{:?}", translation.diagnostics);
    program
}

impl Case {
    pub fn text(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.text(key).map(|text| text.parse().unwrap())
    }

    fn sizes(&self, key: &str) -> Option<[usize; 3]> {
        let mut sizes = self.text(key)?.split(',').map(|size| size.parse().unwrap());
        Some([(); 3].map(|()| sizes.next().unwrap_or(1)))
    }

    pub fn items(&self) -> f64 {
        self.sizes("global").unwrap().into_iter().product::<usize>() as f64
    }

    pub fn range(&self) -> Range {
        let range = Range::new(self.sizes("global").unwrap());
        self.sizes("local").map_or(range, |group| range.group(group))
    }

    /// The argument that is the last buffer to be written.
    pub fn output(&self) -> usize {
        self.arguments.iter().rposition(|argument| argument.way == Way::Out).unwrap()
    }

    pub fn elements<T: Pod>(&self, argument: usize) -> Vec<T> {
        elements(&self.arguments[argument].bytes)
    }

    pub fn run(&self, program: &Program, device: &Device) -> Result<Outcome> {
        let signature = &program.kernels[0].signature;
        let uploads = self.arguments.iter().map(|argument| device.upload(&argument.bytes));
        let mut buffers = uploads.collect::<Result<Vec<_>>>()?;
        let args: Vec<Arg> = (signature.params.iter().zip(&self.arguments).zip(&mut buffers))
            .map(|((param, argument), buffer)| match param.kind {
                ParamKind::Value => Arg::bytes(&argument.bytes),
                ParamKind::Local => Arg::local(argument.bytes.len()),
                ParamKind::Read => Arg::buffer(buffer),
                _ => Arg::buffer_mut(buffer),
            })
            .collect();
        let program = vc4_tests::load(&program.to_bytes())?;
        let stats = program.launch(device, &signature.name, self.range(), &args)?.wait()?;
        Ok(Outcome { stats, output: buffers[self.output()].to_vec()? })
    }

    /// Whether two outputs are the same, within the case's tolerance if they hold floats.
    pub fn agree(&self, ours: &[u8], theirs: &[u8]) -> bool {
        if !self.arguments[self.output()].is_float {
            return ours == theirs;
        }
        let [relative, absolute] =
            [("rtol", 1e-5), ("atol", 1e-4)].map(|(key, usual)| self.number(key).unwrap_or(usual));
        let [ours, theirs] = [ours, theirs].map(elements::<f32>);
        (ours.into_iter().zip(theirs))
            .all(|(a, b)| f64::from((a - b).abs()) <= absolute + relative * f64::from(b.abs()))
    }
}

fn elements<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}

fn argument(spec: &str, random: &mut Random) -> Argument {
    let (first, rest) = spec.split_once(':').unwrap();
    let (way, ty, rest) = match (first, rest.split_once('[')) {
        ("local", _) => {
            let bytes = vec![0; rest.parse().unwrap()];
            return Argument { way: Way::Local, bytes, is_float: false };
        }
        ("in", Some((ty, rest))) => (Way::In, ty, rest),
        (_, Some((ty, rest))) => (Way::Out, ty, rest),
        (ty, None) => (Way::Value, ty, rest),
    };
    let (size, is_float) = (ty[1..].parse::<usize>().unwrap() / 8, ty == "f32");
    let encode = |value: f64| {
        let bits = if is_float { (value as f32).to_bits().into() } else { value as i64 };
        bits.to_le_bytes().into_iter().take(size)
    };
    let Some((count, bounds)) = rest.split_once(']') else {
        return Argument { way, bytes: encode(rest.parse().unwrap()).collect(), is_float };
    };
    let usual = if is_float { [-4.0, 4.0] } else { [0.0, u32::MAX.into()] };
    let [low, high] = bounds
        .trim_start_matches('@')
        .split_once("..")
        .map_or(usual, |(low, high)| [low, high].map(|end| end.parse().unwrap()));
    let mut sample = || low + (high - low) * (random.word() as f64 / u64::MAX as f64);
    let bytes = (0..count.parse().unwrap()).flat_map(|_: usize| encode(sample())).collect();
    Argument { way, bytes, is_float }
}
