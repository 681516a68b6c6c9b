//! Writes random OpenCL kernels whose results are fully defined: no item reads what another
//! writes without a barrier between, every loop ends, and no float passes through the SFU inexactly.

use std::fmt::Write;

use vc4_tests::Random;
use vc4_tests::groups::{self, BINS, ElementType, Groups, Language, MemoryKind, SharedMemory};

/// Words in `words` and bytes in `bytes`, the two inputs.
pub const INPUT: usize = 512;
/// Each item owns this many elements of `own`.
pub const OWN: usize = 4;

const SCALARS: [&str; 12] = [
    "int", "int", "int", "uint", "uint", "uint", "char", "uchar", "short", "ushort", "long",
    "ulong",
];
const VECTORS: [&str; 4] = ["int4", "uint4", "uchar4", "short4"];

/// A kernel whose items work together if it has `groups`.
pub fn kernel(random: &mut Random, groups: Option<&Groups>) -> String {
    let may_return = groups.is_none();
    let mut generator = OpenClGenerator {
        random,
        text: String::new(),
        scalars: Vec::new(),
        loops: 0,
        names: 0,
        may_return,
    };
    generator.signature(groups);
    generator.variables();
    match groups {
        Some(groups) => generator.group_work(groups),
        None => (0..2 + generator.random.below(8)).for_each(|_| generator.item_work()),
    }
    generator.digest();
    generator.text
}

struct OpenClGenerator<'a> {
    random: &'a mut Random,
    text: String,
    /// The integer variables in scope, and whether each may be assigned.
    scalars: Vec<(String, bool)>,
    /// How many loops enclose this place.
    loops: usize,
    names: usize,
    /// An item may not return while others go on to a barrier.
    may_return: bool,
}

