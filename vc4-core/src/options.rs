//! What a user may choose about a compilation.

use crate::interface::Target;
use crate::watch::Watch;

#[derive(Clone, Debug)]
pub struct Options {
    pub targets: Vec<Target>,
    pub level: Level,
    pub disabled: Vec<Pass>,
    pub cpu: CpuUse,
    /// Whether to store a routine for the CPU device. It calls a Rust kernel's function instead.
    pub cpu_routine: bool,
    /// Whether to verify the IR after every pass, which tests want and users need not wait for.
    pub verify_each: bool,
    pub watch: Watch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Only what correct code needs.
    O0,
    /// The passes that do not make code larger.
    O1,
    O2,
}

crate::named::named_enum! {
    /// What to do about work that the `drm` target must leave to the CPU.
    pub enum CpuUse {
        /// Leave it to the CPU, and say nothing.
        Allow = "allow",
        /// Leave it to the CPU, and warn of a kernel that will usually need that.
        Warn = "warn",
        /// Such a kernel is an error, and so is any launch that needs the CPU.
        Deny = "deny",
    }
}

macro_rules! passes {
    ($($variant:ident = $name:literal from $level:ident: $purpose:literal,)*) => {
        crate::named::named_enum! {
            /// A pass that may be turned off.
            pub enum Pass { $(#[doc = $purpose] $variant = $name,)* }
        }

        impl Pass {
            pub const fn purpose(self) -> &'static str {
                match self { $(Self::$variant => $purpose,)* }
            }

            /// The lowest level that runs it.
            pub const fn level(self) -> Level {
                match self { $(Self::$variant => Level::$level,)* }
            }
        }
    };
}

passes! {
    MergeBlocks = "merge-blocks" from O1: "joins blocks that always follow one another",
    ShortCircuits = "short-circuits" from O1: "makes one condition of a cheap `&&` or `||`",
    RotateLoops = "rotate-loops" from O1: "moves a loop's test to its end, behind a guard",
    DeadComponents = "dead-components" from O1: "drops the components of vectors that are unused or undefined",
    Simplify = "simplify" from O1: "applies algebra, with what is known of each value's range",
    Cse = "cse" from O1: "shares equal operations and loads, forwards stores and drops overwritten ones",
    Promote = "promote" from O1: "keeps private memory in registers",
    IfConvert = "if-convert" from O1: "turns small branches into selects, and merges a store made in both arms",
    Hoist = "hoist" from O1: "moves what a loop does not change out of it",
    Accumulate = "accumulate" from O1: "gives an element that a loop or branch updates one load and one store",
    MergeBytes = "merge-bytes" from O1: "makes word accesses and `v8` operations of narrow ones",
    StrengthReduce = "strength-reduce" from O1: "steps addresses round a loop instead of multiplying",
    Reorder = "reorder" from O1: "computes each value just before it is needed, once the registers run out",
    Speculate = "speculate" from O2: "adds a faster variant for launches with usual sizes and alignment",
    Unroll = "unroll" from O2: "unrolls loops, fully or in part",
    Jam = "jam" from O2: "makes one loop of independent neighbours that run equally often",

    FastVariant = "fast-variant" from O2: "adds code for launches whose affine accesses are all in bounds",
    NarrowRange = "narrow-range" from O2: "takes guards such as `i < n` out of the kernel and into the range",
    FuseStores = "fuse-stores" from O1: "makes one DMA of neighbouring stores, and drops the mutex where it can",
    Batches = "batches" from O2: "runs several batches of 16 items side by side",
    Blocks = "blocks" from O2: "gives a lane neighbouring items or rows that share their loads",
    Interior = "interior" from O2: "spares the batches that touch no border the clamps and tests for it",
    LagRows = "lag-rows" from O2: "staggers items that walk rows whose pitch would thrash the caches",
    LocalVersions = "local-versions" from O1: "reads local memory through the TMUs, from copies that no cache holds",
    CombineAtomics = "combine-atomics" from O1: "combines atomics across lanes and batches before they reach memory",

    ForwardLocal = "forward-local" from O2: "computes again what local memory holds, in place of loading it",
    OnceAGroup = "once-a-group" from O2: "has one item of a group run a loop over local memory that all would repeat",
    MergeStages = "merge-stages" from O1: "drops the barriers that order nothing",
    FoldAtomics = "fold-atomics" from O1: "on drm, has each bin gather the atomics whose results are unused",
    Reroll = "reroll" from O1: "on drm, computes one component for each pixel where components are alike",
    ShareClamps = "share-clamps" from O1: "on drm, clamps once for loads that the launch proves in range",
    MergePasses = "merge-passes" from O2: "on drm, gives one pass to stores that lie far apart at even distances",
    SplitSums = "split-sums" from O2: "on drm, shares a long sum of integers along a row among several pixels",
    FourWords = "four-words" from O2: "on drm, has a pixel compute four words that share their work",
    WeighFourWords = "weigh-four-words" from O0: "on drm, takes four words a pixel only where that repays its extra pass",
    ShareInQuads = "share-in-quads" from O2: "on drm, passes loaded words round the lanes of a quad",
    Threads = "threads" from O2: "on drm, runs two shaders on each QPU, so that one hides the other's loads",
    Packs = "packs" from O1: "folds byte and half-word moves into the pack and unpack units",
    StreamLoads = "stream-loads" from O1: "reads words that all lanes share through the uniform stream",
    Prefetch = "prefetch" from O2: "on firmware, has each iteration of a loop load what the next one needs",
    Schedule = "schedule" from O1: "reorders instructions to hide latency, and pairs add and mul halves",
    Layout = "layout" from O1: "merges and orders machine blocks so that few jumps remain",
    DelaySlots = "delay-slots" from O1: "fills the three slots after a branch with useful work",
}

impl Default for Options {
    fn default() -> Self {
        let targets = vec![Target::Drm, Target::Firmware];
        let watch = Watch::from_environment();
        Self {
            targets,
            level: Level::O2,
            disabled: Vec::new(),
            cpu: CpuUse::Warn,
            cpu_routine: true,
            verify_each: false,
            watch,
        }
    }
}

impl Options {
    pub fn runs(&self, pass: Pass) -> bool {
        self.level >= pass.level() && !self.disabled.contains(&pass)
    }

    /// Whether launches mostly take a variant, so that tuning it pays. A general one is seldom run,
    /// unless there is no usual one.
    pub fn is_first_variant(&self, is_usual: bool) -> bool {
        is_usual || !self.runs(Pass::FastVariant)
    }
}
