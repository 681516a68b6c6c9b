//! What is known of each float: an interval in the QPU's order, in which NaN lies beyond infinity.
//!
//! The QPU's arithmetic gives no NaN, denormal or -0, so most floats need none of the care that IEEE
//! comparisons and the library's special cases otherwise cost.

use cranelift_entity::SecondaryMap;

use super::{BIAS, EXPONENT, HIDDEN_BIT, MANTISSA, MANTISSA_BITS, SIGN};
use crate::analysis::ranges::{Range, Ranges};
use crate::ir::{Function, Lane, Math, Node, Op, Scalar, ScalarOp, Type, Value};
use crate::isa::alu::float_rank;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatBounds {
    /// The least and greatest [`float_rank`].
    pub low: i32,
    pub high: i32,
    /// Whether it may be a denormal, of either sign.
    pub denormal: bool,
    pub negative_zero: bool,
    /// If it is finite, it is a multiple of `2^grain`. So is a result before it is rounded, but for
    /// a quotient or a root.
    pub grain: i32,
}

/// The grain of the least denormal, and of zero.
const FINEST: i32 = 1 - BIAS - MANTISSA_BITS;
const COARSEST: i32 = BIAS;

impl Default for FloatBounds {
    fn default() -> Self {
        Self::ANY
    }
}

impl FloatBounds {
    pub const ANY: Self =
        Self { low: -i32::MAX, high: i32::MAX, denormal: true, negative_zero: true, grain: FINEST };
    pub const ARITHMETIC: Self = Self::between(-EXPONENT, EXPONENT);

    const fn between(low: i32, high: i32) -> Self {
        Self { low, high, denormal: false, negative_zero: false, grain: FINEST }
    }

    pub fn exactly(bits: u32) -> Self {
        let rank = float_rank(bits);
        let denormal = (1..=MANTISSA).contains(&rank);
        let grain = match f32::from_bits(bits).is_normal() {
            true => {
                exponent(rank) - MANTISSA_BITS + (rank.abs() | HIDDEN_BIT).trailing_zeros() as i32
            }
            false if denormal => FINEST,
            false => COARSEST,
        };
        Self { low: rank, high: rank, denormal, negative_zero: bits == SIGN as u32, grain }
    }

    /// Whether it may be infinite or NaN.
    pub fn may_be_special(self) -> bool {
        self.magnitude().high >= EXPONENT
    }

    /// Whether a result may have been too small for a normal float, and yet not zero.
    pub fn may_underflow(self) -> bool {
        self.grain < 1 - BIAS && self.magnitude().low <= HIDDEN_BIT
    }

    /// Whether a sum or a product with these bounds has few enough bits to be exact.
    pub fn needs_no_rounding(self) -> bool {
        self.grain > -BIAS
            && !self.may_be_special()
            && exponent(self.magnitude().high) <= self.grain + MANTISSA_BITS
    }

    pub fn may_be_nan(self) -> bool {
        self.low < -EXPONENT || self.high > EXPONENT
    }

    /// Whether it may be a denormal or -0, which arithmetic would turn into +0.
    pub fn may_flush(self) -> bool {
        self.denormal || self.negative_zero
    }

    pub fn may_be_zero(self) -> bool {
        self.low <= MANTISSA && self.high >= 0
    }

    pub fn within(self, low: f32, high: f32) -> bool {
        float_rank(low.to_bits()) <= self.low && self.high <= float_rank(high.to_bits())
    }

