//! Says what a photograph shows, with ResNet-18 on the GPU.
//!
//! The weights are `model.safetensors` of `timm/resnet18.a1_in1k` on Hugging Face.

mod picture;
mod resnet;
#[cfg(test)]
mod tests;
mod weights;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use vc4_runtime::Device;

use self::resnet::{CLASSES, Result};

/// The timed steps: preparing the picture, 20 convolutions, two poolings, a dense layer and softmax.
const STEPS: u64 = 25;

/// Says what a photograph shows, with ResNet-18 on the GPU.
#[derive(Parser)]
struct Arguments {
    /// The file model.safetensors of timm/resnet18.a1_in1k
    weights: PathBuf,
    /// A PNG or JPEG
    picture: PathBuf,
    /// A text file with the name of each of the 1,000 classes on a line [default: their numbers alone]
    #[arg(long)]
    labels: Option<PathBuf>,
    /// How many classes to print
    #[arg(long, default_value_t = 5)]
    top: usize,
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse());
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments) -> Result<()> {
    let gpu = Device::open_or_emulate()?;
    let picture = read(&arguments.picture, picture::decode)?;
    let labels = arguments.labels.as_ref().map(|path| read(path, labels)).transpose()?;
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed} {msg}")?;
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message("loading the weights");
    let network = read(&arguments.weights, |bytes| weights::load(&gpu, bytes))?;

    let (start, mut times, mut total) = (Instant::now(), Vec::new(), Duration::ZERO);
    let mut time = |name: &str| {
        let now = gpu.stats()?.modelled.map_or(start.elapsed(), |modelled| modelled.time());
        times.push((name.to_owned(), now - std::mem::replace(&mut total, now)));
        bar.set_message(name.to_owned());
        bar.inc(1);
        Ok(())
    };
    let input = picture::prepare(&gpu, &picture)?;
    time("resize and normalise")?;
    let logits = network.run(&gpu, input, &mut time)?;
    let mut probabilities = gpu.zeros(CLASSES)?;
    vc4_ops::network::softmax(&gpu, [1, CLASSES], &logits, &mut probabilities)?;
    time("softmax")?;
    let (logits, probabilities) = (logits.to_vec()?, probabilities.to_vec()?);
    drop(bar);

    println!("{} on {gpu}:", if gpu.is_emulated() { "Modelled times" } else { "Times" });
    for (name, time) in times.into_iter().chain([("in all".to_owned(), total)]) {
        println!("{:8.1} ms  {name}", time.as_secs_f64() * 1e3);
    }
    println!("\nprobability     logit  class");
    for class in best_first(&logits).into_iter().take(arguments.top) {
        let label = labels.as_ref().map_or(String::new(), |labels| format!("  {}", labels[class]));
        println!("{:10.1}% {:9.4}  {class:5}{label}", 100.0 * probabilities[class], logits[class]);
    }
    Ok(())
}

fn best_first(logits: &[f32]) -> Vec<usize> {
    let mut classes: Vec<_> = (0..logits.len()).collect();
    classes.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
    classes
}

/// Names the file in an error.
fn read<T>(path: &Path, decode: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let decoded = fs::read(path).map_err(Into::into).and_then(|bytes| decode(&bytes));
    Ok(decoded.map_err(|error| format!("cannot read {}: {error}", path.display()))?)
}

fn labels(bytes: &[u8]) -> Result<Vec<String>> {
    let text = str::from_utf8(bytes).map_err(|_| "it is not text in UTF-8")?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let labels: Vec<_> = lines.filter(|line| !line.is_empty()).map(str::to_owned).collect();
    if labels.len() != CLASSES {
        return Err(
            format!("it has {} names, but there are {CLASSES} classes", labels.len()).into()
        );
    }
    Ok(labels)
}
