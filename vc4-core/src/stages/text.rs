//! Prints an outline of a graph of stages.

use std::fmt::{self, Display, Formatter};

use super::{Flow, Stage, StageGraph};
use crate::cost::size::cost;

impl Display for StageGraph<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "stages of {:?} {{", self.function.signature.name)?;
        Outline { graph: self, f, stages: 0 }.steps(&self.steps, 1)?;
        writeln!(f, "}}")
    }
}

struct Outline<'a, 'f> {
    graph: &'a StageGraph<'a>,
    f: &'a mut Formatter<'f>,
    stages: usize,
}

impl Outline<'_, '_> {
    fn steps(&mut self, steps: &[Flow], depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for step in steps {
            let blocks = match step {
                Flow::Shared(_) => continue,
                Flow::Stage(stage) => {
                    self.f.write_str(&indent)?;
                    self.stage(stage)?;
                    continue;
                }
                Flow::If(_, [then, otherwise]) => vec![("if", then), ("} else", otherwise)],
                Flow::Loop(_, body) => vec![("repeat", body)],
            };
            for (heading, steps) in blocks {
                writeln!(self.f, "{indent}{heading} {{")?;
                self.steps(steps, depth + 1)?;
            }
            writeln!(self.f, "{indent}}}")?;
        }
        Ok(())
    }

    fn stage(&mut self, stage: &Stage) -> fmt::Result {
        let (graph, function) = (self.graph, self.graph.function);
        let operations = cost(function, &stage.recomputed) + cost(function, &stage.nodes);
        let mut parts = vec![format!("{operations} operations")];
        for (verb, writes) in [("reads", false), ("writes", true)] {
            let regions = graph.accesses(stage).into_iter().filter(|access| access.1 == writes);
            let names: Vec<_> =
                regions.map(|(region, _)| &*function.regions[region].name).collect();
            parts.extend((!names.is_empty()).then(|| format!("{verb} {}", names.join(", "))));
        }
        for (verb, count) in [("takes", stage.imports.len()), ("parks", graph.exports(stage).len())]
        {
            parts.extend((count > 0).then(|| format!("{verb} {count}")));
        }
        parts.extend(stage.vote.map(|_| "votes".into()));
        self.stages += 1;
        writeln!(self.f, "stage {}: {}", self.stages, parts.join("; "))
    }
}
