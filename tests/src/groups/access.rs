//! Statements between two barriers, which access shared memory without a race.

use super::{BINS, GroupGenerator, Language, SharedMemory};

/// Atomics of one of these kinds leave the same value in any order.
const COMMUTING: [&str; 8] = ["add", "add", "sub", "min", "max", "and", "or", "xor"];

/// Who may do what to a memory. The strings are expressions.
#[derive(Clone)]
pub enum AccessRule {
    /// Any item loads any element.
    Read,
    /// An item does anything to the elements of its `seat`, a number below `n` that no other has.
    Own { seat: String, is_interleaved: bool },
    /// One item does anything to any element.
    Single { item: String },
    /// Each item below `half` updates its own element from one that lies `half` further on.
    Fold { half: String },
    /// Any item stores this value, which the group shares, to any element.
    Flag { value: String },
    /// Any item applies this atomic to any element, and ignores the result.
    Combine { operation: &'static str },
    /// Any item takes the next number from element 0. Only the sum of those numbers is kept.
    Tickets,
}

impl<L: Language> GroupGenerator<'_, L> {
    pub(super) fn rule(&mut self, memory: &SharedMemory) -> AccessRule {
        match self.below(if memory.has_atomics { 14 } else { 11 }) {
            0..2 => AccessRule::Read,
            2..6 => {
                let turned = format!("((l + {} % n) % n)", self.shared_value());
                let seat = self.pick(&["l", "l", "l", "(n - 1 - l)", &turned]).into();
                AccessRule::Own { seat, is_interleaved: self.below(2) == 0 }
            }
            6..9 => AccessRule::Single { item: self.one_item() },
            9 => AccessRule::Fold { half: format!("({} % n)", self.shared_value()) },
            10 => AccessRule::Flag { value: self.shared_value() },
            11 | 12 => AccessRule::Combine { operation: self.pick(&COMMUTING) },
            _ => AccessRule::Tickets,
        }
    }

    /// The index of one of the group's items.
    pub(super) fn one_item(&mut self) -> String {
        match self.below(4) {
            0 => "0".into(),
            1 => self.below(self.groups.items()).to_string(),
            2 => "n - 1".into(),
            _ => format!("{} % n", self.shared_value()),
        }
    }

    /// A statement without a barrier, which any of the items may run.
    pub(super) fn statement(&mut self, depth: usize) -> String {
        match self.below(if depth > 0 { 12 } else { 9 }) {
            0 => self.language.private_statement(),
            1..9 => self.access() + "\n",
            9 | 10 => {
                let bound = self.below(self.groups.items()) + 1;
                let condition = match self.below(3) {
                    0 => format!("l {} {bound}", self.pick(&["<", ">=", "!="])),
                    _ => self.language.condition(),
                };
                format!("if ({condition}) {{\n{}}}\n", self.statement(depth - 1))
            }
            _ => {
                let (k, body) = (self.name(), self.statement(depth - 1));
                let count = if self.below(2) == 0 { self.shared_value() } else { "l".into() };
                format!(
                    "{} while ({k} < {count} % 3) {{\n{body}{k} += 1; }}\n",
                    L::variable(&k, "0")
                )
            }
        }
    }

    fn access(&mut self) -> String {
        let number = self.below(self.rules.len());
        let memory = &self.groups.memories[number];
        let (length, anywhere) = (memory.length, self.any_index(memory));
        match self.rules[number].clone() {
            AccessRule::Read => self.language.observe(&L::load(memory, &anywhere)),
            AccessRule::Own { seat, .. } if length < self.groups.items() => {
                format!("if ({seat} < {length}) {{ {} }}", self.exclusive_access(memory, &seat))
            }
            AccessRule::Own { seat, is_interleaved } => {
                let share = length / self.groups.items();
                let part = self.below(share);
                let index = match is_interleaved {
                    true => format!("{seat} + {part} * n"),
                    false => format!("{seat} * {share} + {part}"),
                };
                self.exclusive_access(memory, &index)
            }
            AccessRule::Single { item } => {
                format!("if (l == {item}) {{ {} }}", self.exclusive_access(memory, &anywhere))
            }
            AccessRule::Fold { half } => {
                let [own, other] = ["l", &format!("l + {half}")].map(|at| L::load(memory, at));
                let store = L::store(memory, "l", &format!("{own} + {other}"));
                format!("if ((l < {half}) && (l + {half} < {length})) {{ {store} }}")
            }
            AccessRule::Flag { value } => {
                let store = L::store(memory, &anywhere, &value);
                format!("if ({}) {{ {store} }}", self.language.condition())
            }
            AccessRule::Combine { operation: "add" } if self.below(2) == 0 => {
                self.add_by_retrying(memory, &anywhere)
            }
            AccessRule::Combine { operation } => {
                L::atomic(memory, operation, &anywhere, &[&self.value()]) + ";"
            }
            AccessRule::Tickets => {
                // One bin for all, or it would matter which item drew which number.
                let (ticket, bin) = (L::atomic(memory, "add", "0", &["1"]), number % BINS);
                L::atomic(&SharedMemory::bins(), "add", &bin.to_string(), &[&ticket]) + ";"
            }
        }
    }

    /// Exchanges an element until no other item has come between.
    fn add_by_retrying(&mut self, memory: &SharedMemory, index: &str) -> String {
        let (guess, found, value) = (self.name(), self.name(), self.value());
        let old = L::atomic(memory, "cmpxchg", index, &[&guess, &format!("{guess} + {value}")]);
        let (start, attempt) = (L::variable(&guess, "0"), L::variable(&found, &old));
        format!(
            "{start} while (true) {{ {attempt} if ({found} == {guess}) {{ break; }} {guess} = {found}; }}"
        )
    }

    /// An access to an element that no other item touches.
    fn exclusive_access(&mut self, memory: &SharedMemory, index: &str) -> String {
        let (old, value) = (L::load(memory, index), self.value());
        match self.below(if memory.has_atomics { 8 } else { 7 }) {
            0 => self.language.observe(&old),
            1..4 => L::store(memory, index, &value),
            4..7 => L::store(memory, index, &format!("{old} {} {value}", self.pick(&["+", "^"]))),
            _ => {
                let result = match self.below(4) {
                    0 => L::atomic(memory, "xchg", index, &[&value]),
                    1 => {
                        L::atomic(memory, "cmpxchg", index, &[&format!("{old} ^ (l & 1)"), &value])
                    }
                    _ => L::atomic(memory, self.pick(&COMMUTING), index, &[&value]),
                };
                self.language.observe(&result)
            }
        }
    }

    fn any_index(&mut self, memory: &SharedMemory) -> String {
        let length = memory.length;
        match self.below(6) {
            0 | 1 => "0".into(),
            2 => self.below(length).to_string(),
            3 => format!("{} % {length}", self.shared_value()),
            4 if length >= self.groups.items() => self.pick(&["l", "n - 1 - l"]).into(),
            _ => format!("{} % {length}", self.language.value()),
        }
    }

    /// A value to store, which may come from a memory that all may read.
    fn value(&mut self) -> String {
        let number = self.below(self.rules.len());
        let memory = &self.groups.memories[number];
        match self.rules[number] {
            AccessRule::Read => L::load(memory, &self.any_index(memory)),
            _ => self.language.value(),
        }
    }
}
