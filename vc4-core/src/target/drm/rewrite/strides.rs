//! Makes one pass of stores that lie far apart at even distances, by writing a loop over them.
//!
//! ```text
//! store p, a; store p + n, b    =>    for k in 0..2 { store p + k * n, if k == 0 { a } else { b } }
//! ```
//!
//! What only one of the stores needs moves under its condition, so a batch skips the others' work.
//! The pass suits a launch only if the distance nests among the other strides, as the loop's is guessed to.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::uses::use_counts;
use crate::ir::ScalarOp::{Add, Eq};
use crate::ir::words::to_word;
use crate::ir::{Body, Expr, Function, Node, Op, Rewrite, Rewriter, Value, polynomial, rewrite};
use crate::target::drm::clusters::Cluster;

/// Beyond this, choosing among the stores costs more than it saves.
const MAX_CLUSTERS: usize = 8;

/// The stage with a loop in the place of these clusters, which are all that store to their region.
pub fn loop_over_clusters(stage: &Function, clusters: &[Cluster]) -> Option<Function> {
    let (e, [first, second, ..]) = (&stage.expressions, clusters) else { return None };
    let distance = polynomial::sub(e, second.start.constant, first.start.constant);
    let is_next = |(k, cluster): (i32, &Cluster)| {
        let start = polynomial::add(e, first.start.constant, polynomial::mul(e, distance, k));
        let mut pairs = cluster.stores.iter().zip(&first.stores);
        (cluster.start.constant, &cluster.start.terms) == (start, &first.start.terms)
            && cluster.stores.len() == first.stores.len()
            && pairs.all(|(own, model)| {
                own.offset.is_some()
                    && (own.offset, own.site.op) == (model.offset, model.site.op)
                    && own.site.path == first.first().path
            })
    };
    (clusters.len() <= MAX_CLUSTERS && (0..).zip(clusters).all(is_next)).then_some(())?;

    let stores = |cluster: &Cluster| cluster.stores.iter().map(|it| it.site.value).collect();
    let stores: Vec<Vec<Value>> = clusters.iter().map(stores).collect();
    let nodes = first.first().path.last().map_or(stage.nodes(), |scope| &scope.body().nodes);
    let last = clusters.iter().map(Cluster::last).max_by_key(|site| site.number)?.value;
    let own: Vec<_> = stores.iter().map(|stores| only_for(stage, nodes, stores)).collect();
    let mut moved = EntitySet::new();
    moved.extend(own.iter().chain(&stores).flatten().copied());
    Some(rewrite(stage, &mut LoopOverClusters { stores, own, moved, last, distance }))
}

/// The instructions among some nodes that serve only the values of these stores, in order.
fn only_for(stage: &Function, nodes: &[Node], stores: &[Value]) -> Vec<Value> {
    let (uses, mut seen) = (use_counts(stage), SecondaryMap::<Value, u32>::new());
    stores.iter().for_each(|&store| seen[stage[store].args[1]] += 1);
    let mut own = Vec::new();
    for node in nodes.iter().rev() {
        // No load sees a store of its own epoch, so a load may move too.
        if let &Node::Inst(value) = node
            && !stage[value].op.has_effect()
            && !matches!(stage[value].op, Op::Id(..) | Op::Lane(_))
            && seen[value] > 0
            && seen[value] == uses[value]
        {
            stage[value].args.iter().for_each(|&arg| seen[arg] += 1);
            own.push(value);
        }
    }
    own.reverse();
    own
}

struct LoopOverClusters {
    /// By cluster, as is `own`.
    stores: Vec<Vec<Value>>,
    own: Vec<Vec<Value>>,
    moved: EntitySet<Value>,
    /// The loop takes this store's place.
    last: Value,
    distance: Expr,
}

impl LoopOverClusters {
    /// The values of the cluster that `index` picks, from the `k`th on.
    fn values(&self, rewriter: &mut Rewriter, index: Value, k: usize) -> Vec<Value> {
        let is_last = k + 1 == self.stores.len();
        let choice = (!is_last)
            .then(|| (rewriter.new.op_with(Eq, index, k as i64), rewriter.new.begin_body()));
        rewriter.nodes(&mut (), &Vec::from_iter(self.own[k].iter().copied().map(Node::Inst)));
        let word = |&store: &Value| {
            let value = rewriter.value(rewriter.old[store].args[1]);
            to_word(&mut rewriter.new, value)
        };
        let values = self.stores[k].iter().map(word).collect();
        let Some((is_chosen, enclosing)) = choice else { return values };
        let then: Body = rewriter.new.end_body(enclosing, values);
        let enclosing = rewriter.new.begin_body();
        let others = self.values(rewriter, index, k + 1);
        let otherwise = rewriter.new.end_body(enclosing, others);
        rewriter.new.push_if(is_chosen, then, otherwise, None)
    }
}

impl Rewrite for LoopOverClusters {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        if !self.moved.contains(value) {
            return rewriter.copy_inst(value);
        }
        if value == self.last {
            let counted = rewriter.new.begin_counted();
            let values = self.values(rewriter, counted.index, 0);
            for (&store, value) in self.stores[0].iter().zip(values) {
                let (first, b) = (rewriter.value(rewriter.old[store].args[0]), &mut rewriter.new);
                let distance = b.launch(self.distance);
                let skipped = b.mul(counted.index, distance);
                let address = b.op(Add, &[first, skipped]);
                b.effect(rewriter.old[store].op, &[address, value]);
            }
            rewriter.new.end_counted(counted, self.stores.len() as u32);
        }
        rewriter.new.int(0)
    }
}
