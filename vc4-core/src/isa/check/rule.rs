//! The rules that QPU code must keep. The checker and the emulator name their findings from this one list.

use std::fmt;

/// Which rules to enforce.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    /// Every rule: for our own code.
    #[default]
    All,
    /// Only the rules that no program known to work breaks: for other people's code.
    Unstarred,
}

impl Strictness {
    /// Whether a rule applies at this level.
    #[inline]
    pub const fn enforces(self, rule: Rule) -> bool {
        matches!(self, Self::All) || !rule.is_starred()
    }
}

macro_rules! rules {
    ($($variant:ident = $number:literal, $name:literal, $starred:literal, $statement:literal;)*) => {
        /// A rule. 1 to 31 are the pipeline's, 32 to 36 and 44 depend on the kind of program, and 37 to 43 are Linux's.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $statement] $variant = $number,)*
        }

        impl Rule {
            /// Every rule, in order.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            /// The rule's number.
            pub const fn number(self) -> u8 {
                self as u8
            }

            /// The rule's short name.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Whether the rule is stricter than some code that is known to work.
            #[inline]
            pub const fn is_starred(self) -> bool {
                match self { $(Self::$variant => $starred,)* }
            }

            /// The rule, in one line.
            pub const fn statement(self) -> &'static str {
                match self { $(Self::$variant => $statement,)* }
            }
        }
    };
}

rules! {
    FileReadAfterWrite = 1, "file-read-after-write", false,
        "a file register is not read by the instruction after the one that writes it";
    SameDestination = 2, "same-destination", true,
        "the two ALUs do not write the same accumulator or peripheral";
    SfuLatency = 3, "sfu-latency", false,
        "the two instructions after an SFU write neither read r4, load it, nor write the SFU";
    TmuLatency = 4, "tmu-latency", false,
        "a load fills r4 for the next instruction, not for its own";
    RotateAfterWrite = 5, "rotate-after-write", true,
        "an accumulator is not rotated by the instruction after the one that writes it";
    RotateCountAfterWrite = 6, "rotate-count-after-write", false,
        "r5 is not a rotation count in the instruction after the one that writes it";
    RotateOperands = 7, "rotate-operands", true,
        "a rotation has both mul operands in r0 to r3 or, to turn within a fragment shader's quads, both in file A or r4";
    UniformsAddress = 8, "uniforms-address", false,
        "the uniforms address is written through space A, and the next two instructions read no uniform";
    OneUniform = 9, "one-uniform", true,
        "an instruction reads at most one uniform";
    OnePeripheral = 10, "one-peripheral", false,
        "an instruction makes at most one TMU write, TMU load, SFU write, mutex acquire, semaphore or tile access";
    OneVpmAccess = 11, "one-vpm-access", true,
        "an instruction that accesses the VPM or its DMA does so once, and uses no other peripheral";
    TmuQueueDepth = 12, "tmu-queue-depth", false,
        "at most four lookups are outstanding on a TMU, or two in a threaded shader";
    TmuBalance = 13, "tmu-balance", false,
        "each TMU load has an earlier request, and every request is collected before the thread ends";
    TmuNoSwap = 14, "tmu-noswap", true,
        "a write of `tmu_noswap` comes at least four instructions before the first TMU write";
    PeripheralWrite = 15, "peripheral-write", false,
        "writes to the TMU, SFU, VPM, DMA and mutex have no condition and no pack";
    MutexAcquire = 16, "mutex-acquire", true,
        "the mutex is acquired by an unconditional move";
    BranchInDelaySlot = 17, "branch-in-delay-slot", true,
        "no branch sits in another's delay slots";
    BranchRegister = 18, "branch-register", true,
        "a branch's register is even, 0 when unused, and the same in all lanes";
    VpmReadLatency = 19, "vpm-read-latency", true,
        "the first VPM read comes at least four instructions after its setup";
    VpmReadCount = 20, "vpm-read-count", true,
        "a VPM read setup is followed by exactly its number of reads before the next setup or the thread's end";
    DmaRows = 21, "dma-rows", false,
        "VPM rows that a DMA is storing are not written, nor rows that it is loading read, before its wait";
    DmaOverlap = 22, "dma-overlap", true,
        "a QPU waits for its last DMA before it sets up another in the same direction";
    DmaWait = 23, "dma-wait", true,
        "a QPU waits for its DMA store before a semaphore, and for all its DMA before it interrupts or ends";
    VpmHandOver = 24, "vpm-hand-over", true,
        "a QPU that hands VPM rows to another reads one back before it signals";
    ThreadEndAccess = 25, "thread-end-access", false,
        "a thread's last three instructions touch no uniform, varying, VPM, DMA, ra14 or rb14";
    ThreadEndWrite = 26, "thread-end-write", false,
        "the instruction that ends a thread writes neither register file";
    SemaphoreWrite = 27, "semaphore-write", false,
        "a semaphore instruction does not write the TMU, the SFU or the tile buffer";
    LocksLeft = 28, "locks-left", true,
        "a launch leaves the mutex free and every semaphore at zero";
    Undefined = 29, "undefined", true,
        "no reserved code is used, and no idle port, result of a nop, or unwritten register or flag is read";
    EarlyTmuWrite = 30, "early-tmu-write", true,
        "a program's first two instructions write no TMU";
    SwitchBeforeLoad = 31, "switch-before-load", false,
        "a threaded shader switches threads between each lookup's request and its load";
    StaysInProgram = 32, "stays-in-program", false,
        "execution stays on the program's instructions until the thread ends";
    Unavailable = 33, "unavailable", false,
        "a program uses only the units that its kind of program has";
    EarlyTileAccess = 34, "early-tile-access", false,
        "a fragment shader's first two instructions use neither the tile buffer nor the scoreboard";
    LoadsAcrossSwitch = 35, "loads-across-switch", false,
        "lookups outstanding at a thread switch are collected before the next";
    LastThreadSwitch = 36, "last-thread-switch", false,
        "a threaded shader's last switch is `lthrsw`, which runs exactly once, before any tile access";
    LinuxWrite = 37, "linux-write", false,
        "Linux refuses writes to `tmu_noswap`, the interrupt, `unif_addr_rel`, the alpha mask, DMA and the mutex";
    LinuxSignal = 38, "linux-signal", false,
        "Linux refuses the signals `bkpt`, `loadcv`, `ldcend` and `loadam`";
    LinuxEnd = 39, "linux-end", false,
        "a shader has one thread end, followed by its two delay slots and nothing else";
    LinuxLoad = 40, "linux-load", false,
        "a shader's load adds a uniform to an offset that its block has clamped with `max` 0, then `min` a uniform";
    LinuxBranch = 41, "linux-branch", false,
        "a shader's branch is relative, has no register or link, stays inside, and is in no delay slot";
    LinuxUniforms = 42, "linux-uniforms", false,
        "each block of a shader but the first resets the uniforms address to its own place before it reads one";
    LinuxThreads = 43, "linux-threads", false,
        "a threaded shader uses only registers 0 to 15, and its switches are three instructions apart or more";
    SampleWrites = 44, "sample-writes", false,
        "a shader that writes `tlb_colour_ms` does so exactly four times, and never writes `tlb_colour_all`";
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rule {} ({}): {}", self.number(), self.name(), self.statement())
    }
}
