//! Gives all accesses to a written region one width, the narrowest that it has.
//!
//! ```text
//! store.u8 p, a        store.u8 p, a
//! b = load.u16 q   =>  b = (load.u8 q) | (load.u8 q + 1) << 8
//! ```
//!
//! Leaves: two accesses to a region overlap only if their addresses are equal. Atomics stay words.
//! Where no load follows a store, a load keeps its width.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::sites::sites;
use crate::ir::words::as_loaded;
use crate::ir::{
    Access, Function, Memory, Op, Region, Rewrite, Rewriter, Scalar, ScalarOp, Type, Value, rewrite,
};

/// `None` if they have one already.
pub fn lower_mixed_widths(function: &Function) -> Option<Function> {
    let sites = sites(function);
    let stores = || sites.iter().filter(|site| matches!(site.op, Op::Store(_)));
    let mut pass = Widths { narrowest: SecondaryMap::with_default(4), split: EntitySet::new() };
    let involved = sites.iter().filter(|site| match site.op {
        Op::Load(_) => stores().any(|store| store.region == site.region && store.may_precede(site)),
        op => matches!(op, Op::Store(_)),
    });
    let involved: Vec<_> = involved.collect();
    for site in &involved {
        pass.narrowest[site.region] = pass.narrowest[site.region].min(site.bytes);
    }
    let wider = involved.iter().filter(|site| site.bytes > pass.narrowest[site.region]);
    pass.split.extend(wider.map(|site| site.value));
    (!pass.split.is_empty()).then(|| rewrite(function, &mut pass))
}

struct Widths {
    narrowest: SecondaryMap<Region, u32>,
    split: EntitySet<Value>,
}

impl Rewrite for Widths {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let data = &rewriter.old[value];
        let (Op::Load(memory) | Op::Store(memory)) = data.op else {
            return rewriter.copy_inst(value);
        };
        let Some(region) = memory.region.filter(|_| self.split.contains(value)) else {
            return rewriter.copy_inst(value);
        };
        let (args, b) = (rewriter.args(value), &mut rewriter.new);
        let bytes = self.narrowest[region];
        let piece = Memory { access: Access::unsigned(bytes), ..memory };
        let mut word = b.int(0);
        for start in (0..i64::from(memory.access.bytes(Type::I32))).step_by(bytes as usize) {
            let address = b.op_with(ScalarOp::Add, args[0], start);
            if let Some(&stored) = args.get(1) {
                let stored = b.bitcast(Scalar::I32, stored);
                let part = b.op_with(ScalarOp::UShr, stored, 8 * start);
                word = b.inst(Op::Store(piece), Type::VOID, &[address, part]);
            } else {
                let part = b.inst(Op::Load(piece), Type::I32, &[address]);
                let placed = b.op_with(ScalarOp::Shl, part, 8 * start);
                word = b.or(word, placed);
            }
        }
        if data.ty == Type::VOID { word } else { as_loaded(b, word, memory.access, data.ty) }
    }
}
