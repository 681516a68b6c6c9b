//! Finds the draws of one stage: a pass for each cluster of stores that can be turned round, and
//! one scatter for the rest.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use super::clusters::{self, Cluster};
use super::inversion::Analyses;
use super::order::BufferEpoch;
use super::rewrite::{
    Parked, divide_into_segments, is_scattered, join_ids, loop_over_clusters, park_before_rows,
    save_recurrence_states, search_for_storers, split_a_sum, split_ids,
};
use super::verdicts::split_off_report;
use super::wide::WidePass;
use super::{Assumes, forward, gather, hazards, obstacle, records, reroll};
use crate::analysis::affine::Affines;

use crate::analysis::atomics::used_atomics;
use crate::analysis::sites::{Site, sites};
use crate::binary::drm::{HostStore, LEAST_SEGMENTED_STORES, StoreMap};
use crate::cost::size::cost;
use crate::diagnostic::Diagnostic;
use crate::ir::{Expr, Function, Id, Op, Region};
use crate::opt::{optimise, without_dead_code};
use crate::options::{Options, Pass};
use crate::runner::Runner;
use crate::stages::lower_mixed_widths;
use crate::stages::scratch::Slices;

/// A buffer with more clusters than this costs less through the CPU.
const MAX_PASSES_PER_BUFFER: usize = 32;

pub struct Draft {
    /// The stage as its draws see it: no load sees a store of the same epoch.
    pub stage: Function,
    /// In the order of their last stores, but that a scatter comes last.
    pub draws: Vec<Draw>,
    /// How many records its verdicts have, if it reports failed checks.
    pub verdict_records: Option<Expr>,
    /// Of the regions that are not the first epoch of their buffer.
    later_epochs: SecondaryMap<Region, Option<BufferEpoch>>,
}

/// A shader in IR, and the frame to draw it over. Its assumptions include those of the map.
pub struct Draw {
    pub function: Function,
    pub map: StoreMap,
    pub output: DrawOutput,
    pub writes_every_pixel: bool,
    /// Whether the map suits every launch.
    pub always_nests: bool,
    /// How many of an item's stores have pixels that need no other store.
    pub separate_stores: u32,
    /// The pass before it that does its work, if there is one.
    pub wide_pass: Option<WidePass>,
    /// Whether its map may not suit even a usual launch.
    pub is_a_guess: bool,
}

pub enum DrawOutput {
    Cells {
        region: Region,
        /// Another name for the region, by which a pixel loads only its own word.
        own_region: Region,
        fills_cells: bool,
    },
    Records {
        channels: Vec<Vec<HostStore<Region>>>,
        tagged: bool,
        rounds: u32,
    },
}

impl Draw {
    /// The function that runs the item.
    pub fn working(&self) -> &Function {
        self.wide_pass.as_ref().map_or(&self.function, |wide_pass| &wide_pass.function)
    }

    /// The operations that a word takes, if each item has many words.
    fn cost_in_a_long_row(&self) -> Option<u32> {
        (self.separate_stores >= LEAST_SEGMENTED_STORES).then(|| {
            let shader = without_dead_code(self.working().clone());
            cost(&shader, shader.nodes())
        })
    }
}

impl Draft {
    /// `epochs` has each region that succeeds another, after that one.
    fn of(
        stage: Function,
        epochs: &[[Region; 2]],
        moved: &[Slices],
        assumes: Assumes,
        options: &Options,
    ) -> Result<Self, Diagnostic> {
        let mut draft = Self {
            stage,
            draws: Vec::new(),
            verdict_records: None,
            later_epochs: SecondaryMap::new(),
        };
        for &[old, new] in epochs {
            let BufferEpoch { buffer, epoch } = draft.buffer_epoch(old);
            draft.later_epochs[new] = Some(BufferEpoch { buffer, epoch: epoch + 1 });
        }
        draft.draws = draws(&draft, &draft.stage, moved, assumes, options)?;
        Ok(draft)
    }

    /// The regions that the CPU stores to.
    fn hosted_regions(&self) -> BTreeSet<Region> {
        let channels = self.draws.iter().flat_map(|draw| match &draw.output {
            DrawOutput::Cells { .. } => &[][..],
            DrawOutput::Records { channels, .. } => channels,
        });
        channels.flatten().map(|store| store.memory).collect()
    }

