//! A block's registers while it is being scheduled: which are live, and what class each may still take.
//!
//! A temporary gets its class at its first read, for the whole of its life so far. To keep that
//! always possible, a temporary never loses the last file that it could go to. The one thing that
//! takes files away is sharing an instruction with another write, since the two must go to different
//! files. If both are still open they become *mates*, and the first to be decided constrains the other.

use cranelift_entity::EntityRef;

use crate::backend::machine::{Class, Inst, Operand, Reg};
use crate::isa::{ACCUMULATORS, Space};

/// Values that outlive the present bundle leave one accumulator free, for a rotation's operand.
const LASTING_ACCUMULATORS: u8 = ACCUMULATORS - 1;
/// The longest life, in bundles, for which an accumulator is considered.
const ACCUMULATOR_REACH: u32 = 32;
pub const FILES: [Space; 2] = [Space::A, Space::B];

#[derive(Clone)]
pub struct Local {
    /// The program's register, unless the scheduler made this one.
    pub reg: Option<Reg>,
    pub class: Option<Class>,
    /// Which files it may go to, while it has no class.
    pub files: [bool; 2],
    pub mate: Option<Reg>,
    /// The bundle of its first write, or 0 if it is live into the block.
    pub born: Option<u32>,
    pub last_written: Option<u32>,
    /// The nodes that read or write it and are in no closed bundle.
    pub accesses: Vec<usize>,
    /// The position of its last access.
    pub last_position: usize,
    pub is_live_out: bool,
}

impl Local {
    pub fn new(reg: Option<Reg>, class: Option<Class>) -> Self {
        let accesses = Vec::new();
        let (born, last_written, files) = (None, None, [true; 2]);
        Self {
            reg,
            class,
            files,
            mate: None,
            born,
            last_written,
            accesses,
            last_position: 0,
            is_live_out: false,
        }
    }
}

/// Counts for file A, file B and the accumulators.
type Counts = [u8; 3];

fn pool(class: Option<Class>) -> Option<usize> {
    match class? {
        Class::File(space) => Some(space as usize),
        Class::Accumulator => Some(2),
        Class::R4 | Class::R5 => None,
    }
}

/// Indexed by the registers of the block's own numbering.
pub struct Locals {
    pub locals: Vec<Local>,
    /// Values that are live now, with a class or not.
    pub live: usize,
    /// Those of them that have a class.
    open: Counts,
    /// What was live after each closed bundle.
    history: Vec<Counts>,
    peak: Counts,
    file_size: u8,
}

impl std::ops::Index<Reg> for Locals {
    type Output = Local;

    fn index(&self, reg: Reg) -> &Local {
        &self.locals[reg.index()]
    }
}

impl std::ops::IndexMut<Reg> for Locals {
    fn index_mut(&mut self, reg: Reg) -> &mut Local {
        &mut self.locals[reg.index()]
    }
}

/// The distinct registers that an instruction reads or writes.
pub fn accessed(inst: &Inst) -> [Option<Reg>; 3] {
    let [a, b] = inst.args.map(Operand::reg);
    [a, b.filter(|_| b != a), inst.dest.reg().filter(|&dest| Some(dest) != a && Some(dest) != b)]
}

impl Locals {
    pub fn new(locals: Vec<Local>, file_size: u8) -> Self {
        let mut registers =
            Self { locals, live: 0, open: [0; 3], history: Vec::new(), peak: [0; 3], file_size };
        for index in 0..registers.locals.len() {
            if registers.locals[index].born.is_some() {
                registers.begin_life(Reg::new(index), 0);
            }
        }
        registers
    }

    pub fn now(&self) -> u32 {
        self.history.len() as u32
    }

    pub fn add(&mut self, local: Local) -> Reg {
        self.locals.push(local);
        Reg::new(self.locals.len() - 1)
    }

