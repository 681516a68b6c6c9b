//! The methods that kernels can call, with their signatures.
//!
//! A signature leaves out the receiver. In it `S` is the receiver's type, `T` that type's element,
//! payload or item, and `U` and `N` are inferred. `Unsigned`, `Signed` and `Bytes` are the
//! counterparts of a number.

use crate::tree::Operator;

#[derive(Clone, Copy, PartialEq)]
pub enum Builtin {
    Number(NumberMethod),
    Arithmetic(Overflow, Arithmetic),
    Int(IntMethod),
    Float(FloatMethod),
    Bool(BoolMethod),
    Option(OptionMethod),
    Order(Order),
    Ordering(OrderingMethod),
    Array(ArrayMethod),
    Slice(SliceMethod),
    Adapter(Adapter),
    Consumer(Consumer),
    Item(ItemMethod),
    Group(GroupMethod),
    Shared(SharedMethod),
    Atomic(AtomicMethod),
    /// Starts iterating over a range, an array, a slice or an `Option`.
    Iterate,
    /// `start..`, as an iterator.
    CountFrom,
    RangeContains,
    /// `from` or `into`.
    Convert,
    TryConvert,
    FromBits,
    FromBytes {
        big_endian: bool,
    },
    ArrayFromFn,
    Swap,
}

/// `cmp`, `partial_cmp` or `total_cmp`.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Full,
    Partial,
    Total,
}

impl Order {
    pub fn named(name: &str) -> Option<Self> {
        let all = [("cmp", Self::Full), ("partial_cmp", Self::Partial), ("total_cmp", Self::Total)];
        all.into_iter().find(|(known, _)| *known == name).map(|(_, order)| order)
    }
}

/// The variants of `Ordering`, whose values are -1, 0 and 1.
pub const ORDERINGS: [&str; 3] = ["Less", "Equal", "Greater"];

/// What a sort, or a search for the least or greatest, goes by.
#[derive(Clone, Copy, PartialEq)]
pub enum SortKey {
    Itself,
    /// A closure that compares two elements.
    Comparison,
    /// A closure that gives each element a key.
    Function,
}

