//! Measures each library function's worst error, and its cost. `--nocapture` shows the table.

use std::f64::consts::FRAC_PI_2;

use vc4_core::builtins::expand;
use vc4_core::compile::Options;
use vc4_core::ir::{Function, Math, Node, Op, Scalar, ScalarOp, Value};
use vc4_core::opt::optimise;

use crate::common::Random;
use crate::harness::{EDGES, Row, effort, kernel, lowered, run};
use crate::references::{Limit, limit, reference};

#[test]
fn every_function_is_within_its_limit() {
    let mut failures = Vec::new();
    for &function in Math::ALL {
        let code = compiled(&applying(function, "", None));
        let mut random = Random(function as u64);
        let (mut worst, mut culprit) = (0.0, String::new());
        for round in 0..effort() {
            let mut rows: Vec<Row> = (0..400).map(|_| sample(&mut random, function)).collect();
            if round == 0 && !matches!(limit(function), Limit::Native(_)) {
                rows.extend(edges(function));
            }
            for (row, result) in rows.iter().zip(run(&code, &rows, 0, Some(round as u64))) {
                let (error, description) = judge(function, *row, result[0]);
                if error > worst {
                    (worst, culprit) = (error, description());
                }
            }
        }
        let relaxed = compiled(&applying(function, "relaxed_math", None));
        let (name, allowed) = (function.name(), allowed(function));
        println!("| `{name}` | {allowed} | {worst:.1} | {} | {} |", cost(&code), cost(&relaxed));
        if worst > allowed {
            failures.push(format!("{culprit}: off by {worst:.2}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

/// These take shorter ways when the second operand is a constant or a launch value.
#[test]
fn known_second_operands_keep_the_limits() {
    use Math::*;
    let mut random = Random(0);
    for function in [Divide, Pow, Pown, Ldexp, Fmod, ExactPow, ExactPown] {
        for round in 0..24 * effort() {
            let whole = round as i32 / 2 - 2;
            let second = match (round < 24, function.operands()[1]) {
                (true, Scalar::F32) => (whole as f32).to_bits().into(),
                (true, _) => (whole as u32).into(),
                (false, _) => sample(&mut random, function)[1],
            };
            let ty = function.operands()[1].name();
            let (declaration, operand) = match (round % 2, ty) {
                (0, _) => ("", format!("{second}:{ty}")),
                (_, "f32") => ("$y: f32 = bitcast $arg.1", "$y".into()),
                _ => ("", "$arg.1".into()),
            };
            let code = compiled(&applying(function, declaration, Some(&operand)));
            let rows: Vec<Row> =
                (0..30).map(|_| [sample(&mut random, function)[0], second, 0]).collect();
            for (row, result) in rows.iter().zip(run(&code, &rows, second, Some(round as u64))) {
                let (error, description) = judge(function, *row, result[0]);
                assert!(error <= allowed(function), "{}: off by {error}", description());
            }
        }
    }
}

#[test]
fn relaxed_forms_keep_nine_bits() {
    let mut random = Random(0);
    for &function in Math::ALL {
        let code = compiled(&applying(function, "relaxed_math", None));
        let mut operand = |scalar: Option<&Scalar>| match scalar {
            Some(Scalar::I32) => 1 + random.below(5) as u64,
            _ => random.between(0.05, 1.4).to_bits().into(),
        };
        let rows: Vec<Row> =
            (0..40).map(|_| [0, 1, 2].map(|k| operand(function.operands().get(k)))).collect();
        for (row, result) in rows.iter().zip(run(&code, &rows, 0, Some(0))) {
            let expected = reference(function, operands(function, *row));
            let found = number(function.result(), result[0]);
            let is_close = (found - expected).abs() <= expected.abs().max(1.0) / 512.0;
            assert!(
                is_close || expected.is_nan(),
                "{function:?} {row:x?} is {found}, not {expected}"
            );
        }
    }
}

/// What Annex F of C99 prescribes, and what else everybody expects to be exact.
#[test]
fn landmarks_are_exact() {
    use Math::*;
    let infinity = f32::INFINITY;
    for (functions, x, y, expected) in [
        (&[Cos, Cosh, Cospi, Erfc, Exp, Exp10, Exp2, Pow][..], 0.0, 0.0, 1.0),
        (
            &[Asin, Asinh, Atan, Atanh, Cbrt, Erf, Expm1, Log1p, Sin, Sinh, Sqrt, Tan, Tanh],
            0.0,
            0.0,
            0.0,
        ),
        (&[Acos, Acosh, Lgamma, Log, Log10, Log2, Sinpi, Tanpi], 1.0, 0.0, 0.0),
        (&[Erf, Tanh], infinity, 0.0, 1.0),
        (&[Expm1], -infinity, 0.0, -1.0),
        (&[Atanpi], infinity, 0.0, 0.5),
        (&[Acospi], -1.0, 0.0, 1.0),
        (&[Sin], FRAC_PI_2 as f32, 0.0, 1.0),
        (&[Sinpi], 0.5, 0.0, 1.0),
        (&[Degrees], (20.0 * FRAC_PI_2) as f32, 0.0, 1800.0),
        (&[Radians], 90.0, 0.0, FRAC_PI_2 as f32),
        (&[Exp2], 10.0, 0.0, 1024.0),
        (&[Log2], 1024.0, 0.0, 10.0),
        (&[Pow, Powr], 2.0, 10.0, 1024.0),
        (&[Pow], -1.0, infinity, 1.0),
        (&[Sqrt], 16.0, 0.0, 4.0),
        (&[Hypot], 3.0, 4.0, 5.0),
    ] {
        for &function in functions {
            let code = compiled(&applying(function, "", None));
            let row = [x, y, 0.0f32].map(|operand| operand.to_bits().into());
            for seed in 0..8 {
                let found = number(Scalar::F32, run(&code, &[row], 0, Some(seed))[0][0]);
                assert_eq!(found, f64::from(expected), "{function:?} {x}, {y}");
            }
        }
    }
}

/// The optimiser runs where the pipeline has it, so a rewrite that spoils a formula shows here.
pub fn compiled(function: &Function) -> Function {
    let options = Options::default();
    optimise(lowered(&optimise(expand(function), &options)), &options)
}

pub fn applying(function: Math, declarations: &str, second: Option<&str>) -> Function {
    let (mut code, mut operands) = (String::new(), Vec::new());
    for (k, scalar) in function.operands().iter().enumerate() {
        code += &format!("x{k}: {} = load.region0 at{k}\n", scalar.name());
        operands.push(second.filter(|_| k == 1).map_or(format!("x{k}"), Into::into));
    }
    let (name, operands) = (function.name(), operands.join(", "));
    kernel(
        declarations,
        &format!("{code}result = math.{name} {operands}\nstore.region0 at0, result"),
    )
}

/// The operations on the usual path, but for casts, which cost nothing.
fn cost(function: &Function) -> usize {
    let is_work = |node: &&Node| match node {
        Node::Inst(value) => {
            let is_address = function[*value].args.iter().any(|&arg| is_position(function, arg));
            matches!(function[*value].op, Op::Scalar(op) if op != ScalarOp::Bitcast) && !is_address
        }
        _ => true,
    };
    function.nodes().iter().filter(is_work).count()
}

fn is_position(function: &Function, value: Value) -> bool {
    match function[value].op {
        Op::Scalar(_) => {
            function[value].args.first().is_some_and(|&arg| is_position(function, arg))
        }
        op => matches!(op, Op::Id(..)),
    }
}

fn allowed(function: Math) -> f64 {
    match limit(function) {
        Limit::Exact => 0.0,
        Limit::Ulp(units) | Limit::UlpOfOne(units) | Limit::Native(units) => units,
    }
}

fn number(scalar: Scalar, bits: u64) -> f64 {
    if scalar == Scalar::F32 { f32::from_bits(bits as u32).into() } else { (bits as i32).into() }
}

fn operands(function: Math, row: Row) -> [f64; 3] {
    [0, 1, 2].map(|k| function.operands().get(k).map_or(0.0, |&scalar| number(scalar, row[k])))
}

/// The error, and a way to describe the case. Any denormal may be taken for zero, of either sign.
fn judge(function: Math, row: Row, result: u64) -> (f64, impl Fn() -> String) {
    let (given, found) = (operands(function, row), number(function.result(), result));
    let mut least = f64::INFINITY;
    for choice in 0..27 {
        let mut operands = given;
        for (operand, place) in operands.iter_mut().zip([1, 3, 9]) {
            if (*operand as f32).is_subnormal() {
                *operand = [*operand, 0.0, -0.0][choice / place % 3];
            }
        }
        if choice == 0 || operands.map(f64::to_bits) != given.map(f64::to_bits) {
            least = least.min(error(function, operands, found));
        }
    }
    let describe = move || {
        let (shown, expected) = (given.map(|x| x as f32), reference(function, given));
        format!("{} {shown:?} is {found:e}, not {expected:e}", function.name())
    };
    (least, describe)
}

fn error(function: Math, mut operands: [f64; 3], found: f64) -> f64 {
    let verdict = |is_right: bool| if is_right { 0.0 } else { f64::INFINITY };
    if function == Math::Divide {
        // It is an operator, and follows the QPU's rules for those.
        operands = operands.map(|x| if x.is_nan() { f64::INFINITY.copysign(x) } else { x + 0.0 });
        if (operands[0] / operands[1]).is_nan() {
            return verdict(found == 0.0);
        }
    }
    let expected = reference(function, operands);
    if function.result() == Scalar::I32 {
        return verdict(found == expected);
    } else if expected.is_nan() || found.is_nan() {
        return verdict(expected.is_nan() && found.is_nan());
    }
    let (smallest, overflow) = (f64::from(f32::MIN_POSITIVE), 2f64.powi(128));
    let size = match limit(function) {
        Limit::Exact => {
            use Math::*;
            let signs_zero = matches!(
                function,
                Ceil | Copysign | Floor | Fmod | Modf | Remainder | Rint | Round | Trunc
            );
            if expected.abs().max(found.abs()) < smallest && function != Nextafter {
                return verdict(
                    !signs_zero || found.is_sign_negative() == expected.is_sign_negative(),
                );
            }
            let truncated = f64::from_bits(expected.to_bits() & !((1 << 29) - 1));
            return verdict([expected, truncated].iter().any(|&x| f64::from(x as f32) == found));
        }
        Limit::Ulp(_) => expected.abs(),
        Limit::UlpOfOne(_) | Limit::Native(_) => expected.abs().max(1.0),
    };
    let unit = (size.clamp(smallest, f32::MAX.into()).log2().floor() - 23.0).exp2();
    if found == 0.0 {
        // What is within the limit of a denormal may be flushed.
        return (expected.abs() - smallest).max(0.0) / unit;
    }
    (found.clamp(-overflow, overflow) - expected.clamp(-overflow, overflow)).abs() / unit
}

/// Every combination of special operands; for three operands, of fewer.
fn edges(function: Math) -> Vec<Row> {
    let mut rows = vec![[0; 3]];
    for (k, &scalar) in function.operands().iter().enumerate() {
        let few = [0.0, 1.5, f32::INFINITY, f32::NAN];
        let floats = if function.operands().len() == 3 { &few[..] } else { &EDGES };
        let choices: Vec<u32> = match scalar {
            Scalar::F32 => floats.iter().flat_map(|&x| [x, -x]).map(f32::to_bits).collect(),
            _ => [0, 1, -1, 2, -2, 3, -3, 253, -253, i32::MAX, i32::MIN]
                .map(i32::cast_unsigned)
                .into(),
        };
        let with = |mut row: Row, bits: u32| {
            row[k] = bits.into();
            row
        };
        rows =
            rows.iter().flat_map(|&row| choices.iter().map(move |&bits| with(row, bits))).collect();
    }
    rows
}

/// Operands from the whole range, and more from where the function is hardest.
fn sample(random: &mut Random, function: Math) -> Row {
    use Math::*;
    if let Limit::Native(_) = limit(function) {
        let top = if function == NativeTan { 0.3 } else { 3.0 };
        return [0; 3].map(|_| random.between(-6.0, top).exp2().to_bits().into());
    }
    let mut float = || {
        let size = match random.below(8) {
            0 | 1 => return random.float(),
            2 => random.between(0.0, 1.0),
            3 => random.between(0.0, 4.0),
            4 => random.between(0.0, 130.0),
            5 => random.between(-14.0, 14.0).exp2(),
            6 => {
                random.below(8) as f32 * 0.5
                    + random.between(-24.0, 0.0).exp2() * random.pick(&[1.0, -1.0])
            }
            _ => ((random.integer(32) >> random.below(24)) as f64 * FRAC_PI_2) as f32,
        };
        size * random.pick(&[1.0, 1.0, -1.0])
    };
    let [x, mut y, mut z] = [float(), float(), float()];
    let mut n = random.integer(32) as i32;
    if random.below(2) == 0 {
        // A power that is finite, and a sum that cancels.
        let exponent = random.between(-130.0, 130.0) / x.abs().log2();
        n = if matches!(function, Pown | ExactPown) { exponent as i32 } else { n % 300 };
        y = if matches!(function, Pow | Powr | ExactPow) {
            random.pick(&[exponent, exponent.round()])
        } else {
            y
        };
        z = -(x * y) * random.pick(&[1.0, 1.000_001, 0.5, 2.0]);
    }
    let floats = [x, y, z].map(f32::to_bits);
    [0, 1, 2].map(|k| {
        if function.operands().get(k) == Some(&Scalar::I32) { n as u32 } else { floats[k] }.into()
    })
}
