//! Random expressions, each in parentheses if it needs them.

use crate::{I32, IntType, RustGenerator, U8, U32, ValueType};

impl RustGenerator {
    pub fn expr(&mut self, ty: ValueType, depth: usize) -> String {
        match ty {
            ValueType::Int(int) => self.int(int, depth),
            ValueType::Bool => self.condition(depth),
            ValueType::Float => self.float(depth),
            ValueType::Option(int) => self.option(int, depth),
            ValueType::Shape => self.shape(depth),
            ValueType::Pair => format!(
                "(Pair {{ high: {}, low: {} }})",
                self.loose(I32, depth),
                self.loose(U8, depth)
            ),
            ValueType::Array(int, length) => {
                let mut elements = vec![self.int(int, depth)];
                elements.extend((1..length).map(|_| self.loose(int, 0)));
                format!("[{}]", elements.join(", "))
            }
        }
    }

    pub fn literal(&mut self, int: IntType) -> i128 {
        let max = (1i128 << (int.bits - u32::from(int.signed))) - 1;
        let size = match self.random.below(6) {
            0 => max,
            1 => i128::from(self.random.word()) & max,
            2 => (1 << self.random.below(int.bits as usize)) & max,
            _ => self.random.below(12) as i128,
        };
        if int.signed && self.one_in(3) { -size - 1 } else { size }
    }

    /// An integer whose type the context must give it.
    pub fn loose(&mut self, int: IntType, depth: usize) -> String {
        if self.one_in(3) { format!("({})", self.literal(int)) } else { self.int(int, depth) }
    }

    /// A `usize` below `limit`.
    pub fn index(&mut self, limit: usize, depth: usize) -> String {
        if self.one_in(4) {
            return self.random.below(limit).to_string();
        }
        format!("(({} % {limit}) as usize)", self.int(U32, depth))
    }

    fn leaf(&mut self, int: IntType) -> String {
        let variable = self.variable(|variable| matches!(variable.ty, ValueType::Int(_)));
        match variable.filter(|_| self.random.below(8) > 0) {
            Some(variable) if variable.ty == ValueType::Int(int) => variable.name,
            Some(variable) => format!("({} as {int})", variable.name),
            None => format!("({}{int})", self.literal(int)),
        }
    }

