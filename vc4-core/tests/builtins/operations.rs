//! Each lowered operation gives what `ScalarOp::evaluate` gives, whatever is known of its operands.

use vc4_core::ir::ScalarOp::{self, *};
use vc4_core::ir::{Function, Op, Scalar};
use vc4_core::opt::optimise;
use vc4_core::{builtins::is_legal, compile::Options};

use crate::common::Random;
use crate::harness::{Row, effort, kernel, lowered, run};

#[test]
fn integer_operations_are_exact() {
    let lowered_ops = ScalarOp::ALL.iter().filter(|&&op| op < Select && !is_legal(op));
    lowered_ops.for_each(|&op| check(op, Scalar::I32, Scalar::I32, 100));
}

#[test]
fn float_operations_are_exact() {
    [FDiv, FSqrt, FMin, FMax, FEq, FLt, FLe]
        .into_iter()
        .for_each(|op| check(op, Scalar::F32, Scalar::F32, 100));
}

#[test]
fn ieee_operations_are_exact() {
    [FDivOrNan, FAddNearest, FSubNearest, FMulNearest, FDivNearest, FSqrtNearest]
        .into_iter()
        .for_each(|op| check(op, Scalar::F32, Scalar::F32, 150));
}

#[test]
fn conversions_are_exact() {
    for integer in [Scalar::I32, Scalar::I64] {
        let to_float = ScalarOp::ALL.iter().filter(|op| (SToFTowardZero..=UToFDown).contains(op));
        to_float.for_each(|&op| check(op, integer, Scalar::F32, 12));
        [FToSSaturating, FToUSaturating]
            .into_iter()
            .for_each(|op| check(op, Scalar::F32, integer, 20));
    }
    [SignExtend, ZeroExtend].into_iter().for_each(|op| check(op, Scalar::I32, Scalar::I64, 4));
    check(Truncate, Scalar::I64, Scalar::I32, 4);
}

#[test]
fn long_operations_are_exact() {
    let is_narrow = |op: &ScalarOp| *op == Mul24 || (BytesAdd..=BytesMax).contains(op);
    let long_ops = ScalarOp::ALL.iter().filter(|op| **op < Select && !is_narrow(op));
    long_ops.for_each(|&op| check(op, Scalar::I64, Scalar::I64, 8));
}

#[test]
fn a_small_number_times_a_large_negative_constant_keeps_its_top_byte() {
    let code = "a = load.u8.region0 at0\nproduct = mul a, 0xefafb25c\nstore.region0 at0, product";
    assert_eq!(run(&lowered(&kernel("", code)), &[[26, 0, 0]], 0, None), [[0x57d8_1d58, 0, 0]]);
}

#[test]
fn what_is_known_of_operands_shortens_the_code() {
    let integers = "x = load.region0 at0\nbyte = load.u8.region0 at1\nshort = load.i16.region0 at2";
    let floats = "f: f32 = load.region0 at0\nf2: f32 = load.region0 128\ng = fmul f, f\nh = fadd f, f\nwhole: f32 = stof_rtz byte";
    for (code, expected) in [
        ("mul byte, byte", 1),
        ("mul x, 64", 1),
        ("mul short, 1000", 3),
        ("mul byte, $arg.1", 4),
        ("udiv byte, 9", 2),
        ("sdiv short, $arg.1", 3),
        ("udiv x, 10", 11),
        ("umin byte, 7", 1),
        ("stof_rte short", 1),
        ("fdiv f, 4.0", 1),
        ("fadd_rte whole, 300.0", 1),
        ("fmul_rte whole, whole", 1),
        ("fmul_rte whole, 0.375", 1),
        ("fadd_rte f, f2", 32),
        ("fmul_rte f, f2", 26),
        ("fdiv_rte f, f2", 54),
        ("fsqrt_rte f", 37),
        ("fadd_rte whole, 0.1", 12),
        ("fmul_rte whole, 0.1", 14),
        ("fdiv_rte whole, 255.0", 30),
        ("flt g, h", 1),
        ("flt 0.0, f", 2),
        ("fmax h, 0.0", 1),
    ] {
        let with = |last: &str| {
            let code = format!("{integers}\n{floats}\nr = {last}\n{}", store_all(last));
            arithmetic(&lowered(&kernel("", &code)))
        };
        assert_eq!(with(code) - with("bitcast f"), expected, "{code}");
    }
}

fn store_all(last: &str) -> String {
    let result =
        if last.starts_with("flt") { "s = select r, 1, 2\n" } else { "s = select true, r, r\n" };
    format!(
        "{result}store.region0 at0, s\nstore.region0 at1, g\nstore.region0 at2, h\nstore.region0 64, whole"
    )
}

/// The live operations but for casts and selects.
fn arithmetic(function: &Function) -> usize {
    let function = optimise(function.clone(), &Options::default());
    let counts = |op: Op| matches!(op, Op::Scalar(op) if op != Bitcast && op != Select);
    function.insts().into_iter().filter(|&value| counts(function[value].op)).count()
}

fn sample(random: &mut Random, ty: Scalar) -> u64 {
    if ty == Scalar::F32 { random.float().to_bits().into() } else { random.integer(ty.bits()) }
}