    /// Whether a file register, or a rotation's operand, could be read now.
    pub fn has_settled(&self, reg: Reg) -> bool {
        self[reg].last_written.is_none_or(|written| written + 1 < self.now())
    }

    /// Whether an open register can go to this file and leave its mate one.
    pub fn may_take(&self, reg: Reg, file: Space) -> bool {
        self[reg].files[file as usize]
            && self[reg].mate.is_none_or(|mate| match self[mate].class {
                Some(class) => class != Class::File(file),
                None => self[mate].files[file.other() as usize],
            })
    }

    /// Whether a register of the file has been free for all of this one's life.
    pub fn file_has_room(&self, reg: Reg, file: Space) -> bool {
        let pool = file as usize;
        self.peak[pool] < self.file_size
            || self.life(reg).iter().all(|counts| counts[pool] < self.file_size)
    }

    pub fn in_file(&self, file: Space) -> u8 {
        self.open[file as usize]
    }

    /// Whether accumulators have been free for the lives of all these, and enough are for `lasting` of them to live on.
    pub fn accumulators_have_room(&self, regs: &[Reg], lasting: u8) -> bool {
        let born = |reg: &Reg| self[*reg].born.unwrap_or(0);
        let first = regs.iter().map(born).min().unwrap_or(0);
        let has_room = |at: u32| {
            self.history[at as usize][2] + regs.iter().filter(|reg| born(reg) <= at).count() as u8
                <= ACCUMULATORS
        };
        (lasting == 0 || self.open[2] + lasting <= LASTING_ACCUMULATORS)
            && self.now() - first <= ACCUMULATOR_REACH
            && (first..self.now()).all(has_room)
    }

    pub fn free_accumulators(&self) -> u8 {
        ACCUMULATORS - self.open[2]
    }

    fn life(&self, reg: Reg) -> &[Counts] {
        &self.history[self[reg].born.unwrap_or(0) as usize..]
    }

    /// Gives a live register its class.
    pub fn decide(&mut self, reg: Reg, class: Class) {
        self[reg].class = Some(class);
        if let Some(mate) = self[reg].mate.take() {
            self[mate].mate = None;
            if let Class::File(file) = class {
                self[mate].files[file as usize] = false;
            }
        }
        let (Some(pool), Some(born)) = (pool(Some(class)), self[reg].born) else { return };
        self.open[pool] += 1;
        for counts in &mut self.history[born as usize..] {
            counts[pool] += 1;
            self.peak[pool] = self.peak[pool].max(counts[pool]);
        }
    }

    fn begin_life(&mut self, reg: Reg, at: u32) {
        self[reg].born = Some(at);
        self.live += 1;
        if let Some(pool) = pool(self[reg].class) {
            self.open[pool] = self.open[pool].saturating_add(1);
        }
    }

    /// Records what a node of the bundle that is being closed does to its registers.
    pub fn retire(&mut self, node: usize, inst: &Inst) {
        if let Some(reg) = inst.dest.reg() {
            self[reg].last_written = Some(self.now());
            if self[reg].born.is_none() {
                self.begin_life(reg, self.now());
            }
        }
        for reg in accessed(inst).into_iter().flatten() {
            // Accesses are kept latest first, so the one to go is near the end.
            if let Some(index) = self[reg].accesses.iter().rposition(|&access| access == node) {
                self[reg].accesses.remove(index);
            }
            if self[reg].accesses.is_empty() && !self[reg].is_live_out {
                if self[reg].class.is_none() {
                    self.decide(
                        reg,
                        Class::File(if self.may_take(reg, Space::A) { Space::A } else { Space::B }),
                    );
                }
                self.live -= 1;
                if let Some(pool) = pool(self[reg].class) {
                    self.open[pool] -= 1;
                }
            }
        }
    }

    pub fn close_bundle(&mut self) {
        self.history.push(self.open);
        self.peak = std::array::from_fn(|pool| self.peak[pool].max(self.open[pool]));
    }
}
