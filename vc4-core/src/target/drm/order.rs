//! Orders a stage's draws so that few inputs are overwritten before they are read, copies those that
//! still are, and gives each draw its memories.

use super::draft::{Draft, Draw, DrawOutput};
use super::wide::WidePass;
use super::{Memories, copy, obstacle};
use crate::analysis::sites::sites;
use crate::binary::drm::{DrawnPass, HostStore, MemoryId, Scatter, Shader, Step, StoreMap};
use crate::diagnostic::Diagnostic;
use crate::ir::words::WORD_BYTES;
use crate::ir::{Expr, Function, Region};

/// A buffer as one of its epochs finds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BufferEpoch {
    pub buffer: Region,
    pub epoch: u32,
}

/// A draw that lacks only its code.
pub struct Wired {
    pub function: Function,
    /// Whether it suits every launch.
    pub always_nests: bool,
    pub writes_every_pixel: bool,
    /// What it is for, in words.
    pub subject: String,
    /// Why it is there, if the source could do without it.
    pub remark: Option<Diagnostic>,
    /// The memory behind each of its regions.
    pub sources: Vec<MemoryId>,
    pub destination: Sink,
}

pub enum Sink {
    Cells {
        map: StoreMap,
        output: MemoryId,
        fills_cells: bool,
    },
    Records {
        map: StoreMap,
        channels: Vec<Vec<HostStore>>,
        tagged: bool,
        rounds: u32,
    },
    /// See [`WidePass`].
    Wide {
        output: MemoryId,
        points: Expr,
        gain: Expr,
    },
}

impl Wired {
    fn of(draw: Draw, subject: String, sources: Vec<MemoryId>, destination: Sink) -> Self {
        let Draw { function, always_nests, writes_every_pixel, .. } = draw;
        Self {
            function,
            always_nests,
            writes_every_pixel,
            subject,
            remark: None,
            sources,
            destination,
        }
    }
}

impl Sink {
    /// The bytes in a unit of its output.
    pub fn unit(&self) -> u8 {
        match self {
            Self::Cells { map, .. } | Self::Records { map, .. } => map.unit,
            Self::Wide { .. } => WORD_BYTES as u8,
        }
    }

    pub fn step(self, shader: Shader) -> Step {
        match self {
            Self::Cells { map, output, fills_cells } => {
                Step::Pass(DrawnPass { shader, output, map, fills_cells })
            }
            Self::Records { map, channels, tagged, rounds } => {
                Step::Scatter(Scatter { shader, map, channels, tagged, rounds: Some(rounds) })
            }
            Self::Wide { output, points, .. } => Step::Wide { shader, output, points },
        }
    }
}

/// What a draw touches. A scatter writes nothing while shaders run.
struct Footprint {
    writes: Option<BufferEpoch>,
    reads: Vec<Read>,
}

#[derive(Clone, Copy)]
struct Read {
    region: Region,
    buffer_epoch: BufferEpoch,
    /// Whether the draw's own stores cannot disturb it: a wide pass makes it, or each pixel reads only
    /// the word that it stores.
    is_own: bool,
}

impl Footprint {
    fn of(draw: &Draw, draft: &Draft) -> Self {
        let (writes, own) = match draw.output {
            DrawOutput::Cells { region, own_region, .. } => {
                (Some(draft.buffer_epoch(region)), Some(own_region))
            }
            DrawOutput::Records { .. } => (None, None),
        };
        let read = |region| {
            let own = writes.filter(|_| own == Some(region));
            Read {
                region,
                buffer_epoch: own.unwrap_or(draft.buffer_epoch(region)),
                is_own: own.is_some() || draw.wide_pass.is_some(),
            }
        };
        let regions = draw.working().used_regions().into_iter();
        let reads = regions.filter(|&region| !draw.function.is_private(region)).map(read).collect();
        Self { writes, reads }
    }

    /// Whether it changes what a read must see.
    fn overwrites(&self, read: &Read) -> bool {
        let BufferEpoch { buffer, epoch } = read.buffer_epoch;
        self.writes.is_some_and(|writes| writes.buffer == buffer && writes.epoch >= epoch)
    }

    fn must_precede(&self, later: &Self) -> bool {
        let Some((writes, its_writes)) = self.writes.zip(later.writes) else { return true };
        let makes = |read: &Read| {
            writes.buffer == read.buffer_epoch.buffer && writes.epoch < read.buffer_epoch.epoch
        };
        writes.buffer == its_writes.buffer || later.reads.iter().any(makes)
    }
}

