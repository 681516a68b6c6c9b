//! Makes one variant: decides which outputs passes store and which the CPU does, and wires them up.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use super::accesses::{Dependencies, Site, sites};
use super::clusters::Cluster;
use super::domain::Context;
use super::gather::{self, Gather};
use super::kernel::{Kernel, Scratch};
use super::order::{Footprint, Version, arrange};
use super::{Style, clusters, forward, hazards, records, reroll, shader};
use crate::analysis::affine::Affines;
use crate::analysis::ranges::Ranges;
use crate::backend::Failure;
use crate::binary::drm::{Given, Level, Memory, Pass, Plan, Scatter, Shader, StoreMap};
use crate::binary::{Code, Variant};
use crate::ir::{
    self, Builder, Expr, Expressions, Function, Input, Op, Region, RegionKind, ScalarOp, Type,
};
use crate::options::Options;

/// A buffer with more clusters than this costs less through the CPU.
const MAX_PASSES_PER_BUFFER: usize = 32;

/// The variant, and whether it suits every launch. `None` if the style cannot serve the kernel.
pub(super) fn build(
    kernel: &Kernel,
    style: Style,
    options: &Options,
) -> Result<Option<(Variant<Plan>, bool)>, Failure> {
    let Some(Forwarded { function, epochs, logged }) = forwarded(kernel, style) else {
        return Ok(None);
    };
    let mut versions: SecondaryMap<Region, Option<Version>> = SecondaryMap::new();
    let scratch = kernel.scratch.iter().map(|each| [each.stored_as, each.loaded_as]);
    for [old, new] in epochs.into_iter().chain(scratch) {
        let Version { buffer, epoch } = versions[old].unwrap_or(Version { buffer: old, epoch: 0 });
        versions[new] = Some(Version { buffer, epoch: epoch + 1 });
    }
    let mut planner = Planner {
        function: &function,
        scratch: &kernel.scratch,
        versions,
        style,
        options,
        conditions: function.assumptions.clone(),
        expressions: &function.expressions,
        plan: Plan::default(),
        homes: Vec::new(),
        copies: Vec::new(),
    };
    Ok(planner.run(&logged)?.map(|always_nests| {
        let condition = planner.expressions.all(planner.conditions);
        let always_applies = always_nests && planner.expressions.constant(condition) == Some(1);
        (Variant { condition, plan: planner.plan }, always_applies)
    }))
}

struct Forwarded {
    function: Function,
    epochs: Vec<[Region; 2]>,
    logged: EntitySet<Region>,
}

/// Only the safe style may leave a region to the log, for then the CPU applies every store.
fn forwarded(kernel: &Kernel, style: Style) -> Option<Forwarded> {
    let function = &kernel.function;
    let (sites, mut affines, mut start) =
        (sites(function), Affines::new(function), function.without_code());
    let hazards = hazards::find(&sites, &mut affines, &start.expressions);
    let mut logged = EntitySet::new();
    if style == Style::Safe {
        logged.extend(hazards.reread.iter().chain(hazards.conditions.iter().map(|each| each.0)));
    } else {
        start.assumptions.extend(hazards.conditions.iter().map(|each| each.1));
        let is_hopeless =
            start.assumptions.iter().any(|&each| start.expressions.constant(each) == Some(0));
        if is_hopeless || hazards.reread.iter().any(|region| function.is_private(region)) {
            return None;
        }
    }
    let (function, epochs) = if hazards.seen.is_empty() {
        (function.clone(), Vec::new())
    } else {
        forward::lower_own_stores(&sites, &hazards, &logged, &mut affines, start)
    };
    Some(Forwarded { function, epochs, logged })
}

struct Planner<'a> {
    function: &'a Function,
    scratch: &'a [Scratch],
    /// Of the regions that are not the first of their buffer.
    versions: SecondaryMap<Region, Option<Version>>,
    style: Style,
    options: &'a Options,
    /// The plan's own, which every field below is in terms of.
    expressions: &'a Expressions,
    conditions: Vec<Expr>,
    plan: Plan,
    /// The memory of each buffer.
    homes: Vec<(Region, u16)>,
    copies: Vec<(Version, u16)>,
}

/// A pass that has its code, but not yet its place or its memories.
struct Draft {
    code: Code,
    map: StoreMap,
    cost: Expr,
    fills_cells: bool,
    writes_every_pixel: bool,
    own_region: Region,
}