    pub fn buffer_epoch(&self, region: Region) -> BufferEpoch {
        self.later_epochs[region].unwrap_or(BufferEpoch { buffer: region, epoch: 0 })
    }
}

/// Fails with the obstacle, if shaders cannot run the stage on these terms in about linear time.
pub fn draft(
    stage: Function,
    moved: &[Slices],
    assumes: Assumes,
    options: &Options,
) -> Result<Draft, Diagnostic> {
    check_atomics(&stage)?;
    let mut run = Runner::new(stage, options);
    run.try_step("widths", lower_mixed_widths);
    let epochs = run.edit("forward", |stage| forward_own_stores(stage, assumes))?;
    let Some((rest, search)) = split_off_report(run.function(), assumes.is_usual()) else {
        return draft_stores(run, epochs, moved, assumes);
    };
    let mut draft = draft_stores(Runner::after("verdicts", rest, options), epochs, moved, assumes)?;

    // The search's stores never collide, whatever the launch.
    let assumes = if assumes == Assumes::Nothing { Assumes::Nesting } else { assumes };
    let function = Runner::after("search", search.function, options).through(optimise).finish();
    let found = draws(&draft, &function, moved, assumes, options)?;
    let is_scatter = |draw: &Draw| matches!(draw.output, DrawOutput::Records { .. });
    let at = draft.draws.iter().position(is_scatter).unwrap_or(draft.draws.len());
    draft.draws.splice(at..at, found);
    Ok(Draft { verdict_records: Some(search.records), ..draft })
}

/// For a stage whose loads see no store.
fn draft_stores(
    mut run: Runner,
    mut epochs: Vec<[Region; 2]>,
    moved: &[Slices],
    assumes: Assumes,
) -> Result<Draft, Diagnostic> {
    let options = run.options;
    let has_split = assumes == Assumes::Most
        && options.runs(Pass::SplitSums)
        && park(&mut run, Pass::SplitSums.name(), &mut epochs, split_a_sum);
    if assumes != Assumes::Nothing {
        park(&mut run, "rows", &mut epochs, park_before_rows);
        park(&mut run, "recurrences", &mut epochs, save_recurrence_states);
    }
    // A launch that four words a pixel would not repay must not lose the split with them.
    let mut kept = options.clone();
    kept.disabled.extend(has_split.then_some(Pass::FourWords));
    let drafted = |stage, epochs: &[_]| {
        let mut draft = Draft::of(stage, epochs, moved, assumes, &kept)?;
        draft.draws.iter_mut().for_each(|draw| draw.is_a_guess |= has_split);
        Ok::<_, Diagnostic>(draft)
    };
    let whole = drafted(run.function().clone(), &epochs)?;

    // Only the draws tell whether rerolling has already made a long row cheap.
    let word_cost = whole.draws.iter().filter_map(Draw::cost_in_a_long_row).max();
    let is_later_epoch = |region| whole.buffer_epoch(region).epoch > 0;
    let divide = |stage: &Function| divide_into_segments(stage, word_cost?, is_later_epoch);
    if assumes == Assumes::Nothing || !park(&mut run, "segments", &mut epochs, divide) {
        return Ok(whole);
    }
    // Parking a part of an address would hide how that steps.
    let divided = drafted(run.finish(), &epochs);
    Ok(divided.ok().filter(|it| it.hosted_regions() == whole.hosted_regions()).unwrap_or(whole))
}

/// Runs a rewrite whose regions are epochs too. Says whether it found anything to do.
fn park(
    run: &mut Runner,
    name: &str,
    epochs: &mut Vec<[Region; 2]>,
    rewrite: impl FnOnce(&Function) -> Option<Parked>,
) -> bool {
    run.try_step(name, |stage| {
        let Parked { stage, regions } = rewrite(stage)?;
        epochs.extend(regions);
        Some(stage)
    })
}

