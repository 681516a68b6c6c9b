//! Tests of the emulator through its three fronts, with programs written in assembly.

mod alu;
mod drm;
mod mailbox;
mod poison;
mod semantics;
mod timing;
mod traps;

use vc4_core::isa::assemble;

use super::{Options, Start, Strictness, run_image};
use crate::driver::{DriverError, DriverResult, Trap};
use crate::stats::Modelled;

/// Where a [`Launch`] finds its input, which holds `3 * index + 1` in each word, and its output.
const INPUT: u32 = 0x1_0000;
const OUTPUT: u32 = 0x2_0000;
const UNIFORMS: u32 = 0x8000;
const IMAGE_BYTES: usize = 0x3_0000;

const END: &str = "nop; thrend | nop | nop";
/// Stores VPM row 0 at [`OUTPUT`], and waits.
const STORE_ROW: &str = "ldi vw_setup, 0x80904000 | ldi vw_addr, 0x20000 | mov -, vw_wait";

/// User programs, each with its number as its first uniform.
struct Launch {
    image: Vec<u8>,
    starts: Vec<Start>,
    options: Options,
}

impl Launch {
    fn new(bodies: &[&str]) -> Self {
        let mut launch =
            Self { image: vec![0; IMAGE_BYTES], starts: Vec::new(), options: Options::default() };
        launch.write(INPUT, (0..0x4000).map(|index| 3 * index + 1));
        let mut code = 0;
        for (number, body) in (0..).zip(bodies) {
            let (words, uniforms) = (words(&format!("{body} | {END}")), UNIFORMS + 64 * number);
            launch.write(code, words.iter().flat_map(|word| [*word as u32, (word >> 32) as u32]));
            launch.write(uniforms, [number]);
            launch.starts.push(Start { code, uniforms });
            code += 8 * words.len() as u32;
        }
        launch
    }

    /// One program, whose r0 is stored at [`OUTPUT`] when `body` is done.
    fn storing_r0(body: &str) -> Self {
        Self::new(&[&format!("{body} | ldi vw_setup, 0x1a00 | mov vpm, r0 | {STORE_ROW}")])
    }

    fn lenient(mut self) -> Self {
        self.options.strictness = Strictness::Unstarred;
        self
    }

    fn seeded(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    fn write(&mut self, address: u32, words: impl IntoIterator<Item = u32>) {
        for (bytes, word) in self.image[address as usize..].as_chunks_mut().0.iter_mut().zip(words)
        {
            *bytes = word.to_le_bytes();
        }
    }

    fn run(&mut self) -> DriverResult<Modelled> {
        run_image(&mut self.image, &self.starts, self.options)
    }

    /// Runs it, and returns the first words at [`OUTPUT`].
    #[track_caller]
    fn output<const N: usize>(mut self) -> [u32; N] {
        self.run().unwrap_or_else(|error| panic!("{error}"));
        let words = self.image[OUTPUT as usize..].as_chunks().0;
        std::array::from_fn(|index| u32::from_le_bytes(words[index]))
    }
}

fn each<const N: usize>(word: impl Fn(u32) -> u32) -> [u32; N] {
    std::array::from_fn(|index| word(index as u32))
}

/// Assembles lines that may also be separated by `|`.
fn words(source: &str) -> Vec<u64> {
    assemble(&source.replace('|', "\n")).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

#[track_caller]
fn trap<T>(result: DriverResult<T>) -> Trap {
    match result {
        Err(DriverError::Trap(trap)) => trap,
        Err(refusal) => panic!("refused, not trapped: {refusal}"),
        Ok(_) => panic!("nothing trapped"),
    }
}
