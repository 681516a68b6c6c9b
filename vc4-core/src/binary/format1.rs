//! Format 1, as release 0.1.0 wrote it, and its upgrade to today's types.
//!
//! The types here are frozen. They share only numbers, text and tagged scalars with today's.

use super::wire::{Malformed, Wire, wire_enum, wire_struct};
use super::{self as now, Axis, Expr, ExprTable, Scalar, ScalarOp, drm, firmware};

/// Declares a struct whose fields are stored in the order given.
macro_rules! frozen {
    ($($name:ident $(<$parameter:ident>)? { $($field:ident: $ty:ty),* $(,)? })*) => {$(
        struct $name $(<$parameter>)? { $($field: $ty),* }
        wire_struct!($name $(<$parameter>)? { $($field),* });
    )*};
}

frozen! {
    Kernel {
        name: String,
        params: Vec<Param>,
        group_size: Option<[u32; 3]>,
        checks: Vec<(String, u32)>,
        locations: Vec<Location>,
        drm: Support<DrmPlan>,
        firmware: Support<FirmwarePlan>,
    }
    Param { name: String, type_name: String, size: u32, kind: now::ParamKind }
    Location { span: u32, file: String, line: u32, column: u32 }
    Requirement { condition: Expr, message: String, span: u32 }
    Code { words: Vec<u64>, uniforms: Vec<Uniform>, loads: Vec<u16>, spans: Vec<u32> }
    DrmPlan { memories: Vec<Memory>, passes: Vec<Pass>, scatter: Option<Scatter> }
    Shader { code: Code, sources: Vec<u16>, cost: Expr, writes_every_pixel: bool }
    Pass { shader: Shader, output: u16, map: StoreMap, fills_cells: bool }
    StoreMap { unit: u8, cell: u32, origin: Expr, levels: Vec<Level>, sorted_at_launch: bool, runs: Expr }
    Level { pitch: Expr, count: Expr, backwards: bool, shifts: bool }
    Scatter { shader: Shader, map: StoreMap, channels: Vec<Vec<HostStore>>, tagged: bool, rounds: Option<u32> }
    HostStore {
        memory: u16,
        offset: Expr,
        bytes: u8,
        value: Operand,
        combiner: Option<ScalarOp>,
        expected: Option<Operand>,
    }
    FirmwarePlan {
        code: Code,
        constants: Vec<u8>,
        chunks: Expr,
        staging_rows: u32,
        resident_rows: Expr,
        scratch_bytes: Expr,
        fresh_bytes: Expr,
        own_slots: Expr,
        shared_slots: Expr,
        metered: bool,
    }
}

enum Support<Plan> {
    NotBuilt,
    Refused { reason: String, span: u32 },
    Built { nodes: Vec<Node>, requirements: Vec<Requirement>, variants: Vec<(Expr, Plan)> },
}

enum Node {
    Constant { ty: Scalar, bits: u64 },
    Input(Input),
    Op { op: ScalarOp, ty: Scalar, args: Vec<Expr> },
    Within { constant: Expr, terms: Vec<(Expr, Expr)>, low: Expr, high: Expr },
}

enum Input {
    Argument(u16, u16),
    Length(u16),
    GlobalSize(Axis),
    GroupSize(Axis),
    GlobalOffset(Axis),
    Dimensions,
    Target(u16, u16),
    Misalignment(u16),
}

enum Uniform {
    Value(Expr),
    StreamAddress,
}

enum Memory {
    Param(u16),
    Constant(Vec<u8>),
    Scratch(Expr),
    Records,
}

enum Operand {
    Field(u8),
    Launch(Expr),
}

wire_enum!(Support<Plan> {
    0 => NotBuilt,
    1 => Refused { reason, span },
    2 => Built { nodes, requirements, variants },
});
wire_enum!(Node {
    0 => Constant { ty, bits },
    1 => Input(input),
    2 => Op { op, ty, args },
    3 => Within { constant, terms, low, high },
});
wire_enum!(Input {
    0 => Argument(param, word),
    1 => Length(param),
    2 => GlobalSize(axis),
    3 => GroupSize(axis),
    4 => GlobalOffset(axis),
    5 => Dimensions,
    6 => Target(kind, index),
    7 => Misalignment(param),
});
wire_enum!(Uniform { 0 => Value(expr), 1 => StreamAddress });
wire_enum!(Memory { 0 => Param(param), 1 => Constant(bytes), 2 => Scratch(bytes), 3 => Records });
wire_enum!(Operand { 0 => Field(field), 1 => Launch(expr) });

