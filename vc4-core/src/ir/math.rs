//! The library functions that both languages share.

use crate::named::named_enum;

named_enum! {
    /// A function of `f32`s to `f32`, as OpenCL C defines it, unless it says otherwise. It works on
    /// each component of vectors. `builtins` expands it into simpler operations.
    pub enum Math {
        Acos = "acos",
        Acosh = "acosh",
        Acospi = "acospi",
        Asin = "asin",
        Asinh = "asinh",
        Asinpi = "asinpi",
        Atan = "atan",
        Atan2 = "atan2",
        Atan2pi = "atan2pi",
        Atanh = "atanh",
        Atanpi = "atanpi",
        Cbrt = "cbrt",
        Ceil = "ceil",
        Copysign = "copysign",
        Cos = "cos",
        Cosh = "cosh",
        Cospi = "cospi",
        Degrees = "degrees",
        /// A quotient within the embedded profile's limit, which is cheaper than the exact one.
        Divide = "divide",
        Erf = "erf",
        Erfc = "erfc",
        Exp = "exp",
        Exp10 = "exp10",
        Exp2 = "exp2",
        Expm1 = "expm1",
        Fdim = "fdim",
        Floor = "floor",
        Fma = "fma",
        Fmod = "fmod",
        /// What `fract` returns; what it stores is `Floor`.
        Fract = "fract",
        /// What `frexp` stores, an `i32`.
        FrexpExponent = "frexp_exponent",
        /// What `frexp` returns.
        FrexpMantissa = "frexp_mantissa",
        /// From an `i32` that holds a half's 16 bits.
        FromHalf = "from_half",
        Hypot = "hypot",
        /// To `i32`.
        Ilogb = "ilogb",
        /// The second operand is an `i32`, as for `Pown` and `Rootn`.
        Ldexp = "ldexp",
        Lgamma = "lgamma",
        /// What `lgamma_r` stores, an `i32`.
        LgammaSign = "lgamma_sign",
        Log = "log",
        Log10 = "log10",
        Log1p = "log1p",
        Log2 = "log2",
        Logb = "logb",
        Maxmag = "maxmag",
        Minmag = "minmag",
        /// What `modf` returns; what it stores is `Trunc`.
        Modf = "modf",
        /// The forms for `native_`: about 11 bits, over the usual range of arguments.
        NativeCos = "native_cos",
        NativeDivide = "native_divide",
        NativeExp = "native_exp",
        NativeExp10 = "native_exp10",
        NativeExp2 = "native_exp2",
        NativeLog = "native_log",
        NativeLog10 = "native_log10",
        NativeLog2 = "native_log2",
        NativePowr = "native_powr",
        NativeRecip = "native_recip",
        NativeRsqrt = "native_rsqrt",
        NativeSin = "native_sin",
        NativeSqrt = "native_sqrt",
        NativeTan = "native_tan",
        Nextafter = "nextafter",
        Pow = "pow",
        Pown = "pown",
        Powr = "powr",
        Radians = "radians",
        Remainder = "remainder",
        /// What `remquo` stores, an `i32`; what it returns is `Remainder`.
        RemquoQuotient = "remquo_quotient",
        Rint = "rint",
        Rootn = "rootn",
        Round = "round",
        Rsqrt = "rsqrt",
        Sin = "sin",
        Sinh = "sinh",
        Sinpi = "sinpi",
        /// A root within the embedded profile's limit, which is cheaper than the exact one.
        Sqrt = "sqrt",
        Tan = "tan",
        Tanh = "tanh",
        Tanpi = "tanpi",
        Tgamma = "tgamma",
        /// To an `i32` that holds a half's 16 bits, by rounding.
        ToHalfDown = "to_half_rtn",
        ToHalfNearest = "to_half_rte",
        ToHalfTowardZero = "to_half_rtz",
        ToHalfUp = "to_half_rtp",
        Trunc = "trunc",

        /// The forms that [`Math::exact`] gives.
        ExactCbrt = "exact_cbrt",
        ExactFma = "exact_fma",
        ExactHypot = "exact_hypot",
        ExactLog10 = "exact_log10",
        ExactLog2 = "exact_log2",
        ExactPow = "exact_pow",
        ExactPown = "exact_pown",
        ExactRsqrt = "exact_rsqrt",
    }
}

impl Math {
    /// The form that gives the true result wherever a float can hold it, if there is another such form.
    /// That of `Fma` rounds to the nearest float, and that of `Pown` multiplies as Rust's `powi` does.
    #[must_use]
    pub fn exact(self) -> Self {
        use Math::*;
        match self {
            Cbrt => ExactCbrt,
            Fma => ExactFma,
            Hypot => ExactHypot,
            Log10 => ExactLog10,
            Log2 => ExactLog2,
            Pow => ExactPow,
            Pown => ExactPown,
            Rsqrt => ExactRsqrt,
            _ => self,
        }
    }

    pub fn operands(self) -> &'static [super::Scalar] {
        use super::Scalar::{F32, I32};
        use Math::*;
        match self {
            Fma | ExactFma => &[F32, F32, F32],
            Ldexp | Pown | ExactPown | Rootn => &[F32, I32],
            FromHalf => &[I32],
            ExactHypot | ExactPow => &[F32, F32],
            Atan2 | Atan2pi | Copysign | Divide | Fdim | Fmod | Hypot | Maxmag | Minmag
            | NativeDivide | NativePowr | Nextafter | Pow | Powr | Remainder | RemquoQuotient => {
                &[F32, F32]
            }
            _ => &[F32],
        }
    }

    pub fn result(self) -> super::Scalar {
        use Math::*;
        match self {
            FrexpExponent | Ilogb | LgammaSign | RemquoQuotient | ToHalfDown | ToHalfNearest
            | ToHalfTowardZero | ToHalfUp => super::Scalar::I32,
            _ => super::Scalar::F32,
        }
    }
}
