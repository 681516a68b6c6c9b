//! The OpenCL benchmarks. Each file in `kernels/` holds one kernel, and says how to launch it:
//!
//! ```text
//! // run: kernel=k global=64,8 local=16,1 args=f32:2.5,in:f32[512],out:u8[512]@0..9 vc4c=663641
//! ```
//!
//! `tests/conformance/README.md` explains that line. Here `vc4c` is what VC4C issues for the
//! launch, `flops` what it computes, and `style=vector` marks code in 16-wide vectors.

use std::collections::HashMap;
use std::path::Path;

use vc4_core::binary::{ParamKind, Program};
use vc4_core::opencl;
use vc4_runtime::{Arg, Device, Range, Result, Stats};
use vc4_tests::Random;

pub struct Case {
    pub name: String,
    pub source: String,
    settings: HashMap<String, String>,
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
            let name = settings
                .get("name")
                .cloned()
                .unwrap_or(path.file_stem().unwrap().display().to_string());
            cases.push(Case { name, source: source.clone(), settings });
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
    pub fn number(&self, key: &str) -> Option<f64> {
        self.settings.get(key).map(|text| text.parse().unwrap())
    }

    pub fn is_vector(&self) -> bool {
        self.settings.get("style").is_some_and(|style| style == "vector")
    }

    fn sizes(&self, key: &str) -> Option<[usize; 2]> {
        let mut sizes = self.settings.get(key)?.split(',').map(|size| size.parse().unwrap());
        Some([(); 2].map(|()| sizes.next().unwrap_or(1)))
    }

    pub fn run(&self, program: &Program, device: &Device) -> Result<Stats> {
        let signature = &program.kernels[0].signature;
        let mut random = Random::new(0);
        let contents: Vec<Vec<u8>> =
            self.settings["args"].split(',').map(|spec| bytes(spec, &mut random)).collect();
        let mut buffers =
            contents.iter().map(|bytes| device.upload(bytes)).collect::<Result<Vec<_>>>()?;
        let args: Vec<Arg> = (signature.params.iter().zip(&contents).zip(&mut buffers))
            .map(|((param, bytes), buffer)| match param.kind {
                ParamKind::Value => Arg::bytes(bytes),
                ParamKind::Read => Arg::buffer(buffer),
                _ => Arg::buffer_mut(buffer),
            })
            .collect();
        let range = Range::new(self.sizes("global").unwrap());
        let range = self.sizes("local").map_or(range, |group| range.group(group));
        vc4_tests::load(&program.to_bytes())?.launch(device, &signature.name, range, &args)?.wait()
    }
}

fn bytes(spec: &str, random: &mut Random) -> Vec<u8> {
    let spec =
        ["in:", "out:", "inout:"].iter().find_map(|way| spec.strip_prefix(way)).unwrap_or(spec);
    let ty = spec.split([':', '[']).next().unwrap();
    let size = ty[1..].parse::<usize>().unwrap() / 8;
    let encode = |value: f64| {
        let bits = if ty == "f32" { (value as f32).to_bits().into() } else { value as i64 };
        bits.to_le_bytes().into_iter().take(size)
    };
    let Some((count, bounds)) = spec[ty.len() + 1..].split_once(']') else {
        return encode(spec[ty.len() + 1..].parse().unwrap()).collect();
    };
    let usual = if ty == "f32" { [-4.0, 4.0] } else { [0.0, u32::MAX.into()] };
    let [low, high] = bounds
        .trim_start_matches('@')
        .split_once("..")
        .map_or(usual, |(low, high)| [low, high].map(|end| end.parse().unwrap()));
    let mut sample = || low + (high - low) * (random.word() as f64 / u64::MAX as f64);
    (0..count.parse().unwrap()).flat_map(|_: usize| encode(sample())).collect()
}
