//! The macros that OpenCL C 1.2 predefines (sections 6.10 and 6.12), and those that options add.

use std::fmt::Write;

use crate::opencl::options::Options;

/// The extensions that we implement. Each is also a macro.
pub const EXTENSIONS: [&str; 6] = [
    "cl_khr_byte_addressable_store",
    "cl_khr_global_int32_base_atomics",
    "cl_khr_global_int32_extended_atomics",
    "cl_khr_local_int32_base_atomics",
    "cl_khr_local_int32_extended_atomics",
    "cles_khr_int64",
];

/// `__DATE__` and `__TIME__` are fixed, so that equal input gives equal bytes.
const MACROS: &str = r#"__OPENCL_VERSION__ 120
CL_VERSION_1_0 100
CL_VERSION_1_1 110
CL_VERSION_1_2 120
__ENDIAN_LITTLE__ 1
__EMBEDDED_PROFILE__ 1
__VC4__ 1
__STDC__ 1
__STDC_VERSION__ 199901L
__DATE__ "Jan  1 1970"
__TIME__ "00:00:00"
__kernel_exec(X, type) __kernel __attribute__((work_group_size_hint(X, 1, 1), vec_type_hint(type)))
kernel_exec(X, type) __kernel_exec(X, type)
NULL ((void *)0)
true 1
false 0
CLK_LOCAL_MEM_FENCE 1
CLK_GLOBAL_MEM_FENCE 2
CHAR_BIT 8
CHAR_MAX 127
CHAR_MIN (-128)
SCHAR_MAX 127
SCHAR_MIN (-128)
UCHAR_MAX 255
SHRT_MAX 32767
SHRT_MIN (-32768)
USHRT_MAX 65535
INT_MAX 2147483647
INT_MIN (-2147483647 - 1)
UINT_MAX 0xffffffffU
LONG_MAX 0x7fffffffffffffffL
LONG_MIN (-0x7fffffffffffffffL - 1)
ULONG_MAX 0xffffffffffffffffUL
FLT_DIG 6
FLT_MANT_DIG 24
FLT_MAX_10_EXP 38
FLT_MAX_EXP 128
FLT_MIN_10_EXP (-37)
FLT_MIN_EXP (-125)
FLT_RADIX 2
FLT_MAX 0x1.fffffep127f
FLT_MIN 0x1p-126f
FLT_EPSILON 0x1p-23f
MAXFLOAT FLT_MAX
INFINITY as_float(0x7f800000)
HUGE_VALF INFINITY
HUGE_VAL INFINITY
NAN as_float(0x7fffffff)
FP_ILOGB0 INT_MIN
FP_ILOGBNAN INT_MAX"#;

pub fn source(options: &Options) -> String {
    use std::f32::consts::*;
    let mut text = String::new();
    let mut define = |definition: std::fmt::Arguments| {
        let _ = writeln!(text, "#define {definition}");
    };
    MACROS.lines().for_each(|line| define(format_args!("{line}")));
    EXTENSIONS.iter().for_each(|name| define(format_args!("{name} 1")));
    define(format_args!("__OPENCL_C_VERSION__ {}", options.version));
    if options.fast_relaxed_math {
        define(format_args!("__FAST_RELAXED_MATH__ 1"));
    }
    for (name, value) in [
        ("E", E),
        ("LOG2E", LOG2_E),
        ("LOG10E", LOG10_E),
        ("LN2", LN_2),
        ("LN10", LN_10),
        ("PI", PI),
        ("PI_2", FRAC_PI_2),
        ("PI_4", FRAC_PI_4),
        ("1_PI", FRAC_1_PI),
        ("2_PI", FRAC_2_PI),
        ("2_SQRTPI", FRAC_2_SQRT_PI),
        ("SQRT2", SQRT_2),
        ("SQRT1_2", FRAC_1_SQRT_2),
    ] {
        // The forms without `_F` are `double` in the standard; here, like `0.5`, they are `float`.
        define(format_args!("M_{name}_F {value}f"));
        define(format_args!("M_{name} {value}f"));
    }
    text
}
