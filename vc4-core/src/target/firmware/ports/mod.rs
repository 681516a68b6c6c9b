//! Turns the accesses that a TMU cannot serve into VPM and DMA traffic.
//!
//! What such an access costs depends on its mask, which exists only in the lanes form. So the
//! program is built with a [`Request`] in its place, `lower_masks` gives each request a mask, and
//! [`lower_requests`] expands them.
//!
//! Needs: the lanes form. Leaves: no access but fetches and ports.

mod atomics;
mod gather;
pub mod interleave;
mod private;
mod scatter;
mod tally;
mod vpm;
mod whole;

pub use self::atomics::Table;
pub use self::tally::Tally;
pub use self::vpm::{Home, MAX_GAP, Orientation, Vpm};
pub use self::whole::{Extent, Rectangle, balanced};
use super::emit::Emit;
use crate::analysis::uniformity::Uniformity;
use crate::ir::ScalarOp::{Add, SMax, SMin, ULt};
use crate::ir::words::{extract, last_offset, offset_limit};
use crate::ir::{Access, AtomicOp, Builder, Expr, Function, Op, Rewrite, Rewriter, Type, Value};
use crate::lower::variables::lower_variables;

/// A region, as the program sees it.
#[derive(Clone, Copy, Debug)]
pub struct Storage {
    pub home: Home,
    pub length: Expr,
    /// How far past a word boundary it starts.
    pub misalignment: Expr,
    /// How many rows a program sets aside for it. What the whole launch shares takes none.
    pub rows: Expr,
    /// For private memory, how many of those each batch has. Each lane has a copy of its own, and
    /// word `k` of every copy makes row `k`.
    pub batch_rows: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Its offset is in bounds. It is `locked` if other QPUs may be updating the words.
    Load {
        access: Access,
        locked: bool,
    },
    /// Elements of this size, side by side. `stride` is a guess at the distance between lanes.
    Store {
        bytes: u32,
        stride: Option<Expr>,
    },
    Atomic {
        op: AtomicOp,
        combine: bool,
        result_used: bool,
        table: Option<Table>,
    },
    /// Adds one to a word of the program's [`Tally`].
    Tally,
    /// Adds that to its buffer.
    MergeTally,
}

/// The requests of one program.
#[derive(Default)]
pub struct Requests(Vec<(Storage, Request)>);

/// Where a request goes.
#[derive(Clone, Copy)]
pub struct Destination {
    pub place: Storage,
    pub offset: Value,
    /// The lanes that take part.
    pub mask: Value,
    /// For private memory, the row at which this batch's copies start. For a store to memory with
    /// versions, the byte at which the current one does.
    pub base: Value,
}

impl Requests {
    pub fn add(
        &mut self,
        b: &mut Builder,
        request: Request,
        target: Destination,
        operands: &[Value],
    ) -> Value {
        let op = Op::Request(self.0.len() as u32);
        self.0.push((target.place, request));
        let args = [&[target.offset, target.mask, target.base], operands].concat();
        b.inst(op, Type::I32, &args)
    }
}

/// `None` if there are no requests.
pub fn lower_requests(function: &Function, requests: &Requests, vpm: Vpm) -> Option<Function> {
    requests.0.first()?;
    let mut rewriter = Rewriter::new(function);
    let has_tally = requests.0.iter().any(|request| matches!(request.1, Request::MergeTally));
    let tally = has_tally.then(|| Tally::new(&mut rewriter.new));
    let mut pass = PortLowering { uniformity: Uniformity::of(function), requests, vpm, tally };
    rewriter.nodes(&mut pass, function.nodes());
    Some(lower_variables(rewriter.new.finish()))
}

struct PortLowering<'a> {
    uniformity: Uniformity,
    requests: &'a Requests,
    vpm: Vpm,
    tally: Option<Tally>,
}

impl Rewrite for PortLowering<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let Op::Request(number) = rewriter.old[value].op else {
            return rewriter.copy_inst(value);
        };
        let (place, request) = self.requests.0[number as usize];
        let uniform = self.uniformity.is_uniform(rewriter.old[value].args[0]);
        let [offset, active, base, ref operands @ .., mask] = rewriter.args(value)[..] else {
            unreachable!("`Requests::add` and `lower_masks` gave it these operands");
        };
        let (b, vpm) = (&mut rewriter.new, self.vpm);
        let mask = match (b.function.constant(active), b.function.constant(mask)) {
            (Some(1), _) => mask,
            (_, Some(1)) => active,
            _ => b.and(active, mask),
        };
        let target = Destination { place, offset, mask, base };
        match request {
            Request::Load { access, locked } => {
                let offset = b.emit(Add, offset, place.misalignment);
                let load = if place.is_private() { private::load } else { gather::load };
                let load =
                    |b: &mut Builder| load(b, vpm, Destination { offset, ..target }, uniform);
                let word = if locked { atomics::with_mutex(b, load) } else { load(b) };
                return extract(b, word, offset, access);
            }
            Request::Store { bytes, stride } => match place.home {
                _ if place.is_private() => {
                    private::store(b, vpm, target, uniform, bytes, operands[0])
                }
                Home::Vpm { .. } => gather::store(b, vpm, target, bytes, operands[0]),
                Home::Ram { address } => {
                    let address = b.emit(Add, base, address);
                    let store =
                        scatter::MaskedStore { vpm, target, address, bytes, stride, uniform };
                    store.emit(b, operands);
                }
            },
            Request::Atomic { op, combine, result_used, table } => {
                let atomic = atomics::Atomic { vpm, op, combine, result_used, uniform };
                return atomic.emit(b, target, table, operands);
            }
            Request::Tally => self.tally.iter().for_each(|tally| tally.count(b, target)),
            Request::MergeTally => self.tally.iter().for_each(|tally| tally.merge(b, vpm, place)),
        }
        b.undefined(Type::I32)
    }
}

impl Storage {
    pub fn is_private(self) -> bool {
        self.batch_rows.is_some()
    }

    /// The nearest offset at which a whole element lies inside.
    pub fn clamp(self, b: &mut Builder, offset: Value, bytes: u32) -> Value {
        let last = last_offset(b.cpu(), self.length, bytes);
        let offset = b.emit(SMax, offset, 0);
        b.emit(SMin, offset, last)
    }

    /// Loads an element that is in bounds through a TMU.
    pub fn fetch(self, b: &mut Builder, fetch: Op, offset: Value, access: Access) -> Value {
        let Home::Ram { address } = self.home else { unreachable!("a TMU cannot read the VPM") };
        let address = b.emit(Add, offset, address);
        let word = b.inst(fetch, Type::I32, &[address]);
        match access {
            Access::Full => word,
            narrow => b.inst(Op::Element(narrow), Type::I32, &[address, word]),
        }
    }

    /// Whether this many bytes from `offset` on lie inside.
    fn contains(self, b: &mut Builder, offset: Value, bytes: u32) -> Value {
        let limit = offset_limit(b.cpu(), self.length, bytes);
        b.emit(ULt, offset, limit)
    }
}