/// Reads the kernels of a format-1 binary.
pub fn upgrade(input: &mut &[u8]) -> Result<Vec<now::Kernel>, Malformed> {
    Vec::<Kernel>::read(input)?.into_iter().map(kernel).collect()
}

fn kernel(old: Kernel) -> Result<now::Kernel, Malformed> {
    // The verdicts of the checks were one more argument than the signature had.
    let verdicts = old.params.len() as u16;
    let checks = old.checks.len() as u32;
    let param = |Param { name, type_name, size, kind }| now::Param { name, type_name, size, kind };
    let location =
        |Location { span, file, line, column }| (span, now::Location { file, line, column });
    let params = old.params.into_iter().map(param).collect();
    let address = firmware::Given::Buffer.input(verdicts);
    Ok(now::Kernel {
        signature: now::Signature { name: old.name, params, group_size: old.group_size },
        checks: old
            .checks
            .into_iter()
            .map(|(message, span)| now::Check { message: now::Format::text(message), span })
            .collect(),
        prints: Vec::new(),
        overwrites: Vec::new(),
        locations: old.locations.into_iter().map(location).collect(),
        drm: support(old.drm, (verdicts, checks), None, |plan| drm_plan(plan, verdicts))?,
        firmware: support(old.firmware, (verdicts, checks), Some(address), firmware_plan)?,
        cpu: now::Support::NotBuilt,
    })
}

/// `address` is the input that stood for the verdicts' bus address.
fn support<Old: Wire, New>(
    mut old: Support<Old>,
    (verdicts, checks): (u16, u32),
    address: Option<now::Input>,
    plan: impl Fn(Old) -> New,
) -> Result<now::Support<New>, Malformed> {
    // The verdicts' length is 4 * x * y * z. All but its last product go in front of the old
    // nodes, and then comes the number of items.
    let product = |a, b| now::ExprNode::Op {
        op: ScalarOp::Mul,
        ty: Scalar::I32,
        args: vec![Expr(a), Expr(b)],
    };
    let sizes = Axis::ALL.iter().map(|&axis| now::ExprNode::Input(now::Input::GlobalSize(axis)));
    let four = now::ExprNode::Constant { ty: Scalar::I32, bits: 4 };
    let mut table: Vec<_> =
        sizes.chain([four, product(0, 1), product(2, 3), product(4, 2)]).collect();
    old.for_each_expr(&mut |expr| expr.0 = expr.0.saturating_add(table.len() as u32));
    let (nodes, requirements, variants) = match old {
        Support::NotBuilt => return Ok(now::Support::NotBuilt),
        Support::Refused { reason, span } => return Ok(now::Support::Refused { reason, span }),
        Support::Built { nodes, requirements, variants } => (nodes, requirements, variants),
    };
    table.extend(nodes.into_iter().map(|old| match node(old) {
        now::ExprNode::Input(now::Input::Length { param }) if param == verdicts => product(4, 5),
        now::ExprNode::Input(now::Input::Misalignment { param }) if param == verdicts => {
            now::ExprNode::Constant { ty: Scalar::I32, bits: 0 }
        }
        now::ExprNode::Input(input) if Some(input) == address => {
            now::ExprNode::Input(firmware::Given::Verdicts.input(0))
        }
        other => other,
    }));
    let requirement =
        |Requirement { condition, message, span }| now::Requirement { condition, message, span };
    // Each item had a record of one word.
    let verdicts = (checks > 0).then(|| now::Verdicts {
        records: Expr(6),
        names_items: false,
        failures: (0..checks).map(|check| now::FailedCheck { check, operands: vec![] }).collect(),
        reporting: now::Reporting::Immediate,
    });
    let variant = |(condition, old)| now::Variant {
        condition,
        plan: plan(old),
        verdicts: verdicts.clone(),
        choices: Vec::new(),
    };
    Ok(now::Support::Built {
        expressions: ExprTable::new(table).ok_or(Malformed)?,
        requirements: requirements.into_iter().map(requirement).collect(),
        variants: variants.into_iter().map(variant).collect(),
    })
}

