//! How values are laid out in a binary.
//!
//! Integers are little-endian and of fixed width. A list or string is a `u32` count, then its
//! items. A struct is its fields in order. An enum is a `u8` tag, then that variant's fields.

use super::{
    Axis, Check, Expr, ExprNode, ExprTable, FailedCheck, Format, Input, Param, ParamKind, Print,
    ProofStep, RecordWord, Reporting, Requirement, Scalar, ScalarOp, Signature, Stream, Sweep,
    Verdicts,
};

/// The bytes end early or hold a value that has no meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

pub trait Wire: Sized {
    fn write(&self, out: &mut Vec<u8>);
    fn read(input: &mut &[u8]) -> Result<Self, Malformed>;

    /// Visits every launch expression that it names, so that they can be renumbered.
    fn for_each_expr(&mut self, _visit: &mut dyn FnMut(&mut Expr)) {}
}

/// Implements [`Wire`] for a struct, given its fields in stored order.
macro_rules! wire_struct {
    ($name:ident $(<$parameter:ident>)? { $($field:tt),* $(,)? }) => {
        impl$(<$parameter: $crate::binary::wire::Wire>)? $crate::binary::wire::Wire for $name$(<$parameter>)? {
            fn write(&self, out: &mut Vec<u8>) {
                $($crate::binary::wire::Wire::write(&self.$field, out);)*
            }

            fn read(input: &mut &[u8]) -> Result<Self, $crate::binary::wire::Malformed> {
                Ok(Self { $($field: $crate::binary::wire::Wire::read(input)?),* })
            }

            fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut $crate::binary::Expr)) {
                $($crate::binary::wire::Wire::for_each_expr(&mut self.$field, visit);)*
            }
        }
    };
}

/// Implements [`Wire`] for an enum, given each variant's tag and a name for each of its fields.
macro_rules! wire_enum {
    ($name:ident $(<$parameter:ident>)? {
        $($tag:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)?
    }) => {
        impl$(<$parameter: $crate::binary::wire::Wire>)? $crate::binary::wire::Wire for $name$(<$parameter>)? {
            fn write(&self, out: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        out.push($tag);
                        $($($crate::binary::wire::Wire::write($item, out);)*)?
                        $($($crate::binary::wire::Wire::write($field, out);)*)?
                    })*
                }
            }

            fn read(input: &mut &[u8]) -> Result<Self, $crate::binary::wire::Malformed> {
                match <u8 as $crate::binary::wire::Wire>::read(input)? {
                    $($tag => {
                        $($(let $item = $crate::binary::wire::Wire::read(input)?;)*)?
                        $($(let $field = $crate::binary::wire::Wire::read(input)?;)*)?
                        Ok(Self::$variant $(($($item),*))? $({ $($field),* })?)
                    })*
                    _ => Err($crate::binary::wire::Malformed),
                }
            }

            fn for_each_expr(&mut self, _visit: &mut dyn FnMut(&mut $crate::binary::Expr)) {
                match self {
                    $(Self::$variant $(($($item),*))? $({ $($field),* })? => {
                        $($($crate::binary::wire::Wire::for_each_expr($item, _visit);)*)?
                        $($($crate::binary::wire::Wire::for_each_expr($field, _visit);)*)?
                    })*
                }
            }
        }
    };
}

/// Implements [`Wire`] for enums that `named_enum!` gave tags.
macro_rules! wire_named {
    ($($name:ty),*) => {$(
        impl $crate::binary::wire::Wire for $name {
            fn write(&self, out: &mut Vec<u8>) {
                out.push(*self as u8);
            }

            fn read(input: &mut &[u8]) -> Result<Self, $crate::binary::wire::Malformed> {
                let tag = <u8 as $crate::binary::wire::Wire>::read(input)?;
                Self::from_tag(tag.into()).ok_or($crate::binary::wire::Malformed)
            }
        }
    )*};
}

pub(crate) use {wire_enum, wire_struct};