pub fn wire(mut draft: Draft, memories: &mut Memories) -> Vec<Wired> {
    let draws = std::mem::take(&mut draft.draws).into_iter();
    let mut waiting: Vec<_> = draws.map(|draw| (Footprint::of(&draw, &draft), draw)).collect();
    let (stage, mut wired) = (&draft.stage, Vec::new());
    let mut copies: Vec<(BufferEpoch, MemoryId)> = Vec::new();
    while !waiting.is_empty() {
        let (footprint, mut draw) = waiting.remove(most_harmless(&waiting));
        let later = waiting.iter().flat_map(|each| &each.0.reads);
        let reads = later.chain(footprint.reads.iter().filter(|read| !read.is_own));
        for &Read { buffer_epoch, .. } in reads.filter(|read| footprint.overwrites(read)) {
            if copies.iter().all(|copy| copy.0 != buffer_epoch) {
                let (draw, bytes) = copy::draw(stage, buffer_epoch.buffer);
                let output = memories.spare(buffer_epoch.buffer, buffer_epoch.epoch, bytes);
                copies.push((buffer_epoch, output));
                let subject = format!("the copy of `{}`", stage.regions[buffer_epoch.buffer].name);
                let sources =
                    vec![memories.home(stage, buffer_epoch.buffer); draw.function.regions.len()];
                let destination = Sink::Cells { map: draw.map.clone(), output, fills_cells: true };
                let remark = Some(why_copied(stage, buffer_epoch.buffer));
                wired.push(Wired { remark, ..Wired::of(draw, subject, sources, destination) });
            }
        }
        // A region that is never read stands for any that is.
        let mut sources = Vec::new();
        for read in &footprint.reads {
            let copy = copies.iter().find(|copy| copy.0 == read.buffer_epoch).map(|copy| copy.1);
            let memory = copy.unwrap_or_else(|| memories.home(stage, read.buffer_epoch.buffer));
            sources.resize(read.region.as_u32() as usize + 1, memory);
        }
        let (subject, destination) = sink(&draw, &draft, memories);
        if let Some(WidePass { function, region, points, gain }) = draw.wide_pass.take() {
            let output = memories.home(&function, region);
            wired.push(Wired {
                function,
                always_nests: false,
                remark: None,
                writes_every_pixel: true,
                subject: format!("the work of {subject}, four words to a pixel"),
                sources: std::mem::replace(&mut sources, vec![output; draw.function.regions.len()]),
                destination: Sink::Wide { output, points, gain },
            });
        }
        wired.push(Wired::of(draw, subject, sources, destination));
    }
    wired
}

fn why_copied(stage: &Function, buffer: Region) -> Diagnostic {
    let load = sites(stage).into_iter().find(|site| site.is_load() && site.region == buffer);
    obstacle(
        &format!("a pass copies `{}` first", stage.regions[buffer].name),
        load.map_or(stage.span, |load| stage[load.value].span),
        "the kernel reads words of it that another pixel or pass overwrites",
        "write to another buffer",
    )
}

/// The first draw that may run now and overwrites nothing that another reads, or else the very first.
fn most_harmless(waiting: &[(Footprint, Draw)]) -> usize {
    let is_harmless = |&at: &usize| {
        let (earlier, [(own, _), later @ ..]) = waiting.split_at(at) else { return false };
        let mut reads = earlier.iter().chain(later).flat_map(|other| &other.0.reads);
        !earlier.iter().any(|other| other.0.must_precede(own))
            && !reads.any(|read| own.overwrites(read))
    };
    (0..waiting.len()).find(is_harmless).unwrap_or(0)
}

fn sink(draw: &Draw, draft: &Draft, memories: &mut Memories) -> (String, Sink) {
    let mut home = |region| memories.home(&draft.stage, draft.buffer_epoch(region).buffer);
    let map = draw.map.clone();
    match draw.output {
        DrawOutput::Cells { region, fills_cells, .. } => (
            format!("a pass for `{}`", draft.stage.regions[region].name),
            Sink::Cells { map, output: home(region), fills_cells },
        ),
        DrawOutput::Records { ref channels, tagged, rounds } => {
            let mut placed =
                |&HostStore { memory, offset, bytes, value, combiner, expected }: &_| HostStore {
                    memory: home(memory),
                    offset,
                    bytes,
                    value,
                    combiner,
                    expected,
                };
            let channels =
                channels.iter().map(|each| each.iter().map(&mut placed).collect()).collect();
            (
                "the stores that the CPU applies".into(),
                Sink::Records { map, channels, tagged, rounds },
            )
        }
    }
}