/// What `wrapping_add` and its relatives do with a result that does not fit.
#[derive(Clone, Copy, PartialEq)]
pub enum Overflow {
    Wrapping,
    Saturating,
    Checked,
    Overflowing,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Arithmetic {
    Binary(Operator),
    AddSigned,
    DivEuclid,
    RemEuclid,
    Neg,
    Abs,
    Pow,
}

/// Looks up a name such as `checked_mul`, giving also the method's signature.
pub fn find_arithmetic(name: &str) -> Option<(Builtin, String)> {
    let (overflow, operation) = name.split_once('_')?;
    let (overflow, result) = match overflow {
        "wrapping" => (Overflow::Wrapping, "S"),
        "saturating" => (Overflow::Saturating, "S"),
        "checked" => (Overflow::Checked, "Option<S>"),
        "overflowing" => (Overflow::Overflowing, "(S, bool)"),
        _ => return None,
    };
    let (operation, operand) = match operation {
        "add" => (Arithmetic::Binary(Operator::Add), "S"),
        "sub" => (Arithmetic::Binary(Operator::Subtract), "S"),
        "mul" => (Arithmetic::Binary(Operator::Multiply), "S"),
        "div" => (Arithmetic::Binary(Operator::Divide), "S"),
        "rem" => (Arithmetic::Binary(Operator::Remainder), "S"),
        "shl" => (Arithmetic::Binary(Operator::ShiftLeft), "u32"),
        "shr" => (Arithmetic::Binary(Operator::ShiftRight), "u32"),
        "add_signed" => (Arithmetic::AddSigned, "Signed"),
        "div_euclid" => (Arithmetic::DivEuclid, "S"),
        "rem_euclid" => (Arithmetic::RemEuclid, "S"),
        "neg" => (Arithmetic::Neg, ""),
        "abs" => (Arithmetic::Abs, ""),
        "pow" => (Arithmetic::Pow, "u32"),
        _ => return None,
    };
    Some((Builtin::Arithmetic(overflow, operation), format!("fn({operand}) -> {result}")))
}

macro_rules! named {
    ($($name:ident)*) => { &[$((stringify!($name), std::f32::consts::$name),)*] };
}

/// The constants of `core::f32::consts`.
pub const MATHEMATICAL: &[(&str, f32)] = named!(PI TAU E SQRT_2 FRAC_1_SQRT_2 FRAC_1_PI FRAC_2_PI
    FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 LN_2 LN_10 LOG2_E LOG2_10
    LOG10_E LOG10_2);

macro_rules! methods {
    ($($family:ident: $enum:ident {
        $($variant:ident = $($name:ident)|+ ($($param:ty),*) $(-> $result:ty)?;)*
    })*) => {$(
        #[derive(Clone, Copy, PartialEq)]
        pub enum $enum {
            $($variant,)*
        }

        impl $enum {
            pub fn find(name: &str) -> Option<(Builtin, String)> {
                let (method, signature) = match name {
                    $($(stringify!($name))|+ => {
                        (Self::$variant, stringify!(fn($($param),*) $(-> $result)?))
                    })*
                    _ => return None,
                };
                Some((Builtin::$family(method), signature.into()))
            }
        }
    )*};
}

methods! {
    Number: NumberMethod {
        Min = min(S) -> S;
        Max = max(S) -> S;
        Clamp = clamp(S, S) -> S;
        Cast = cast() -> U;
        ToLeBytes = to_le_bytes | to_ne_bytes() -> Bytes;
        ToBeBytes = to_be_bytes() -> Bytes;
    }
    Int: IntMethod {
        Abs = abs() -> S;
        UnsignedAbs = unsigned_abs() -> Unsigned;
        AbsDiff = abs_diff(S) -> Unsigned;
        Signum = signum() -> S;
        IsPositive = is_positive() -> bool;
        IsNegative = is_negative() -> bool;
        Pow = pow(u32) -> S;
        Isqrt = isqrt() -> S;
        Ilog2 = ilog2() -> u32;
        Midpoint = midpoint(S) -> S;
        DivEuclid = div_euclid(S) -> S;
        RemEuclid = rem_euclid(S) -> S;
        DivCeil = div_ceil(S) -> S;
        NextMultipleOf = next_multiple_of(S) -> S;
        IsMultipleOf = is_multiple_of(S) -> bool;
        IsPowerOfTwo = is_power_of_two() -> bool;
        NextPowerOfTwo = next_power_of_two() -> S;
        RotateLeft = rotate_left(u32) -> S;
        RotateRight = rotate_right(u32) -> S;
        LeadingZeros = leading_zeros() -> u32;
        LeadingOnes = leading_ones() -> u32;
        TrailingZeros = trailing_zeros() -> u32;
        TrailingOnes = trailing_ones() -> u32;
        CountOnes = count_ones() -> u32;
        CountZeros = count_zeros() -> u32;
        SwapBytes = swap_bytes | to_be() -> S;
        ReverseBits = reverse_bits() -> S;
        CastSigned = cast_signed() -> Signed;
        CastUnsigned = cast_unsigned() -> Unsigned;
    }
    Float: FloatMethod {
        Abs = abs() -> S;
        Signum = signum() -> S;
        Copysign = copysign(S) -> S;
        Floor = floor() -> S;
        Ceil = ceil() -> S;
        Round = round() -> S;
        RoundTiesEven = round_ties_even() -> S;
        Trunc = trunc() -> S;
        Fract = fract() -> S;
        MulAdd = mul_add(S, S) -> S;
        Midpoint = midpoint(S) -> S;
        Recip = recip() -> S;
        DivEuclid = div_euclid(S) -> S;
        RemEuclid = rem_euclid(S) -> S;
        Sqrt = sqrt() -> S;
        Cbrt = cbrt() -> S;
        Hypot = hypot(S) -> S;
        Powi = powi(i32) -> S;
        Powf = powf(S) -> S;
        Exp = exp() -> S;
        Exp2 = exp2() -> S;
        ExpM1 = exp_m1() -> S;
        Ln = ln() -> S;
        Ln1p = ln_1p() -> S;
        Log = log(S) -> S;
        Log2 = log2() -> S;
        Log10 = log10() -> S;
        Sin = sin() -> S;
        Cos = cos() -> S;
        SinCos = sin_cos() -> (S, S);
        Tan = tan() -> S;
        Asin = asin() -> S;
        Acos = acos() -> S;
        Atan = atan() -> S;
        Atan2 = atan2(S) -> S;
        Sinh = sinh() -> S;
        Cosh = cosh() -> S;
        Tanh = tanh() -> S;
        Asinh = asinh() -> S;
        Acosh = acosh() -> S;
        Atanh = atanh() -> S;
        ToDegrees = to_degrees() -> S;
        ToRadians = to_radians() -> S;
        ToBits = to_bits() -> u32;
        IsNan = is_nan() -> bool;
        IsInfinite = is_infinite() -> bool;
        IsFinite = is_finite() -> bool;
        IsNormal = is_normal() -> bool;
        IsSignPositive = is_sign_positive() -> bool;
        IsSignNegative = is_sign_negative() -> bool;
        FastRecip = fast_recip() -> S;
        FastDiv = fast_div(S) -> S;
        FastSqrt = fast_sqrt() -> S;
        FastRsqrt = fast_rsqrt() -> S;
        FastExp2 = fast_exp2() -> S;
        FastLog2 = fast_log2() -> S;
    }
    Bool: BoolMethod {
        Then = then(fn() -> U) -> Option<U>;
        ThenSome = then_some(U) -> Option<U>;
    }
    Option: OptionMethod {
        IsSome = is_some | is_ok() -> bool;
        IsNone = is_none | is_err() -> bool;
        IsSomeAnd = is_some_and | is_ok_and(fn(T) -> bool) -> bool;
        IsNoneOr = is_none_or(fn(T) -> bool) -> bool;
        FromResult = ok() -> Option<T>;
        Unwrap = unwrap | expect() -> T;
        UnwrapOr = unwrap_or(T) -> T;
        UnwrapOrElse = unwrap_or_else(fn() -> T) -> T;
        UnwrapOrDefault = unwrap_or_default() -> T;
        Map = map(fn(T) -> U) -> Option<U>;
        MapOr = map_or(U, fn(T) -> U) -> U;
        MapOrElse = map_or_else(fn() -> U, fn(T) -> U) -> U;
        AndThen = and_then(fn(T) -> Option<U>) -> Option<U>;
        Filter = filter(fn(&T) -> bool) -> S;
        Or = or(S) -> S;
        OrElse = or_else(fn() -> S) -> S;
        Copied = copied | cloned() -> Option<Referent>;
    }
    Ordering: OrderingMethod {
        Reverse = reverse() -> S;
        Then = then(S) -> S;
        ThenWith = then_with(fn() -> S) -> S;
        IsEq = is_eq() -> bool;
        IsNe = is_ne() -> bool;
        IsLt = is_lt() -> bool;
        IsLe = is_le() -> bool;
        IsGt = is_gt() -> bool;
        IsGe = is_ge() -> bool;
    }
    Array: ArrayMethod {
        Len = len() -> usize;
        Map = map(fn(T) -> U) -> [U; Length];
    }
    Slice: SliceMethod {
        Len = len() -> usize;
        IsEmpty = is_empty() -> bool;
        AsSlice = as_slice() -> &S;
        Get = get(usize) -> Option<&T>;
        GetMut = get_mut(usize) -> Option<&mut T>;
        First = first() -> Option<&T>;
        Last = last() -> Option<&T>;
        SplitAt = split_at(usize) -> (&S, &S);
        SplitAtMut = split_at_mut(usize) -> (&mut S, &mut S);
        Contains = contains(&T) -> bool;
        Swap = swap(usize, usize);
        Fill = fill(T);
        Reverse = reverse();
        Sort = sort_unstable | sort();
        SortBy = sort_unstable_by | sort_by(fn(&T, &T) -> Ordering);
        SortByKey = sort_unstable_by_key | sort_by_key(fn(&T) -> U);
        CopyFromSlice = copy_from_slice(&S);
        Iter = iter() -> impl Iterator<Item = &T>;
        IterMut = iter_mut() -> impl Iterator<Item = &mut T>;
        Windows = windows(usize) -> impl Iterator<Item = &S>;
        Chunks = chunks(usize) -> impl Iterator<Item = &S>;
        ChunksMut = chunks_mut(usize) -> impl Iterator<Item = &mut S>;
        ChunksExact = chunks_exact(usize) -> impl Iterator<Item = &S>;
        ChunksExactMut = chunks_exact_mut(usize) -> impl Iterator<Item = &mut S>;
    }
    Adapter: Adapter {
        Rev = rev() -> S;
        StepBy = step_by(usize) -> S;
        Take = take(usize) -> S;
        Skip = skip(usize) -> S;
        Enumerate = enumerate() -> impl Iterator<Item = (usize, T)>;
        Zip = zip(impl Iterator<Item = U>) -> impl Iterator<Item = (T, U)>;
        Map = map(fn(T) -> U) -> impl Iterator<Item = U>;
        Filter = filter(fn(&T) -> bool) -> S;
        Copied = copied | cloned() -> impl Iterator<Item = Referent>;
        Flatten = flatten() -> impl Iterator<Item = Referent>;
    }
    Consumer: Consumer {
        Sum = sum() -> Referent;
        Product = product() -> Referent;
        Count = count() -> usize;
        Min = min() -> Option<T>;
        Max = max() -> Option<T>;
        MinBy = min_by(fn(&T, &T) -> Ordering) -> Option<T>;
        MaxBy = max_by(fn(&T, &T) -> Ordering) -> Option<T>;
        MinByKey = min_by_key(fn(&T) -> U) -> Option<T>;
        MaxByKey = max_by_key(fn(&T) -> U) -> Option<T>;
        Fold = fold(U, fn(U, T) -> U) -> U;
        Reduce = reduce(fn(T, T) -> T) -> Option<T>;
        ForEach = for_each(fn(T));
        Any = any(fn(T) -> bool) -> bool;
        All = all(fn(T) -> bool) -> bool;
        Find = find(fn(&T) -> bool) -> Option<T>;
        Position = position(fn(T) -> bool) -> Option<usize>;
    }
    Item: ItemMethod {
        Index = index() -> usize;
        X = x() -> usize;
        Y = y() -> usize;
        Z = z() -> usize;
        Width = width() -> usize;
        Height = height() -> usize;
        Depth = depth() -> usize;
    }
    Group: GroupMethod {
        Index = index() -> usize;
        X = x() -> usize;
        Y = y() -> usize;
        Z = z() -> usize;
        Size = size() -> usize;
        Width = width() -> usize;
        Height = height() -> usize;
        Depth = depth() -> usize;
        LocalIndex = local_index() -> usize;
        LocalX = local_x() -> usize;
        LocalY = local_y() -> usize;
        LocalZ = local_z() -> usize;
        Barrier = barrier();
        Sum = sum(U) -> U;
        Min = min(U) -> U;
        Max = max(U) -> U;
    }
    Shared: SharedMethod {
        Len = len() -> usize;
        IsEmpty = is_empty() -> bool;
        Load = load(usize) -> T;
        Store = store(usize, T);
    }
    Atomic: AtomicMethod {
        Add = fetch_add(usize, T) -> T;
        Sub = fetch_sub(usize, T) -> T;
        Min = fetch_min(usize, T) -> T;
        Max = fetch_max(usize, T) -> T;
        And = fetch_and(usize, T) -> T;
        Or = fetch_or(usize, T) -> T;
        Xor = fetch_xor(usize, T) -> T;
        Swap = swap(usize, T) -> T;
        CompareAndSwap = compare_and_swap(usize, T, T) -> T;
    }
}

impl SliceMethod {
    /// Whether it takes `&mut self`.
    pub fn mutates(self) -> bool {
        use SliceMethod::*;
        matches!(self, GetMut | Swap | Fill | Reverse | CopyFromSlice | Sort | SortBy | SortByKey)
            || matches!(self, IterMut | SplitAtMut | ChunksMut | ChunksExactMut)
    }
}