/// A step that makes something known of `@`.
fn narrowing(random: &mut Random, ty: Scalar) -> String {
    let name = ty.name();
    let (bits, count) = (sample(random, ty), random.below(ty.bits() as usize));
    match (ty, random.below(if ty == Scalar::F32 { 11 } else { 7 })) {
        (Scalar::F32, 7 | 8) => {
            let op = random.pick(&["fadd_rte", "fsub_rte", "fmul_rte", "fdiv_rte"]);
            random.pick(&[&format!("{op} @, {bits}:f32"), &format!("{op} {bits}:f32, @")]).clone()
        }
        (Scalar::F32, 9) => random.pick(&["fmul_rte @, @", "fsqrt_rte @", "fdiv_nan @, @"]).into(),
        (Scalar::F32, 0) => "fabs @".into(),
        (Scalar::F32, 1) => "fneg @".into(),
        (Scalar::F32, 2) => "fmul @, 1.0".into(),
        (Scalar::F32, 3 | 4) => {
            format!(
                "{} @, {bits}:f32",
                random.pick(&["fadd", "fmul", "fmin", "fmax", "rawmin", "rawmax"])
            )
        }
        (Scalar::I32 | Scalar::I64, 0 | 1) => format!("ushr @, {count}:{name}"),
        (Scalar::I32 | Scalar::I64, 2 | 3) => format!("sshr @, {count}:{name}"),
        (Scalar::I32 | Scalar::I64, 4) => {
            format!("{} @, {bits}:{name}", random.pick(&["and", "or", "smax"]))
        }
        _ => "select true, @, @".into(),
    }
}

/// A kernel that leaves its two operands in its row, and then the result.
fn build(random: &mut Random, op: ScalarOp, from: Scalar, to: Scalar) -> Function {
    let ty = from.name();
    let mut declarations = match from {
        Scalar::I64 => "$a: i64 = zext $arg.1\n$b: i64 = zext $arg.1.1\n$c: i64 = shl $b, 32:i64\n$raw: i64 = or $a, $c",
        Scalar::F32 => "$raw: f32 = bitcast $arg.1",
        _ => "$raw: i32 = add $arg.1, 0",
    }
    .to_owned();
    let (mut code, mut operands) = (String::new(), Vec::new());
    let known = if op.arity() == 2 { random.pick(&[0, 1, 1, 1, 2, 2]) } else { 2 };
    for k in 0..2 {
        let step = narrowing(random, from);
        let operand = if k == known && random.below(2) == 0 {
            format!("{}:{ty}", sample(random, from))
        } else if k == known {
            declarations += &format!("\n$known: {ty} = {}", step.replace('@', "$raw"));
            "$known".into()
        } else if k == 1 && known == 2 && random.below(10) == 0 {
            "x0".into()
        } else {
            let step = step.replace('@', &format!("raw{k}"));
            code += &match from == Scalar::F32 && random.below(3) == 0 {
                true => {
                    let shift =
                        format!("{} word{k}, {}", random.pick(&["ushr", "sshr"]), random.below(32));
                    format!(
                        "word{k} = load.region0 at{k}\nn{k} = {shift}\nraw{k}: f32 = stof_rtz n{k}\n"
                    )
                }
                false => format!("raw{k}: {ty} = load.region0 at{k}\n"),
            };
            code += &format!("x{k} = {step}\n");
            format!("x{k}")
        };
        code += &format!("store.region0 at{k}, {operand}\n");
        operands.push(operand);
    }
    let applied = format!("{} {}", op.name(), operands[..op.arity()].join(", "));
    code += &match op.is_comparison() {
        true => format!("holds = {applied}\nresult = select holds, 1, 0"),
        false => format!("result: {} = {applied}", to.name()),
    };
    kernel(&declarations, &format!("{code}\nstore.region0 at2, result"))
}

fn check(op: ScalarOp, from: Scalar, to: Scalar, kernels: usize) {
    let mut random = Random(op as u64);
    for _ in 0..kernels * effort() {
        let function = build(&mut random, op, from, to);
        let value = sample(&mut random, from);
        let rows: Vec<Row> = (0..40).map(|_| row(&mut random, from, value)).collect();
        for [a, b, found] in run(&lowered(&function), &rows, value, Some(random.word())) {
            let expected = op.evaluate(from, to, [a, b, 0]);
            let flushed = |bits: u64| if bits & 0x7f80_0000 == 0 { 0 } else { bits };
            let is_nan = |bits: u64| f32::from_bits(bits as u32).is_nan();
            let is_right = match op {
                UDiv | SDiv | URem | SRem if b == 0 => true,
                FMin | FMax => {
                    flushed(found) == flushed(expected) || is_nan(found) && is_nan(expected)
                }
                _ => found == expected,
            };
            assert!(
                is_right,
                "{op:?} {a:#x}, {b:#x} is {found:#x}, not {expected:#x}, in {function}"
            );
        }
    }
}

/// Often the first operand is next to the second, or to a multiple or the square of something.
fn row(random: &mut Random, ty: Scalar, value: u64) -> Row {
    let b = sample(random, ty);
    let (model, factor) = (random.pick(&[b, value]), random.integer(24));
    let float = f32::from_bits(model as u32);
    let near = match random.below(5) {
        0 => model,
        1 if ty == Scalar::F32 => (float * random.pick(&[float, factor as f32])).to_bits().into(),
        1 => model.wrapping_mul(factor),
        _ => return [sample(random, ty), b, 0],
    };
    [near.wrapping_add(random.below(3) as u64).wrapping_sub(1) & ty.mask(), b, 0]
}
