//! Follows every path through a program, by abstract interpretation.
//!
//! A *junction* is a place where paths meet: a branch target, or the instruction after a branch's delay slots.
//! Each holds the join of the [`AbstractState`]s that reach it, and is walked again only when that grows, which
//! happens a few times at most. A junction keeps the verdict of its last walk, so no verdict rests on a
//! constant that a later path disproves.
//!
//! A branch that writes a link is a call, and a branch to a link is a return. A routine gets its own
//! junctions for each chain of calls, so that one caller's state never returns to another. A branch to any
//! other run-time address cannot be followed: a call is assumed to return, and a jump ends the path.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{AbstractState, KnownValue};
use super::{ProgramKind, Rule, Strictness, Violation, alone};
use crate::isa::{
    Access, BRANCH_DELAY_SLOTS, Branch, BranchCondition, Effects, INSTRUCTION_BYTES, Instruction,
    Registers, SEMAPHORES, Space, THREAD_DELAY_SLOTS, WriteAddress,
};

/// Nested calls can multiply chains without end. Past this many, further calls share their caller's junctions.
const MAX_CALL_CHAINS: usize = 4096;

pub(super) fn check(
    code: &[Instruction],
    kind: ProgramKind,
    strictness: Strictness,
) -> Result<(), Violation> {
    if code.is_empty() {
        return Err(Violation::new(Rule::StaysInProgram, 0).because("the program is empty"));
    }
    let mut is_target = vec![false; code.len()];
    for (index, instruction) in code.iter().enumerate() {
        if let Instruction::Branch(branch) = instruction
            && let Some(target) = branch.target(index).and_then(|target| is_target.get_mut(target))
        {
            *target = true;
        }
    }
    let effects: Vec<_> = code.iter().map(Instruction::effects).collect();
    let mut walker = Walker {
        code,
        effects: &effects,
        is_target,
        was_reached: vec![false; code.len()],
        kind,
        strictness,
        junctions: BTreeMap::new(),
        queue: BTreeSet::new(),
        chains: vec![Chain { caller: 0, returns_to: usize::MAX }],
        chain_numbers: BTreeMap::new(),
    };
    walker.reach(
        Position { index: 0, chain: 0, end_in: None, switch_in: None },
        &AbstractState::at_entry(kind),
    );
    while let Some(position) = walker.queue.pop_first() {
        let verdict = walker.walk(position, walker.junctions[&position].state.clone());
        walker.junctions.get_mut(&position).expect("a queued position has a junction").verdict =
            verdict;
    }

    let mut violations: Vec<_> = walker
        .junctions
        .values()
        .filter_map(|junction| junction.verdict.violation.clone())
        .collect();
    if strictness == Strictness::All {
        // Writing rows that nobody reads is harmless, so rule 24 needs to see both sides.
        if walker.junctions.values().any(|junction| junction.verdict.takes_rows) {
            let givers =
                walker.junctions.values().filter_map(|junction| junction.verdict.gives_rows);
            violations.extend(givers.map(|index| Violation::new(Rule::VpmHandOver, index)));
        }
        violations.extend(one_sided_semaphore(code, &walker.was_reached));
    }
    violations.into_iter().min_by_key(|violation| violation.instruction).map_or(Ok(()), Err)
}

/// A semaphore that the code only raises or only lowers cannot end at zero.
fn one_sided_semaphore(code: &[Instruction], was_reached: &[bool]) -> Option<Violation> {
    let semaphores = || {
        code.iter().enumerate().filter_map(|(index, instruction)| match instruction {
            Instruction::Semaphore(semaphore) => Some((index, semaphore)),
            _ => None,
        })
    };
    // Code that was not reached is not blamed, but may run behind a jump that was not followed.
    let mut moves = [[false; 2]; SEMAPHORES];
    for (_, semaphore) in semaphores() {
        moves[semaphore.number()][usize::from(semaphore.acquires())] = true;
    }
    let (index, _) = semaphores()
        .find(|(index, semaphore)| was_reached[*index] && moves[semaphore.number()] != [true; 2])?;
    Some(
        Violation::new(Rule::LocksLeft, index)
            .because("nothing moves this semaphore the other way"),
    )
}

