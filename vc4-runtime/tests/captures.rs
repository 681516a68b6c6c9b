//! Runs on the emulator the instructions whose results the VC4C project recorded on a real chip.
//!
//! `VC4_CAPTURES` names the folder of `alu.csv`, `pack.csv` and `unpack.csv`. Two kinds of value were
//! not recorded reliably and are left out: the flags of mul-only operations, and the narrow packs of
//! an `add` or a `sub` that overflowed. The emulator refuses to store an `ftoi` that is out of range,
//! so those rows are computed by `isa::alu` directly.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use vc4_core::isa::{AddOp, LANES, MulOp, Pack, alu, assemble};
use vc4_runtime::emulator::{Options, Start, run_image};

/// The result columns of `pack.csv`. `alu.csv` has the first two.
const PACKS: &str = " .32s .16as .16a .16bs .16b .8as .8a .8bs .8b .8cs .8c .8ds .8d .8888s .8888";
const UNPACKS: &str = ".16a .16b .8dr .8a .8b .8c .8d";
const FLAGS_COLUMN: usize = 5;

type Row = Vec<String>;

fn main() -> ExitCode {
    let Some(folder) = std::env::var_os("VC4_CAPTURES").map(PathBuf::from) else {
        println!("skipped: VC4_CAPTURES does not name a folder of results recorded on a chip");
        return ExitCode::SUCCESS;
    };
    let mut tally = Tally::default();
    for (file, packs) in [("alu.csv", 2), ("pack.csv", usize::MAX)] {
        for rows in rows(&folder, file).chunk_by(|one, other| one[0] == other[0]) {
            for (index, pack) in PACKS.split(' ').take(packs).enumerate() {
                tally.results(rows, 3 + index, pack);
            }
            if file == "alu.csv" {
                tally.flags(rows);
            }
        }
    }
    let rows = rows(&folder, "unpack.csv");
    let unpacks =
        |op| UNPACKS.split(' ').map(move |unpack| format!("{op} r2, ra0{unpack}, ra0{unpack}"));
    for (index, code) in
        ["mov r2, ra0".into()].into_iter().chain(unpacks("or")).chain(unpacks("fmin")).enumerate()
    {
        let operands: Vec<_> = rows.iter().map(|row| [word(&row[0]); 2]).collect();
        for (row, result) in rows.iter().zip(execute(&code, &operands)) {
            tally.compare(row, 1 + index, &format!("{result:08x}"));
        }
    }
    let Tally { agree, differ, left_out } = tally;
    println!("{agree} values agree with the chip, {differ} differ, {left_out} are left out");
    if differ == 0 && agree > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[derive(Default)]
struct Tally {
    agree: usize,
    differ: usize,
    left_out: usize,
}

impl Tally {
    /// One column of one operation's rows, on each ALU that has the operation.
    fn results(&mut self, rows: &[Row], column: usize, pack: &str) {
        let name = rows[0][0].as_str();
        let mut instructions =
            Vec::from_iter(add_op(name).map(|op| on_add_alu(op, "", &format!("ra1{pack}"))));
        if MulOp::ALL.iter().any(|op| op.info().mnemonic == name) {
            instructions.push(format!("nop; {name} ra1{pack}, r0, r1"));
        }
        assert!(!instructions.is_empty(), "unknown operation {name}");
        let is_narrow = !matches!(pack, "" | ".32s");
        let mut runnable = Vec::new();
        for row in rows {
            let [a, b] = operands(row);
            match add_op(name) {
                Some(op) if is_narrow && alu::overflows(op, a, b) => self.left_out += 1,
                Some(op) if !alu::add_is_defined(op, a) => {
                    let output = assemble(&instructions[0]).unwrap()[0];
                    let pack: Pack = vc4_core::isa::decode(output).unwrap().output().pack;
                    self.compare(row, column, &format!("{:08x}", alu::add_packed(pack, op, a, b)));
                }
                _ => runnable.push(row),
            }
        }
        let inputs: Vec<_> = runnable.iter().map(|row| operands(row)).collect();
        for instruction in instructions {
            let results = execute(&format!("ldi ra1, 0\n{instruction}\nnop\nmov r2, ra1"), &inputs);
            for (row, result) in runnable.iter().zip(results) {
                self.compare(row, column, &format!("{result:08x}"));
            }
        }
    }

    fn flags(&mut self, rows: &[Row]) {
        let Some(op) = add_op(&rows[0][0]) else {
            self.left_out += rows.len();
            return;
        };
        let code = on_add_alu(op, ".setf", "-")
            + "\nldi r2, 0\nor.ifn r2, r2, 1\nor.ifc r2, r2, 2\nor.ifz r2, r2, 4";
        let is_defined = |row: &Row| alu::add_is_defined(op, operands(row)[0]);
        // An undefined `ftoi` sets the flags as the value that `isa::alu` picks for it would.
        let stand_in = |[a, b]: [u32; 2]| [alu::add(AddOp::IToF, alu::add(op, a, b), 0); 2];
        let inputs: Vec<_> = rows
            .iter()
            .map(|row| if is_defined(row) { operands(row) } else { stand_in(operands(row)) })
            .collect();
        for (row, bits) in rows.iter().zip(execute(&code, &inputs)) {
            let set = "ncz".char_indices().filter(|(bit, _)| bits >> bit & 1 != 0);
            self.compare(row, FLAGS_COLUMN, &set.map(|(_, flag)| flag).collect::<String>());
        }
    }

    fn compare(&mut self, row: &Row, column: usize, ours: &str) {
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

/// Runs `code` with a pair of operands in each lane of r0 (and ra0) and r1, and gives back r2.
fn execute(code: &str, operands: &[[u32; 2]]) -> Vec<u32> {
    const RESULTS: usize = 128;
    const CODE: usize = 256;
    let program = assemble(&format!(
        "shl r0, elem_num, 3
         nop
         mov tmu0_s, r0
         add tmu0_s, r0, 4
         ldtmu0
         mov ra0, r4; mov r0, r4; ldtmu0
         mov r1, r4
         {code}
         ldi vw_setup, 0x1a00      # row 0
         mov vpm, r2
         ldi vw_setup, 0x80904000  # store that row
         ldi vw_addr, {RESULTS}
         read vw_wait
         thrend
         nop
         nop"
    ))
    .unwrap();
    let mut results = Vec::new();
    for lanes in operands.chunks(LANES) {
        let mut image: Vec<u8> =
            lanes.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect();
        image.resize(CODE, 0);
        image.extend(program.iter().flat_map(|word| word.to_le_bytes()));
        run_image(&mut image, &[Start { code: CODE as u32, uniforms: 0 }], Options::default())
            .unwrap_or_else(|error| panic!("{code}: {error}"));
        results.extend(
            image[RESULTS..].as_chunks().0[..lanes.len()]
                .iter()
                .map(|bytes| u32::from_le_bytes(*bytes)),
        );
    }
    results
}

fn on_add_alu(op: AddOp, suffix: &str, destination: &str) -> String {
    let info = op.info();
    // `mnop` takes the mul ALU, so that an operation which both ALUs have runs on the other.
    format!(
        "{}{suffix} {destination}, r0{}; mnop",
        info.mnemonic,
        if info.unary { "" } else { ", r1" }
    )
}

fn add_op(name: &str) -> Option<AddOp> {
    AddOp::ALL.iter().copied().find(|op| op.info().mnemonic == name)
}

fn rows(folder: &Path, name: &str) -> Vec<Row> {
    let text = std::fs::read_to_string(folder.join(name))
        .unwrap_or_else(|error| panic!("{name}: {error}"));
    text.lines().skip(1).map(|line| line.split(',').map(String::from).collect()).collect()
}

fn operands(row: &Row) -> [u32; 2] {
    [word(&row[1]), word(&row[2])]
}

fn word(text: &str) -> u32 {
    u32::from_str_radix(text, 16).expect("a hexadecimal word")
}
