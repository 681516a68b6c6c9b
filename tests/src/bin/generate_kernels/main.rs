//! Prints a test crate of random kernels, each compared with itself as rustc compiles it.
//!
//! Usage: `generate_kernels FIRST_SEED COUNT`. A seed always gives the same kernel, which has groups
//! if the seed is odd, and `floats(exact)` if it is a multiple of 3. The kernels overflow freely, so the crate is compiled without overflow
//! checks, but they never panic.

mod collection;
mod expr;
mod float;
mod group;
mod stmt;

use std::fmt;
use std::process::ExitCode;

use vc4_tests::Random;
use vc4_tests::groups::Groups;

const PRELUDE: &str =
    "#![allow(overflowing_literals, warnings, arithmetic_overflow, unconditional_panic)]

fn inputs(seed: u64) -> Vec<u32> {
    let mut random = vc4_tests::Random::new(seed);
    let edges = [0, 1, 0x7f, 0x80, 0xff, 0x8000, 0xffff, 0x7fff_ffff, 0x8000_0000, u32::MAX];
    let mut input = || match random.below(3) {
        0 => edges[random.below(edges.len())],
        1 => random.below(20) as u32,
        _ => random.word() as u32,
    };
    (0..64).map(|_| input()).collect()
}";

fn main() -> ExitCode {
    let args: Result<Vec<u64>, _> = std::env::args().skip(1).map(|arg| arg.parse()).collect();
    let Ok(&[first, count]) = args.as_deref() else {
        eprintln!("usage: generate_kernels FIRST_SEED COUNT");
        return ExitCode::from(2);
    };
    println!("{PRELUDE}\n{}", collection::SHARED);
    (first..).take(count as usize).for_each(|seed| println!("{}", program(seed)));
    ExitCode::SUCCESS
}

fn program(seed: u64) -> String {
    let mut generator = RustGenerator::new(seed);
    let helpers: String = (0..generator.random.below(3)).map(|_| generator.helper()).collect();
    let (kernel, comparison) = if seed % 2 == 1 {
        let groups = Groups::new(&mut generator.random);
        (generator.group_kernel(&groups), group::comparison(&groups))
    } else {
        (generator.kernel(), "vc4_tests::compare!(kernel, [37], uniform, x);".into())
    };
    format!(
        "
#[vc4_runtime::qpu_module(checks = {checks}, cpu(allow), {floats}emit_ir)]
mod kernel_{seed} {{
use vc4_runtime::{{Atomics, Group, GroupMemory, Item, Scatter}};
use super::shared::{{Shape, limit}};

#[derive(Clone, Copy, PartialEq)]
struct Pair {{ low: u8, high: i32 }}

const TABLE: [i16; 5] = [3, -200, 77, 0, i16::MIN];
{functions}
{helpers}
{kernel}
}}

#[test]
fn seed_{seed}() {{
    use kernel_{seed}::kernel;
    let (uniform, x) = (inputs({seed})[63], &inputs({seed})[..]);
    {comparison}
}}",
        checks = seed % 8 < 2,
        floats = if generator.has_exact_floats { "floats(exact), " } else { "" },
        functions = float::FUNCTIONS,
    )
}

#[derive(Clone, Copy, PartialEq)]
struct IntType {
    bits: u32,
    signed: bool,
}

const U8: IntType = IntType { bits: 8, signed: false };
const U32: IntType = IntType { bits: 32, signed: false };
const I32: IntType = IntType { bits: 32, signed: true };

impl fmt::Display for IntType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.signed { 'i' } else { 'u' }, self.bits)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum ValueType {
    Int(IntType),
    Bool,
    Float,
    Array(IntType, usize),
    Option(IntType),
    Pair,
    Shape,
}

#[derive(Clone)]
struct Variable {
    name: String,
    ty: ValueType,
    mutable: bool,
}

/// `fn name(x: &[u32], state: &mut .., value: ..) -> ..`.
#[derive(Clone, Copy)]
struct Helper {
    state: IntType,
    value: IntType,
    result: IntType,
}

struct RustGenerator {
    random: Random,
    /// The integer types of this program.
    ints: Vec<IntType>,
    variables: Vec<Variable>,
    helpers: Vec<Helper>,
    /// The labels of the enclosing loops.
    loops: Vec<usize>,
    /// The type that `return` takes; `None` in the kernel.
    result: Option<IntType>,
    /// An item may not return while others go on to a barrier.
    may_return: bool,
    has_exact_floats: bool,
    names: usize,
}

impl RustGenerator {
    fn new(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let mut int = || {
            let bits = [8, 8, 16, 16, 32, 32, 32, 64][random.below(8)];
            IntType { bits, signed: random.below(2) == 0 }
        };
        let ints = vec![U32, I32, int(), int()];
        Self {
            random,
            ints,
            variables: vec![],
            helpers: vec![],
            loops: vec![],
            result: None,
            may_return: true,
            has_exact_floats: seed.is_multiple_of(3),
            names: 0,
        }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len())].clone()
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.random.below(odds) == 0
    }

    fn any_int(&mut self) -> IntType {
        self.pick(&self.ints.clone())
    }

    /// A new variable's name, which now and then shadows another.
    fn declare(&mut self, ty: ValueType, mutable: bool) -> String {
        self.names += 1;
        let is_shadowing = self.one_in(8);
        let name =
            format!("v{}", if is_shadowing { self.random.below(self.names) } else { self.names });
        self.variables.push(Variable { name: name.clone(), ty, mutable });
        name
    }

    /// A variable that no other can shadow within one pattern or list of parameters.
    fn declare_unique(&mut self, ty: ValueType) -> String {
        self.names += 1;
        let name = format!("p{}", self.names);
        self.variables.push(Variable { name: name.clone(), ty, mutable: false });
        name
    }

    fn visible(&self) -> Vec<Variable> {
        let is_last = |(at, variable): &(usize, &Variable)| {
            self.variables[at + 1..].iter().all(|later| later.name != variable.name)
        };
        self.variables
            .iter()
            .enumerate()
            .filter(is_last)
            .map(|(_, variable)| variable.clone())
            .collect()
    }

    fn variable(&mut self, is_wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let choices: Vec<Variable> = self.visible().into_iter().filter(is_wanted).collect();
        (!choices.is_empty()).then(|| self.pick(&choices))
    }

    fn scoped(&mut self, write: impl FnOnce(&mut Self) -> String) -> String {
        let outer = self.variables.len();
        let text = write(self);
        self.variables.truncate(outer);
        text
    }
}