macro_rules! wire_integers {
    ($($integer:ty),*) => {$(
        impl Wire for $integer {
            fn write(&self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_le_bytes());
            }

            fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
                let (bytes, rest) = input.split_first_chunk().ok_or(Malformed)?;
                *input = rest;
                Ok(Self::from_le_bytes(*bytes))
            }
        }
    )*};
}

wire_integers!(u8, u16, u32, u64, i32);

impl Wire for bool {
    fn write(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        match u8::read(input)? {
            0 => Ok(false),
            1 => Ok(true),
            _ => Err(Malformed),
        }
    }
}

fn write_list<T: Wire>(items: &[T], out: &mut Vec<u8>) {
    (items.len() as u32).write(out);
    write_items(items, out);
}

fn write_items<T: Wire>(items: &[T], out: &mut Vec<u8>) {
    for item in items {
        item.write(out);
    }
}

/// Reserves nothing, so that a damaged count cannot exhaust memory.
fn read_items<T: Wire>(count: usize, input: &mut &[u8]) -> Result<Vec<T>, Malformed> {
    let mut items = Vec::new();
    for _ in 0..count {
        items.push(T::read(input)?);
    }
    Ok(items)
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        read_items(u32::read(input)? as usize, input)
    }

    fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.iter_mut().for_each(|item| item.for_each_expr(visit));
    }
}

impl Wire for String {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.as_bytes(), out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        String::from_utf8(Vec::read(input)?).map_err(|_| Malformed)
    }
}

impl Wire for Format {
    fn write(&self, out: &mut Vec<u8>) {
        self.to_string().write(out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        String::read(input)?.parse().map_err(|_| Malformed)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, out: &mut Vec<u8>) {
        self.is_some().write(out);
        write_items(self.as_slice(), out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        bool::read(input)?.then(|| T::read(input)).transpose()
    }

    fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.iter_mut().for_each(|item| item.for_each_expr(visit));
    }
}

impl<T: Wire, const N: usize> Wire for [T; N] {
    fn write(&self, out: &mut Vec<u8>) {
        write_items(self, out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        read_items(N, input)?.try_into().map_err(|_| Malformed)
    }

    fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.iter_mut().for_each(|item| item.for_each_expr(visit));
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        Ok((A::read(input)?, B::read(input)?))
    }

    fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.0.for_each_expr(visit);
        self.1.for_each_expr(visit);
    }
}

impl Wire for Expr {
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        u32::read(input).map(Self)
    }

    fn for_each_expr(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(self);
    }
}

impl Wire for ExprTable {
    fn write(&self, out: &mut Vec<u8>) {
        write_list(self.nodes(), out);
    }

    fn read(input: &mut &[u8]) -> Result<Self, Malformed> {
        Self::new(Vec::read(input)?).ok_or(Malformed)
    }
}

wire_named!(Axis, Stream, Reporting, Scalar, ScalarOp);
wire_struct!(Signature { name, params, group_size });
wire_struct!(Param { name, type_name, size, kind });
wire_enum!(ParamKind { 0 => Value, 1 => Read, 2 => Write, 3 => Element, 4 => Local });
wire_struct!(Print { stream, format });
wire_struct!(Check { message, span });
wire_struct!(FailedCheck { check, operands });
wire_enum!(RecordWord { 0 => Field(field), 1 => Launch(expr) });
wire_struct!(Verdicts { records, names_items, failures, reporting });
wire_struct!(Requirement { condition, message, span });
wire_struct!(Sweep { constant, terms });
wire_enum!(Input {
    0 => Argument { param, word },
    1 => Length { param },
    2 => GlobalSize(axis),
    3 => GroupSize(axis),
    4 => GlobalOffset(axis),
    5 => Dimensions,
    6 => Target { kind, index },
    7 => Misalignment { param },
    8 => Room { param },
});
wire_enum!(ExprNode {
    0 => Constant { ty, bits },
    1 => Input(input),
    2 => Op { op, ty, args },
    3 => Within { sweep, low, high },
    4 => Surely(steps),
});
wire_enum!(ProofStep {
    0 => Exactly(expr),
    1 => Union(args),
    2 => Between(args),
    3 => Op { op, is_bool, args },
    4 => Given { op, args, keeps_left },
});
