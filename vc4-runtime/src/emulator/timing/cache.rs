//! The tags of one set-associative cache, which replaces the least recently used line.

use super::Clock;

pub(super) struct Cache {
    /// Each set's ways, the most recently used first.
    ways: Vec<Way>,
    associativity: usize,
    set_mask: u32,
    pub reads: u64,
    pub misses: u64,
}

#[derive(Clone, Copy)]
struct Way {
    line: u32,
    /// When the line's data arrives, or arrived.
    ready: Clock,
}

const EMPTY: Way = Way { line: u32::MAX, ready: 0 };

impl Cache {
    pub fn new((bytes, associativity): (usize, usize)) -> Self {
        let lines = bytes / crate::emulator::memory::LINE_BYTES as usize;
        let set_mask = (lines / associativity - 1) as u32;
        Self { ways: vec![EMPTY; lines], associativity, set_mask, reads: 0, misses: 0 }
    }

    pub fn clear(&mut self) {
        self.ways.fill(EMPTY);
    }

    /// When the line with this number is ready. On a miss, `fill` says so.
    #[inline]
    pub fn access(&mut self, line: u32, fill: impl FnOnce() -> Clock) -> Clock {
        self.reads += 1;
        let first = (line & self.set_mask) as usize * self.associativity;
        let set = &mut self.ways[first..first + self.associativity];
        let (age, way) = match set.iter().position(|way| way.line == line) {
            Some(age) => (age, set[age]),
            None => {
                self.misses += 1;
                (set.len() - 1, Way { line, ready: fill() })
            }
        };
        for older in (0..age).rev() {
            set[older + 1] = set[older];
        }
        set[0] = way;
        way.ready
    }
}
