//! Random statements and functions.

use crate::{Helper, IntType, RustGenerator, U32, ValueType, Variable};

const EXPRESSION_DEPTH: usize = 2;

impl RustGenerator {
    pub fn kernel(&mut self) -> String {
        let inputs = self.inputs(["x[item.index()]", "x[item.index() + 20]"]);
        let count = 3 + self.random.below(4);
        let (body, digest) = (self.statements(count, 2), self.digest());
        format!(
            "#[qpu_kernel]
pub fn kernel(item: Item, uniform: u32, x: &[u32], out: &mut u32) {{
{inputs}{body}*out = (*out){digest};
}}"
        )
    }

    /// Starts a kernel's body, with a variable for each of `values`.
    pub fn inputs(&mut self, values: [&str; 2]) -> String {
        self.result = None;
        self.variables =
            vec![Variable { name: "uniform".into(), ty: ValueType::Int(U32), mutable: false }];
        let declare = |value| {
            let int = self.any_int();
            format!("let mut {} = {value} as {int};\n", self.declare(ValueType::Int(int), true))
        };
        values.map(declare).concat()
    }

    /// Mixes in every variable, so that none is dead.
    pub fn digest(&self) -> String {
        let word = |Variable { name, ty, .. }: Variable| match ty {
            ValueType::Int(IntType { bits: 64, .. }) => format!("({name} ^ {name} >> 32) as u32"),
            ValueType::Int(_) | ValueType::Bool => format!("{name} as u32"),
            ValueType::Float => format!("bits(moderate({name}))"),
            ValueType::Array(_, length) => {
                format!("({name}[0] - {name}[{}] ^ {name}[1]) as u32", length - 1)
            }
            ValueType::Option(_) => format!("{name}.unwrap_or(99) as u32"),
            ValueType::Shape => format!("{name}.digest()"),
            ValueType::Pair => format!("{name}.low as u32 ^ {name}.high as u32"),
        };
        let mix = |variable| format!(".rotate_left(5).wrapping_add({})", word(variable));
        self.visible().into_iter().map(mix).collect()
    }

    pub fn helper(&mut self) -> String {
        let helper =
            Helper { state: self.any_int(), value: self.any_int(), result: self.any_int() };
        self.result = Some(helper.result);
        self.variables = vec![
            Variable { name: "(*state)".into(), ty: ValueType::Int(helper.state), mutable: true },
            Variable { name: "value".into(), ty: ValueType::Int(helper.value), mutable: false },
        ];
        let (body, tail) = (self.statements(2, 1), self.loose(helper.result, EXPRESSION_DEPTH));
        let (number, Helper { state, value, result }) = (self.helpers.len(), helper);
        self.helpers.push(helper);
        format!(
            "\nfn helper_{number}(x: &[u32], state: &mut {state}, value: {value}) -> {result} {{\n{body}{tail}\n}}\n"
        )
    }

    pub fn statements(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.statement(depth) + "\n").collect()
    }

    /// A block that changes something outside itself, and may then jump.
    fn block(&mut self, depth: usize, may_jump: bool) -> String {
        self.scoped(|this| {
            let count = this.random.below(3);
            let body = this.statements(count, depth) + &this.assignment();
            let jump = if may_jump && this.one_in(2) { this.jump() } else { String::new() };
            format!("{{\n{body}\n{jump}}}")
        })
    }

    fn jump(&mut self) -> String {
        if !self.loops.is_empty() && !self.one_in(6) {
            let label = self.pick(&self.loops.clone());
            return format!("{} 'l{label};", self.pick(&["break", "continue"]));
        }
        match (self.result, self.may_return && self.one_in(2)) {
            (Some(int), _) => format!("return {};", self.loose(int, 1)),
            (None, true) => format!("*out = {}; return;", self.loose(U32, 1)),
            (None, false) => String::new(),
        }
    }

    fn statement(&mut self, depth: usize) -> String {
        let int = self.any_int();
        match (self.random.below(13), depth.checked_sub(1)) {
            (0 | 1, Some(depth)) => {
                let then =
                    format!("if {} {}", self.condition(EXPRESSION_DEPTH), self.block(depth, true));
                if self.one_in(2) {
                    then
                } else {
                    format!("{then} else {}", self.block(depth, false))
                }
            }
            (2, Some(depth)) => self.scoped(|this| {
                let value = this.option(int, 1);
                format!(
                    "if let Some({}) = {value} {}",
                    this.declare(ValueType::Int(int), false),
                    this.block(depth, true)
                )
            }),
            (3..6, Some(depth)) => self.repetition(depth),
            (6, _) if !self.helpers.is_empty() => self.call(),
            (7, _) if !self.loops.is_empty() => {
                format!("if {} {{ {} }}", self.condition(1), self.jump())
            }
            (9, _) if self.one_in(4) => {
                format!("#[cfg({}())] {{ {} }}", self.pick(&["all", "any"]), self.assignment())
            }
            (7..10, _) => self.assignment(),
            _ => {
                let length = 2 + self.random.below(3);
                let kinds = [
                    ValueType::Bool,
                    ValueType::Float,
                    ValueType::Array(int, length),
                    ValueType::Option(int),
                    ValueType::Pair,
                    ValueType::Shape,
                ];
                let ty = if self.one_in(2) { ValueType::Int(int) } else { self.pick(&kinds) };
                let (value, mutable) = (self.expr(ty, EXPRESSION_DEPTH), !self.one_in(4));
                format!(
                    "let {}{} = {value};",
                    if mutable { "mut " } else { "" },
                    self.declare(ty, mutable)
                )
            }
        }
    }

    fn repetition(&mut self, depth: usize) -> String {
        self.names += 1;
        let label = self.names;
        self.scoped(|this| {
            let head = if this.one_in(3) {
                let condition = this.condition(1);
                format!(
                    "let mut fuel = 5; 'l{label}: while {{ fuel -= 1; fuel > 0 }} && {condition}"
                )
            } else {
                let items = this.iterator();
                format!("'l{label}: for {} in {items}", this.declare(ValueType::Int(U32), false))
            };
            this.loops.push(label);
            let body = this.block(depth, false);
            this.loops.pop();
            format!("{{ {head} {body} }}")
        })
    }

    fn call(&mut self) -> String {
        let number = self.random.below(self.helpers.len());
        let Helper { state, value, result } = self.helpers[number];
        let value = self.loose(value, 1);
        let state = match self
            .variable(|variable| variable.mutable && variable.ty == ValueType::Int(state))
        {
            Some(variable) => variable.name,
            None => format!("{{ {} }}", self.int(state, 0)),
        };
        let name = self.declare(ValueType::Int(result), true);
        format!(
            "let argument = {value}; let mut {name} = helper_{number}(x, &mut {state}, argument);"
        )
    }

    fn assignment(&mut self) -> String {
        let Some(Variable { name, ty, .. }) = self.variable(|variable| variable.mutable) else {
            return String::new();
        };
        if matches!(ty, ValueType::Array(..) | ValueType::Shape) && self.one_in(2) {
            return self.rearrangement(&name, ty);
        }
        let (place, int) = match ty {
            ValueType::Int(int) => (name, int),
            ValueType::Array(int, length) => (format!("{name}[{}]", self.index(length, 1)), int),
            ValueType::Pair if self.one_in(2) => (format!("{name}.low"), crate::U8),
            _ => return format!("{name} = {};", self.expr(ty, 1)),
        };
        let operator = self.pick(&["=", "+=", "+=", "-=", "*=", "^=", "^="]);
        format!("{place} {operator} {};", self.loose(int, EXPRESSION_DEPTH))
    }
}
