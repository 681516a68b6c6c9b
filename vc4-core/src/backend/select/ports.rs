//! Selects what reaches beyond one lane's ALUs: other lanes, the TMUs and the peripherals.

use rustc_hash::FxHashMap;

use super::{Selector, Template};
use crate::backend::machine::{Class, Dest, Opcode, Operand, Role, StreamWord, Word};
use crate::ir::{Lane, Node, Op, ReadPort, Value, WritePort};
use crate::isa::{AddOp, LANES, ReadAddress, Rotation, Signal, Space, WriteAddress};

const TMUS: [(WriteAddress, Signal); 2] =
    [(WriteAddress::TMU0_S, Signal::LoadTmu0), (WriteAddress::TMU1_S, Signal::LoadTmu1)];

#[derive(Default)]
pub(super) struct Fetches {
    /// One TMU is enough for a few fetches, and keeps their lines in one cache.
    use_both_tmus: bool,
    issued: usize,
    /// Linux remembers a clamp until the block ends. The key is the offset and its limit, if it has one yet.
    clamps: FxHashMap<(Value, Option<Value>), Operand>,
}

impl Selector<'_> {
    /// Looks over the run that starts with these nodes.
    pub(super) fn plan_fetches(&mut self, nodes: &[Node]) {
        let run = nodes
            .iter()
            .map_while(|node| if let Node::Inst(value) = node { Some(*value) } else { None });
        let is_fetch = |value: &Value| {
            matches!(self.function[*value].op, Op::Fetch | Op::OrderedFetch | Op::ClampedFetch(_))
        };
        let mut fetches: Vec<_> = run.filter(is_fetch).collect();
        if self.style.stream_loads {
            self.plan_stretches(&fetches);
            fetches.retain(|&fetch| !self.run.stretches.contains(fetch));
        }
        self.run.fetches.use_both_tmus = fetches.len() > self.program.flavour.tmu_depth();
    }

    pub(super) fn lane_or_port(&mut self, value: Value, op: Op) -> Operand {
        match op {
            Op::Lane(lane) => self.lane(value, lane),
            Op::Fetch if self.run.stretches.contains(value) => self.stream_up_to(value),
            Op::Fetch | Op::OrderedFetch => {
                let address = self.template(self.arg(value, 0));
                self.fetch(address, if op == Op::Fetch { Role::Plain } else { Role::Fenced })
            }
            Op::ClampedFetch(source) => self.clamped_fetch(value, source),
            Op::Read(port) => self.read(port),
            Op::Write(port) => {
                self.write(value, port);
                Operand::None
            }
            Op::SemaphoreUp(number) | Op::SemaphoreDown(number) => {
                let opcode = Opcode::Semaphore { number, up: matches!(op, Op::SemaphoreUp(_)) };
                self.emit(Template(opcode, [Operand::None; 2]), Dest::None);
                Operand::None
            }
            _ => {
                self.unsupported = Some(op);
                Operand::bits(0)
            }
        }
    }

    fn lane(&mut self, value: Value, lane: Lane) -> Operand {
        let (a, b) = (Some(Space::A), Some(Space::B));
        match lane {
            Lane::Index => Operand::Port(a, ReadAddress::ELEMENT_NUMBER),

            Lane::PixelX => Operand::Port(a, ReadAddress::PIXEL_COORD),
            Lane::PixelY => Operand::Port(b, ReadAddress::PIXEL_COORD),
            Lane::Coverage => Operand::Port(a, ReadAddress::PIXEL_FLAGS),
            Lane::Unit => Operand::bits(0),
            Lane::Segment => Operand::bits(u32::MAX),
            Lane::Coordinate => {
                let source = self.operand(self.arg(value, 0));
                self.emit_to_reg(Template::mov(source))
            }
            Lane::First => {
                let r5 = self.broadcast(self.arg(value, 0));
                self.emit_to_reg(Template::mov(r5))
            }
            Lane::FromQuad => {
                let (source, r5) = (self.operand(self.arg(value, 0)), self.program.r5);
                let template = match self.word(self.arg(value, 1)).unwrap_or(0) as u8 {
                    0 => Template::mov(source),
                    lane => Template(
                        Opcode::Rotate(Rotation::By(LANES as u8 - lane)),
                        [source, Operand::None],
                    ),
                };
                self.emit(template, Dest::Quads(r5));
                self.emit_to_reg(Template::mov(Operand::Reg(r5)))
            }
            Lane::Any => {
                let mut votes = self.operand(self.arg(value, 0));
                for step in 0..LANES.ilog2() {
                    let others = self.rotate(votes, Rotation::By(1 << step), Operand::None);
                    votes = self.emit_to_reg(Template(Opcode::Add(AddOp::Or), [votes, others]));
                }
                votes
            }
            Lane::Rotate => {
                let (source, count) = (self.operand(self.arg(value, 0)), self.arg(value, 1));
                match self.word(count).map(|count| count as usize % LANES) {
                    Some(0) => self.emit_to_reg(Template::mov(source)),
                    Some(count) => self.rotate(source, Rotation::By(count as u8), Operand::None),
                    None => {
                        let r5 = self.broadcast(count);
                        self.rotate(source, Rotation::ByR5, r5)
                    }
                }
            }
        }
    }

    fn broadcast(&mut self, value: Value) -> Operand {
        let (template, r5) = (self.template(value), self.program.r5);
        self.emit(template, Dest::Reg(r5));
        Operand::Reg(r5)
    }

    fn rotate(&mut self, source: Operand, rotation: Rotation, count: Operand) -> Operand {
        self.emit_to_reg(Template(Opcode::Rotate(rotation), [source, count]))
    }

    fn collect(&mut self, signal: Signal, role: Role) -> Operand {
        let r4 = self.program.classes.push(Some(Class::R4));
        self.emit(Template(Opcode::Collect(signal), [Operand::None; 2]), Dest::Reg(r4)).role = role;
        self.emit_to_reg(Template::mov(Operand::Reg(r4)))
    }

    fn fetch(&mut self, address: Template, role: Role) -> Operand {
        let fetches = &mut self.run.fetches;
        let (port, signal) =
            TMUS[if fetches.use_both_tmus { fetches.issued % TMUS.len() } else { 0 }];
        fetches.issued += 1;
        if self.program.flavour.is_threaded() {
            // The thread switch that will come here destroys the flags.
            (self.run.flags, self.run.flags_free_from) = (None, self.run.insts.len());
        }
        self.emit(address, Dest::Port(None, port)).role = role;
        self.collect(signal, role)
    }

    fn clamped_fetch(&mut self, value: Value, source: u16) -> Operand {
        let [offset, limit, base] = [0, 1, 2].map(|index| self.arg(value, index));
        let [limit_word, base_word] = [limit, base].map(|value| match self.function[value].op {
            Op::Launch(expr) => Word::Launch(expr),
            Op::Constant(bits) => Word::Bits(bits as u32),
            _ => {
                self.unsupported = Some(Op::ClampedFetch(source));
                Word::Bits(0)
            }
        });
        let floored = self.clamp((offset, None), |this| {
            Template(Opcode::Add(AddOp::Max), [this.operand(offset), Operand::bits(0)])
        });
        let clamped = self.clamp((offset, Some(limit)), |_| {
            Template(
                Opcode::Add(AddOp::Min),
                [floored, Operand::Uniform(StreamWord::Value(limit_word))],
            )
        });
        let base = Operand::Uniform(StreamWord::LoadBase(source, base_word));
        self.fetch(Template(Opcode::Add(AddOp::Add), [clamped, base]), Role::Validated)
    }

    fn clamp(
        &mut self,
        key: (Value, Option<Value>),
        make: impl FnOnce(&mut Self) -> Template,
    ) -> Operand {
        if let Some(&known) = self.run.fetches.clamps.get(&key).filter(|_| self.style.shares_clamps)
        {
            return known;
        }
        let (template, reg) = (make(self), self.new_reg());
        self.emit(template, Dest::Reg(reg)).role = Role::Validated;
        self.run.fetches.clamps.insert(key, Operand::Reg(reg));
        Operand::Reg(reg)
    }

    fn read(&mut self, port: ReadPort) -> Operand {
        let awaited = match port {
            ReadPort::TileColour => return self.collect(Signal::LoadColor, Role::Plain),
            ReadPort::Vpm => {
                return self.emit_to_reg(Template::mov(Operand::Port(None, ReadAddress::VPM)));
            }
            ReadPort::LoadWait => Operand::Port(Some(Space::A), ReadAddress::DMA_WAIT),
            ReadPort::StoreWait => Operand::Port(Some(Space::B), ReadAddress::DMA_WAIT),
            ReadPort::AcquireMutex => Operand::Port(None, ReadAddress::MUTEX),
        };
        self.emit(Template::mov(awaited), Dest::None);
        Operand::None
    }

    fn write(&mut self, value: Value, port: WritePort) {
        let dest = match port {
            WritePort::Vpm => Dest::Port(None, WriteAddress::VPM),
            WritePort::ReadSetup => Dest::Port(Some(Space::A), WriteAddress::VPM_SETUP),
            WritePort::WriteSetup => Dest::Port(Some(Space::B), WriteAddress::VPM_SETUP),
            WritePort::LoadAddress => Dest::Port(Some(Space::A), WriteAddress::DMA_ADDRESS),
            WritePort::StoreAddress => Dest::Port(Some(Space::B), WriteAddress::DMA_ADDRESS),
            WritePort::TileColour => Dest::Port(None, WriteAddress::TLB_COLOR_ALL),
            WritePort::TileSample => Dest::Port(None, WriteAddress::TLB_COLOR_MS),
            WritePort::ReleaseMutex => Dest::Port(None, WriteAddress::MUTEX),
            WritePort::HostInterrupt => Dest::Port(None, WriteAddress::HOST_INTERRUPT),
        };
        let args = &self.function[value].args;
        // The host interrupt needs a value that is not zero; the mutex takes any.
        let template = if args.is_empty() {
            Template::mov(Operand::bits(1))
        } else {
            self.template(self.arg(value, 0))
        };
        match args.get(1) {
            Some(&mask) if self.word(mask) != Some(1) => {
                self.emit_guarded(template, dest, mask, true)
            }
            _ => _ = self.emit(template, dest),
        }
    }
}
