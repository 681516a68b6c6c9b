//! The range of a random kernel with groups, and the memories that each group shares.

use crate::Random;

/// Sizes on both sides of a batch's 16 lanes and of the 64 items that have a variant of their own.
const COMMON_WIDTHS: [usize; 16] = [1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 16, 17, 20, 32, 33, 48];
const LARGE_WIDTHS: [usize; 6] = [63, 64, 65, 100, 128, 256];
const BLOCKS: [[usize; 3]; 8] =
    [[4, 4, 1], [3, 5, 1], [8, 8, 1], [1, 6, 1], [16, 2, 1], [20, 3, 1], [2, 3, 2], [4, 2, 4]];
/// A range has more than one group only up to this many items, which keeps a run short.
const MAX_ITEMS: usize = 200;

pub struct Groups {
    /// A group's size along each axis.
    pub size: [usize; 3],
    /// How many groups lie along each axis.
    pub counts: [usize; 3],
    /// Whether the kernel declares its group's size.
    pub is_fixed: bool,
    /// The last is a [`MemoryKind::Buffer`], or none is.
    pub memories: Vec<SharedMemory>,
}

pub struct SharedMemory {
    pub name: String,
    pub element: ElementType,
    /// The elements that each group has.
    pub length: usize,
    pub kind: MemoryKind,
    pub has_atomics: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MemoryKind {
    /// Local memory that the kernel declares: in OpenCL a scalar, if its length is 1.
    Variable,
    /// Local memory that an OpenCL launch provides.
    Argument,
    /// The group's part of a buffer of words.
    Buffer,
}

#[derive(Clone, Copy)]
pub struct ElementType {
    pub bits: usize,
    pub is_signed: bool,
}

impl Groups {
    pub fn new(random: &mut Random) -> Self {
        let size = match random.below(8) {
            0 => [random.pick(&LARGE_WIDTHS), 1, 1],
            1 | 2 => random.pick(&BLOCKS),
            _ => [random.pick(&COMMON_WIDTHS), 1, 1],
        };
        let items: usize = size.iter().product();
        // With more than twelve, some QPU runs a second group in the same memory.
        let count = random.pick(&[1, 2, 3, 4, 14, 26]).min(MAX_ITEMS / items).max(1);
        let rows = if count.is_multiple_of(2) { 1 + random.below(2) } else { 1 };
        let mut kinds = vec![MemoryKind::Variable; random.below(3)];
        kinds.push(random.pick(&[
            MemoryKind::Variable,
            MemoryKind::Variable,
            MemoryKind::Argument,
        ]));
        kinds.extend((random.below(4) == 0).then_some(MemoryKind::Buffer));
        let memories = kinds.into_iter().enumerate();
        let memories =
            memories.map(|(number, kind)| SharedMemory::new(random, number, kind, items)).collect();
        Self { size, counts: [count / rows, rows, 1], is_fixed: random.below(2) == 0, memories }
    }

    /// The items in one group.
    pub fn items(&self) -> usize {
        self.size.iter().product()
    }

    pub fn range(&self) -> [usize; 3] {
        std::array::from_fn(|axis| self.size[axis] * self.counts[axis])
    }

    /// The words that the [`MemoryKind::Buffer`] needs. A kernel without one gets a word all the same.
    pub fn buffer_words(&self) -> usize {
        let buffer = self.memories.iter().find(|memory| memory.kind == MemoryKind::Buffer);
        buffer.map_or(1, |buffer| buffer.length * self.counts.iter().product::<usize>())
    }
}

impl SharedMemory {
    fn new(random: &mut Random, number: usize, kind: MemoryKind, items: usize) -> Self {
        let length = random.pick(&[1, 1, 3, 8, items, items, items, items + 1, 2 * items]);
        let (name, element) = match kind {
            MemoryKind::Buffer => ("pool".into(), ElementType::WORD),
            _ => {
                let bits = random.pick(&[8, 16, 32, 32, 32, 32, 32, 64]);
                (format!("shared{number}"), ElementType { bits, is_signed: random.below(2) == 0 })
            }
        };
        let has_atomics = element.bits == 32 && random.below(3) > 0;
        Self { name, element, length, kind, has_atomics }
    }

    pub(super) fn bins() -> Self {
        let (element, length) = (ElementType { is_signed: true, ..ElementType::WORD }, super::BINS);
        Self { name: "bins".into(), element, length, kind: MemoryKind::Argument, has_atomics: true }
    }

    /// Where the group's element `index` lies in the variable or buffer.
    pub fn position(&self, index: &str) -> String {
        match self.kind {
            MemoryKind::Buffer => format!("g * {} + {index}", self.length),
            _ => index.into(),
        }
    }
}

impl ElementType {
    const WORD: Self = Self { bits: 32, is_signed: false };
}
