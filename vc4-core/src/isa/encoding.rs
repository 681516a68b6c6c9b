//! Between instructions and 64-bit words (the guide's figures 3 to 7).

use std::fmt;

use super::{
    AddOp, Alu, Branch, BranchCondition, Condition, Instruction, LoadImmediate, LoadMode, MulOp,
    Mux, Output, Pack, ReadAddress, Semaphore, Signal, Unpack, WriteAddress,
};

/// Reads a word.
///
/// # Errors
///
/// If a field holds a code that has no meaning. Reserved read addresses decode; the checker refuses them.
pub fn decode(word: u64) -> Result<Instruction, Reserved> {
    Ok(match SIGNAL.get(word) {
        BRANCH_SIGNAL => {
            BRANCH_UNUSED.parse(word, |bits| (bits == 0).then_some(()))?;
            Instruction::Branch(Branch {
                condition: BRANCH_CONDITION.parse(word, BranchCondition::from_code)?,
                relative: BRANCH_RELATIVE.is_set(word),
                add_register: BRANCH_REGISTER.is_set(word),
                raddr_a: BRANCH_RADDR.get(word),
                write_swap: WRITE_SWAP.is_set(word),
                waddr_add: WriteAddress(WADDR_ADD.get(word)),
                waddr_mul: WriteAddress(WADDR_MUL.get(word)),
                offset: word as i32,
            })
        }
        LOAD_SIGNAL if LOAD_MODE.get(word) == SEMAPHORE_MODE => Instruction::Semaphore(Semaphore {
            output: decode_output(word)?,
            immediate: word as u32,
        }),
        LOAD_SIGNAL => Instruction::LoadImmediate(LoadImmediate {
            mode: LOAD_MODE.parse(word, LoadMode::from_code)?,
            output: decode_output(word)?,
            immediate: word as u32,
        }),
        _ => Instruction::Alu(Alu {
            signal: SIGNAL.parse(word, Signal::from_code)?,
            unpack: UNPACK.parse(word, Unpack::from_code)?,
            output: decode_output(word)?,
            op_add: OP_ADD.parse(word, AddOp::from_code)?,
            op_mul: OP_MUL.parse(word, MulOp::from_code)?,
            raddr_a: ReadAddress(RADDR_A.get(word)),
            raddr_b: ReadAddress(RADDR_B.get(word)),
            add_a: ADD_A.parse(word, Mux::from_code)?,
            add_b: ADD_B.parse(word, Mux::from_code)?,
            mul_a: MUL_A.parse(word, Mux::from_code)?,
            mul_b: MUL_B.parse(word, Mux::from_code)?,
        }),
    })
}

fn decode_output(word: u64) -> Result<Output, Reserved> {
    let pm = PM.is_set(word);
    Ok(Output {
        pm,
        pack: PACK.parse(word, |code| {
            Pack::from_code(code).filter(|pack| !pm || pack.is_valid_for_color())
        })?,
        cond_add: COND_ADD.parse(word, Condition::from_code)?,
        cond_mul: COND_MUL.parse(word, Condition::from_code)?,
        set_flags: SET_FLAGS.is_set(word),
        write_swap: WRITE_SWAP.is_set(word),
        waddr_add: WriteAddress(WADDR_ADD.get(word)),
        waddr_mul: WriteAddress(WADDR_MUL.get(word)),
    })
}

impl Instruction {
    /// The instruction's word.
    pub fn encode(&self) -> u64 {
        match self {
            Self::Alu(alu) => {
                SIGNAL.put(alu.signal.code())
                    | UNPACK.put(alu.unpack.code())
                    | encode_output(alu.output)
                    | OP_MUL.put(alu.op_mul.code())
                    | OP_ADD.put(alu.op_add.code())
                    | RADDR_A.put(alu.raddr_a.0)
                    | RADDR_B.put(alu.raddr_b.0)
                    | ADD_A.put(alu.add_a.code())
                    | ADD_B.put(alu.add_b.code())
                    | MUL_A.put(alu.mul_a.code())
                    | MUL_B.put(alu.mul_b.code())
            }
            Self::LoadImmediate(load) => encode_load(load.mode.code(), load.output, load.immediate),
            Self::Semaphore(semaphore) => {
                encode_load(SEMAPHORE_MODE, semaphore.output, semaphore.immediate)
            }
            Self::Branch(branch) => {
                SIGNAL.put(BRANCH_SIGNAL)
                    | BRANCH_CONDITION.put(branch.condition.code())
                    | BRANCH_RELATIVE.put(branch.relative.into())
                    | BRANCH_REGISTER.put(branch.add_register.into())
                    | BRANCH_RADDR.put(branch.raddr_a)
                    | WRITE_SWAP.put(branch.write_swap.into())
                    | WADDR_ADD.put(branch.waddr_add.0)
                    | WADDR_MUL.put(branch.waddr_mul.0)
                    | u64::from(branch.offset as u32)
            }
        }
    }
}

