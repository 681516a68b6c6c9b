//! Writes the part of a random kernel in which a group's items work together, in either language.
//!
//! The kernels have no race. From one barrier to the next, each shared memory has one `AccessRule`, and
//! every access follows it, so the results do not depend on the order in which the items run.
//!
//! The kernel must declare these unsigned 32-bit numbers: `l`, the item's index in its group; `n`,
//! the group's size; `g`, the group's index; and `b`, an argument.

mod access;
mod layout;
mod outputs;

use access::AccessRule;
pub use layout::{ElementType, Groups, MemoryKind, SharedMemory};
pub use outputs::WrittenBuffers;

use crate::Random;

/// The words of `bins`, a buffer to which a kernel only adds atomically.
pub const BINS: usize = 8;

/// What the two languages write differently. Expressions are unsigned and have 32 bits.
pub trait Language {
    /// Whether items may leave a loop with barriers at different times. Rust kernels may not.
    const HAS_UNEVEN_LOOPS: bool;
    /// Whether a group's memory starts as zero.
    const ZEROES_MEMORY: bool;

    fn random(&mut self) -> &mut Random;
    fn value(&mut self) -> String;
    fn condition(&mut self) -> String;
    /// A statement that touches no shared memory, and jumps nowhere outside itself.
    fn private_statement(&mut self) -> String;
    /// A statement that makes the item's output depend on `value`.
    fn observe(&mut self, value: &str) -> String;
    /// A statement that every item of the group must reach.
    fn barrier(&mut self) -> String;
    fn variable(name: &str, value: &str) -> String;
    fn load(memory: &SharedMemory, index: &str) -> String;
    fn store(memory: &SharedMemory, index: &str, value: &str) -> String;
    /// `operation` is what follows `atomic_` in OpenCL.
    fn atomic(memory: &SharedMemory, operation: &str, index: &str, operands: &[&str]) -> String;
}

/// The statements of a kernel that is launched in `groups`.
pub fn statements<L: Language>(language: &mut L, groups: &Groups) -> String {
    let shared_values = ["b", "g", "n"].map(String::from).to_vec();
    let mut generator =
        GroupGenerator { language, groups, rules: Vec::new(), shared_values, names: 0 };
    let mut text = generator.initialise();
    for _ in 0..1 + generator.below(4) {
        text += &generator.step(2);
    }
    text + &generator.observe_memories()
}

struct GroupGenerator<'a, L> {
    language: &'a mut L,
    groups: &'a Groups,
    /// Each memory's rule until the next barrier.
    rules: Vec<AccessRule>,
    /// The variables in scope that have one value in the whole group.
    shared_values: Vec<String>,
    names: usize,
}

