//! Holds `isa::alu` against the results that the VC4C project recorded on a real chip.
//!
//! `VC4_CAPTURES` names the folder of `alu.csv`, `pack.csv` and `unpack.csv`. Two kinds of value were not
//! recorded reliably and are left out: the flags of mul-only operations, and the narrow packs of an `add`
//! or a `sub` that overflowed.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use vc4_core::isa::{AddOp, MulOp, Pack, Unpack, alu};

/// The columns of `pack.csv` after the operands. `alu.csv` has the first two.
const PACKS: [Pack; 16] = {
    use Pack::*;
    [
        None,
        Saturate32,
        Low16Saturate,
        Low16,
        High16Saturate,
        High16,
        Byte0Saturate,
        Byte0,
        Byte1Saturate,
        Byte1,
        Byte2Saturate,
        Byte2,
        Byte3Saturate,
        Byte3,
        AllBytesSaturate,
        AllBytes,
    ]
};

fn main() -> ExitCode {
    let Some(folder) = std::env::var_os("VC4_CAPTURES").map(PathBuf::from) else {
        println!("skipped: VC4_CAPTURES does not name a folder of results recorded on a chip");
        return ExitCode::SUCCESS;
    };
    let mut tally = Tally::default();
    for row in rows(&folder, "alu.csv") {
        tally.results(&row, &PACKS[..2]);
        tally.flags(&row);
    }
    for row in rows(&folder, "pack.csv") {
        tally.results(&row, &PACKS);
    }
    for row in rows(&folder, "unpack.csv") {
        let integers = Unpack::ALL.iter().map(|&mode| (mode, false));
        let floats = Unpack::ALL[1..].iter().map(|&mode| (mode, true));
        for (column, (mode, float)) in integers.chain(floats).enumerate() {
            tally.compare(
                &row,
                1 + column,
                &format!("{:08x}", alu::unpack(mode, word(&row[0]), float)),
            );
        }
    }
    println!(
        "{} values agree with the chip, {} differ, {} are left out",
        tally.agree, tally.differ, tally.left_out
    );
    if tally.differ == 0 && tally.agree > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[derive(Default)]
struct Tally {
    agree: usize,
    differ: usize,
    left_out: usize,
}

impl Tally {
    fn results(&mut self, row: &[String], packs: &[Pack]) {
        let (a, b) = (word(&row[1]), word(&row[2]));
        let on_mul = MulOp::ALL.iter().find(|op| op.info().mnemonic == row[0]);
        assert!(add_op(row).is_some() || on_mul.is_some(), "unknown operation {}", row[0]);
        for (column, &pack) in packs.iter().enumerate() {
            match add_op(row) {
                Some(op) if !alu::pack_is_defined(pack, op, a, b) => self.left_out += 1,
                Some(op) => self.compare(
                    row,
                    3 + column,
                    &format!("{:08x}", alu::add_packed(pack, op, a, b)),
                ),
                None => {}
            }
            if let Some(&op) = on_mul {
                self.compare(
                    row,
                    3 + column,
                    &format!("{:08x}", alu::pack(pack, alu::mul(op, a, b), op.info().float_out)),
                );
            }
        }
    }

    fn flags(&mut self, row: &[String]) {
        let Some(op) = add_op(row) else {
            self.left_out += 1;
            return;
        };
        let (a, b) = (word(&row[1]), word(&row[2]));
        let result = alu::add(op, a, b);
        let flags =
            [('n', (result as i32) < 0), ('c', alu::add_carry(op, a, b)), ('z', result == 0)];
        self.compare(
            row,
            5,
            &flags.iter().filter(|flag| flag.1).map(|flag| flag.0).collect::<String>(),
        );
    }

    fn compare(&mut self, row: &[String], column: usize, ours: &str) {
        if row[column] == ours {
            self.agree += 1;
        } else {
            self.differ += 1;
            println!(
                "{}, column {column}: the chip gave {}, we give {ours}",
                row[..3].join(" "),
                row[column]
            );
        }
    }
}

fn add_op(row: &[String]) -> Option<AddOp> {
    AddOp::ALL.iter().copied().find(|op| op.info().mnemonic == row[0])
}

fn rows(folder: &Path, name: &str) -> Vec<Vec<String>> {
    let text = std::fs::read_to_string(folder.join(name))
        .unwrap_or_else(|error| panic!("{name}: {error}"));
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

fn word(text: &str) -> u32 {
    u32::from_str_radix(text, 16).expect("a hexadecimal word")
}
