//! Finds whether local memory can be forwarded, and at which barriers it is saved.

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::analysis::affine::Affines;
use crate::analysis::dependencies::Dependencies;
use crate::analysis::overlap::{distance, moves};
use crate::analysis::sites::Site;
use crate::analysis::uniformity::{Uniformity, written_regions};
use crate::analysis::uses::for_each_inst;
use crate::ir::{Axis, Function, Node, Op, Region, Value, for_each_node};

/// The rounds that fuse: sixteen words of a tree.
const FUSED_ROUNDS: u32 = 4;

pub struct Survey<'a> {
    pub function: &'a Function,
    /// The accesses to the regions that are forwarded.
    pub sites: &'a [&'a Site<'a>],
    /// The stores that come before those, and only fill their regions with zeros.
    pub clears: Vec<&'a Site<'a>>,
    pub places: SecondaryMap<Value, Option<usize>>,
    /// How many scopes enclose them all. The innermost of those is their *home*.
    pub depth: usize,
    /// The barriers at which the memory is saved, each with how many of the sites come before it.
    pub saves: Vec<(Value, usize)>,
    /// What the group shares, and is defined where all of the home can use it.
    pub at_hand: EntitySet<Value>,
    /// For each axis, what is the same for the items of a line along it.
    pub same_along: [Uniformity; 3],
    pub written: EntitySet<Region>,
    pub dependencies: Dependencies<'a>,
}

impl<'a> Survey<'a> {
    pub fn of(
        function: &'a Function,
        sites: &'a [&'a Site<'a>],
        clears: Vec<&'a Site<'a>>,
        first_load: usize,
    ) -> Option<Self> {
        // The whole group must enter the home together, or some storer might never get there.
        let same = Uniformity::in_group(function);
        let shared = |site: &&Site| {
            let pairs = site.path.iter().zip(&sites[0].path);
            pairs.take_while(|(a, b)| a == b && same.is_uniform(a.condition())).count()
        };
        let depth = sites.iter().map(shared).min()?;
        let path = &sites[0].path[..depth];
        let outer_loops = path.iter().filter_map(|scope| scope.as_loop()).count();
        let feeds_back = |load: &&Site| {
            load.is_load()
                && sites
                    .iter()
                    .any(|it| !it.is_load() && it.shared_loops(load).count() > outer_loops)
        };
        if sites.iter().any(feeds_back) || stores_may_overtake(function, sites, outer_loops) {
            return None;
        }
        let mut bodies = vec![function.nodes()];
        bodies.extend(path.iter().map(|scope| &scope.body().nodes[..]));
        let (mut at_hand, mut places) = (EntitySet::new(), SecondaryMap::new());
        let params = sites[0].loops().take(outer_loops).flat_map(|it| &it.params);
        let defined =
            bodies.iter().flat_map(|nodes| nodes.iter().flat_map(Node::results)).chain(params);
        at_hand.extend(defined.copied().filter(|&value| same.is_uniform(value)));
        sites.iter().enumerate().for_each(|(place, site)| places[site.value] = Some(place));

        // A round ends at the first barrier after a store that follows a load.
        let (mut saves, mut seen, mut rounds, mut has_stored) = (Vec::new(), 0, 0, false);
        for node in bodies[depth] {
            for_each_node(std::slice::from_ref(node), &mut |node| {
                if let Some(place) = node.results().first().and_then(|&value| places[value]) {
                    (seen, has_stored) =
                        (place + 1, has_stored || place > first_load && !sites[place].is_load());
                }
            });
            if let Node::Inst(barrier) = *node
                && function[barrier].op == Op::Barrier
                && std::mem::take(&mut has_stored)
            {
                rounds += 1;
                let has_more = sites[seen..].iter().any(|site| !site.is_load());
                saves.extend((rounds % FUSED_ROUNDS == 0 && has_more).then_some((barrier, seen)));
            }
        }
        let same_along = Axis::each(|axis| Uniformity::along(function, &[axis]));
        let (written, dependencies) = (written_regions(function), Dependencies::of(function));
        let survey = Self {
            function,
            sites,
            clears,
            places,
            depth,
            saves,
            at_hand,
            same_along,
            written,
            dependencies,
        };
        survey.leaves_nothing_stale(first_load).then_some(survey)
    }