fn check_atomics(stage: &Function) -> Result<(), Diagnostic> {
    let (sites, used) = (sites(stage), used_atomics(stage));
    for site in sites.iter().filter(|site| matches!(site.op, Op::Atomic(..))) {
        if stage.is_log(site.region) {
            return Err(obstacle(
                "a shader cannot print",
                stage[site.value].span,
                "this sends every item to the CPU, also those that do not reach it",
                "take it out before you time the kernel",
            ));
        }
        if used.contains(&site.value) {
            return Err(obstacle(
                "a shader cannot get the result of an atomic operation",
                stage[site.value].span,
                "the old value is used",
                "leave the result unused",
            ));
        }
        let mut loads = sites.iter().filter(|load| load.is_load() && load.region == site.region);
        if let Some(load) = loads.find(|load| site.may_precede(load)) {
            return Err(obstacle(
                "a shader cannot see the effect of its atomic operations",
                stage[load.value].span,
                format!(
                    "this reads `{}` after an atomic operation on it",
                    stage.regions[site.region].name
                ),
                "read it after a barrier, or in a later launch",
            ));
        }
    }
    Ok(())
}

/// Gives each epoch that it starts, after the one that it succeeds.
fn forward_own_stores(
    stage: &mut Function,
    assumes: Assumes,
) -> Result<Vec<[Region; 2]>, Diagnostic> {
    let (sites, mut affines) = (sites(stage), Affines::new(stage));
    let hazards = hazards::find(&sites, &mut affines);
    let may_assume =
        |condition| assumes != Assumes::Nothing && stage.expressions.constant(condition) != Some(0);
    if let Some(&(load, _)) = hazards.conditions.iter().find(|each| !may_assume(each.1)) {
        return Err(obstacle(
            "a shader cannot read back a chain of its own stores",
            stage[load].span,
            "this may read what an earlier iteration stored",
            "keep such values in variables, or in a private array that fits the registers (about 40 words)",
        ));
    }
    if hazards.seen.is_empty() {
        return Ok(Vec::new());
    }
    let (mut forwarded, epochs) = forward::lower_own_stores(&sites, &hazards, &mut affines);
    forwarded.assume_all(hazards.conditions.iter().map(|each| each.1));
    *stage = forwarded;
    Ok(epochs)
}

fn draws(
    draft: &Draft,
    stage: &Function,
    moved: &[Slices],
    assumes: Assumes,
    options: &Options,
) -> Result<Vec<Draw>, Diagnostic> {
    let (sites, mut analyses) = (sites(stage), Analyses::new(stage, assumes));
    let buffer = |site: &&Site| draft.buffer_epoch(site.region).buffer;
    // What is left of private memory has been forwarded to its loads.
    let mut stores: Vec<_> =
        sites.iter().filter(|site| !site.is_load() && !stage.is_private(site.region)).collect();
    stores.sort_by_key(buffer);

    let (mut passes, mut hosted) = (Vec::new(), Vec::new());
    for own in stores.chunk_by(|a, b| buffer(a) == buffer(b)) {
        let of_group = |it: &&Slices| it.region == buffer(&own[0]) && it.owner == Id::Group;
        let slices = moved.iter().find(of_group).copied();
        match passes_for(own, slices, &mut analyses, options) {
            Some(found) => passes.extend(found),
            None => hosted.extend(own),
        }
    }
    passes.sort_by_key(|&(last_store, _)| last_store);
    hosted.sort_by_key(|site: &&Site| site.number);
    let is_reread =
        |site| draft.later_epochs.values().flatten().any(|later| later.buffer == buffer(site));
    if let Some(site) = hosted.iter().find(|site| site.loops().next().is_some() || is_reread(site))
    {
        return Err(obstacle(
            "a shader cannot make a loop of stores whose places it cannot work out backward",
            stage[site.value].span,
            "this index does not step evenly with the ids and the loops",
            "give each store an item of its own, or have each output look for its value",
        ));
    }
    let scatter = (!hosted.is_empty()).then(|| records::build(&hosted, &mut analyses));
    Ok(passes.into_iter().map(|(_, pass)| pass).chain(scatter).collect())
}

