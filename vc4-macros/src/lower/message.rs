//! Prints, and the messages of checks: a format for the CPU, and the words that fill it.
//!
//! A print may be several records, since an item's records keep their order. So it follows a slice
//! with a loop, and an `Option` with a branch. A check has one message, of a few words.

use std::cell::OnceCell;

use vc4_core::binary::{Format, Piece, Print, RustStyle, Shown, Stream};
use vc4_core::builtins::Folding;
use vc4_core::ir::{ScalarOp, Type, Value};

use super::layout::leaf_count;
use super::place::RustPlace;
use super::{Flow, Leaf, Lowerer, val};
use crate::methods::ORDERINGS;
use crate::parse::format::UNSHOWN;
use crate::parse::items::name_of;
use crate::tree::Message;
use crate::types::{Head, Ty};

/// An item keeps the words of a failed check in registers until it ends, so each operand shows only
/// about this many, and the whole message three times as many.
const CHECKED_WORDS: usize = 6;
/// A longer array is printed by a loop.
const UNROLLED_LEAVES: usize = 32;
const INDENT: &str = "    ";
const ELISION: &str = "..";

/// A message that is being written.
struct Draft {
    format: Format,
    words: Vec<Value>,
    /// Where it goes, unless it is a check's.
    stream: Option<Stream>,
    /// Values are left out once it has this many words.
    room: usize,
}

/// How to show a value, and each number in it.
#[derive(Clone, Copy)]
struct Manner<'a> {
    style: &'a RustStyle,
    /// The width and the precision, where the style takes words for them.
    counts: &'a [Value],
    /// How many brackets are open around it.
    depth: usize,
}

impl Manner<'_> {
    fn inside(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }

    /// What stands before an element in brackets.
    fn before(self, is_first: bool) -> String {
        let comma = if is_first { "" } else { "," };
        match self.style.is_alternate {
            true => format!("{comma}\n{}", INDENT.repeat(self.depth + 1)),
            false => comma.replace(',', ", "),
        }
    }

    /// What stands after the last.
    fn after(self) -> String {
        if self.style.is_alternate {
            format!(",\n{}", INDENT.repeat(self.depth))
        } else {
            String::new()
        }
    }
}

impl Draft {
    fn text(&mut self, text: &str) {
        self.format.push_text(text);
    }

