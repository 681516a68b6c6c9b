//! Fills the delay slots that the scheduler left empty, and makes every edge free of hazards.
//!
//! ```text
//! loop: add r0, ra1, 1              loop: add r0, ra1, 1
//!       ...                         on:   ...
//!       brr.anyn loop         =>          brr.anyn on
//!       nop; nop; nop                     add r0, ra1, 1; nop; nop
//! ```
//!
//! The scheduler puts a branch as early as its condition allows, so the slots hold the block's own
//! last instructions. What is still empty takes the first instructions of the likelier successor, if
//! they touch no peripheral and write nothing that the other successor needs.
//!
//! A file register cannot be read straight after it is written, and the last line of a section
//! precedes the first of each successor. Where they clash, the section gains a `nop`.

use super::{Line, Section};
use crate::backend::machine::Exit;
use crate::isa::{BRANCH_DELAY_SLOTS, Instruction, Registers};

pub fn settle_edges(sections: &mut [Section], fill_slots: bool) {
    let mut entries = vec![0; sections.len()];
    for (position, section) in sections.iter().enumerate() {
        for successor in section.exit.successors(position) {
            entries[successor] += 1;
        }
    }
    let live_in = if fill_slots { liveness(sections) } else { Vec::new() };
    let mut unfilled: Vec<usize> = (0..sections.len()).collect();
    unfilled.retain(|&position| !(fill_slots && fill(sections, position, &live_in, &entries)));
    // One more line moves the branch down, so it must never follow lines that were taken.
    for position in unfilled {
        let Some(last) = sections[position].lines.last() else { continue };
        let mut successors = sections[position].exit.successors(position);
        if successors.any(|successor| clashes(last, first_line(sections, successor, 0))) {
            sections[position].lines.push(Line::NOP);
        }
    }
}

/// The line that runs first from a place on. A branch may come before it, which is only safer.
fn first_line(sections: &[Section], position: usize, skip: usize) -> &Line {
    let mut lines = sections[position..].iter().flat_map(|section| &section.lines);
    lines.nth(skip).unwrap_or(&Line::NOP)
}

fn clashes(earlier: &Line, later: &Line) -> bool {
    let (earlier, later) = (earlier.instruction.effects(), later.instruction.effects());
    earlier.writes.intersects(later.reads & Registers::FILES)
        || earlier.writes.intersects(later.rotates)
}

/// Gives whether it took any lines. If so, both edges are free of hazards.
fn fill(
    sections: &mut [Section],
    position: usize,
    live_in: &[Registers],
    entries: &[usize],
) -> bool {
    let (donor, other) = match sections[position].exit {
        Exit::Jump(target) => (target, None),
        // What runs into the next section cannot skip its first lines, so they must be its own to take.
        Exit::Branch { target, usually_taken, .. }
            if usually_taken || entries[position + 1] > 1 =>
        {
            (target, Some(position + 1))
        }
        Exit::Branch { target, .. } => (position + 1, Some(target)),
        _ => return false,
    };
    let own = &sections[position].lines;
    let empty = own
        .iter()
        .rev()
        .take(BRANCH_DELAY_SLOTS)
        .take_while(|line| line.instruction == Instruction::NOP)
        .count();
    let kept = own.len() - empty;
    let needed = other.map_or(Registers::NONE, |other| live_in[other]);
    let can_move = |line: &&Line| {
        let effects = line.instruction.effects();
        effects.access.is_empty() && !line.is_anchored && !effects.writes.intersects(needed)
    };
    let offered = &sections[donor].lines;
    let own_slots = if sections[donor].exit == Exit::Next { 0 } else { BRANCH_DELAY_SLOTS };
    let movable = offered[..offered.len().saturating_sub(own_slots)]
        .iter()
        .take(empty)
        .take_while(can_move)
        .count();

    // The taken lines go last, so that they keep their distances to those that follow them.
    let is_safe = |&count: &usize| {
        let follows_own = count == empty && kept > 0 && clashes(&own[kept - 1], &offered[0]);
        let mut followers = other
            .map(|other| first_line(sections, other, 0))
            .into_iter()
            .chain([first_line(sections, donor, count)]);
        !follows_own && followers.all(|next| !clashes(&offered[count - 1], next))
    };
    let Some(count) = (1..=movable).rev().find(is_safe) else { return false };
    let taken = offered[..count].to_vec();
    let lines = &mut sections[position].lines;
    lines.splice(lines.len() - count.., taken);
    if entries[donor] == 1 {
        sections[donor].lines.drain(..count);
    } else {
        sections[position].skip = count;
    }
    true
}

/// The registers that each section needs on entry.
fn liveness(sections: &[Section]) -> Vec<Registers> {
    let summarise = |section: &Section| {
        section.lines.iter().rev().fold(
            (Registers::NONE, Registers::NONE),
            |(needed, replaced), line| {
                let effects = line.instruction.effects();
                ((needed - effects.replaces) | effects.reads, replaced | effects.replaces)
            },
        )
    };
    let summaries: Vec<_> = sections.iter().map(summarise).collect();
    let mut live_in = vec![Registers::NONE; sections.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (position, &(needed, replaced)) in summaries.iter().enumerate().rev() {
            let live_out = sections[position]
                .exit
                .successors(position)
                .fold(Registers::NONE, |live, next| live | live_in[next]);
            // Only the files carry values between sections.
            let live = (needed | (live_out - replaced)) & Registers::FILES;
            changed |= std::mem::replace(&mut live_in[position], live) != live;
        }
    }
    live_in
}

#[cfg(all(test, feature = "tools"))]
mod tests {
    use super::*;
    use crate::backend::machine::Flags;
    use crate::diagnostic::Span;
    use crate::isa::{BranchCondition, assemble, decode};

    fn section(text: &str, exit: Exit) -> Section {
        let line = |word| Line::of(decode(word).unwrap(), Span::NONE);
        Section { lines: assemble(text).unwrap().into_iter().map(line).collect(), exit, skip: 0 }
    }

    /// Taking all of a section puts its last line before the first of the section after it.
    #[test]
    fn taken_lines_never_come_before_the_branch() {
        let (flags, condition) = (Flags(1), BranchCondition::AnyZeroSet);
        let exit =
            Exit::Branch { flags, condition, target: 3, usually_taken: false, span: Span::NONE };
        let mut sections = [
            section("sub.setf -, ra0, 1\nnop\nnop\nnop", exit),
            section("sub.setf -, ra1, 1\nmov r0, 2\nmov ra2, r0", Exit::Next),
            section("mov ra3, ra2", Exit::Next),
            section("nop\nnop\nnop", Exit::End),
        ];
        settle_edges(&mut sections, true);
        assert_eq!(sections[0].lines.len(), 1 + BRANCH_DELAY_SLOTS);
        assert!(sections[0].lines[BRANCH_DELAY_SLOTS].instruction != Instruction::NOP);
    }
}