impl<L: Language> GroupGenerator<'_, L> {
    fn below(&mut self, bound: usize) -> usize {
        self.language.random().below(bound)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.language.random().pick(choices)
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("j{}", self.names)
    }

    /// An expression that has one value in the whole group.
    fn shared_value(&mut self) -> String {
        // The newest is most often a loop's counter.
        let count = self.shared_values.len();
        let index = self.below(count + 1).min(count - 1);
        let (name, constant) = (self.shared_values[index].clone(), self.below(20));
        match self.below(5) {
            0 => format!("({name} + {constant})"),
            1 => format!("({name} ^ b >> {constant})"),
            _ => name,
        }
    }

    fn shared_condition(&mut self) -> String {
        let (value, relation) = (self.shared_value(), self.pick(&["!=", "!=", "==", ">="]));
        format!("{value} % 3 {relation} 1")
    }

    fn initialise(&mut self) -> String {
        let mut text = String::new();
        for memory in &self.groups.memories {
            let is_defined = L::ZEROES_MEMORY || memory.kind == MemoryKind::Buffer;
            if is_defined && self.below(2) == 0 {
                continue;
            }
            let value = self.language.value();
            text += &self.for_each_element(memory, |index| L::store(memory, index, &value));
        }
        text + &self.barrier()
    }

    /// Reads every element, so that no lost store goes unseen.
    fn observe_memories(&mut self) -> String {
        let mut text = self.language.barrier();
        for memory in &self.groups.memories {
            let observed = self.language.observe(&L::load(memory, "@"));
            text += &self.for_each_element(memory, |index| observed.replace('@', index));
        }
        text
    }

    /// Deals a memory's elements out among the items.
    fn for_each_element(
        &mut self,
        memory: &SharedMemory,
        visit: impl Fn(&str) -> String,
    ) -> String {
        let (length, items) = (memory.length, self.groups.items());
        if length == items {
            visit("l")
        } else if length == 1 {
            format!("if (l == {}) {{ {} }}\n", self.one_item(), visit("0"))
        } else if length < items {
            format!("if (l < {length}) {{ {} }}\n", visit("l"))
        } else {
            let k = self.name();
            let start = L::variable(&k, "l");
            format!("{start} while ({k} < {length}) {{ {} {k} += n; }}\n", visit(&k))
        }
    }

    /// A barrier, new rules, and some work under them.
    fn barrier(&mut self) -> String {
        self.rules = self.groups.memories.iter().map(|memory| self.rule(memory)).collect();
        self.language.barrier() + &self.work()
    }

    fn work(&mut self) -> String {
        (0..1 + self.below(3)).map(|_| self.statement(2)).collect()
    }

    /// Code with barriers, which the whole group reaches.
    fn step(&mut self, depth: usize) -> String {
        match self.below(if depth > 0 { 12 } else { 6 }) {
            0 => self.broadcast(),
            1 if self.below(4) == 0 => format!("if ({}) {{ return; }}\n", self.shared_condition()),
            1..6 => self.barrier(),
            6 | 7 => self.guarded(depth - 1),
            8 | 9 if L::HAS_UNEVEN_LOOPS => self.uneven_loop(depth - 1),
            _ => self.even_loop(depth - 1),
        }
    }

    /// Steps that end under the rules with which they began, so that they may be skipped or repeated.
    fn round(&mut self, depth: usize) -> String {
        let (rules, scope) = (self.rules.clone(), self.shared_values.len());
        let mut text = if self.below(2) == 0 { self.work() } else { String::new() };
        for _ in 0..1 + self.below(2) {
            text += &self.step(depth);
        }
        self.rules = rules;
        self.shared_values.truncate(scope);
        text += &self.language.barrier();
        if self.below(2) == 0 { text + &self.work() } else { text }
    }

    fn guarded(&mut self, depth: usize) -> String {
        let text = format!("if ({}) {{\n{}}}", self.shared_condition(), self.round(depth));
        match self.below(4) {
            0 => format!("{text} else {{\n{}}}\n", self.round(depth)),
            1 => format!("{text} else {{\n{}}}\n", self.work()),
            _ => text + "\n",
        }
    }

    fn even_loop(&mut self, depth: usize) -> String {
        let j = self.name();
        let (first, condition, next) = match self.below(4) {
            0 => ("n / 2", format!("{j} > 0"), ">>= 1"),
            1 => ("1", format!("{j} < n"), "*= 4"),
            2 => ("0", format!("{j} < {}", 1 + self.below(3)), "+= 1"),
            _ => ("0", format!("{j} < {} % 4", self.shared_value()), "+= 1"),
        };
        self.shared_values.push(j.clone());
        // A body that starts with a barrier need not end with one, but the loop must.
        let starts_with_barrier = self.below(2) == 0;
        let mut body = if starts_with_barrier { self.barrier() } else { self.round(depth) };
        if self.below(4) == 0 {
            body += &format!("if ({}) {{ break; }}\n", self.shared_condition());
        }
        self.shared_values.pop();
        let after = if starts_with_barrier { self.barrier() } else { String::new() };
        format!("{} while ({condition}) {{\n{body}{j} {next}; }}\n{after}", L::variable(&j, first))
    }

    /// Every item makes the rounds that have barriers, and some make more.
    fn uneven_loop(&mut self, depth: usize) -> String {
        let (j, rounds) = (self.name(), format!("{} % 4", self.shared_value()));
        let extra = if self.below(2) == 0 { "l".into() } else { self.language.value() };
        let (round, work) = (self.round(depth), self.work());
        let body = match self.below(3) {
            0 => format!("{work}if ({j} < {rounds}) {{\n{round}}}\n"),
            1 => format!("if ({j} < {rounds}) {{\n{round}}} else {{\n{work}}}\n"),
            _ => format!("if ({j} < {rounds}) {{\n{round}}}\n{work}"),
        };
        let (start, goes_on) = (L::variable(&j, "0"), format!("{j} < {rounds} + {extra} % 5"));
        match self.below(3) {
            0 => format!("{start} while (1) {{ if (!({goes_on})) break;\n{body}{j} += 1; }}\n"),
            _ => format!("{start} while ({goes_on} && {j} < 8) {{\n{body}{j} += 1; }}\n"),
        }
    }

    /// The whole group loads one element, which may then decide whether it meets a barrier.
    fn broadcast(&mut self) -> String {
        let number = self.below(self.rules.len());
        let memory = &self.groups.memories[number];
        self.rules = self.groups.memories.iter().map(|memory| self.rule(memory)).collect();
        self.rules[number] = AccessRule::Read;
        let (name, index) = (self.name(), format!("{} % {}", self.shared_value(), memory.length));
        let text = self.language.barrier() + &L::variable(&name, &L::load(memory, &index));
        self.shared_values.push(name);
        text + &self.work()
    }
}
