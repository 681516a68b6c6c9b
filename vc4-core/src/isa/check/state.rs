//! What is known of a QPU at one place in a program, over all the paths that lead there.
//!
//! Hazards, the TMU queues, the mutex and unfinished DMA break a rule if they do so on *any* path.
//! A register is undefined only if *no* path writes it: masked code builds a value by conditional writes,
//! and skips those whose lanes are all off, so only the emulator can judge a single lane.

use std::fmt::Display;

use super::vpm::VpmFacts;
use super::{LONGEST_HAZARD, ProgramKind, Rule, Strictness, between};
use crate::isa::{
    Access, AddOp, Alu, Branch, Condition, Effects, INSTRUCTION_BYTES, Instruction, LoadMode,
    MulOp, Mux, Pack, Registers, SAMPLES, START_UP_SLOTS, Signal, Space, TMU_QUEUE_DEPTH, Unit,
    Unpack, WriteAddress, alu,
};

/// Takes a broken rule, with what its statement does not say.
pub(super) type Reporter<'a> = dyn FnMut(Rule, &dyn Display) + 'a;

/// What a register holds in every lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KnownValue {
    Unknown,
    Constant(u32),
    /// The address of the program, plus this many bytes.
    Link(u32),
}

/// The values that a small counter has on the paths so far, a bit for each. Empty if nothing is known.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct PossibleCounts(u8);

impl PossibleCounts {
    pub(super) const ZERO: Self = Self(1);

    pub(super) fn may_be_zero(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn may_reach(self, count: usize) -> bool {
        self.0 >> count != 0
    }

    fn may_be(self, count: usize) -> bool {
        self.0 >> count & 1 != 0
    }

    fn up(self) -> Self {
        Self(self.0 << 1)
    }

    fn down(self) -> Self {
        Self(self.0 >> 1 | self.0 & 1)
    }

    fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct AbstractState {
    values: [KnownValue; Registers::COUNT],
    /// The registers whose entry in `values` counts. A join then costs only as much as is known.
    known: Registers,
    facts: PathFacts,
    pub(super) vpm: VpmFacts,
}

/// The facts that a join unites.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct PathFacts {
    written: Registers,
    /// The `writes` and `access` of the last instructions, the latest first.
    recent: [Effects; LONGEST_HAZARD],
    /// What any earlier instruction did.
    accessed: Access,
    /// Lookups outstanding on each TMU.
    lookups: [PossibleCounts; 2],
    /// Those of them that were outstanding at the last thread switch.
    older_lookups: [PossibleCounts; 2],
    /// How often `lthrsw` has run.
    last_switches: PossibleCounts,
    /// How many of a pixel's samples have been written one by one.
    samples: PossibleCounts,
    wrote_all_samples: bool,
    holds_mutex: bool,
}

impl AbstractState {
    pub(super) fn at_entry(kind: ProgramKind) -> Self {
        // A fragment shader starts with its W and Z.
        let written = match kind {
            ProgramKind::Fragment { .. } => {
                Registers::file(Space::A, 15) | Registers::file(Space::B, 15)
            }
            ProgramKind::User | ProgramKind::Vertex => Registers::NONE,
        };
        let facts = PathFacts {
            written,
            lookups: [PossibleCounts::ZERO; 2],
            older_lookups: [PossibleCounts::ZERO; 2],
            last_switches: PossibleCounts::ZERO,
            samples: PossibleCounts::ZERO,
            ..PathFacts::default()
        };
        Self { facts, vpm: VpmFacts::at_entry(), ..Self::after_unknown_code() }
    }

    /// The state that can break no rule by itself.
    pub(super) fn after_unknown_code() -> Self {
        let written = Registers::FILES | Registers::ACCUMULATORS | Registers::FLAGS;
        Self {
            values: [KnownValue::Unknown; Registers::COUNT],
            known: Registers::NONE,
            facts: PathFacts { written, ..PathFacts::default() },
            vpm: VpmFacts::unknown(),
        }
    }

    /// Admits the paths of `other` too. Says whether that changed anything.
    pub(super) fn join(&mut self, other: &Self) -> bool {
        let before = (self.known, self.facts, self.vpm);
        self.known = self.known & other.known;
        for index in self.known.indices() {
            if self.values[index] != other.values[index] {
                self.known = self.known - Registers::from_index(index);
            }
        }
        let (ours, theirs) = (&mut self.facts, &other.facts);
        ours.written |= theirs.written;
        ours.accessed |= theirs.accessed;
        for (ours, theirs) in ours.recent.iter_mut().zip(&theirs.recent) {
            ours.writes |= theirs.writes;
            ours.access |= theirs.access;
        }
        for tmu in 0..2 {
            ours.lookups[tmu] = ours.lookups[tmu].or(theirs.lookups[tmu]);
            ours.older_lookups[tmu] = ours.older_lookups[tmu].or(theirs.older_lookups[tmu]);
        }
        ours.last_switches = ours.last_switches.or(theirs.last_switches);
        ours.samples = ours.samples.or(theirs.samples);
        ours.wrote_all_samples |= theirs.wrote_all_samples;
        ours.holds_mutex |= theirs.holds_mutex;
        self.vpm.join(&other.vpm);
        before != (self.known, self.facts, self.vpm)
    }