impl Planner<'_> {
    fn version(&self, region: Region) -> Version {
        self.versions[region].unwrap_or(Version { buffer: region, epoch: 0 })
    }

    /// Returns whether the passes' maps suit every launch.
    fn run(&mut self, logged: &EntitySet<Region>) -> Result<Option<bool>, Failure> {
        let function = self.function;
        let (sites, dependencies) = (sites(function), Dependencies::of(function));
        let is_kept = |site: &&Site| {
            !site.is_load() && (!function.is_private(site.region) || logged.contains(site.region))
        };
        let stores: Vec<_> = sites.iter().filter(is_kept).collect();
        let mut buffers: Vec<_> =
            stores.iter().map(|site| self.version(site.region).buffer).collect();
        buffers.sort();
        buffers.dedup();

        let (ranges, mut gathers, mut hosted) = (Ranges::of(function), Vec::new(), Vec::new());
        for buffer in buffers {
            let own: Vec<_> = stores
                .iter()
                .copied()
                .filter(|site| self.version(site.region).buffer == buffer)
                .collect();
            let is_scratch = self.scratch.iter().any(|each| each.stored_as == buffer);
            let may_gather = self.style != Style::Safe || is_scratch && logged.is_empty();
            match may_gather.then(|| self.gathers(&own, &ranges, &dependencies)).flatten() {
                Some(found) => gathers.extend(found),
                None if self.versions.values().flatten().any(|later| later.buffer == buffer) => {
                    return Ok(None);
                }
                None => hosted.extend(own),
            }
        }
        gathers.sort_by_key(|(site, _)| site.number);
        hosted.sort_by_key(|site| site.number);
        let always_nests = gathers.iter().all(|(_, gather)| gather.always_nests);

        let (mut drafts, mut footprints) = (Vec::new(), Vec::new());
        for (site, gather) in gathers {
            let (draft, writes) = (self.draft(gather, site.region)?, self.version(site.region));
            let reads: Vec<_> = self.reads(&draft.code, (draft.own_region, writes)).collect();
            footprints.push(Footprint { writes, reads });
            drafts.push(Some(draft));
        }
        let scatter = (!hosted.is_empty())
            .then(|| self.scatter(&hosted, logged, &dependencies))
            .transpose()?;
        let late_reads: Vec<Version> = scatter
            .iter()
            .flat_map(|(scatter, log)| {
                let sources =
                    scatter.shader.code.loads.iter().map(|&source| Region::new(source.into()));
                sources.filter(move |region| region != log).map(|region| self.version(region))
            })
            .collect();

        let order = arrange(&footprints);
        for (place, &index) in order.iter().enumerate() {
            let (footprint, Some(draft)) = (&footprints[index], drafts[index].take()) else {
                continue;
            };
            let later = order[place + 1..]
                .iter()
                .flat_map(|&later| &footprints[later].reads)
                .chain(&late_reads);
            let of_others = draft.code.loads.iter().map(|&source| Region::new(source.into()));
            let of_others = of_others
                .filter(|&region| region != draft.own_region)
                .map(|region| self.version(region));
            let endangered: Vec<_> = later
                .copied()
                .chain(of_others)
                .filter(|&read| footprint.overwrites(read))
                .collect();
            endangered.into_iter().try_for_each(|version| self.copy(version))?;
            let Draft { code, map, cost, fills_cells, writes_every_pixel, own_region } = draft;
            let own = self.source(footprint.writes);
            let sources = self.sources(&code, (own_region, own));
            let (shader, output) = (
                Shader { code, sources, cost, writes_every_pixel },
                self.home(footprint.writes.buffer),
            );
            self.plan.passes.push(Pass { shader, output, map, fills_cells });
        }
        if let Some((mut scatter, log)) = scatter {
            let records = if logged.is_empty() { 0 } else { self.memory(Memory::Records) };
            scatter.shader.sources = self.sources(&scatter.shader.code, (log, records));
            self.plan.scatter = Some(scatter);
        }
        Ok(Some(always_nests))
    }

    /// The passes for all the stores to one buffer, each with its last store.
    fn gathers<'s>(
        &mut self,
        stores: &[&'s Site<'s>],
        ranges: &Ranges,
        dependencies: &Dependencies,
    ) -> Option<Vec<(&'s Site<'s>, Gather)>> {
        let mut gathers = Vec::new();
        for epoch in stores.chunk_by(|a, b| a.region == b.region) {
            let e = self.function.expressions.clone();
            let (clusters, conditions) =
                clusters::group(epoch, ranges, &mut Affines::new(self.function), &e)?;
            let is_hopeless = conditions.iter().any(|&each| e.constant(each) == Some(0));
            if is_hopeless || gathers.len() + clusters.len() > MAX_PASSES_PER_BUFFER {
                return None;
            }
            for cluster in &clusters {
                let rerolled = self
                    .options
                    .runs(crate::options::Pass::Reroll)
                    .then(|| self.rerolled(cluster, dependencies, &e));
                let mut gather = rerolled.flatten().or_else(|| {
                    let affines = Affines::new(self.function);
                    gather::build(
                        cluster,
                        Context { affines, dependencies, e: e.clone(), style: self.style },
                    )
                })?;
                gather.function.assumptions.extend(&conditions);
                gathers.push((cluster.last(), gather));
            }
        }
        Some(gathers)
    }

    fn rerolled(
        &self,
        cluster: &Cluster,
        dependencies: &Dependencies,
        e: &Expressions,
    ) -> Option<Gather> {
        let (function, store) =
            reroll::opt_reroll(self.function, cluster, dependencies, e.clone())?;
        let sites = sites(&function);
        let stores = [sites.iter().find(|site| site.value == store)?];
        let (mut affines, e) = (Affines::new(&function), function.expressions.clone());
        let (clusters, _) = clusters::group(&stores, &Ranges::of(&function), &mut affines, &e)?;
        let dependencies = &Dependencies::of(&function);
        gather::build(&clusters[0], Context { affines, dependencies, e, style: self.style })
    }

    fn draft(&mut self, gather: Gather, output: Region) -> Result<Draft, Failure> {
        let Gather { function, map, cost, fills_cells, writes_every_pixel, own_region, .. } =
            gather;
        let (map, cost) = (map, cost);
        let code = self.code(function, (own_region, Some(output)))?;
        Ok(Draft { code, map, cost, fills_cells, writes_every_pixel, own_region })
    }

    /// The scatter, but for its sources, and the region of its log.
    fn scatter(
        &mut self,
        stores: &[&Site],
        logged: &EntitySet<Region>,
        dependencies: &Dependencies,
    ) -> Result<(Scatter, Region), Failure> {
        let e = self.function.expressions.clone();
        let context =
            Context { affines: Affines::new(self.function), dependencies, e, style: self.style };
        let records::Records {
            function,
            map,
            cost,
            mut channels,
            tagged,
            rounds,
            log,
            writes_every_pixel,
        } = records::build(stores, logged, context);
        for channel in &mut channels {
            channel.retain(|store| !self.function.is_private(Region::new(store.memory.into())));
            for store in channel {
                store.memory = self.home(Region::new(store.memory.into()));
            }
        }
        let (map, cost) = (map, cost);
        let code = self.code(function, (log, None))?;
        let shader = Shader { code, sources: Vec::new(), cost, writes_every_pixel };
        Ok((Scatter { shader, map, channels, tagged, rounds }, log))
    }

    /// `added` is the region that the shader has beyond the kernel's, and what it is a name for, if
    /// not for the log.
    fn code(
        &mut self,
        function: Function,
        added: (Region, Option<Region>),
    ) -> Result<Code, Failure> {
        let (kernel, scratch, versions) = (self.function, self.scratch, &self.versions);
        let length = |region: Region, e: &Expressions| match if region == added.0 {
            added.1
        } else {
            Some(region)
        } {
            Some(region) => length(
                kernel,
                scratch,
                versions[region].map_or(region, |version| version.buffer),
                e,
            ),
            None => e.input(Given::RecordBytes.input(0)),
        };
        let (code, assumptions) = shader::finish(function, self.style, &length, self.options)?;
        self.conditions.extend(assumptions);
        Ok(code)
    }

    fn reads(&self, code: &Code, own: (Region, Version)) -> impl Iterator<Item = Version> {
        let regions = code.loads.iter().map(|&source| Region::new(source.into()));
        regions.map(move |region| if region == own.0 { own.1 } else { self.version(region) })
    }

    /// The memory behind each source. One that is never read stands for any that is.
    fn sources(&mut self, code: &Code, added: (Region, u16)) -> Vec<u16> {
        let mut memory = |source: u16| match Region::new(source.into()) {
            region if region == added.0 => added.1,
            region => self.source(self.version(region)),
        };
        let Some(&last) = code.loads.iter().max() else { return Vec::new() };
        (0..=last)
            .map(|source| memory(if code.loads.contains(&source) { source } else { last }))
            .collect()
    }

    fn source(&mut self, version: Version) -> u16 {
        let copy = self.copies.iter().find(|copy| copy.0 == version).map(|copy| copy.1);
        copy.unwrap_or_else(|| self.home(version.buffer))
    }

    fn home(&mut self, buffer: Region) -> u16 {
        if let Some(&(_, memory)) = self.homes.iter().find(|home| home.0 == buffer) {
            return memory;
        }
        let memory = match &self.function.regions[buffer].kind {
            &RegionKind::Param(param)
                if self.scratch.iter().all(|each| each.stored_as != buffer) =>
            {
                Memory::Param(param)
            }
            RegionKind::Constant(bytes) => Memory::Constant(bytes.clone()),
            _ => {
                let e = self.function.expressions.clone();
                let bytes = length(self.function, self.scratch, buffer, &e);
                Memory::Scratch { bytes }
            }
        };
        let memory = self.memory(memory);
        self.homes.push((buffer, memory));
        memory
    }

    fn memory(&mut self, memory: Memory) -> u16 {
        self.plan.memories.push(memory);
        self.plan.memories.len() as u16 - 1
    }

    /// Adds a pass that copies a buffer as it is now, unless there is one.
    fn copy(&mut self, version: Version) -> Result<(), Failure> {
        let RegionKind::Param(param) = self.function.regions[version.buffer].kind else {
            return Ok(());
        };
        if self.copies.iter().any(|copy| copy.0 == version) {
            return Ok(());
        }
        let mut b = Builder::new(self.function.without_code());
        let e = &b.function.expressions;
        // Whole words, so that each byte keeps its place in its word.
        let [length, skew] =
            [Input::Length { param }, Input::Misalignment { param }].map(|input| e.input(input));
        let bytes = e.calc(ScalarOp::Add, length, skew);
        let bytes = e.calc(ScalarOp::Add, bytes, 3);
        let (count, bytes) = (e.calc(ScalarOp::UShr, bytes, 2), e.calc(ScalarOp::And, bytes, -4));
        let (cost, runs) = (e.int(1), e.calc(ScalarOp::Ne, count, 0));
        let level = Level { pitch: e.int(1), count, backwards: false, shifts: true };
        let map = StoreMap {
            unit: 4,
            cell: 1,
            origin: e.int(0),
            levels: vec![level],
            sorted_at_launch: false,
            runs,
        };
        let word = super::pixels::word(&mut b);
        let position = super::pixels::locate(&mut b, &map, word).position;
        let address = b.op_with(ScalarOp::Shl, position, 2);
        let memory = ir::Memory { region: Some(version.buffer), access: ir::Access::Full };
        let (value, always) = (b.inst(Op::Load(memory), Type::I32, &[address]), b.bool(true));
        super::pixels::write(&mut b, value, always, false);

        let function = b.finish();
        let [cost, size] = [cost, bytes].map(|expr| expr);
        let (code, _) = shader::finish(function, Style::Fast, &|_, _| bytes, self.options)?;
        let sources = vec![self.home(version.buffer); version.buffer.index() + 1];
        let output = self.memory(Memory::Scratch { bytes: size });
        let shader = Shader { code, sources, cost, writes_every_pixel: true };
        self.plan.passes.push(Pass { shader, output, map, fills_cells: true });
        self.copies.push((version, output));
        Ok(())
    }
}

/// A buffer's size in bytes. `e` extends the function's expressions.
fn length(function: &Function, scratch: &[Scratch], buffer: Region, e: &Expressions) -> Expr {
    match (&function.regions[buffer].kind, scratch.iter().find(|each| each.stored_as == buffer)) {
        (_, Some(scratch)) => scratch.bytes,
        (&RegionKind::Param(param), _) => e.input(Input::Length { param }),
        (RegionKind::Constant(bytes), _) => e.int(bytes.len().next_multiple_of(4) as i32),
        (&(RegionKind::Local { bytes } | RegionKind::Private { bytes }), _) => e.int(bytes as i32),
    }
}
