//! Runs a draw's vertex and coordinate shaders, and gives the triangles that they agree on.

use std::sync::atomic::Ordering::Relaxed;

use vc4_core::isa::LANES;

use super::control_list::Draw;
use super::record::ShaderRecord;
use super::require_emulated;
use crate::driver::DriverResult;
use crate::emulator::chip::{Chip, RunEnd};
use crate::emulator::fault::{Fault, TrapKind};
use crate::emulator::qpu::{Task, TaskKind};
use crate::emulator::tile::{Facet, Plane};
use crate::emulator::timing::Clock;
use crate::emulator::{Start, vpm};

/// A position in the frame, in sixteenths of a pixel.
pub(super) type ScreenPoint = [i64; 2];

/// Positions count this many steps to a pixel.
pub(super) const PIXEL: i64 = 16;

pub(super) struct Triangle {
    pub corners: [ScreenPoint; 3],
    pub facet: Facet,
}

/// Both shaders end with these words for each vertex: X and Y as two halves, Z, and 1 / W.
const SCREEN_WORDS: usize = 3;
/// The coordinate shader first writes X, Y, Z and W in clip space.
const CLIP_WORDS: usize = 4;

pub(super) fn triangles(
    chip: &mut Chip,
    draw: &Draw,
    record: &ShaderRecord,
    uniforms: u32,
    limit: Clock,
) -> DriverResult<Vec<Triangle>> {
    let mut shaded = Vec::new();
    for first in draw.vertices.clone().step_by(LANES) {
        let vertices = first..draw.vertices.end.min(first.saturating_add(LANES as u32));
        let mut shade = |shader, clip_words| {
            shade(chip, record, shader, vertices.clone(), clip_words, uniforms, limit)
        };
        let binned = shade(1, CLIP_WORDS)?;
        let rendered = shade(0, 0)?;
        if rendered.iter().zip(binned).any(|([ours, ..], [theirs, ..])| *ours != theirs) {
            let message = "the vertex and coordinate shaders place a vertex differently";
            return Err(Fault::new(TrapKind::VertexData, message).into());
        }
        shaded.extend(rendered);
    }
    Ok(shaded.as_chunks().0.iter().map(|vertices| set_up(draw, vertices)).collect())
}

fn set_up(draw: &Draw, vertices: &[[u32; SCREEN_WORDS]; 3]) -> Triangle {
    let corners @ [a, b, c]: [ScreenPoint; 3] = vertices.map(|[halves, ..]| {
        [0, 1].map(|axis| i64::from((halves >> (16 * axis)) as i16) + draw.centre[axis])
    });
    let in_pixels = |to: ScreenPoint| [0, 1].map(|axis| (to[axis] - a[axis]) as f64 / PIXEL as f64);
    let [u, v, first_centre] = [b, c, [PIXEL / 2; 2]].map(in_pixels);
    let area = u[0] * v[1] - u[1] * v[0];
    let plane = |word: usize| {
        let [p, q, r] = vertices.map(|words| f64::from(f32::from_bits(words[word])));
        let across = ((q - p) * v[1] - (r - p) * u[1]) / area;
        let down = ((r - p) * u[0] - (q - p) * v[0]) / area;
        let first = p + across * first_centre[0] + down * first_centre[1];
        Plane { first: first as f32, steps: [across as f32, down as f32] }
    };
    let faces_back = (area < 0.0) != draw.clockwise;
    Triangle { corners, facet: Facet { faces_back, z: plane(1), inverse_w: plane(2) } }
}

/// Runs one of the record's geometry shaders on up to 16 vertices. Returns their screen words.
fn shade(
    chip: &mut Chip,
    record: &ShaderRecord,
    shader: usize,
    vertices: std::ops::Range<u32>,
    clip_words: usize,
    uniforms: u32,
    limit: Clock,
) -> DriverResult<Vec<[u32; SCREEN_WORDS]>> {
    let geometry = &record.geometry[shader];
    chip.reset_vpm();
    let selected = record
        .attributes
        .iter()
        .enumerate()
        .filter(|(index, _)| geometry.selected >> index & 1 != 0);
    for (_, attribute) in selected {
        let (first_row, words) =
            (usize::from(attribute.vpm_offsets[shader]) / 4, attribute.bytes as usize / 4);
        require_emulated(first_row + words <= vpm::ROWS, "attributes beyond 256 bytes")?;
        for (lane, vertex) in vertices.clone().enumerate() {
            let first_word = (attribute.offset + vertex * attribute.stride) as usize / 4;
            for (row, word) in
                (first_row..).zip(&attribute.bo.mapping.words()[first_word..][..words])
            {
                chip.shared.vpm.set(row, lane, word.load(Relaxed));
            }
        }
    }
    let task = Task {
        start: Start { uniforms: uniforms + geometry.start.uniforms, ..geometry.start },
        kind: TaskKind::Vertex { vectors: [geometry.words, clip_words + SCREEN_WORDS] },
        not_before: chip.now,
    };
    if chip.run([task].into_iter(), chip.now + limit)? == RunEnd::OutOfTime {
        let message =
            "a vertex or coordinate shader does not end, and Linux would retry the job for ever";
        return Err(Fault::new(TrapKind::NeverEnds, message).into());
    }
    let vertex = |lane| {
        let words = (0..clip_words + SCREEN_WORDS).map(|row| chip.shared.vpm.get(row, lane));
        let words = words.collect::<Result<Vec<_>, _>>()?;
        let within_w =
            |word: &u32| f32::from_bits(*word).abs() <= f32::from_bits(words[CLIP_WORDS - 1]);
        require_emulated(words[..clip_words].iter().all(within_w), "triangles that need clipping")?;
        Ok(std::array::from_fn(|word| words[clip_words + word]))
    };
    (0..vertices.len()).map(vertex).collect()
}
