//! Random enums with fields, sorts, searches and streams.

use crate::{I32, IntType, RustGenerator, U8, U32, ValueType};

/// Another module holds these, so that each kernel is linked.
pub const SHARED: &str = "
#[vc4_runtime::qpu_module]
mod shared {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Shape { Empty, Line(u8, i64), Area { size: i32 } }

    impl Shape {
        pub fn digest(&self) -> u32 {
            match *self {
                Shape::Empty => 7,
                Shape::Line(low, high) => low as u32 ^ (high >> 20) as u32,
                Shape::Area { size } => size as u32,
            }
        }
    }

    pub fn limit<T: vc4_runtime::Number>(value: T, a: T, b: T) -> T {
        value.clamp(a.min(b), a.max(b))
    }
}";

impl RustGenerator {
    pub fn shape(&mut self, depth: usize) -> String {
        let variable = self.variable(|variable| variable.ty == ValueType::Shape);
        match (self.random.below(5), variable, depth.checked_sub(1)) {
            (0, Some(variable), _) => variable.name,
            (1 | 2, _, Some(depth)) => {
                let condition = self.condition(depth);
                format!(
                    "(if {condition} {{ {} }} else {{ {} }})",
                    self.shape(depth),
                    self.shape(depth)
                )
            }
            _ => match self.random.below(5) {
                0 => "Shape::Empty".into(),
                1 | 2 => format!("Shape::Line({}, {} as i64)", self.loose(U8, 0), self.int(I32, 0)),
                _ => format!("(Shape::Area {{ size: {} }})", self.loose(I32, 0)),
            },
        }
    }

    /// An integer from one of the constructs of this file.
    pub fn collected(&mut self, int: IntType, depth: usize) -> String {
        let value = match self.random.below(9) {
            7 | 8 => {
                let ty = ValueType::Array(int, 3 + self.random.below(3));
                let (row, change) = (self.expr(ty, depth), self.rearrangement("row", ty));
                format!("{{ let mut row = {row}; {change} row[0] - (row[1] ^ row[2] >> 1) }}")
            }
            0 => self.shape_match(depth),
            1 => format!("({} == {})", self.shape(depth), self.shape(depth)),
            2 | 3 => self.search(),
            4 => {
                let (start, length) = (self.index(50, 0), self.pick(&["2", "2", "3"]));
                let length = if self.one_in(2) { length.into() } else { self.index(4, 0) };
                format!("<[u32; 2]>::try_from(&x[{start}..][..{length}]).map_or(5, |[a, b]| a - b)")
            }
            5 => format!(
                "{{ let part: &[u32; 3] = x[{}..][..3].try_into().unwrap(); part[2] }}",
                self.index(50, 0)
            ),
            _ => format!(
                "limit({}, {}, {})",
                self.int(int, depth),
                self.int(int, 0),
                self.loose(int, 0)
            ),
        };
        format!("(({value}) as {int})")
    }

    fn shape_match(&mut self, depth: usize) -> String {
        let shape = self.shape(depth + 1);
        let line = self.scoped(|this| {
            let low = this.declare_unique(ValueType::Int(U8));
            format!("Shape::Line({low}, _) if {} => {}", this.condition(0), this.int(U32, 0))
        });
        format!(
            "match {shape} {{ {line}, Shape::Area {{ size: ..0 }} => 1, other => other.digest() }}"
        )
    }

    /// The keys are few, so that which of equal items wins matters.
    fn search(&mut self) -> String {
        let (items, end, keys) =
            (self.iterator(), self.pick(&["min", "max"]), 2 + self.random.below(3));
        let search = match self.random.below(3) {
            0 => format!("{end}_by_key(|n| n % {keys})"),
            1 => format!("{end}_by_key(|&n| (n % 2 == 0, n as i8 / 64))"),
            _ => format!("{end}_by(|a, b| (b % {keys}).cmp(&(a % {keys})))"),
        };
        format!("{items}.{search}.unwrap_or(77)")
    }

    /// An iterator of at most six `u32`s, which flattens.
    pub fn flattened(&mut self) -> String {
        let source = match self.random.below(4) {
            0 => format!("(0..{} % 4).flat_map(|n| n..3)", self.int(U32, 0)),
            1 => format!(
                "[[{}, 1], [2, {}]].into_iter().flatten()",
                self.int(U32, 0),
                self.int(U32, 0)
            ),
            2 => format!(
                "x[{}..][..{}].chunks(2).flatten().copied()",
                self.index(50, 0),
                self.index(6, 0)
            ),
            _ => {
                format!("[{}, {}].into_iter().flatten()", self.option(U32, 0), self.option(U32, 0))
            }
        };
        source + self.pick(&["", "", ".enumerate().map(|(at, n)| n + at as u32)", ".rev()"])
    }

    /// A statement that rearranges the array or changes the shape `name`.
    pub fn rearrangement(&mut self, name: &str, ty: ValueType) -> String {
        match (ty, self.random.below(3)) {
            (ValueType::Array(..), 0) => format!("{name}.sort_unstable();"),
            (ValueType::Array(..), 1) => format!("{name}.sort_unstable_by_key(|n| n & 1);"),
            (ValueType::Array(..), _) => {
                format!("for pair in {name}.chunks_exact_mut(2) {{ pair[0] ^= pair[1]; }}")
            }
            _ => {
                let step = self.loose(U8, 0);
                format!(
                    "{{ let step: u8 = {step}; if let Shape::Line(low, _) = &mut {name} {{ *low += step; }} }}"
                )
            }
        }
    }
}