/// Where execution stands. Paths merge only if all of it agrees.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    index: usize,
    chain: usize,
    /// Delay slots still to run before the thread ends.
    end_in: Option<usize>,
    /// Delay slots still to run before the other thread takes over.
    switch_in: Option<usize>,
}

/// A call that has not returned, and the chain that it was made in.
struct Chain {
    caller: usize,
    returns_to: usize,
}

struct Junction {
    state: AbstractState,
    verdict: WalkVerdict,
}

#[derive(Default)]
struct WalkVerdict {
    violation: Option<Violation>,
    /// A semaphore release that follows VPM writes which this thread never reads back or stores.
    gives_rows: Option<usize>,
    /// After a semaphore acquire, this thread uses VPM rows without having filled any.
    takes_rows: bool,
}

/// A branch whose delay slots are running.
struct Jump<'a> {
    branch: &'a Branch,
    index: usize,
    target: Option<i64>,
}

struct Walker<'a> {
    code: &'a [Instruction],
    effects: &'a [Effects],
    is_target: Vec<bool>,
    was_reached: Vec<bool>,
    kind: ProgramKind,
    strictness: Strictness,
    junctions: BTreeMap<Position, Junction>,
    /// In program order, so that a junction is usually walked after all that precede it.
    queue: BTreeSet<Position>,
    chains: Vec<Chain>,
    chain_numbers: BTreeMap<(usize, usize), usize>,
}