    /// One of some texts, by its number.
    fn choice<'t>(&mut self, number: Value, texts: impl IntoIterator<Item = &'t str>) {
        self.words.push(number);
        for (index, text) in texts.into_iter().enumerate() {
            self.format.push(if index == 0 { Piece::Choose } else { Piece::Or });
            self.text(text);
        }
        self.format.push(Piece::End);
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn print(&mut self, stream: Stream, message: &Message) -> Flow<()> {
        let mut draft = self.draft(Some(stream), message)?;
        self.flush(&mut draft);
        Ok(())
    }

    /// As in Rust, the operands are evaluated only where the check fails.
    pub(super) fn check_with_message(&mut self, holds: Value, message: &Message) -> Flow<()> {
        if self.b.function.reporting.is_none() || self.known(holds) == Some(1) {
            return Ok(());
        }
        let (span, mut format) = (self.b.span, message.template.clone());
        let mut words = Vec::new();
        if !message.uses.is_empty() {
            let fails = self.b.not(holds);
            words = self.words_if(fails, |this| {
                let draft = this.draft(None, message)?;
                format = draft.format;
                Ok(draft.words)
            })?;
        }
        self.b.span = span;
        // An operand that diverges leaves no message to fill.
        words.resize(format.words(), self.b.int(0));
        self.check_with(|| format, &words, |_| holds);
        Ok(())
    }

    /// Words that mean something only where a condition holds.
    fn words_if(
        &mut self,
        holds: Value,
        words: impl FnOnce(&mut Self) -> Flow<Vec<Value>>,
    ) -> Flow<Vec<Value>> {
        let types = OnceCell::<Vec<Type>>::new();
        let then = |this: &mut Self| {
            let words = words(this)?;
            types.get_or_init(|| words.iter().map(|&word| this.b.ty(word)).collect());
            Ok(val(words))
        };
        let otherwise = |this: &mut Self| {
            Ok(val(types.get().into_iter().flatten().map(|&ty| this.b.undefined(ty))))
        };
        self.choose(holds, then, otherwise)?.chunks(1).map(|word| self.scalar(word)).collect()
    }

    fn draft(&mut self, stream: Option<Stream>, message: &Message) -> Flow<Draft> {
        let span = self.b.span;
        let mut values: Vec<Option<Vec<Leaf>>> = Vec::new();
        for operand in &message.operands {
            let is_wanted = stream.is_some() || self.unshowable(&operand.ty, true).is_none();
            values.push(is_wanted.then(|| self.expr(operand)).transpose()?);
        }
        let mut draft =
            Draft { format: Format::default(), words: Vec::new(), stream, room: usize::MAX };
        let mut uses = message.uses.iter().map(|&used| (&message.operands[used], &values[used]));
        for piece in message.template.pieces() {
            let Piece::Rust(_, style) = piece else {
                draft.format.push(piece.clone());
                continue;
            };
            let mut places = Vec::new();
            for (operand, value) in uses.by_ref().take(style.words() + 1) {
                self.at(operand.span);
                match (self.unshowable(&operand.ty, style.is_debug), value) {
                    (None, Some(value)) => {
                        places.push((self.dereference(value)?, operand.ty.inner()))
                    }
                    (Some(why), _) if stream.is_some() => return self.refuse(why),
                    _ => {}
                }
            }
            self.b.span = span;
            let Some(((place, ty), counts)) =
                places.split_last().filter(|it| it.1.len() == style.words())
            else {
                draft.text(UNSHOWN);
                continue;
            };
            let counts = counts.iter().map(|(place, ty)| self.load_scalar(place, ty));
            let counts = counts.collect::<Flow<Vec<_>>>()?;
            if stream.is_none() {
                draft.room = draft.words.len().min(2 * CHECKED_WORDS) + CHECKED_WORDS;
            }
            self.show(&mut draft, place, ty, Manner { style, counts: &counts, depth: 0 })?;
        }
        self.b.span = span;
        Ok(draft)
    }

    /// Why the GPU cannot show a type as rustc does, if it cannot.
    fn unshowable(&self, ty: &Ty, is_debug: bool) -> Option<String> {
        match ty.head() {
            Head::Bool | Head::Int(_) | Head::F32 => None,
            Head::Ref { .. } => self.unshowable(ty.inner(), is_debug),
            Head::F64 => {
                Some("this is an `f64`, which only constants can compute with; use `f32`".into())
            }
            Head::Option if ty.name().is_some() => {
                Some("a kernel cannot print a `Result`; call `ok()` on it".into())
            }
            _ if ty.is_declared() && (!is_debug || !self.program.derives_debug(ty)) => {
                Some(format!("a kernel can print `{ty}` only with `{{:?}}` and `#[derive(Debug)]`"))
            }
            Head::Array | Head::Slice if is_debug => self.unshowable(ty.inner(), true),
            Head::Tuple
            | Head::Option
            | Head::Range { .. }
            | Head::Struct(_)
            | Head::Enum(..)
            | Head::Tagged(_)
            | Head::Ordering
                if is_debug =>
            {
                ty.fields().iter().find_map(|field| self.unshowable(field, true))
            }
            _ => Some(format!("a kernel cannot print `{ty}`; print numbers that you take from it")),
        }
    }

    /// Ends a print's record.
    fn flush(&mut self, draft: &mut Draft) {
        let (format, words) = (std::mem::take(&mut draft.format), std::mem::take(&mut draft.words));
        if let Some(stream) = draft.stream.filter(|_| format != Format::default()) {
            self.b.print(Print { stream, format }, &words);
        }
    }

    fn show(&mut self, draft: &mut Draft, place: &RustPlace, ty: &Ty, manner: Manner) -> Flow<()> {
        self.spend_on_type(ty)?;
        let name = ty.name().map(name_of).unwrap_or_default();
        match ty.head() {
            _ if draft.words.len() >= draft.room => draft.text(ELISION),
            Head::Ref { .. } => {
                let reference = self.load(place, ty)?;
                self.show(draft, &self.dereference(&reference)?, ty.inner(), manner)?;
            }
            Head::Bool => self.show_scalar(draft, place, ty, Shown::Bool, manner)?,
            Head::F32 => self.show_scalar(draft, place, ty, Shown::F32, manner)?,
            Head::Int(int) => {
                self.show_scalar(draft, place, ty, Shown::integer(int.bits, int.signed), manner)?
            }
            Head::Enum(id, _) => self.show_variant(draft, place, ty, id)?,
            Head::Ordering => {
                let ordering = self.load_scalar(place, ty)?;
                draft.choice(self.b.fold_with(ScalarOp::Add, ordering, 1), ORDERINGS);
            }
            Head::Option | Head::Tagged(_) => self.show_tagged(draft, place, ty, manner)?,
            Head::Range { inclusive } => {
                self.show_part(draft, place, ty, 0, manner)?;
                draft.text(if inclusive { "..=" } else { ".." });
                self.show_part(draft, place, ty, 1, manner)?;
            }
            Head::Array | Head::Slice => self.show_list(draft, place, ty, manner)?,
            Head::Tuple if ty.fields().is_empty() => {
                draft.text(&manner.style.pad("()").unwrap_or("()".into()))
            }
            Head::Struct(id) => {
                draft.text(&name);
                self.show_fields(
                    draft,
                    place,
                    ty,
                    &self.program.items.structs[id].0.fields,
                    manner,
                )?;
            }
            _ => {
                let count = ty.fields().len();
                draft.text("(");
                self.show_parts(draft, place, ty, unlabelled(0..count), manner)?;
                draft.text(if count == 1 && !manner.style.is_alternate { ",)" } else { ")" });
            }
        }
        Ok(())
    }

    /// What follows the name of a struct or a variant.
    fn show_fields(
        &mut self,
        draft: &mut Draft,
        place: &RustPlace,
        ty: &Ty,
        fields: &syn::Fields,
        manner: Manner,
    ) -> Flow<()> {
        let [open, close] = match fields {
            _ if fields.is_empty() => return Ok(()),
            syn::Fields::Named(_) if manner.style.is_alternate => [" {", "}"],
            syn::Fields::Named(_) => [" { ", " }"],
            _ => ["(", ")"],
        };
        let label = |field: &syn::Field| {
            field.ident.as_ref().map_or(String::new(), |name| format!("{}: ", name_of(name)))
        };
        draft.text(open);
        self.show_parts(draft, place, ty, fields.iter().map(label).enumerate(), manner)?;
        draft.text(close);
        Ok(())
    }

    fn show_scalar(
        &mut self,
        draft: &mut Draft,
        place: &RustPlace,
        ty: &Ty,
        shown: Shown,
        manner: Manner,
    ) -> Flow<()> {
        let value = self.load_scalar(place, ty)?;
        draft.words.extend(manner.counts);
        draft.words.extend(self.b.message_words(value));
        draft.format.push(Piece::Rust(shown, manner.style.clone()));
        Ok(())
    }

    fn show_part(
        &mut self,
        draft: &mut Draft,
        whole: &RustPlace,
        ty: &Ty,
        position: usize,
        manner: Manner,
    ) -> Flow<()> {
        let (place, part) = (self.part(whole, ty, position)?, super::layout::part(ty, position));
        part.map_or_else(|| Ok(()), |part| self.show(draft, &place, &part.ty, manner))
    }

    /// What stands between brackets: some of a value's parts, each by its position and after its label.
    fn show_parts(
        &mut self,
        draft: &mut Draft,
        whole: &RustPlace,
        ty: &Ty,
        parts: impl Iterator<Item = (usize, String)>,
        manner: Manner,
    ) -> Flow<()> {
        let mut is_first = true;
        for (position, label) in parts {
            draft.text(&manner.before(std::mem::take(&mut is_first)));
            if draft.words.len() >= draft.room {
                draft.text(ELISION);
                break;
            }
            draft.text(&label);
            self.show_part(draft, whole, ty, position, manner.inside())?;
        }
        draft.text(&if is_first { String::new() } else { manner.after() });
        Ok(())
    }

    fn show_variant(
        &mut self,
        draft: &mut Draft,
        place: &RustPlace,
        ty: &Ty,
        id: usize,
    ) -> Flow<()> {
        let (value, variants) = (self.load_scalar(place, ty)?, self.program.variants(id)?);
        let mut number = self.b.int(0);
        for (index, &(_, discriminant)) in (0..).zip(&variants) {
            let (is_it, index) =
                (self.b.fold_with(ScalarOp::Eq, value, discriminant), self.b.int(index));
            number = self.b.fold_select(is_it, index, number);
        }
        draft.choice(number, variants.iter().map(|(name, _)| name.as_str()));
        Ok(())
    }

    /// An `Option`, or an enum with fields.
    fn show_tagged(
        &mut self,
        draft: &mut Draft,
        place: &RustPlace,
        ty: &Ty,
        manner: Manner,
    ) -> Flow<()> {
        let (tag, parts) = (self.part(place, ty, 0)?, ty.fields());
        let mut number = self.load_scalar(&tag, &parts[0])?;
        let mut variants = vec![("None".to_owned(), None), ("Some".to_owned(), None)];
        if let Head::Tagged(id) = ty.head() {
            let declared = self.program.items.enums[id].0.variants.iter();
            variants = declared.map(|it| (name_of(&it.ident), Some(&it.fields))).collect();
        } else {
            number = self.flag_as_int(number, Type::I32);
        }
        let payload =
            |this: &mut Self, draft: &mut Draft, position: usize| match variants[position].1 {
                Some(fields) => {
                    let tuple = this.part(place, ty, 1 + position)?;
                    this.show_fields(draft, &tuple, &parts[1 + position], fields, manner)
                }
                None if position == 0 => Ok(()),
                None => {
                    draft.text("(");
                    this.show_parts(draft, place, ty, unlabelled(1..2), manner)
                        .map(|()| draft.text(")"))
                }
            };
        if draft.stream.is_some() {
            draft.choice(number, variants.iter().map(|(name, _)| name.as_str()));
            self.flush(draft);
            return (0..variants.len()).try_for_each(|position| {
                let is_it = self.b.fold_with(ScalarOp::Eq, number, position as i128);
                self.when(is_it, |this| payload(this, draft, position).map(|()| this.flush(draft)))
            });
        }
        draft.words.push(number);
        for (position, (name, _)) in variants.iter().enumerate() {
            draft.format.push(if position == 0 { Piece::Choose } else { Piece::Or });
            draft.text(name);
            let (before, is_it) =
                (draft.words.len(), self.b.fold_with(ScalarOp::Eq, number, position as i128));
            let words = self.words_if(is_it, |this| {
                payload(this, draft, position).map(|()| draft.words.split_off(before))
            })?;
            draft.words.extend(words);
        }
        draft.format.push(Piece::End);
        Ok(())
    }

    fn show_list(
        &mut self,
        draft: &mut Draft,
        place: &RustPlace,
        ty: &Ty,
        manner: Manner,
    ) -> Flow<()> {
        let (length, element) = (self.length(place, ty), ty.inner());
        let is_short = |&count: &usize| {
            draft.stream.is_none()
                || count.saturating_mul(leaf_count(element).max(1)) <= UNROLLED_LEAVES
        };
        let count = self.known(length).map(|count| count as usize).filter(is_short);
        draft.text("[");
        match (count, place) {
            (Some(count), &RustPlace::Slice { pointer, .. }) => {
                let array = Ty::array(element.clone(), count);
                self.show_parts(
                    draft,
                    &RustPlace::memory(pointer),
                    &array,
                    unlabelled(0..count),
                    manner,
                )?;
            }
            (Some(count), _) => self.show_parts(draft, place, ty, unlabelled(0..count), manner)?,
            _ if draft.stream.is_none() => draft.text(ELISION),
            _ => {
                self.flush(draft);
                self.count_to(length, |this, index| {
                    let is_later = this.b.fold_with(ScalarOp::UMin, index, 1);
                    draft.choice(is_later, [&*manner.before(true), &manner.before(false)]);
                    let place = this.element(place, ty, index)?;
                    this.show(draft, &place, element, manner.inside()).map(|()| this.flush(draft))
                })?;
                draft.choice(self.b.fold_with(ScalarOp::UMin, length, 1), ["", &manner.after()]);
            }
        }
        draft.text("]");
        Ok(())
    }
}

fn unlabelled(positions: std::ops::Range<usize>) -> impl Iterator<Item = (usize, String)> {
    positions.map(|position| (position, String::new()))
}