    /// What `relaxed_math` lets us assume.
    pub fn relaxed(self) -> Self {
        let [low, high] = [self.low, self.high].map(|rank| rank.clamp(-EXPONENT, EXPONENT));
        Self { low, high, denormal: false, ..self }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            low: self.low.min(other.low),
            high: self.high.max(other.high),
            denormal: self.denormal || other.denormal,
            negative_zero: self.negative_zero || other.negative_zero,
            grain: self.grain.min(other.grain),
        }
    }

    /// The result of an operation that gives a float. `integer` is the first operand's range, and
    /// `is_square` says that the first two operands are one value.
    pub fn of(op: ScalarOp, [a, b, c]: [Self; 3], integer: Range, is_square: bool) -> Self {
        use ScalarOp::*;
        let converted = |ends: [u32; 2]| {
            let ends = ends.map(|end| op.evaluate(Scalar::I32, Scalar::F32, [end.into(), 0, 0]));
            Self { grain: 0, ..Self::hull(ends) }
        };
        let either = a.union(b);
        match op {
            FMul if is_square => Self::corners(op, a.magnitude(), a.magnitude()),
            FAdd | FSub | FMul => Self::corners(op, a, b),
            FDiv if a.low >= 0 && b.low >= 0 => Self::between(0, EXPONENT),
            FDivOrNan => {
                let quotient = Self::of(FDiv, [a, b, c], integer, is_square);
                let may_be_nan = a.may_be_zero() && b.may_be_zero();
                if may_be_nan { Self { high: i32::MAX, ..quotient } } else { quotient }
            }
            FSubNearest => {
                Self::nearest(FAddNearest, a, Self::of(FNeg, [b; 3], integer, false), false)
            }
            FAddNearest | FMulNearest | FDivNearest | FSqrtNearest => {
                Self::nearest(op, a, b, is_square)
            }
            FSqrt if a.low >= 0 => Self::between(0, EXPONENT),
            FSqrt => Self::between(0, i32::MAX),
            SfuRsqrt | SfuExp2 => Self::between(0, EXPONENT),
            FDiv | SfuRecip | SfuLog2 => Self::ARITHMETIC,
            FAbs => a.magnitude(),
            // A denormal keeps its rank, whatever its sign.
            FNeg if a.denormal => Self { low: -a.high, high: (-a.low).max(MANTISSA), ..Self::ANY }
                .union(Self::exactly(0)),
            FNeg => Self { low: -a.high, high: -a.low, negative_zero: a.may_be_zero(), ..a },
            RawMin => Self { high: a.high.min(b.high), ..either },
            RawMax => Self { low: a.low.max(b.low), ..either },
            FMin | FMax => Self::ieee_extreme(op == FMax, a, b),
            Select => b.union(c),
            SToFTowardZero | SToFNearest | SToFUp | SToFDown => {
                converted([integer.min as u32, integer.max as u32])
            }
            UToFTowardZero | UToFNearest | UToFUp | UToFDown => {
                converted([integer.umin, integer.umax])
            }
            _ => Self::ANY,
        }
    }

    /// The result of an IEEE sum, product, quotient or root.
    pub fn nearest(op: ScalarOp, a: Self, b: Self, is_square: bool) -> Self {
        use ScalarOp::*;
        let is_square = is_square && op == FMulNearest;
        let [a, b] = match op {
            FSqrtNearest => [a; 2],
            _ if is_square => [a.magnitude(); 2],
            _ => [a, b],
        };
        let is_positive = |x: Self| x.low >= 0 && !x.may_flush();
        let are_positive = is_square || is_positive(a) && is_positive(b);
        let are_special = a.may_be_special() && b.may_be_special();
        let may_be_nan = a.union(b).may_be_nan()
            || match op {
                FAddNearest => are_special && !are_positive,
                FMulNearest if is_square => false,
                FMulNearest => {
                    a.may_be_zero() && b.may_be_special() || a.may_be_special() && b.may_be_zero()
                }
                FDivNearest => are_special || a.may_be_zero() && b.may_be_zero(),
                _ => a.low < 0,
            };
        let range = if may_be_nan || op == FDivNearest && b.may_be_zero() {
            let low = if are_positive || op == FSqrtNearest { 0 } else { -EXPONENT };
            Self::between(low, if may_be_nan { i32::MAX } else { EXPONENT })
        } else {
            Self::corners(op, a, b)
        };
        // The least exponent that an operand can have, unless it is zero.
        let least = a.grain.max(exponent(a.magnitude().low));
        let grain = match op {
            FAddNearest => a.grain.min(b.grain),
            FMulNearest => a.grain + b.grain,
            FDivNearest => least - (exponent(b.magnitude().high) + 1) - MANTISSA_BITS,
            _ => (least >> 1) - MANTISSA_BITS,
        };
        let mut result = Self { grain: grain.clamp(FINEST, COARSEST), ..range };
        result.negative_zero = result.may_be_zero()
            && !are_positive
            && match op {
                FAddNearest => a.may_flush() && b.may_flush() || result.may_underflow(),
                _ => true,
            };
        result
    }

    fn magnitude(self) -> Self {
        let (low, high) = (self.low.max(-self.high).max(0), self.high.max(-self.low));
        Self { low, high, negative_zero: false, ..self }
    }

    /// For an operation that is monotonic in each operand.
    fn corners(op: ScalarOp, a: Self, b: Self) -> Self {
        let bits = |rank: i32| u64::from(rank.unsigned_abs() | (rank & SIGN) as u32);
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
        let ends =
            corners.map(|(x, y)| op.evaluate(Scalar::F32, Scalar::F32, [bits(x), bits(y), 0]));
        Self { grain: FINEST, ..Self::hull(ends) }
    }

    fn hull<const N: usize>(floats: [u64; N]) -> Self {
        floats
            .into_iter()
            .map(|bits| Self::exactly(bits as u32))
            .reduce(Self::union)
            .unwrap_or_default()
    }

    fn ieee_extreme(is_max: bool, a: Self, b: Self) -> Self {
        let mut result = a.union(b);
        for number in [a, b].into_iter().filter(|operand| !operand.may_be_nan()) {
            result = Self { denormal: result.denormal, ..result.relaxed() };
            if is_max {
                result.low = result.low.max(number.low);
            } else {
                result.high = result.high.min(number.high);
            }
        }
        // Which of two zeros or denormals wins is unspecified.
        if result.denormal && result.may_be_zero() {
            (result.low, result.high) = (result.low.min(0), result.high.max(MANTISSA));
        }
        result
    }
}

