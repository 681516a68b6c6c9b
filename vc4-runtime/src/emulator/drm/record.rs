//! Reads the shader records (the guide's table 45), and relocates each shader's uniforms.

use super::control_list::ControlList;
use super::{EmulatedBo, JobBos, number, require, require_emulated, require_safe};
use crate::driver::{DriverError, DriverResult, Submit};
use crate::emulator::Start;

/// The fragment, vertex and coordinate shaders, each with 12 bytes of the record.
const SHADERS: usize = 3;
const SHADER_BYTES: usize = 12;
const ATTRIBUTE_BYTES: usize = 8;
const SINGLE_THREADED: u8 = 1;

pub(super) struct ShaderRecord<'a> {
    pub threaded: bool,
    /// Their `uniforms` count from the start of the job's.
    pub fragment: Start,
    /// The vertex shader, then the coordinate shader.
    pub geometry: [GeometryShader; 2],
    pub attributes: Vec<VertexAttribute<'a>>,
}

pub(super) struct GeometryShader {
    pub start: Start,
    /// A bit for each attribute that it reads.
    pub selected: u8,
    /// The words that it must read for each vertex.
    pub words: usize,
}

pub(super) struct VertexAttribute<'a> {
    pub bo: &'a EmulatedBo,
    pub offset: u32,
    pub bytes: u32,
    pub stride: u32,
    /// Where it lies in the VPM for each of [`ShaderRecord::geometry`], in bytes.
    pub vpm_offsets: [u8; 2],
}

/// The job's uniforms as the shaders will see them.
#[derive(Default)]
pub(super) struct Uniforms {
    pub words: Vec<u32>,
    /// The words that hold an offset in `words`, and still lack its address.
    pub self_references: Vec<usize>,
    /// The address of the buffer of each load.
    pub loaded: Vec<u32>,
}

pub(super) fn parse<'a>(
    submit: &Submit,
    list: &ControlList,
    bos: &JobBos<'a>,
) -> DriverResult<(Vec<ShaderRecord<'a>>, Uniforms)> {
    let (mut bytes, mut source) = (&submit.shader_rec[..], &submit.uniforms[..]);
    let (mut records, mut uniforms) = (Vec::new(), Uniforms::default());
    for &attributes in &list.records {
        // A record is the hindices of its shaders and attributes, and then their fields.
        let mut take = |count: usize| {
            bytes
                .split_off(..count)
                .ok_or_else(|| DriverError::invalid("a shader record is cut short"))
        };
        let handles = take(4 * (SHADERS + attributes))?;
        let body = take(SHADERS * SHADER_BYTES + attributes * ATTRIBUTE_BYTES)?;
        let hindex = |index| number::<4>(handles, 4 * index);
        let threaded = body[0] & SINGLE_THREADED == 0;

        // Each shader takes its block of the uniforms in turn.
        let mut start = |shader: usize| {
            require(
                number::<4>(body, shader * SHADER_BYTES + 4) == 0,
                "a shader starts at offset 0 of its buffer",
            )?;
            let expected = threaded && shader == 0;
            require(
                bos.shader(hindex(shader))?.1.threaded == expected,
                "a shader and its record disagree on threads",
            )?;
            uniforms.relocate(hindex(shader), &mut source, bos)
        };
        let fragment = start(0)?;
        let mut geometry = |shader: usize| -> DriverResult<_> {
            let fields = &body[shader * SHADER_BYTES..];
            Ok(GeometryShader {
                start: start(shader)?,
                selected: fields[2],
                words: usize::from(fields[3]).div_ceil(4),
            })
        };
        let geometry = [geometry(1)?, geometry(2)?];
        require_emulated(body[3] == 0, "varyings")?;

        // Each attribute must hold every vertex that is drawn with this record.
        let draws = list.draws.iter().filter(|draw| draw.record == records.len());
        let last_vertex = draws.map(|draw| draw.vertices.end - 1).max().unwrap_or(0);
        let attributes = (SHADERS..).zip(body[SHADERS * SHADER_BYTES..].chunks(ATTRIBUTE_BYTES));
        let attributes = attributes
            .map(|(index, fields)| attribute(fields, bos.data(hindex(index))?, last_vertex))
            .collect::<Result<_, _>>()?;
        records.push(ShaderRecord { threaded, fragment, geometry, attributes });
    }
    require_safe(bytes.is_empty(), "bytes of the shader records are left over")?;
    require_safe(source.is_empty(), "uniforms are left over")?;
    Ok((records, uniforms))
}

fn attribute<'a>(
    fields: &[u8],
    bo: &'a EmulatedBo,
    last_vertex: u32,
) -> DriverResult<VertexAttribute<'a>> {
    let (offset, bytes, stride) =
        (number::<4>(fields, 0), u32::from(fields[4]) + 1, u32::from(fields[5]));
    require(
        bo.holds(offset, u64::from(last_vertex) * u64::from(stride) + u64::from(bytes)),
        "a vertex lies outside its buffer",
    )?;
    let layout = offset | bytes | stride | u32::from(fields[6] | fields[7]);
    require_emulated(layout.is_multiple_of(4), "attributes that are not whole words")?;
    Ok(VertexAttribute { bo, offset, bytes, stride, vpm_offsets: [fields[6], fields[7]] })
}

impl Uniforms {
    /// Takes one shader's block from `source`: an hindex for each load, then the uniforms.
    fn relocate(&mut self, shader: u32, source: &mut &[u32], bos: &JobBos) -> DriverResult<Start> {
        let (code, layout) = bos.shader(shader)?;
        let block = source.split_off(..layout.loads.len() + layout.uniforms).unwrap_or_default();
        require_safe(
            block.len() == layout.loads.len() + layout.uniforms,
            "the shaders need more uniforms than the job has",
        )?;
        let (hindices, given) = block.split_at(layout.loads.len());
        let first = self.words.len();
        self.words.extend(given);
        for (load, &hindex) in layout.loads.iter().zip(hindices) {
            let (bo, base, limit) = (bos.data(hindex)?, given[load.base], given[load.limit]);
            if !bo.holds(base, u64::from(limit) + 4) {
                return Err(DriverError::invalid(format!(
                    "the load at instruction {} has base {base} and limit {limit} in a buffer of {} bytes",
                    load.instruction,
                    bo.mapping.bytes()
                )));
            }
            self.words[first + load.base] = bo.address + base;
            self.loaded.push(bo.address);
        }
        let offset = 4 * first as u32;
        for index in &layout.address_uniforms {
            self.words[first + index] = offset;
            self.self_references.push(first + index);
        }
        Ok(Start { code, uniforms: offset })
    }
}
