//! Says where a launch's time went, and what would make it less.

mod lines;
mod passes;
mod units;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use vc4_core::binary::{self, Choice, Code, Kernel, Target};

use crate::Stats;

/// A report, for people, on where the time of a launch went. It is made to be printed.
///
/// It has the passes and the reason for each, the unit that limits the launch, the modelled time of each
/// line of source, and advice. On a real GPU the hardware's counters take the place of modelled times.
#[derive(Clone, Copy, Debug)]
pub struct Profile<'a>(pub(crate) &'a Stats);

/// What some [`Stats`] are the cost of.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Subject {
    /// A copy or a fill.
    #[default]
    Transfer,
    Kernel(Launches),
    /// Launches of programs that are gone, whose details were not kept.
    Dropped,
    /// Each part is the sum of the launches that took one variant of one kernel, or of the transfers.
    Parts(Vec<Stats>),
}

/// Launches of one kernel that went the same way.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Launches {
    pub program: Arc<binary::Program>,
    pub kernel: usize,
    /// `None` if no code of the GPU's was chosen.
    pub variant: Option<(Target, usize)>,
    /// The faster variants that the latest launch could not take, each with why.
    pub misses: Vec<(usize, String)>,
    pub count: u64,
    /// By where their code starts in the variant's listing. The runtime's own shaders are not in it.
    pub passes: BTreeMap<Option<usize>, PassCost>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PassCost {
    pub count: u64,
    pub cycles: u64,
}

impl Launches {
    pub fn one(program: Arc<binary::Program>, kernel: usize) -> Self {
        Self {
            program,
            kernel,
            variant: None,
            misses: Vec::new(),
            count: 1,
            passes: BTreeMap::new(),
        }
    }

    pub fn add_passes(
        &mut self,
        first_instruction: Option<usize>,
        PassCost { count, cycles }: PassCost,
    ) {
        let sum = self.passes.entry(first_instruction).or_default();
        *sum = PassCost { count: sum.count + count, cycles: sum.cycles + cycles };
    }

    fn kernel(&self) -> &Kernel {
        &self.program.kernels[self.kernel]
    }

    /// The choices and the programs of a variant for the same target.
    fn compiled(&self, variant: usize) -> (&[Choice], Vec<&Code>) {
        let Kernel { drm, firmware, .. } = self.kernel();
        match self.variant {
            None => Default::default(),
            Some((Target::Firmware, _)) => {
                let variant = &firmware.variants()[variant];
                (&variant.choices, variant.plan.codes().collect())
            }
            Some(_) => {
                let variant = &drm.variants()[variant];
                (&variant.choices, variant.plan.codes().collect())
            }
        }
    }

    /// `file:line`, as a line of the profile has it.
    fn line(&self, span: u32) -> Option<(&str, u32)> {
        self.kernel().location(span).map(|place| (place.file.as_str(), place.line))
    }
}

impl Subject {
    /// Records the variant that a launch takes.
    pub fn choose(&mut self, target: Target, variant: usize, misses: Vec<(usize, String)>) {
        if let Self::Kernel(launch) = self {
            (launch.variant, launch.misses) = (Some((target, variant)), misses);
        }
    }

    pub fn forget_choice(&mut self) {
        if let Self::Kernel(launch) = self {
            launch.variant = None;
        }
    }

    /// Whether the two can be summed into one part.
    pub fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Kernel(this), Self::Kernel(other)) => {
                Arc::ptr_eq(&this.program, &other.program)
                    && (this.kernel, this.variant) == (other.kernel, other.variant)
            }
            _ => matches!((self, other), (Self::Transfer, Self::Transfer)),
        }
    }

    /// Takes in one that is like it.
    pub fn absorb(&mut self, later: &Self) {
        if let (Self::Kernel(sum), Self::Kernel(later)) = (self, later) {
            sum.count += later.count;
            sum.misses.clone_from(&later.misses);
            later.passes.iter().for_each(|(&first, &cost)| sum.add_passes(first, cost));
        }
    }
}

impl fmt::Debug for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Transfer => f.write_str("copies and fills"),
            Self::Dropped => f.write_str("kernels of programs that have been dropped"),
            Self::Kernel(launches) => write!(f, "kernel `{}`", launches.kernel().signature.name),
            Self::Parts(_) => f.write_str("all launches"),
        }
    }
}

impl fmt::Display for Profile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(stats @ Stats { subject, .. }) = *self;
        write!(f, "{subject:?}")?;
        if let Subject::Kernel(Launches { count: count @ 2.., .. }) = subject {
            write!(f, ", {count} launches")?;
        }
        writeln!(f, ": {stats}")?;
        match subject {
            Subject::Transfer | Subject::Dropped => Ok(()),
            Subject::Parts(parts) => {
                let mut parts: Vec<_> = parts.iter().collect();
                parts.sort_by_key(|part| std::cmp::Reverse(part.time()));
                parts.iter().try_for_each(|part| write!(f, "\n{}", part.profile()))
            }
            Subject::Kernel(launches) => {
                let Some((_, variant)) = launches.variant else { return Ok(()) };
                passes::write_variant(f, launches, variant)?;
                passes::write_passes(f, launches, variant, stats)?;
                units::write(f, stats)?;
                if let Some(modelled) = &stats.modelled {
                    lines::write(f, launches, variant, modelled)?;
                }
                passes::write_advice(f, launches, variant)
            }
        }
    }
}

fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}