/// The power of two at or below the size of the float with this rank.
fn exponent(rank: i32) -> i32 {
    (rank.abs() >> MANTISSA_BITS) - BIAS
}

/// The bounds of each scalar `f32` of a structured or lanes function.
pub fn analyse(function: &Function, ranges: &Ranges) -> SecondaryMap<Value, FloatBounds> {
    let mut analysis = BoundsAnalysis {
        function,
        ranges,
        bounds: SecondaryMap::new(),
        carried: SecondaryMap::with_default(FloatBounds::between(0, EXPONENT)),
        is_stale: true,
    };
    for (value, data) in &function.values {
        if let Op::Constant(bits) = data.op {
            analysis.bounds[value] = FloatBounds::exactly(bits as u32);
        }
    }
    while std::mem::take(&mut analysis.is_stale) {
        analysis.visit(function.nodes());
    }
    analysis.bounds
}

struct BoundsAnalysis<'a> {
    function: &'a Function,
    ranges: &'a Ranges,
    bounds: SecondaryMap<Value, FloatBounds>,
    /// What each loop parameter is taken to be. It starts hopeful, and widens in at most two steps.
    carried: SecondaryMap<Value, FloatBounds>,
    is_stale: bool,
}

impl BoundsAnalysis<'_> {
    fn visit(&mut self, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Inst(value) if self.function.ty(*value) == Type::F32 => {
                    self.bounds[*value] = self.inst(*value);
                }
                Node::Inst(_) => {}
                Node::If(branch) => {
                    for body in node.bodies() {
                        self.visit(&body.nodes);
                    }
                    for (k, &result) in branch.results.iter().enumerate() {
                        let (a, b) = (branch.then.yields[k], branch.otherwise.yields[k]);
                        self.bounds[result] = self.bounds[a].union(self.bounds[b]);
                    }
                }
                Node::Loop(repeat) => {
                    for (&param, &init) in repeat.params.iter().zip(&repeat.inits) {
                        self.admit(param, init);
                        self.bounds[param] = self.carried[param];
                    }
                    self.visit(&repeat.body.nodes);
                    for (k, &next) in repeat.body.yields.iter().enumerate() {
                        self.is_stale |= self.admit(repeat.params[k], next);
                        self.bounds[repeat.results[k]] = self.bounds[next];
                    }
                }
            }
        }
    }

    /// Widens a parameter to hold a value, and says whether that changed it.
    fn admit(&mut self, param: Value, value: Value) -> bool {
        let (old, joined) = (self.carried[param], self.carried[param].union(self.bounds[value]));
        if joined == old || self.function.ty(param) != Type::F32 {
            return false;
        }
        let is_arithmetic = joined.union(FloatBounds::ARITHMETIC) == FloatBounds::ARITHMETIC;
        self.carried[param] =
            if is_arithmetic { FloatBounds::ARITHMETIC } else { FloatBounds::ANY };
        true
    }

    fn inst(&self, value: Value) -> FloatBounds {
        let data = &self.function[value];
        let operands =
            std::array::from_fn(|k| data.args.get(k).map_or(FloatBounds::ANY, |&a| self.bounds[a]));
        match data.op {
            Op::Scalar(_) if self.function.ty(data.args[0]) == Type::I64 => FloatBounds::ARITHMETIC,
            Op::Scalar(op) => {
                let is_square = data.args.get(1) == Some(&data.args[0]);
                FloatBounds::of(op, operands, self.ranges[data.args[0]], is_square)
            }
            Op::Math(Math::Divide | Math::NativeDivide) => FloatBounds::ARITHMETIC,
            Op::Lane(Lane::First | Lane::Rotate) => operands[0],
            _ => FloatBounds::ANY,
        }
    }
}