impl Walker<'_> {
    /// Runs from a junction to the next ones.
    fn walk(&mut self, mut position: Position, mut state: AbstractState) -> WalkVerdict {
        let mut verdict = WalkVerdict::default();
        let mut jump: Option<Jump> = None;
        let (code, strictness) = (self.code, self.strictness);
        loop {
            // Judge the instruction, and run it.
            let index = position.index;
            self.was_reached[index] = true;
            let (instruction, effects) = (&code[index], &self.effects[index]);
            let mut report = |rule: Rule, detail: &dyn std::fmt::Display| {
                if verdict.violation.is_none() && strictness.enforces(rule) {
                    verdict.violation = Some(Violation::new(rule, index).because(detail));
                }
            };
            if let Some(rule) = alone(instruction, effects, self.kind, strictness) {
                report(rule, &"");
            }
            let mut branches_twice = false;
            if let Instruction::Branch(branch) = instruction {
                branches_twice = jump
                    .replace(Jump { branch, index, target: target(branch, index, &state) })
                    .is_some();
            }
            verdict.takes_rows |= state.vpm.takes_rows(effects.access);
            state.step(index, instruction, effects, self.kind, strictness, &mut report);
            if branches_twice {
                // Only the lenient level lets this pass, and no source says in full where it leads.
                return verdict;
            }

            // A switch or an end acts once its delay slots have run.
            if count_down(&mut position.switch_in, effects.access.intersects(Access::THREAD_SWITCH))
            {
                state.switch_thread(&mut report);
            }
            if count_down(&mut position.end_in, effects.access.intersects(Access::THREAD_END)) {
                state.end_thread(self.kind, &mut report);
                verdict.gives_rows = state.vpm.gives_rows();
                return verdict;
            }

            // Go on, unless paths part or meet here.
            position.index += 1;
            if let Some(jump) = jump.take_if(|jump| index == jump.index + BRANCH_DELAY_SLOTS) {
                if let Err(why) = self.follow(&jump, position, &state) {
                    verdict.violation.get_or_insert(
                        Violation::new(Rule::StaysInProgram, jump.index).because(why),
                    );
                }
                return verdict;
            }
            if position.index == code.len() {
                report(Rule::StaysInProgram, &"it runs past the last instruction");
                return verdict;
            }
            if jump.is_none() && self.is_target[position.index] {
                self.reach(position, &state);
                return verdict;
            }
        }
    }

    /// Passes the state after a branch's delay slots along both edges. `next` is the position after them.
    fn follow(
        &mut self,
        jump: &Jump,
        next: Position,
        state: &AbstractState,
    ) -> Result<(), &'static str> {
        let Jump { branch, target, .. } = *jump;
        let links =
            branch.waddr_add != WriteAddress::NONE || branch.waddr_mul != WriteAddress::NONE;
        let has_next = next.index < self.code.len();
        if branch.condition != BranchCondition::Always {
            if !has_next {
                return Err("when it is not taken, it runs past the last instruction");
            }
            self.reach(next, state);
        }
        let Some(target) = target else {
            if links && has_next {
                self.reach(next, &AbstractState::after_unknown_code());
            }
            return Ok(());
        };
        let index = usize::try_from(target / i64::from(INSTRUCTION_BYTES))
            .ok()
            .filter(|&index| index < self.code.len() && target % i64::from(INSTRUCTION_BYTES) == 0)
            .ok_or("its target is not an instruction of the program")?;
        let mut chain = next.chain;
        if branch.add_register {
            chain = self.unwind(chain, index);
        }
        if links {
            chain = self.call(chain, next.index);
        }
        self.reach(Position { index, chain, ..next }, state);
        Ok(())
    }

    /// The chain that is left after a return to `index`: the same one, if no call in it returns there.
    fn unwind(&self, chain: usize, index: usize) -> usize {
        let mut link = chain;
        while link != 0 {
            if self.chains[link].returns_to == index {
                return self.chains[link].caller;
            }
            link = self.chains[link].caller;
        }
        chain
    }

    fn call(&mut self, chain: usize, returns_to: usize) -> usize {
        // A call that is made again before it returns replaces itself, which keeps chains finite.
        let caller = self.unwind(chain, returns_to);
        if let Some(&known) = self.chain_numbers.get(&(caller, returns_to)) {
            return known;
        }
        if self.chains.len() == MAX_CALL_CHAINS {
            return caller;
        }
        self.chain_numbers.insert((caller, returns_to), self.chains.len());
        self.chains.push(Chain { caller, returns_to });
        self.chains.len() - 1
    }

    fn reach(&mut self, position: Position, state: &AbstractState) {
        let grew = match self.junctions.get_mut(&position) {
            Some(junction) => junction.state.join(state),
            None => self
                .junctions
                .insert(
                    position,
                    Junction { state: state.clone(), verdict: WalkVerdict::default() },
                )
                .is_none(),
        };
        if grew {
            self.queue.insert(position);
        }
    }
}

/// A branch's target in bytes from the start of the program, if that is known.
fn target(branch: &Branch, index: usize, state: &AbstractState) -> Option<i64> {
    let link = index as i64 * i64::from(INSTRUCTION_BYTES) + i64::from(Branch::LINK_BYTES);
    let register = if branch.add_register {
        state.value(Registers::file(Space::A, branch.raddr_a))
    } else {
        KnownValue::Constant(0)
    };
    let base = match (branch.relative, register) {
        (true, KnownValue::Constant(bytes)) => link + i64::from(bytes as i32),
        (false, KnownValue::Link(bytes)) => i64::from(bytes),
        // Nothing here knows where the program is loaded, so an absolute address means nothing.
        _ => return None,
    };
    Some(base + i64::from(branch.offset))
}

/// Counts a delay slot, or starts the count. Says whether the last slot has just run.
fn count_down(slots: &mut Option<usize>, start: bool) -> bool {
    let done = *slots == Some(1);
    *slots = match *slots {
        Some(left) if !done => Some(left - 1),
        _ => start.then_some(THREAD_DELAY_SLOTS),
    };
    done
}