/// The passes for all the stores to one buffer, each with the number of its last store, by the first
/// way that works. `slices` is the buffer, if it holds local memory.
fn passes_for<'s>(
    stores: &[&'s Site<'s>],
    slices: Option<Slices>,

    analyses: &mut Analyses,
    options: &Options,
) -> Option<Vec<(usize, Draw)>> {
    let (stage, assumes) = (analyses.affines.function, analyses.assumes);
    if assumes == Assumes::Nothing {
        return None;
    }
    let numbers: Vec<_> = stores.iter().map(|site| site.number).collect();
    let with_new_ids = |name, rewrite: fn(&Function, &[usize]) -> Option<Function>| {
        let rewritten = rewrite(stage, &numbers)?;
        let rewritten = Runner::after(name, rewritten, options).finish();
        gathers_in(&rewritten, |site| numbers.contains(&site.number), assumes, options)
    };
    let searched = || {
        let search = Runner::after("storers", search_for_storers(stage, stores, slices?)?, options);
        let (_, pass) =
            gathers_in(&search.finish(), |site| !site.is_load(), assumes, options)?.pop()?;
        Some(vec![(*numbers.last()?, pass)])
    };
    let plain = with_new_ids("join-ids", join_ids).or_else(|| gathers(stores, analyses, options));
    match plain {
        Some(_) if stores.iter().any(|store| is_scattered(store, analyses)) => searched().or(plain),
        Some(_) => plain,
        None if assumes.is_usual() => with_new_ids("split-ids", split_ids).or_else(searched),
        None => searched(),
    }
}

fn gathers<'s>(
    stores: &[&'s Site<'s>],

    analyses: &mut Analyses,
    options: &Options,
) -> Option<Vec<(usize, Draw)>> {
    let mut passes = Vec::new();
    for epoch in stores.chunk_by(|a, b| a.region == b.region) {
        let (clusters, conditions) =
            clusters::group(epoch, &analyses.ranges, &mut analyses.affines)?;
        let is_hopeless = conditions.iter().any(|&each| analyses.e.constant(each) == Some(0));
        if is_hopeless || passes.len() + clusters.len() > MAX_PASSES_PER_BUFFER {
            return None;
        }
        let may_merge = analyses.assumes == Assumes::Most && options.runs(Pass::MergePasses);
        if let Some(pass) = may_merge.then(|| merged(&clusters, analyses, options)).flatten() {
            passes.push((epoch[epoch.len() - 1].number, pass));
            continue;
        }
        for cluster in &clusters {
            let rerolled = options.runs(Pass::Reroll).then(|| rerolled(cluster, analyses, options));
            let mut pass =
                rerolled.flatten().or_else(|| gather::build(cluster, analyses, options))?;
            pass.function.assume_all(conditions.iter().copied());
            passes.push((cluster.last().number, pass));
        }
    }
    Some(passes)
}

/// The passes for some stores of a function that was rewritten for their sake.
fn gathers_in(
    function: &Function,
    is_wanted: impl Fn(&&Site) -> bool,
    assumes: Assumes,
    options: &Options,
) -> Option<Vec<(usize, Draw)>> {
    let sites = sites(function);
    let stores: Vec<_> = sites.iter().filter(is_wanted).collect();
    gathers(&stores, &mut Analyses::new(function, assumes), options)
}

fn rerolled(cluster: &Cluster, analyses: &Analyses, options: &Options) -> Option<Draw> {
    let (function, store) =
        reroll::opt_reroll(analyses.affines.function, cluster, &analyses.dependencies)?;
    let function = Runner::after(Pass::Reroll.name(), function, options).finish();
    let pass = only_pass(&function, |site| site.value == store, analyses.assumes, options)?;
    Some(Draw { separate_stores: cluster.fixed_stores(), ..pass })
}

fn merged(clusters: &[Cluster], analyses: &Analyses, options: &Options) -> Option<Draw> {
    let function = loop_over_clusters(analyses.affines.function, clusters)?;
    let function = Runner::after(Pass::MergePasses.name(), function, options).finish();
    let is_its = |site: &Site| site.region == clusters[0].first().region && !site.is_load();
    Some(Draw { is_a_guess: true, ..only_pass(&function, is_its, analyses.assumes, options)? })
}

/// The pass for some stores of a stage that was rewritten to make one cluster of them.
fn only_pass(
    stage: &Function,
    is_wanted: impl Fn(&Site) -> bool,
    assumes: Assumes,
    options: &Options,
) -> Option<Draw> {
    let (sites, mut analyses) = (sites(stage), Analyses::new(stage, assumes));
    let stores: Vec<_> = sites.iter().filter(|site| is_wanted(site)).collect();

    let (clusters, _) = clusters::group(&stores, &analyses.ranges, &mut analyses.affines)?;
    let [cluster] = &clusters[..] else { return None };
    gather::build(cluster, &mut analyses, options)
}
