//! One launch's modelled time, set beside the chip's limit and beside its peers.

use vc4_runtime::{Modelled, Stats, Target};

use crate::case::{Case, Way};
use crate::twins::Style;

const QPUS: u64 = 12;
const TMUS: u64 = 6;
/// Each QPU takes four clocks for an instruction's 16 lanes.
const LANES_PER_CLOCK: f64 = 48.0;
/// DRAM moves a line of 64 bytes in seven clocks.
const CLOCKS_PER_BYTE: f64 = 7.0 / 64.0;
const PEERS: [(&str, &str); 4] = [
    ("vc4c", "VC4C"),
    ("arm11", "a Pi Zero's CPU at its best"),
    ("a53", "one core of a Zero 2, estimated"),
    ("a53_best", "one core of a Zero 2 at its best"),
];

pub struct Figure<'a> {
    pub case: &'a Case,
    /// How the Rust kernel is compiled, if this is not the OpenCL one.
    pub twin: Option<Style>,
    pub target: Target,
    pub stats: Stats,
}

/// Whether a case counts towards the means.
pub fn is_headline(case: &Case) -> bool {
    case.text("vc4c").is_some()
}

impl Figure<'_> {
    pub fn name(&self) -> String {
        let name = &self.case.name;
        self.twin.map_or(name.clone(), |style| format!("{name}.{}", style.name()))
    }

    fn modelled(&self) -> &Modelled {
        assert!(!self.stats.used_cpu(), "{} needs the CPU on {}", self.name(), self.target);
        self.stats.modelled.as_ref().expect("the emulator models time")
    }

    pub fn cycles(&self) -> u64 {
        self.modelled().cycles
    }

    fn milliseconds(&self) -> f64 {
        self.modelled().time().as_secs_f64() * 1e3
    }

    /// The roofline is one launch, and the longer of the arithmetic and of moving each buffer once.
    fn times_the_roofline(&self) -> f64 {
        let launch = if self.target == Target::Drm { 125_000.0 } else { 25_000.0 };
        let buffers = self.case.arguments.iter().filter(|it| matches!(it.way, Way::In | Way::Out));
        let moving = buffers.map(|it| it.bytes.len()).sum::<usize>() as f64 * CLOCKS_PER_BYTE;
        let arithmetic = self.case.items() * self.case.number("slots").unwrap() / LANES_PER_CLOCK;
        self.cycles() as f64 / (launch + moving.max(arithmetic))
    }

    /// The figure to set it beside, and its time for an item over that one's.
    fn against<'a>(&self, all: &'a [Figure<'a>]) -> Option<(&'a Figure<'a>, f64)> {
        let (name, twin) = match self.twin {
            None => (self.case.text("like")?, None),
            Some(Style::Default) => (&*self.case.name, None),
            Some(_) => (&*self.case.name, Some(Style::Default)),
        };
        let other = (all.iter())
            .find(|it| it.case.name == name && it.twin == twin && it.target == self.target)?;
        let [ours, theirs] =
            [self.cycles() as f64 / self.case.items(), other.cycles() as f64 / other.case.items()];
        Some((other, ours / theirs))
    }

    fn limit(&self) -> String {
        let &Modelled { cycles, launch_cycles, busy, .. } = self.modelled();
        let units = [
            (busy.qpus / QPUS, "ALU"),
            (busy.tmus / TMUS, "TMU"),
            (busy.dma_store.max(busy.dma_load), "DMA"),
            (busy.dram, "DRAM"),
            (busy.tile_transfers, "tiles"),
        ];
        let (busiest, unit) = units.into_iter().max().unwrap();
        format!("{unit} {}%", 100 * busiest / (cycles - launch_cycles).max(1))
    }
}

pub fn print(figures: &[Figure]) {
    println!("Modelled at 250 MHz, launch included.");
    println!("`limit` is the busiest unit, and its share of the time after the launch.\n");
    println!(
        "{:22}{:9}{:>7}{:>11}{:>8}{:>8}  {:11}for each item",
        "kernel", "target", "ms", "x roofline", "passes", "GFLOPS", "limit"
    );
    for figure in figures {
        let ms = figure.milliseconds();
        let flops = figure.case.number("flops").map(|each| each * figure.case.items() / ms / 1e6);
        let against = figure.against(figures);
        println!(
            "{:22}{:9}{ms:>7.2}{:>11.1}{:>8}{:>8}  {:11}{}",
            figure.name(),
            figure.target,
            figure.times_the_roofline(),
            figure.stats.passes,
            flops.map_or(String::new(), |flops| format!("{flops:.1}")),
            figure.limit(),
            against.map_or(String::new(), |(other, it)| format!("{it:.2}x {}", other.name())),
        );
    }
    println!();
}

pub fn summarise(figures: &[Figure], target: Target) {
    let headline = |twin| {
        (figures.iter())
            .filter(move |it| it.target == target && it.twin == twin && is_headline(it.case))
    };
    let line = |what: &str, ratios: Vec<f64>| {
        let mean = ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64;
        let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().reduce(pick));
        let (mean, least, most, count) = (mean.exp(), least.unwrap(), most.unwrap(), ratios.len());
        println!("{target}: {mean:.2} times {what} ({count} kernels, {least:.2} to {most:.2})");
    };
    line("the roofline", headline(None).map(Figure::times_the_roofline).collect());
    for (key, peer) in PEERS {
        let gain = |it: &Figure| it.case.number(key).unwrap() / it.milliseconds();
        line(&format!("as fast as {peer}"), headline(None).map(gain).collect());
    }
    let in_rust = headline(Some(Style::Default)).filter_map(|it| Some(it.against(figures)?.1));
    line("as long in Rust", in_rust.collect());
}