impl OpenClGenerator<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).unwrap();
    }

    fn signature(&mut self, groups: Option<&Groups>) {
        self.line("constant short table[8] = { 3, -1, 400, 0, -32768, 77, 9, 255 };");
        if let Some(Groups { size: [x, y, z], is_fixed: true, .. }) = groups {
            self.line(format!("__attribute__((reqd_work_group_size({x}, {y}, {z})))"));
        }
        self.line(
            "kernel void k(global const uint *words, global const uchar *bytes, global uint *own,",
        );
        self.line(
            "    global uchar *narrow, global short *turned, global int *bins, global int *sum,",
        );
        self.line("    global uint *pool, int a, uint b");
        for memory in groups.iter().flat_map(|groups| &groups.memories) {
            if memory.kind == MemoryKind::Argument {
                self.line(format!("    , local {} *{}", type_name(memory.element), memory.name));
            }
        }
        self.line(") {");
    }

    fn variables(&mut self) {
        self.line("int x = get_global_id(0), w = get_global_size(0);");
        if self.may_return {
            self.line("int y = get_global_id(1), h = get_global_size(1);");
        } else {
            // Groups may have three axes.
            self.line("int y = get_global_id(2) * get_global_size(1) + get_global_id(1);");
            self.line("int h = get_global_size(2) * get_global_size(1);");
        }
        self.line("int i = y * w + x;");
        self.scalars = ["x", "y", "i", "a", "b", "w"].map(|name| (name.to_owned(), false)).to_vec();
        self.line(
            "int array[4] = { a, x, 3, words[i & 255] }; float f = (short)words[x & 255] * 0.25f;",
        );
        let vector = self.random.pick(&VECTORS);
        self.line(format!(
            "typedef {vector} V; V v = convert_{vector}(vload4(i & 63, bytes)), u = (V)(y);"
        ));
        (0..2 + self.random.below(4)).for_each(|_| self.declare());
    }

    fn item_work(&mut self) {
        match self.random.below(40) {
            0..4 => self.products(),
            4 => self.crowd(),
            _ => self.statement(3),
        }
    }

    fn group_work(&mut self, groups: &Groups) {
        for SharedMemory { name, element, length, kind, .. } in &groups.memories {
            match (kind, length) {
                (MemoryKind::Variable, 1) => {
                    self.line(format!("local {} {name};", type_name(*element)))
                }
                (MemoryKind::Variable, _) => {
                    self.line(format!("local {} {name}[{length}];", type_name(*element)));
                }
                _ => {}
            }
        }
        if groups.size[1] == 1 {
            self.line("uint l = get_local_id(0), n = get_local_size(0);");
        } else {
            self.line("uint l = (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);");
            self.line("uint n = get_local_size(0) * get_local_size(1) * get_local_size(2);");
        }
        self.line("uint g = get_group_id(1) * get_num_groups(0) + get_group_id(0), seen = 0;");
        self.scalars.extend(["l", "g", "seen"].map(|name| (name.to_owned(), false)));
        let statements = groups::statements(self, groups);
        self.line(statements);
        self.line("array[1] ^= seen;");
    }

    /// Stores a mixture of every variable, so that none is dead.
    fn digest(&mut self) {
        let variables = self.scalars.iter().filter(|(_, assignable)| *assignable);
        let total: String =
            variables.map(|(name, _)| format!(" + (int)({name} ^ {name} >> 7 >> 25)")).collect();
        self.line(format!("sum[i] = array[1] + v.x - v.z + u.w + convert_int_sat(f){total};\n}}"));
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn declare(&mut self) {
        let (ty, name, value) = (self.random.pick(&SCALARS), self.name(), self.integer(2));
        self.line(format!("{ty} {name} = {value};"));
        self.scalars.push((name, true));
    }

    fn assignable(&mut self) -> String {
        let names: Vec<&String> = self
            .scalars
            .iter()
            .filter(|(_, assignable)| *assignable)
            .map(|(name, _)| name)
            .collect();
        self.random.pick(&names).clone()
    }

    fn block(&mut self, head: String, depth: usize) {
        let scope = self.scalars.len();
        self.line(head + " {");
        (0..1 + self.random.below(3)).for_each(|_| self.statement(depth - 1));
        self.line("}");
        self.scalars.truncate(scope);
    }

    fn statement(&mut self, depth: usize) {
        let (value, other, condition) = (self.integer(3), self.integer(1), self.condition(1));
        let line = match self.random.below(if depth > 0 { 24 } else { 16 }) {
            0 => return self.declare(),
            1 => format!("array[{other} & 3] = {value};"),
            2 => format!("f = {};", self.float(2)),
            3 => format!("{} = {};", self.random.pick(&["u", "v"]), self.vector(2)),
            4 => format!("v.{} = {value};", self.random.pick(&["x", "y", "z", "w"])),
            5 => format!(
                "own[i * {OWN} + {}] {} {value};",
                self.own_index(),
                self.random.pick(&["=", "+="])
            ),
            6 => format!("narrow[i] = {value};"),
            7 if self.random.below(2) == 0 => format!("turned[x * h + y] = {value};"),
            7 => format!("atomic_add(&bins[{other} & {}], (int)({value}));", BINS - 1),
            8 | 9 if self.loops > 0 => {
                format!("if ({condition}) {};", self.random.pick(&["break", "continue"]))
            }
            10 if self.may_return && self.random.below(2) == 0 => {
                format!("if ({condition}) return;")
            }
            16..19 => {
                self.block(format!("if ({condition})"), depth);
                return (0..self.random.below(2)).for_each(|_| self.block("else".into(), depth));
            }
            19 => {
                self.line(format!("switch ((int)({other}) & 3) {{"));
                for label in ["case 0:", "case 2:", "default:"] {
                    self.block(label.into(), 1);
                    (0..self.random.below(2)).for_each(|_| self.line("break;"));
                }
                "}".into()
            }
            20.. => return self.repeat(depth),
            _ => format!(
                "{} {} {value};",
                self.assignable(),
                self.random.pick(&["=", "+=", "^=", "-="])
            ),
        };
        self.line(line);
    }

    fn repeat(&mut self, depth: usize) {
        let (k, bound) = (self.name(), self.integer(1));
        let head = match self.random.below(5) {
            0 => format!("for (int {k} = 0; {k} < {}; {k}++)", 1 + self.random.below(9)),
            1 => format!("for (int {k} = 0; {k} < (a & 15); {k}++)"),
            2 => format!("for (uint {k} = {bound} & 7; {k} != 0; {k}--)"),
            3 => format!("for (int {k} = x & 3; {k} <= (b & 15); {k} += 3)"),
            _ => format!("for (int {k} = 0; {k} < 5 && {}; {k}++)", self.condition(0)),
        };
        self.scalars.push((k, false));
        self.loops += 1;
        self.block(head, depth);
        self.loops -= 1;
        self.scalars.pop();
    }

    /// A blocked matrix product's loop. Its indices are affine and in range, so they need no clamp.
    fn products(&mut self) {
        let (rows, depth) = (1 + self.random.below(7), 1 + self.random.below(5));
        let trips = self.random.pick(&["(a & 15)", "(b & 15)", "9", "(x & 3)"]);
        let (stride, pitch) =
            (self.random.pick(&["(a & 1)", "2"]), self.random.pick(&["(b & 15)", "7"]));
        let (source, combine) =
            (self.random.pick(&["words", "words", "bytes"]), self.random.pick(&["*", "^"]));
        self.line(format!("{{ uint sums[{rows}] = {{0}}; for (int k = 0; k < {trips}; k++) {{"));
        for column in 0..depth {
            self.line(format!(
                "uint c{column} = {source}[x + (k * {depth} + {column}) * {stride}];"
            ));
        }
        for (row, column) in (0..rows).flat_map(|row| (0..depth).map(move |column| (row, column))) {
            self.line(format!("sums[{row}] += c{column} {combine} words[y + {row} * {pitch} + k * {depth} + {column}];"));
        }
        let to = self.assignable();
        self.line(format!("}} for (int r = 0; r < {rows}; r++) {to} = {to} * 3 + sums[r]; }}"));
    }

    /// More values than there are registers, unless they are computed in another order.
    fn crowd(&mut self) {
        let (count, first, to) = (40 + self.random.below(40), self.integer(1), self.assignable());
        self.line(format!("{{ uint m0 = {first};"));
        for index in 1..count {
            let (earlier, other) = (index - 1 - self.random.below(index.min(3)), self.integer(0));
            self.line(format!("uint m{index} = rotate(m{earlier}, 5u) + {other};"));
        }
        let backwards = self.random.below(2) == 0;
        for index in (0..count).map(|index| if backwards { count - 1 - index } else { index }) {
            self.line(format!("{to} = ({to} >> 1) ^ m{index};"));
        }
        self.line("}");
    }

    fn own_index(&mut self) -> String {
        match self.random.below(3) {
            0 => format!("(int)({} & {})", self.integer(0), OWN - 1),
            _ => self.random.below(OWN).to_string(),
        }
    }

    fn integer(&mut self, depth: usize) -> String {
        if depth == 0 || self.random.below(4) == 0 {
            return match self.random.below(12) {
                0 => self
                    .random
                    .pick(&["0", "1", "2", "(-1)", "8", "16", "31", "255", "65535", "0x80000000u"])
                    .into(),
                1 => format!("({})", self.random.word() as i32 >> self.random.below(32)),
                2 => self
                    .random
                    .pick(&["v.x", "v.y", "u.z", "array[2]", "words[i & 255]", "bytes[x & 255]"])
                    .into(),
                _ => self.scalars[self.random.below(self.scalars.len())].0.clone(),
            };
        }
        let (p, q, ty) =
            (self.integer(depth - 1), self.integer(depth - 1), self.random.pick(&SCALARS));
        match self.random.below(24) {
            0 => format!("({ty})({p})"),
            1 => format!("{}[{p} & {}]", self.random.pick(&["words", "bytes"]), INPUT - 1),
            2 => format!("{}[{p} & 3]", self.random.pick(&["array", "table"])),
            3 => format!("({} ? {p} : {q})", self.condition(depth - 1)),
            4 => format!("({})", self.condition(depth - 1)),
            5 => format!("((int)({p}) {} ((short)({q}) | 1))", self.random.pick(&["/", "%"])),
            6 => format!(
                "({p} {} {})",
                self.random.pick(&["/", "%", "*", "<<", ">>"]),
                1 + self.random.below(24)
            ),
            7 | 8 => {
                let function = self.random.pick(&[
                    "min", "max", "add_sat", "sub_sat", "abs_diff", "hadd", "rotate", "mul_hi",
                ]);
                format!("{function}(({ty})({p}), ({ty})({q}))")
            }
            9 => format!(
                "{}(({ty})({p}))",
                self.random.pick(&["abs", "clz", "popcount", "~", "convert_uchar_sat"])
            ),
            10 => format!("convert_int_sat({})", self.float(depth - 1)),
            11 if self.random.below(2) == 0 => format!("own[i * {OWN} + {}]", self.own_index()),
            _ => format!(
                "({p} {} {q})",
                self.random.pick(&["+", "+", "-", "*", "&", "|", "^", "<<", ">>"])
            ),
        }
    }

    fn condition(&mut self, depth: usize) -> String {
        let relation = self.random.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.random.below(if depth > 0 { 7 } else { 5 }) {
            0 => format!("{} {relation} {}", self.float(depth), self.float(0)),
            1 => format!("{} & {}", self.integer(depth), 1 << self.random.below(4)),
            2 => format!(
                "{} {relation} {}",
                self.random.pick(&["x", "i", "a"]),
                self.random.pick(&["w - 1", "3", "(a & 31)"])
            ),
            3 | 4 => format!("{} {relation} {}", self.integer(depth), self.integer(0)),
            _ => format!(
                "(({}) {} ({}))",
                self.condition(depth - 1),
                self.random.pick(&["&&", "||"]),
                self.condition(depth - 1)
            ),
        }
    }

    fn float(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self
                .random
                .pick(&["f", "f", "0.5f", "(-3.25f)", "0.0f", "1000.0f", "(float)x"])
                .into();
        }
        let (p, q) = (self.float(depth - 1), self.float(depth - 1));
        match self.random.below(8) {
            0 => format!("(float)({})", self.integer(depth - 1)),
            1 => format!("{}({p})", self.random.pick(&["fabs", "floor", "-", "rint"])),
            2 => format!("{}({p}, {q})", self.random.pick(&["fmin", "fmax"])),
            // Bounded, so that no sum meets two infinities, whose order would matter.
            _ => format!("clamp({p} {} {q}, -1e9f, 1e9f)", self.random.pick(&["+", "-", "*"])),
        }
    }

    fn vector(&mut self, depth: usize) -> String {
        if depth == 0 {
            return self
                .random
                .pick(&["u", "v", "v.wzyx", "u.yzwx", "v.xxzz", "(V)(v.lo, u.hi)"])
                .into();
        }
        let (p, q) = (self.vector(depth - 1), self.vector(depth - 1));
        match self.random.below(4) {
            0 => format!("(V)({})", self.integer(1)),
            1 => format!("{}({p}, {q})", self.random.pick(&["min", "max", "add_sat", "sub_sat"])),
            _ => format!("({p} {} {q})", self.random.pick(&["+", "-", "*", "^", ">>"])),
        }
    }
}