    pub(super) fn value(&self, register: Registers) -> KnownValue {
        (register & self.known).first().map_or(KnownValue::Unknown, |index| self.values[index])
    }

    /// Runs one instruction.
    pub(super) fn step(
        &mut self,
        index: usize,
        instruction: &Instruction,
        effects: &Effects,
        kind: ProgramKind,
        strictness: Strictness,
        report: &mut Reporter,
    ) {
        let facts = &mut self.facts;
        for distance in 1..=LONGEST_HAZARD {
            if let Some(rule) = between(&facts.recent[distance - 1], effects, distance, strictness)
            {
                report(rule, &"");
            }
        }
        let unwritten = effects.reads - facts.written;
        if unwritten.intersects(Registers::R4) && effects.access.intersects(Access::R4_LOAD) {
            report(Rule::TmuLatency, &"");
        } else if !unwritten.is_empty() {
            report(Rule::Undefined, &format_args!("nothing has defined {unwritten}"));
        }
        if !effects.access.is_empty() {
            facts.use_units(index, instruction.signal(), effects.access, kind, report);
        }
        if effects.access.intersects(Access::TILE_WRITE) {
            facts.write_colour(instruction, report);
        }
        facts.written = (facts.written | effects.writes) - (effects.spoils & effects.replaces);
        let latest =
            Effects { writes: effects.writes, access: effects.access, ..Effects::default() };
        facts.recent = [latest, facts.recent[0], facts.recent[1]];

        let output = instruction.output();
        let results = [Unit::Add, Unit::Mul]
            .map(|unit| (output.write(unit), self.result(index, instruction, unit)));
        self.vpm.step(index, effects.access, &results, report);
        self.known = self.known - effects.writes;
        for (write, value) in results {
            let register = Registers::destination(write.space, write.address);
            if let (Some(index), true) = (register.first(), value != KnownValue::Unknown) {
                self.values[index] = value;
                self.known |= register;
            }
        }
    }

    /// The other thread runs, on the same accumulators and flags.
    pub(super) fn switch_thread(&mut self, report: &mut Reporter) {
        let facts = &mut self.facts;
        if facts.older_lookups.iter().any(|lookups| lookups.may_reach(1)) {
            report(Rule::LoadsAcrossSwitch, &"");
        }
        facts.older_lookups = facts.lookups;
        facts.written = facts.written & Registers::FILES;
        self.known = self.known & Registers::FILES;
    }

    pub(super) fn end_thread(&self, kind: ProgramKind, report: &mut Reporter) {
        let facts = &self.facts;
        if facts.lookups.iter().any(|lookups| lookups.may_reach(1)) {
            report(Rule::TmuBalance, &"the thread ends with a lookup outstanding");
        }
        if facts.holds_mutex {
            report(Rule::LocksLeft, &"the thread ends holding the mutex");
        }
        if kind.is_threaded() && facts.last_switches.may_be_zero() {
            report(Rule::LastThreadSwitch, &"the thread ends without it");
        }
        if (1..SAMPLES).any(|count| facts.samples.may_be(count)) {
            report(Rule::SampleWrites, &"the thread ends after fewer");
        }
        self.vpm.end_thread(report);
    }

    /// What one ALU writes, if it writes every bit of every lane.
    fn result(&self, index: usize, instruction: &Instruction, unit: Unit) -> KnownValue {
        let write = instruction.output().write(unit);
        if write.condition != Condition::Always || write.pack != Pack::None {
            return KnownValue::Unknown;
        }
        let alu = match instruction {
            Instruction::Alu(alu) => alu,
            Instruction::LoadImmediate(load) if load.mode == LoadMode::Word => {
                return KnownValue::Constant(load.immediate);
            }
            // If a conditional call is not taken, nothing may return through its link.
            Instruction::Branch(_) => {
                return KnownValue::Link(index as u32 * INSTRUCTION_BYTES + Branch::LINK_BYTES);
            }
            _ => return KnownValue::Unknown,
        };
        let Some([a, b]) = alu.operands(unit) else { return KnownValue::Unknown };
        let is_move = match unit {
            Unit::Add => alu.op_add == AddOp::Or,
            Unit::Mul => alu.op_mul == MulOp::V8Min,
        };
        match (self.operand(alu, a), self.operand(alu, b), unit) {
            (value, ..) if is_move && a == b => value,
            (KnownValue::Constant(a), KnownValue::Constant(b), Unit::Add)
                if alu::add_is_defined(alu.op_add, a) =>
            {
                KnownValue::Constant(alu::add(alu.op_add, a, b))
            }
            (KnownValue::Constant(a), KnownValue::Constant(b), Unit::Mul) => {
                KnownValue::Constant(alu::mul(alu.op_mul, a, b))
            }
            (KnownValue::Link(a), KnownValue::Constant(b), Unit::Add)
            | (KnownValue::Constant(a), KnownValue::Link(b), Unit::Add)
                if alu.op_add == AddOp::Add =>
            {
                KnownValue::Link(a.wrapping_add(b))
            }
            _ => KnownValue::Unknown,
        }
    }