fn encode_load(mode: u8, output: Output, immediate: u32) -> u64 {
    SIGNAL.put(LOAD_SIGNAL) | LOAD_MODE.put(mode) | encode_output(output) | u64::from(immediate)
}

fn encode_output(output: Output) -> u64 {
    PM.put(output.pm.into())
        | PACK.put(output.pack.code())
        | COND_ADD.put(output.cond_add.code())
        | COND_MUL.put(output.cond_mul.code())
        | SET_FLAGS.put(output.set_flags.into())
        | WRITE_SWAP.put(output.write_swap.into())
        | WADDR_ADD.put(output.waddr_add.0)
        | WADDR_MUL.put(output.waddr_mul.0)
}

/// A field of a word holds a code that has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reserved {
    /// The field's name.
    pub field: &'static str,
    /// What it holds.
    pub code: u8,
}

impl fmt::Display for Reserved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "code {} of the field `{}` is reserved", self.code, self.field)
    }
}

impl std::error::Error for Reserved {}

const LOAD_SIGNAL: u8 = 14;
const BRANCH_SIGNAL: u8 = 15;
const SEMAPHORE_MODE: u8 = 4;

const SIGNAL: Bits = Bits::new("sig", 63, 60);
const UNPACK: Bits = Bits::new("unpack", 59, 57);
const LOAD_MODE: Bits = Bits::new("mode", 59, 57);
const PM: Bits = Bits::new("pm", 56, 56);
const PACK: Bits = Bits::new("pack", 55, 52);
const COND_ADD: Bits = Bits::new("cond_add", 51, 49);
const COND_MUL: Bits = Bits::new("cond_mul", 48, 46);
const SET_FLAGS: Bits = Bits::new("sf", 45, 45);
const WRITE_SWAP: Bits = Bits::new("ws", 44, 44);
const WADDR_ADD: Bits = Bits::new("waddr_add", 43, 38);
const WADDR_MUL: Bits = Bits::new("waddr_mul", 37, 32);
const OP_MUL: Bits = Bits::new("op_mul", 31, 29);
const OP_ADD: Bits = Bits::new("op_add", 28, 24);
const RADDR_A: Bits = Bits::new("raddr_a", 23, 18);
const RADDR_B: Bits = Bits::new("raddr_b", 17, 12);
const ADD_A: Bits = Bits::new("add_a", 11, 9);
const ADD_B: Bits = Bits::new("add_b", 8, 6);
const MUL_A: Bits = Bits::new("mul_a", 5, 3);
const MUL_B: Bits = Bits::new("mul_b", 2, 0);
const BRANCH_UNUSED: Bits = Bits::new("unused", 59, 56);
const BRANCH_CONDITION: Bits = Bits::new("cond_br", 55, 52);
const BRANCH_RELATIVE: Bits = Bits::new("rel", 51, 51);
const BRANCH_REGISTER: Bits = Bits::new("reg", 50, 50);
const BRANCH_RADDR: Bits = Bits::new("raddr_a", 49, 45);

/// Where a field lies in the word.
#[derive(Clone, Copy)]
struct Bits {
    name: &'static str,
    shift: u8,
    mask: u8,
}

impl Bits {
    const fn new(name: &'static str, high: u8, low: u8) -> Self {
        Self { name, shift: low, mask: (2 << (high - low)) - 1 }
    }

    fn get(self, word: u64) -> u8 {
        (word >> self.shift) as u8 & self.mask
    }

    fn is_set(self, word: u64) -> bool {
        self.get(word) != 0
    }

    fn parse<T>(self, word: u64, from_code: impl Fn(u8) -> Option<T>) -> Result<T, Reserved> {
        let code = self.get(word);
        from_code(code).ok_or(Reserved { field: self.name, code })
    }

    fn put(self, code: u8) -> u64 {
        debug_assert!(code <= self.mask, "{code} does not fit the field `{}`", self.name);
        u64::from(code & self.mask) << self.shift
    }
}
