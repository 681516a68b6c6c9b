//! Finds out whether a launch failed one of its checks, and sees that the caller hears of it.

use vc4_core::binary::{Evaluated, Format, RecordWord, Reporting, Verdicts};

use super::{Chosen, Launch, damaged};
use crate::driver::Mapping;
use crate::gpu::usage::Spoilage;
use crate::gpu::{Allocation, Gpu, HostAccess, Region};
use crate::range::Grid;
use crate::{Error, ErrorKind, Result};

const WORD_BYTES: usize = size_of::<u32>();

/// A launch's verdicts, with all that it takes to put one into words after the launch has returned.
struct Docket {
    mapping: Mapping,
    records: usize,
    words: usize,
    names_items: bool,
    grid: Grid,
    /// For each way to fail: where it is, its message, and what fills that.
    failures: Vec<(String, Format, Vec<Word>)>,
}

enum Word {
    Known(u32),
    Field(usize),
}

/// The first item that failed, and what it has to say.
type Verdict = (u32, String);

impl Docket {
    fn open(
        gpu: &Gpu,
        &Launch { kernel, grid, .. }: &Launch<'_>,
        verdicts: &Verdicts,
        values: &Evaluated,
    ) -> Result<(Self, Allocation)> {
        let (records, words) = (values.word(verdicts.records) as usize, verdicts.words() as usize);
        let memory = gpu.allocate(records.saturating_mul(words * WORD_BYTES))?;
        let mut failures = Vec::with_capacity(verdicts.failures.len());
        for failure in &verdicts.failures {
            let check = kernel.checks.get(failure.check as usize);
            let check = check.ok_or_else(|| damaged("reports a check that the kernel lacks"))?;
            let place = kernel.location(check.span).map(|place| format!("{place}: "));
            let operands = failure.operands.iter().map(|operand| match *operand {
                RecordWord::Launch(expr) => Word::Known(values.word(expr)),
                RecordWord::Field(field) => Word::Field(field.into()),
            });
            failures.push((place.unwrap_or_default(), check.message.clone(), operands.collect()));
        }
        let mapping = memory.acquire(HostAccess::Read, 0..0)?.clone();
        let names_items = verdicts.names_items;
        Ok((Self { mapping, records, words, names_items, grid, failures }, memory))
    }

    /// Needs the GPU to be done with the verdicts.
    fn read(&self) -> Option<Verdict> {
        let row = |word: usize| {
            let mut row = vec![0u32; self.records];
            self.mapping.read_words(word * self.records, &mut row);
            row
        };
        let (tags, kinds) = (row(0), self.failures.len().max(1) as u32);
        tags.iter().find(|&&tag| tag != 0)?;
        let rows: Vec<_> = (0..self.words).map(row).collect();
        let item = |record: usize| match self.names_items {
            true => !rows[self.words - 1][record],
            false => ((tags[record] - 1) / kinds).wrapping_mul(self.records as u32) + record as u32,
        };
        let record = (0..self.records).filter(|&it| tags[it] != 0).min_by_key(|&it| item(it))?;
        let (place, message, operands) =
            self.failures.get(((tags[record] - 1) % kinds) as usize)?;
        let word = |it: &Word| match *it {
            Word::Known(word) => word,
            Word::Field(field) => rows[field][record],
        };
        let message = message.render(&operands.iter().map(word).collect::<Vec<_>>());
        Some((item(record), format!("{place}{message} (item {})", self.grid.name(item(record)))))
    }
}

/// What the outputs held before a launch that is sure to fail, and must leave them as they were.
pub(super) struct Saved<'a>(Vec<(Region<'a>, Vec<u8>)>);

impl<'a> Saved<'a> {
    /// Empty unless the launch `is_doomed`. Spoilt outputs are left out.
    pub fn of(outputs: &[Region<'a>], is_doomed: bool) -> Self {
        let save = |&output: &Region<'a>| {
            let mut bytes = vec![0; output.bytes as usize];
            output.allocation.read(output.offset, &mut bytes).ok().map(|()| (output, bytes))
        };
        Self(outputs.iter().filter(|_| is_doomed).filter_map(save).collect())
    }

    pub fn restore(self) -> Result<()> {
        self.0.iter().try_for_each(|(output, bytes)| output.allocation.write(output.offset, bytes))
    }
}

impl Launch<'_> {
    /// Runs a plan, and passes on its verdict. `run` gets a callback for each time that the GPU is
    /// idle, if it will write over the verdicts afterwards.
    pub(super) fn judged<Plan>(
        &self,
        gpu: &Gpu,
        chosen: &Chosen<'_, Plan>,
        run: impl FnOnce(&Launch<'_>, &mut dyn FnMut()) -> Result<()>,
    ) -> Result<()> {
        let Some(verdicts) = chosen.verdicts else { return run(self, &mut || {}) };
        let (docket, memory) = Docket::open(gpu, self, verdicts, &chosen.values)?;
        let outputs = self.outputs();
        let saved = Saved::of(&outputs, verdicts.reporting == Reporting::Foreseen);
        let mut seen = Vec::new();
        let launch = Launch { verdicts: Some(&memory), args: self.args.clone(), ..*self };
        let outcome = run(&launch, &mut || seen.extend(docket.read()));
        let first = move || Some(seen.into_iter().chain(docket.read()).min()?.1);
        match &outcome {
            Ok(()) if verdicts.reporting == Reporting::Deferred => {
                let name = self.kernel.signature.name.clone();
                let failed =
                    move |message| Spoilage::Failed(format!("kernel `{name}`: {message}").into());
                gpu.when_finished(self.ledger, &outputs, Box::new(|| first().map(failed)));
                return Ok(());
            }
            Ok(()) => {
                gpu.wait(self.ledger.last_seqno())?;
                self.ledger.outcome()?;
            }
            // A failed check is the likely cause of a loop that would not end.
            Err(error) if error.kind() == ErrorKind::KernelFailed => {
                gpu.wait(self.ledger.last_seqno())?
            }
            Err(_) => return outcome,
        }
        let Some(message) = first().filter(|_| outcome.is_ok() || verdicts.names_items) else {
            return outcome;
        };
        saved.restore()?;
        Err(Error::new(ErrorKind::KernelFailed, message))
    }
}
