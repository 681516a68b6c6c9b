//! Gives a launch the log that its kernel prints to, and writes out what the items left there.

use std::io::{self, Write};

use vc4_core::binary::{LOG_BYTES, LOG_RECORD_BYTES, Print, Stream};

use super::Launch;
use crate::Result;
use crate::gpu::{Allocation, Gpu};

const WORD_BYTES: u32 = size_of::<u32>() as u32;

impl Launch<'_> {
    /// Does the launch's work, and then prints, also if the work has failed.
    pub(super) fn printing(
        &self,
        gpu: &Gpu,
        work: impl FnOnce(&Launch<'_>) -> Result<()>,
    ) -> Result<()> {
        if self.kernel.prints.is_empty() {
            return work(self);
        }
        let log = gpu.allocate(LOG_BYTES as usize)?;
        let outcome = work(&Launch { log: Some(&log), args: self.args.clone(), ..*self });
        // Where the log is spoilt, so are the outputs, and those tell the caller.
        let printed = self.print(&log).or_else(|error| error.spoilage().map(drop).ok_or(error));
        outcome.and(printed)
    }

    fn print(&self, log: &Allocation) -> Result<()> {
        let mut wanted = 0u32;
        log.read(0, bytemuck::bytes_of_mut(&mut wanted))?;
        let mut words = vec![0u32; (wanted.min(LOG_RECORD_BYTES) / WORD_BYTES) as usize];
        log.read(WORD_BYTES, bytemuck::cast_slice_mut(&mut words))?;
        let mut records = records(&words, &self.kernel.prints);
        records.sort_by_key(|record| record.item);
        for Record { print, words, .. } in records {
            let text = print.format.render(words);
            match print.stream {
                // Only these macros write where `cargo test` captures the text.
                Stream::Print => print!("{text}"),
                Stream::Eprint => eprint!("{text}"),
                // They panic if the reader has gone, which no C program expects.
                Stream::Printf => drop(io::stdout().write_all(text.as_bytes())),
            }
        }
        let _ = io::stdout().flush();
        if wanted > LOG_RECORD_BYTES {
            let (name, room) = (&self.kernel.signature.name, LOG_RECORD_BYTES >> 20);
            eprintln!(
                "kernel `{name}`: some of what it printed is lost, because a launch has only \
                 {room} MiB for that; print from fewer items"
            );
        }
        Ok(())
    }
}

struct Record<'a> {
    item: u32,
    print: &'a Print,
    words: &'a [u32],
}

/// Those before the first that was not written.
fn records<'a>(mut rest: &'a [u32], prints: &'a [Print]) -> Vec<Record<'a>> {
    let next = || {
        let (&[tag, item], after) = rest.split_first_chunk()?;
        let print = prints.get(tag.checked_sub(1)? as usize)?;
        let (words, after) = after.split_at_checked(print.format.words())?;
        rest = after;
        Some(Record { item, print, words })
    };
    std::iter::from_fn(next).collect()
}
