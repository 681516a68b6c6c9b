//! Printing, as ordinary code that appends a record to the launch's log.

use super::ScalarOp::{Add, Bitcast, ULe};
use super::words::{WORD_BYTES, to_word};
use super::{Access, AtomicOp, Builder, Function, Id, Region, RegionKind, Scalar, Type, Value};
use crate::interface::{LOG_RECORD_BYTES, Print};

impl Function {
    /// The region of its log, and what the records there stand for.
    pub fn log(&self) -> Option<(Region, &[Print])> {
        self.regions.iter().find_map(|(region, data)| match &data.kind {
            RegionKind::Log(prints) => Some((region, &prints[..])),
            _ => None,
        })
    }

    pub fn is_log(&self, region: Region) -> bool {
        matches!(self.regions[region].kind, RegionKind::Log(_))
    }
}

impl Builder {
    /// What a scalar gives to fill its place in a message. A float stays one, since asking for its
    /// bits would change how it is computed.
    pub fn message_words(&mut self, value: Value) -> Vec<Value> {
        match self.ty(value) {
            Type::BOOL => vec![to_word(self, value)],
            Type::I64 => {
                let halves = self.inst(Bitcast, Type::vector(Scalar::I32, 2), &[value]);
                vec![self.extract(halves, 0), self.extract(halves, 1)]
            }
            _ => vec![value],
        }
    }

    /// For the graph form. Each word is an `i32` or an `f32`. Gives whether the log had room.
    pub fn print(&mut self, print: Print, words: &[Value]) -> Value {
        let known = self.function.log().map(|(region, _)| region);
        let log = known.unwrap_or_else(|| self.region("log", RegionKind::Log(Vec::new())));
        let RegionKind::Log(prints) = &mut self.function.regions[log].kind else {
            unreachable!("it was found or made as one")
        };
        prints.push(print);
        let tag = prints.len() as i32;
        let record = [&[self.int(tag), self.linear_id(Id::Global)], words].concat();

        let (counter, bytes) =
            (self.address(log), self.int(record.len() as i32 * WORD_BYTES as i32));
        let start = self.atomic(AtomicOp::Add, &[counter, bytes]);
        let end = self.add(start, bytes);
        let fits = self.op_with(ULe, end, LOG_RECORD_BYTES.into());
        let [writing, full, done] = [(); 3].map(|()| self.new_block());
        self.branch(fits, writing, full);

        self.switch_to(writing);
        for (place, &word) in (1..).zip(&record) {
            let offset = self.op_with(Add, start, place * i64::from(WORD_BYTES));
            let pointer = self.pointer_add(counter, offset);
            self.store(Access::Full, pointer, word);
        }
        self.jump(done);

        // This keeps the counter from wrapping round.
        self.switch_to(full);
        let overfull = self.int((LOG_RECORD_BYTES + WORD_BYTES) as i32);
        self.atomic(AtomicOp::UMin, &[counter, overfull]);
        self.jump(done);
        self.switch_to(done);
        fits
    }
}