    pub fn is_cleared(&self, region: Region) -> bool {
        self.clears.iter().any(|site| site.region == region)
    }

    /// In a loop, whether each iteration's first stores cover all that an earlier iteration stored.
    fn leaves_nothing_stale(&self, first_load: usize) -> bool {
        let home_loops: Vec<_> =
            self.sites[0].path[..self.depth].iter().filter_map(|scope| scope.as_loop()).collect();
        let Some(changing) = self.sites[0].loop_values().next().filter(|_| !home_loops.is_empty())
        else {
            return true;
        };
        let (function, mut affines) = (self.function, Affines::new(self.function));
        let (first, later) = self.sites.split_at(first_load);
        let is_steady = |site: &&Site| {
            let deciding =
                site.path[self.depth..].iter().map(|scope| scope.condition()).chain([site.address]);
            !self.dependencies.reach(deciding, |_| false).iter().any(|value| {
                home_loops.iter().any(|repeat| repeat.params.contains(&value))
                    || function[value].op.region().is_some() && changing.contains(value)
            })
        };
        let mut is_covered = |site: &&Site| {
            let mut covering =
                first.iter().filter(|it| it.region == site.region && it.path.len() == self.depth);
            let address = affines.of(site.address);
            !moves(&address, changing) && covering.any(|it| affines.of(it.address) == address)
        };
        first.iter().all(is_steady)
            && later.iter().filter(|site| !site.is_load()).all(&mut is_covered)
    }

    /// What the kernel still needs once the stores after the first `kept` sites are gone.
    pub fn live(&self, kept: usize) -> EntitySet<Value> {
        let function = self.function;
        let stays = |value: Value| {
            function[value].op.has_effect() && self.places[value].is_none_or(|place| place < kept)
        };
        let mut roots: Vec<_> = self.at_hand.iter().collect();
        for_each_node(function.nodes(), &mut |node| {
            let mut has_effect = matches!(node, Node::Loop(_));
            for_each_inst(std::slice::from_ref(node), |value| has_effect |= stays(value));
            match node {
                Node::Inst(value) if has_effect => roots.extend(&function[*value].args),
                _ if has_effect => roots.extend(node.condition()),
                _ => {}
            }
        });
        self.dependencies.reach(roots, |_| false)
    }
}

/// Parts the stores of zero that come before all else in their regions from the other sites. What
/// they miss is undefined, so the whole region may as well start as zeros.
pub fn split_off_clears<'a>(
    function: &Function,
    sites: Vec<&'a Site<'a>>,
) -> (Vec<&'a Site<'a>>, Vec<&'a Site<'a>>) {
    let stores_zero =
        |site: &Site| !site.is_load() && function.constant(function[site.value].args[1]) == Some(0);
    let others: Vec<_> = sites.iter().filter(|site| !stores_zero(site)).collect();
    sites.iter().partition(|site| {
        stores_zero(site)
            && !others.iter().any(|it| it.region == site.region && it.may_precede(site))
    })
}

/// Whether a store may overwrite what a later one in the source stored in an earlier iteration.
/// Those that lie in one cell, as a vector's components do, cannot.
fn stores_may_overtake(function: &Function, sites: &[&Site], outer_loops: usize) -> bool {
    let (e, mut affines) = (&function.expressions, Affines::new(function));
    let stores = || sites.iter().filter(|site| !site.is_load());
    let mut pairs = stores().flat_map(|a| stores().map(move |b| (a, b))).filter(|(a, b)| {
        a.number < b.number && a.region == b.region && a.shared_loops(b).count() > outer_loops
    });
    pairs.any(|(a, b)| {
        let [first, second] = [a, b].map(|site| affines.of(site.address));
        let pitches = first.terms.iter().filter_map(|term| e.known(term.1));
        let cell = pitches.map(i32::unsigned_abs).min().unwrap_or(a.bytes);
        distance(e, &first, &second).is_none_or(|apart| apart.unsigned_abs() >= cell)
    })
}
