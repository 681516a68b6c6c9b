//! `prefetch`: has each iteration of a loop load what the next one needs.
//!
//! ```text
//! loop p = a {                     loop p = a, x = fetch a {
//!     x = fetch p                      ...x...
//!     ...x...              =>          y = fetch (select again, p + 4, p)
//!     yield p + 4                      yield p + 4, y
//! } while again                    } while again
//! ```
//!
//! A user program has no second thread, so it idles while it waits for its loads. Now the scheduler
//! can request them at the top of the body and collect them at the bottom. The last iteration loads
//! its own words again, so no address is read that was not read before.
//!
//! Needs and leaves: the lanes form.

use cranelift_entity::EntitySet;

use super::touch::opt_touch;
use crate::analysis::uniformity::Uniformity;
use crate::analysis::uses::contains_loop;
use crate::cost::size::cost;
use crate::ir::{Function, Loop, Node, Op, Rewrite, Rewriter, Value, for_each_node, rewrite};
use crate::opt;

/// With fewer operations than this for each load, the TMUs limit a loop however early it asks.
const WORK_PER_FETCH: u32 = 16;
/// Each takes a register across the back edge.
const MOST_FETCHES: usize = 16;

/// `None` if no loop would gain.
pub fn opt_prefetch(function: &Function) -> Option<Function> {
    if !contains_loop(function.nodes()) {
        return None;
    }
    let mut uniformity = Uniformity::of(function);
    let touched = opt_touch(function, &uniformity);
    let function =
        touched.as_ref().inspect(|it| uniformity = Uniformity::of(it)).unwrap_or(function);
    let mut pass = Prefetcher { uniformity, fetched: EntitySet::new() };
    let mut gains = false;
    for_each_node(function.nodes(), &mut |node| {
        gains =
            gains || matches!(node, Node::Loop(repeat) if pass.plan(function, repeat).is_some());
    });
    gains.then(|| opt::without_dead_code(rewrite(function, &mut pass)))
}

struct Prefetcher {
    uniformity: Uniformity,
    /// The fetches that have become parameters.
    fetched: EntitySet<Value>,
}

struct PrefetchPlan {
    fetches: Vec<Value>,
    /// The fetches and what computes their addresses from the parameters, in order.
    slice: Vec<Node>,
}

impl Prefetcher {
    fn plan(&self, function: &Function, repeat: &Loop) -> Option<PrefetchPlan> {
        let as_inst = |node: &Node| if let Node::Inst(value) = node { Some(*value) } else { None };
        let insts: Vec<Value> =
            repeat.body.nodes.iter().map(as_inst).collect::<Option<Vec<_>>>()?;
        let late = late_values(function, repeat, &insts);
        // Words that all lanes share are left to the uniform stream.
        let is_early_fetch = |&value: &Value| {
            function[value].op == Op::Fetch
                && !self.uniformity.is_uniform(value)
                && !late.contains(function[value].args[0])
        };
        let fetches: Vec<_> = insts.iter().copied().filter(is_early_fetch).collect();
        let gains = (1..=MOST_FETCHES).contains(&fetches.len())
            && cost(function, &repeat.body.nodes) >= WORK_PER_FETCH * fetches.len() as u32;
        if !gains || late.contains(repeat.again) {
            return None;
        }
        let mut needed: EntitySet<Value> = EntitySet::new();
        needed.extend(fetches.iter().copied());
        for &value in insts.iter().rev() {
            if needed.contains(value) {
                needed.extend(function[value].args.iter().copied());
            }
        }
        let slice = insts.into_iter().filter(|&value| needed.contains(value)).map(Node::Inst);
        Some(PrefetchPlan { fetches, slice: slice.collect() })
    }
}

/// The values that depend on what the loop loads or reads from a port, in any iteration.
fn late_values(function: &Function, repeat: &Loop, insts: &[Value]) -> EntitySet<Value> {
    let mut late = EntitySet::new();
    loop {
        for &value in insts {
            let data = &function[value];
            let is_arithmetic = matches!(data.op, Op::Scalar(_) | Op::Lane(_));
            if !is_arithmetic || data.args.iter().any(|&arg| late.contains(arg)) {
                late.insert(value);
            }
        }
        let mut has_grown = false;
        for (&param, &next) in repeat.params.iter().zip(&repeat.body.yields) {
            has_grown |= late.contains(next) && late.insert(param);
        }
        if !has_grown {
            return late;
        }
    }
}

impl PrefetchPlan {
    /// What the iteration with these parameters loads.
    fn load(&self, rewriter: &mut Rewriter, repeat: &Loop, params: &[Value]) -> Vec<Value> {
        rewriter.bind_all(&repeat.params, params);
        rewriter.nodes(&mut (), &self.slice);
        rewriter.new.span = repeat.span;
        rewriter.values(&self.fetches)
    }
}

impl Rewrite for Prefetcher {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if self.fetched.contains(value) { rewriter.value(value) } else { rewriter.copy_inst(value) }
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) -> Vec<Value> {
        let Some(plan) = self.plan(rewriter.old, repeat) else {
            return rewriter.copy_loop(self, repeat);
        };
        let inits = rewriter.values(&repeat.inits);
        let first = plan.load(rewriter, repeat, &inits);
        let open = rewriter.open_loop(repeat, &first);
        let (own, loaded) = open.params.split_at(repeat.params.len());
        rewriter.bind_all(&plan.fetches, loaded);
        self.fetched.extend(plan.fetches.iter().copied());

        let mut yields = rewriter.inline(self, &repeat.body);
        let again = rewriter.value(repeat.again);
        let choose = |(&next, &now): (&Value, &Value)| rewriter.new.select(again, next, now);
        let ahead: Vec<_> = yields.iter().zip(own).map(choose).collect();
        yields.extend(plan.load(rewriter, repeat, &ahead));
        let mut results = rewriter.new.end_loop(open, yields, again, repeat.kind);
        results.truncate(repeat.results.len());
        results
    }
}
