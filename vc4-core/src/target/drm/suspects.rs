//! Traces what a stage's passes assume of a launch back to the stores that make them assume it.

use super::draft::{Draft, DrawOutput};
use crate::analysis::sites::sites;
use crate::diagnostic::Span;
use crate::ir::Expr;

/// The store to blame for a launch in which the condition is false.
#[derive(Clone, Copy)]
pub struct Suspect {
    pub condition: Expr,
    pub span: Span,
}

pub fn suspects(draft: &Draft) -> Vec<Suspect> {
    let (stage, mut suspects) = (&draft.stage, Vec::new());
    let sites = sites(stage);
    for draw in &draft.draws {
        let DrawOutput::Cells { region, .. } = draw.output else { continue };
        let store = sites.iter().rfind(|site| site.region == region && !site.is_load());
        let span = store.map_or(Span::NONE, |site| stage[site.value].span);
        let own = draw.function.assumptions.iter().filter(|it| !stage.assumptions.contains(it));
        suspects.extend(own.map(|&condition| Suspect { condition, span }));
    }
    suspects
}