    /// An integer whose type is known without its context.
    pub fn int(&mut self, int: IntType, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(int) };
        let other = self.any_int();
        match self.random.below(22) {
            0..6 => {
                let operator = self.pick(&["+", "-", "*", "&", "|", "^", "+", "^"]);
                format!("({} {operator} {})", self.int(int, depth), self.loose(int, depth))
            }
            6 => format!(
                "({} {} {})",
                self.int(int, depth),
                self.pick(&["<<", ">>"]),
                self.int(other, 0)
            ),
            7 => {
                let divisor = if self.one_in(2) {
                    (self.random.below(100) + 1).to_string()
                } else {
                    format!("({} & 63 | 1)", self.int(int, 0))
                };
                format!("({} {} {divisor})", self.int(int, depth), self.pick(&["/", "%"]))
            }
            8 => format!(
                "({}{})",
                if int.signed && self.one_in(2) { '-' } else { '!' },
                self.int(int, depth)
            ),
            9 => {
                let from =
                    self.pick(&[ValueType::Int(other), ValueType::Int(other), ValueType::Bool]);
                format!("({} as {int})", self.expr(from, depth))
            }
            10 | 11 => self.method(int, depth),
            12 => {
                let (condition, then) = (self.condition(depth), self.int(int, depth));
                format!("(if {condition} {{ {then} }} else {{ {} }})", self.loose(int, depth))
            }
            13 => format!("(x[{}] as {int})", self.index(64, depth)),
            14 => self.part(int, depth),
            15 => format!("{}.unwrap_or({})", self.option(int, depth), self.loose(int, 0)),
            16 => self.choice(int, depth),
            17 => self.fold(int, depth),
            18 if self.one_in(2) => format!("({} as {int})", self.float(depth + 1)),
            18 => format!("(bits({}) as {int})", self.float(depth + 1)),
            19 | 20 => self.collected(int, depth),
            _ => self.leaf(int),
        }
    }

    fn method(&mut self, int: IntType, depth: usize) -> String {
        let receiver = self.int(int, depth);
        match self.random.below(4) {
            0 => {
                let name =
                    self.pick(&["count_ones", "leading_zeros", "trailing_zeros", "swap_bytes"]);
                format!("({receiver}.{name}() as {int})")
            }
            1 => {
                let name = self.pick(&["rotate_left", "rotate_right", "wrapping_shl"]);
                format!("{receiver}.{name}({})", self.loose(U32, 0))
            }
            _ => {
                let names = [
                    "min",
                    "max",
                    "saturating_add",
                    "saturating_sub",
                    "saturating_mul",
                    "abs_diff",
                    "midpoint",
                ];
                format!("({receiver}.{}({}) as {int})", self.pick(&names), self.loose(int, depth))
            }
        }
    }

    fn part(&mut self, int: IntType, depth: usize) -> String {
        let whole =
            self.variable(|variable| matches!(variable.ty, ValueType::Array(..) | ValueType::Pair));
        let part = match whole.map(|whole| (whole.name, whole.ty)) {
            Some((name, ValueType::Array(_, length))) => {
                format!("{name}[{}]", self.index(length, depth))
            }
            Some((name, _)) => format!("{name}.{}", self.pick(&["low", "high"])),
            None => format!("TABLE[{}]", self.index(5, depth)),
        };
        format!("({part} as {int})")
    }

    fn choice(&mut self, int: IntType, depth: usize) -> String {
        let tested = self.any_int();
        let (value, low, first) = (self.int(tested, depth), self.random.below(8), self.int(int, 0));
        let guarded = self.scoped(|this| {
            let name = this.declare(ValueType::Int(tested), false);
            format!("{name} @ {low}..=40 if {} => {}", this.condition(0), this.loose(int, depth))
        });
        format!(
            "(match {value} & 15 {{ 1 | 9 | 12 => {first}, {guarded}, _ => {} }})",
            self.loose(int, 0)
        )
    }

    /// An iterator of at most six `u32`s.
    pub fn iterator(&mut self) -> String {
        let source = match self.random.below(7) {
            6 => {
                let (start, end) = (self.index(50, 0), self.pick(&["=at + 2", "at + 3"]));
                format!("({{ let at = ({start}) as u32; (at..{end}).map(|at| x[at as usize]) }})")
            }
            5 => {
                let (start, length) = (self.index(50, 0), self.index(6, 0));
                format!("x[{start}..].iter().zip(&x[..{length}]).map(|(a, b)| a ^ b >> 1)")
            }
            4 => self.flattened(),
            0 => format!("(0..{} % 7)", self.int(U32, 0)),
            1 => format!("({} % 4..=5)", self.int(U32, 0)),
            2 => format!("(0..{}u32)", self.random.below(5)),
            _ => format!("x[{}..][..{}].iter().copied()", self.index(50, 0), self.index(6, 0)),
        };
        let adapters = [
            "",
            "",
            "",
            ".rev()",
            ".step_by(2)",
            ".skip(1)",
            ".take(3)",
            ".filter(|n| n % 3 != 1)",
        ];
        // A stream that has been numbered cannot run backward.
        let adapter = self.pick(&adapters);
        if adapter == ".rev()" && source.contains(".enumerate()") {
            source
        } else {
            source + adapter
        }
    }

    fn fold(&mut self, int: IntType, depth: usize) -> String {
        let (items, initial) = (self.iterator(), self.int(int, 0));
        self.scoped(|this| {
            let (total, item) = (
                this.declare_unique(ValueType::Int(int)),
                this.declare_unique(ValueType::Int(U32)),
            );
            format!("{items}.fold({initial}, |{total}, {item}| {total} ^ {})", this.int(int, depth))
        })
    }

    pub fn option(&mut self, int: IntType, depth: usize) -> String {
        if let Some(variable) = self.variable(|variable| variable.ty == ValueType::Option(int))
            && self.one_in(2)
        {
            return variable.name;
        }
        match self.random.below(4) {
            0 => format!("{}.then_some({})", self.condition(depth), self.int(int, 0)),
            1 => format!("x.get(({} % 99) as usize).map(|&n| n as {int})", self.int(U32, depth)),
            _ => {
                let name = self.pick(&["add", "sub", "mul", "add", "div"]);
                format!("{}.checked_{name}({})", self.int(int, depth), self.loose(int, 0))
            }
        }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        let (int, inner) = (self.any_int(), depth.saturating_sub(1));
        let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match (self.random.below(10), self.variable(|variable| variable.ty == ValueType::Bool)) {
            (0 | 1, Some(variable)) => variable.name,
            (2 | 3, _) if depth > 0 => {
                let operator = self.pick(&["&&", "||", "&&", "||", "^", "=="]);
                format!("({} {operator} {})", self.condition(inner), self.condition(inner))
            }
            (4, _) if depth > 0 => format!("(!{})", self.condition(inner)),
            (5, _) if depth > 0 => {
                format!("({} {comparison} {})", self.compared_float(inner), self.compared_float(0))
            }
            (6, _) => format!("({} & {} == 0)", self.int(int, inner), 1 << self.random.below(4)),
            _ => format!("({} {comparison} {})", self.int(int, inner), self.loose(int, 0)),
        }
    }
}
