//! The operations of the two ALUs and the SFU, each stated once.

use super::WriteAddress;
use super::fields::field;

/// What the encoder, the scheduler and the text form need to know of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpInfo {
    /// Its name in vc4asm's syntax.
    pub mnemonic: &'static str,
    /// It takes floats, so port A unpacks to floats.
    pub float_in: bool,
    /// It gives a float, so a half is packed as an `f16`.
    pub float_out: bool,
    /// Swapping the operands changes no bit of the result. (The C flag may change.)
    pub commutative: bool,
    /// It has one operand, which goes on both inputs.
    pub unary: bool,
}

macro_rules! opcodes {
    ($(#[$meta:meta])* $name:ident {
        $($variant:ident = $code:literal, $mnemonic:literal, [$($property:ident),*], $doc:literal;)*
    }) => {
        field! { $(#[$meta])* $name { $(#[doc = $doc] $variant = $code,)* } }

        impl $name {
            /// The operation's row of the table.
            #[inline]
            pub const fn info(self) -> OpInfo {
                const PLAIN: OpInfo =
                    OpInfo { mnemonic: "", float_in: false, float_out: false, commutative: false, unary: false };
                match self {
                    $(Self::$variant => OpInfo { mnemonic: $mnemonic, $($property: true,)* ..PLAIN },)*
                }
            }
        }
    };
}

// `fadd`, `fmin` and `fmax` are not commutative to the bit: the order decides a sum of opposite
// infinities, and a tie between the two zeros.
opcodes! {
    /// An operation of the add ALU.
    AddOp {
        Nop = 0, "nop", [], "Nothing.";
        FAdd = 1, "fadd", [float_in, float_out], "Float sum, rounded toward zero. Commutative but for `inf + -inf`.";
        FSub = 2, "fsub", [float_in, float_out], "Float difference, rounded toward zero.";
        FMin = 3, "fmin", [float_in, float_out], "The lesser float; the first on a tie, as between the zeros.";
        FMax = 4, "fmax", [float_in, float_out], "The greater float; the second on a tie.";
        FMinAbs = 5, "fminabs", [float_in, float_out, commutative], "The lesser magnitude.";
        FMaxAbs = 6, "fmaxabs", [float_in, float_out, commutative], "The greater magnitude.";
        FToI = 7, "ftoi", [float_in, unary], "Float to signed integer, toward zero.";
        IToF = 8, "itof", [float_out, unary], "Signed integer to float, toward zero.";
        Add = 12, "add", [commutative], "Wrapping sum.";
        Sub = 13, "sub", [], "Wrapping difference.";
        Shr = 14, "shr", [], "Logical shift right by the low five bits of the count.";
        Asr = 15, "asr", [], "Arithmetic shift right.";
        Ror = 16, "ror", [], "Rotation of the bits to the right.";
        Shl = 17, "shl", [], "Shift left.";
        Min = 18, "min", [commutative], "Signed minimum.";
        Max = 19, "max", [commutative], "Signed maximum.";
        And = 20, "and", [commutative], "Bitwise and.";
        Or = 21, "or", [commutative], "Bitwise or; with equal operands, the add ALU's move.";
        Xor = 22, "xor", [commutative], "Bitwise exclusive or.";
        Not = 23, "not", [unary], "Bitwise complement.";
        Clz = 24, "clz", [unary], "The count of leading zeros.";
        V8Adds = 30, "v8adds", [commutative], "Saturating sum of each unsigned byte.";
        V8Subs = 31, "v8subs", [], "Saturating difference of each unsigned byte.";
    }
}

opcodes! {
    /// An operation of the mul ALU.
    MulOp {
        Nop = 0, "nop", [], "Nothing.";
        FMul = 1, "fmul", [float_in, float_out, commutative], "Float product, rounded toward zero.";
        Mul24 = 2, "mul24", [commutative], "The low word of the product of the unsigned low 24 bits.";
        V8Muld = 3, "v8muld", [commutative], "Product of each byte, as a fraction of 255.";
        V8Min = 4, "v8min", [commutative], "Minimum of each byte; with equal operands, the mul ALU's move.";
        V8Max = 5, "v8max", [commutative], "Maximum of each byte.";
        V8Adds = 6, "v8adds", [commutative], "Saturating sum of each unsigned byte.";
        V8Subs = 7, "v8subs", [], "Saturating difference of each unsigned byte.";
    }
}

field! {
    /// A function of the special functions unit. Its code is the address that starts it.
    SfuOp {
        /// `1 / x`.
        Recip = 52,
        /// `1 / sqrt(|x|)`.
        Rsqrt = 53,
        /// `2` to the power `x`.
        Exp2 = 54,
        /// `log2(|x|)`.
        Log2 = 55,
    }
}

impl SfuOp {
    /// The address that starts the function.
    #[inline]
    pub const fn address(self) -> WriteAddress {
        WriteAddress(self.code())
    }
}