    fn operand(&self, alu: &Alu, mux: Mux) -> KnownValue {
        match (mux, alu.small_immediate()) {
            (Mux::B, Some(immediate)) => KnownValue::Constant(immediate.value()),
            (Mux::A | Mux::R4, _) if alu.unpack != Unpack::None => KnownValue::Unknown,
            _ => self.value(Registers::operand(alu, mux)),
        }
    }
}

impl PathFacts {
    fn use_units(
        &mut self,
        index: usize,
        signal: Signal,
        access: Access,
        kind: ProgramKind,
        report: &mut Reporter,
    ) {
        if access.intersects(unavailable(kind)) {
            report(Rule::Unavailable, &"");
        }
        if index < START_UP_SLOTS && access.intersects(Access::TMU_WRITE) {
            report(Rule::EarlyTmuWrite, &"");
        }
        if index < START_UP_SLOTS && access.intersects(Access::TILE_BUFFER | Access::SCOREBOARD) {
            report(Rule::EarlyTileAccess, &"");
        }
        if access.intersects(Access::THREAD_SWITCH) && self.last_switches.may_reach(1) {
            report(Rule::LastThreadSwitch, &"this switch follows it");
        }
        if access.intersects(Access::TILE_BUFFER)
            && kind.is_threaded()
            && self.last_switches.may_be_zero()
        {
            report(Rule::LastThreadSwitch, &"this access precedes it");
        }
        if signal == Signal::LastThreadSwitch {
            self.last_switches = self.last_switches.up();
        }
        if access.intersects(Access::MUTEX) {
            self.holds_mutex = !access.intersects(Access::MUTEX_RELEASE);
        }
        self.use_tmus(access, kind, report);
    }

    fn write_colour(&mut self, instruction: &Instruction, report: &mut Reporter) {
        let writes = [Unit::Add, Unit::Mul].map(|unit| instruction.output().write(unit));
        let writes = |address| writes.iter().any(|it| it.happens() && it.address == address);
        self.wrote_all_samples |= writes(WriteAddress::TLB_COLOR_ALL);
        if writes(WriteAddress::TLB_COLOR_MS) {
            self.samples = self.samples.up();
        }
        if self.samples.may_reach(if self.wrote_all_samples { 1 } else { SAMPLES + 1 }) {
            report(Rule::SampleWrites, &"");
        }
    }

    fn use_tmus(&mut self, access: Access, kind: ProgramKind, report: &mut Reporter) {
        self.accessed |= access;
        if access.intersects(Access::TMU_NOSWAP) && self.accessed.intersects(Access::TMU_WRITE) {
            report(Rule::TmuNoSwap, &"");
        }
        let depth = if kind.is_threaded() { TMU_QUEUE_DEPTH / 2 } else { TMU_QUEUE_DEPTH };
        for tmu in 0..2 {
            if access.intersects(Access::TMU_LOAD[tmu]) {
                if self.lookups[tmu].may_be_zero() {
                    report(Rule::TmuBalance, &"no lookup is outstanding");
                } else if kind.is_threaded() && self.older_lookups[tmu].may_be_zero() {
                    report(Rule::SwitchBeforeLoad, &"");
                }
                self.lookups[tmu] = self.lookups[tmu].down();
                self.older_lookups[tmu] = self.older_lookups[tmu].down();
            }
            if access.intersects(Access::TMU_REQUEST[tmu]) {
                if self.lookups[tmu].may_reach(depth) {
                    report(Rule::TmuQueueDepth, &"");
                }
                self.lookups[tmu] = self.lookups[tmu].up();
            }
        }
    }
}

fn unavailable(kind: ProgramKind) -> Access {
    let pixels = Access::TILE_BUFFER | Access::SCOREBOARD | Access::VARYING | Access::PIXEL;
    // Linux lets a shader take the mutex but not release it, and nothing says which shaders run together.
    let locks = Access::MUTEX | Access::SEMAPHORE;
    match kind {
        ProgramKind::User => pixels | Access::THREAD_SWITCH,
        ProgramKind::Vertex => pixels | Access::THREAD_SWITCH | locks,
        ProgramKind::Fragment { threaded: false } => Access::VPM | locks | Access::THREAD_SWITCH,
        ProgramKind::Fragment { threaded: true } => Access::VPM | locks,
    }
}