fn node(old: Node) -> now::ExprNode {
    match old {
        Node::Constant { ty, bits } => now::ExprNode::Constant { ty, bits },
        Node::Op { op, ty, args } => now::ExprNode::Op { op, ty, args },
        Node::Within { constant, terms, low, high } => {
            now::ExprNode::Within { sweep: now::Sweep { constant, terms }, low, high }
        }
        Node::Input(input) => now::ExprNode::Input(match input {
            Input::Argument(param, word) => now::Input::Argument { param, word },
            Input::Length(param) => now::Input::Length { param },
            Input::GlobalSize(axis) => now::Input::GlobalSize(axis),
            Input::GroupSize(axis) => now::Input::GroupSize(axis),
            Input::GlobalOffset(axis) => now::Input::GlobalOffset(axis),
            Input::Dimensions => now::Input::Dimensions,
            Input::Target(kind, index) => now::Input::Target { kind, index },
            Input::Misalignment(param) => now::Input::Misalignment { param },
        }),
    }
}

fn code(Code { words, uniforms, loads, spans }: Code) -> now::Code {
    let uniform = |old| match old {
        Uniform::Value(expr) => now::Uniform::Value(expr),
        Uniform::StreamAddress => now::Uniform::StreamAddress,
    };
    now::Code { words, uniforms: uniforms.into_iter().map(uniform).collect(), loads, spans }
}

fn firmware_plan(old: FirmwarePlan) -> firmware::Plan {
    // Its code may write a TMU sooner than the chip allows.
    let mut code = code(old.code);
    code.delay_first_tmu_write();
    firmware::Plan {
        code,
        constants: old.constants,
        chunks: old.chunks,
        staging_rows: old.staging_rows,
        resident_rows: old.resident_rows,
        scratch_bytes: old.scratch_bytes,
        fresh_bytes: old.fresh_bytes,
        own_slots: old.own_slots,
        shared_slots: old.shared_slots,
        metered: old.metered,
    }
}

fn drm_plan(old: DrmPlan, verdicts: u16) -> drm::Plan {
    let memory = |old| match old {
        Memory::Param(param) if param == verdicts => drm::Backing::Verdicts,
        Memory::Param(param) => drm::Backing::Param(param),
        Memory::Constant(bytes) => drm::Backing::Constant(bytes),
        Memory::Scratch(bytes) => drm::Backing::Scratch { bytes },
        Memory::Records => drm::Backing::Records,
    };
    let pass = |old: Pass| {
        let (shader, output) = (shader(old.shader), drm::MemoryId(old.output));
        drm::Step::Pass(drm::DrawnPass {
            shader,
            output,
            map: map(old.map),
            fills_cells: old.fills_cells,
        })
    };
    let steps = old.passes.into_iter().map(pass).chain(old.scatter.map(scatter)).collect();
    drm::Plan { memories: old.memories.into_iter().map(memory).collect(), steps }
}

fn shader(old: Shader) -> drm::Shader {
    let sources = old.sources.into_iter().map(drm::MemoryId).collect();
    let Shader { cost, writes_every_pixel, .. } = old;
    drm::Shader { code: code(old.code), sources, cost, metered: false, writes_every_pixel }
}

fn map(StoreMap { unit, cell, origin, levels, sorted_at_launch, runs }: StoreMap) -> drm::StoreMap {
    let level = |Level { pitch, count, backwards, shifts }| drm::MapLevel {
        pitch,
        count,
        backwards,
        shifts,
    };
    let levels = levels.into_iter().map(level).collect();
    drm::StoreMap { unit, cell, origin, levels, sorted_at_launch, runs }
}

fn scatter(old: Scatter) -> drm::Step {
    let word = |old| match old {
        Operand::Field(field) => drm::RecordWord::Field(field),
        Operand::Launch(expr) => drm::RecordWord::Launch(expr),
    };
    let store = |HostStore { memory, offset, bytes, value, combiner, expected }| drm::HostStore {
        memory: drm::MemoryId(memory),
        offset,
        bytes,
        value: word(value),
        combiner,
        expected: expected.map(word),
    };
    let channel = |stores: Vec<HostStore>| stores.into_iter().map(store).collect();
    drm::Step::Scatter(drm::Scatter {
        shader: shader(old.shader),
        map: map(old.map),
        channels: old.channels.into_iter().map(channel).collect(),
        tagged: old.tagged,
        rounds: old.rounds,
    })
}
