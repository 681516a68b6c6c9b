//! Random floats. Their sizes are bounded so that none is ever denormal.

use crate::{I32, IntType, RustGenerator, U8, U32, ValueType};

/// `moderate` keeps a variable from shrinking round a loop, and `bits` hides what Rust leaves open.
pub const FUNCTIONS: &str = "
fn moderate(x: f32) -> f32 { if x.abs() > 1e-3 && x.abs() < 1e9 { x } else { x * 0.0 } }
fn bits(x: f32) -> u32 { if x.is_nan() { 1 } else { x.to_bits() } }";

const MAX_DEPTH: usize = 2;

impl RustGenerator {
    /// A float that must equal the CPU's, because it is to be truncated or have its bits read.
    pub fn float(&mut self, depth: usize) -> String {
        let Some(depth) = depth.min(MAX_DEPTH).checked_sub(1) else { return self.float_leaf() };
        let first = self.float(depth);
        match self.random.below(14) {
            0..8 => format!("({first} {} {})", self.pick(&["+", "-", "*", "/"]), self.float(depth)),
            8 => {
                let name = self.pick(&["floor", "ceil", "trunc", "fract", "abs", "sqrt", "recip"]);
                format!("{first}.{name}()")
            }
            9 => format!("({first} % {})", self.float_leaf()),
            // Which of two zeros wins is left open.
            10 => format!("({first}.{}({}) + 0.0)", self.pick(&["min", "max"]), self.float(depth)),
            11 => {
                let (comparison, bound) = (self.pick(&["<", ">=", "=="]), self.float_leaf());
                let (then, otherwise) = (self.float(depth), self.float_leaf());
                format!("(if {first} {comparison} {bound} {{ {then} }} else {{ {otherwise} }})")
            }
            12 => format!("{}.round()", self.compared_float(depth)),
            _ => format!("(-{first})"),
        }
    }

    /// A float to compare or to round. In the default setting that is one that needs no rounding.
    pub fn compared_float(&mut self, depth: usize) -> String {
        if self.has_exact_floats {
            return self.float(depth + 1);
        }
        let small = self.small_float(depth);
        match self.random.below(4) {
            0 => format!("({small} * {}.0 - 300.0)", self.random.below(2000)),
            1 => format!("({small} * {} + 0.5)", self.small_float(0)),
            2 => format!("({small} * 0.25)"),
            _ => small,
        }
    }

    fn small_float(&mut self, depth: usize) -> String {
        let byte = IntType { signed: self.one_in(2), ..U8 };
        format!("({} as f32)", self.int(byte, depth.min(1)))
    }

    fn float_leaf(&mut self) -> String {
        match (self.random.below(8), self.variable(|variable| variable.ty == ValueType::Float)) {
            (0..3, Some(variable)) => format!("moderate({})", variable.name),
            (3, _) => format!("({}f32 / 7.0)", self.random.below(2000)),
            (4, _) => {
                let constants = ["0.1f32", "255f32", "0.5f32", "(-3f32)", "0f32", "f32::INFINITY"];
                self.pick(&constants).into()
            }
            (5 | 6, _) => {
                let int = self.pick(&[U32, I32]);
                format!("({} as f32)", self.int(int, 0))
            }
            _ => self.small_float(0),
        }
    }
}