impl Language for OpenClGenerator<'_> {
    const HAS_UNEVEN_LOOPS: bool = true;
    const ZEROES_MEMORY: bool = false;

    fn random(&mut self) -> &mut Random {
        self.random
    }

    fn value(&mut self) -> String {
        format!("(uint)({})", self.integer(1))
    }

    fn condition(&mut self) -> String {
        OpenClGenerator::condition(self, 0)
    }

    fn private_statement(&mut self) -> String {
        let (start, scope) = (self.text.len(), self.scalars.len());
        match self.random.below(16) {
            0 => self.products(),
            1 => self.crowd(),
            _ => self.statement(1),
        }
        self.scalars.truncate(scope);
        format!("{{ {}}}\n", self.text.split_off(start))
    }

    fn observe(&mut self, value: &str) -> String {
        format!("seen = seen * 3 + {value};\n")
    }

    fn barrier(&mut self) -> String {
        "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);\n".into()
    }

    fn variable(name: &str, value: &str) -> String {
        format!("uint {name} = {value};")
    }

    fn load(memory: &SharedMemory, index: &str) -> String {
        match memory.element.bits {
            64 => format!("(uint)({} >> 16)", element(memory, index)),
            _ => format!("(uint){}", element(memory, index)),
        }
    }

    fn store(memory: &SharedMemory, index: &str, value: &str) -> String {
        match memory.element.bits {
            64 => format!("{} = (ulong)({value}) << 16;", element(memory, index)),
            _ => format!("{} = {value};", element(memory, index)),
        }
    }

    fn atomic(memory: &SharedMemory, operation: &str, index: &str, operands: &[&str]) -> String {
        let ty = type_name(memory.element);
        let operands: String = operands.iter().map(|value| format!(", ({ty})({value})")).collect();
        format!("(uint)atomic_{operation}(&{}{operands})", element(memory, index))
    }
}

fn element(memory: &SharedMemory, index: &str) -> String {
    match (memory.kind, memory.length) {
        (MemoryKind::Variable, 1) => memory.name.clone(),
        _ => format!("{}[{}]", memory.name, memory.position(index)),
    }
}

fn type_name(element: ElementType) -> String {
    let name = ["char", "short", "int", "long"][(element.bits / 8).ilog2() as usize];
    format!("{}{name}", if element.is_signed { "" } else { "u" })
}
