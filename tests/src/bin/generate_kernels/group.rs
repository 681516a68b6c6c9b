//! Random kernels with groups, and their comparison with `run_groups`.

use vc4_tests::Random;
use vc4_tests::groups::{self, Groups, Language, MemoryKind, SharedMemory};

use crate::{IntType, RustGenerator, U32, ValueType, Variable};

impl RustGenerator {
    pub fn group_kernel(&mut self, groups: &Groups) -> String {
        self.may_return = false;
        let inputs = self.inputs(["x[item.index() % 64]", "x[(item.index() + 20) % 61]"]);
        let variable =
            |name: &str| Variable { name: name.into(), ty: ValueType::Int(U32), mutable: false };
        self.variables.extend(["l", "g", "seen"].map(variable));
        let (body, digest) = (groups::statements(self, groups), self.digest());

        let [x, y, z] = groups.size;
        let size =
            if groups.is_fixed { format!("group_size({x}, {y}, {z})") } else { String::new() };
        let locals: String = local_memories(groups)
            .map(|memory| {
                format!("{}: &GroupMemory<{}, {}>, ", memory.name, element(memory), memory.length)
            })
            .collect();
        let pool = pool_type(groups);
        format!(
            "#[qpu_kernel({size})]
pub fn kernel(item: Item, group: Group, uniform: u32, x: &[u32], {locals}
    pool: &{pool}<u32>, bins: &Atomics<i32>, out: &mut u32) {{
let (l, n, g) = (group.local_index() as u32, group.size() as u32, group.index() as u32);
let (b, mut seen) = (uniform, 0u32);
{inputs}{body}*out = (*out){digest};
}}"
        )
    }
}

/// The statements of a test, in which `kernel`, `uniform` and `x` are defined.
pub fn comparison(groups: &Groups) -> String {
    let names: String = local_memories(groups).map(|memory| format!("{}, ", memory.name)).collect();
    let holes = "_, ".repeat(local_memories(groups).count());
    let (range, size, words) = (groups.range(), groups.size, groups.buffer_words());
    let pool = pool_type(groups);
    format!(
        "let before = vc4_tests::groups::WrittenBuffers::random(uniform.into(), {range:?}, {words});
    let pool = vc4_runtime::{pool}::new(before.pool.clone());
    let bins = vc4_runtime::Atomics::new(before.bins.clone());
    let out = vc4_runtime::run_groups({range:?}, {size:?}, |item, group, ({names}): &({holes})| {{
        let mut out = before.out[item.index()];
        kernel(item, group, uniform, x, {names}&pool, &bins, &mut out);
        out
    }});
    let expected = vc4_tests::groups::WrittenBuffers {{ pool: pool.into_vec(), bins: bins.into_vec(), out }};
    before.expect(&expected, &|gpu, pool, bins, out| {{
        let range = vc4_runtime::Range::new({range:?}).group({size:?});
        kernel::launch(gpu, range, uniform, &gpu.upload(x)?, pool, bins, out)
    }});"
    )
}

fn local_memories(groups: &Groups) -> impl Iterator<Item = &SharedMemory> {
    groups.memories.iter().filter(|memory| memory.kind != MemoryKind::Buffer)
}

fn pool_type(groups: &Groups) -> &'static str {
    let is_atomic_buffer =
        |memory: &SharedMemory| memory.kind == MemoryKind::Buffer && memory.has_atomics;
    if groups.memories.iter().any(is_atomic_buffer) { "Atomics" } else { "Scatter" }
}

fn element(memory: &SharedMemory) -> IntType {
    IntType { bits: memory.element.bits as u32, signed: memory.element.is_signed }
}

fn position(memory: &SharedMemory, index: &str) -> String {
    format!("({}) as usize", memory.position(index))
}

impl Language for RustGenerator {
    const HAS_UNEVEN_LOOPS: bool = false;
    const ZEROES_MEMORY: bool = true;

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }

    fn value(&mut self) -> String {
        self.int(U32, 1)
    }

    fn condition(&mut self) -> String {
        RustGenerator::condition(self, 0)
    }

    fn private_statement(&mut self) -> String {
        format!("{{ {}}}\n", self.scoped(|this| this.statements(2, 1)))
    }

    fn observe(&mut self, value: &str) -> String {
        format!("seen = seen * 3 + {value};\n")
    }

    fn barrier(&mut self) -> String {
        if !self.one_in(10) {
            return "group.barrier();\n".into();
        }
        let (reduction, int) = (self.pick(&["sum", "min", "max"]), self.any_int());
        format!("group.barrier(); seen ^= group.{reduction}({}) as u32;\n", self.int(int, 1))
    }

    fn variable(name: &str, value: &str) -> String {
        format!("let mut {name}: u32 = {value};")
    }

    fn load(memory: &SharedMemory, index: &str) -> String {
        let shift = if memory.element.bits == 64 { " >> 16" } else { "" };
        format!("(({}.load({}){shift}) as u32)", memory.name, position(memory, index))
    }

    fn store(memory: &SharedMemory, index: &str, value: &str) -> String {
        let shift = if memory.element.bits == 64 { " << 16" } else { "" };
        let (at, ty) = (position(memory, index), element(memory));
        format!("{}.store({at}, (({value}) as {ty}){shift});", memory.name)
    }

    fn atomic(memory: &SharedMemory, operation: &str, index: &str, operands: &[&str]) -> String {
        let method = match operation {
            "xchg" => "swap".into(),
            "cmpxchg" => "compare_and_swap".into(),
            _ => format!("fetch_{operation}"),
        };
        let ty = element(memory);
        let operands: String =
            operands.iter().map(|value| format!(", ({value}) as {ty}")).collect();
        format!("({}.{method}({}{operands}) as u32)", memory.name, position(memory, index))
    }
}
