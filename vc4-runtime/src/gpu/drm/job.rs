//! Turns a frame into the bytes of `SUBMIT_CL`: two triangles that cover it.
//!
//! Packets and records are those of the *VideoCore IV 3D Architecture Reference Guide*, section 9,
//! in the order in which Mesa sends them for a frame with no depth test.

use super::frame::{Background, Frame, Samples, Window};
use super::geometry::{self, Geometry};
use super::shader::LoadedShader;
use crate::driver::{BoHandle, PAGE_BYTES, Submit, Surface};

/// What an entry of `bo_handles` stands for.
pub(super) enum JobObject<'a> {
    Code(&'a [u64]),
    Data { bytes: u32 },
}

/// The job for a checked frame, and the object behind each of its handles.
pub(super) fn build<'a>(frame: &Frame<'a>, geometry: &'a Geometry) -> (Submit, Vec<JobObject<'a>>) {
    let mut table = HandleTable::default();
    let record = [
        table.shader(frame.shader),
        table.shader(&geometry.vertex_shader),
        table.shader(&geometry.coordinate_shader),
        table.data(geometry.corners.handle, geometry::CORNERS_CAPACITY),
    ];

    let mut uniforms: Vec<u32> = frame
        .loads
        .iter()
        .map(|load| table.data(load.allocation.bo_handle(), load.allocation.capacity()))
        .collect();
    uniforms.extend(frame.uniforms);
    let scale = half_size(frame).map(|half| f32::from(half).to_bits());
    uniforms.extend([scale, scale].as_flattened());

    let hindex = table.data(frame.output.bo_handle(), frame.output.capacity());
    let surface = |bits| Surface { hindex, offset: frame.offset, bits, flags: 0 };
    let (read, color_write, msaa_color_write) = match frame.samples {
        Samples::One => {
            (surface(Surface::READ_LINEAR_RGBA8888), surface(Surface::WRITE_LINEAR_RGBA8888), None)
        }
        Samples::Four => (
            Surface { flags: Surface::FULL_RESOLUTION, ..surface(0) },
            Surface {
                hindex: Surface::NO_BUFFER,
                offset: 0,
                bits: Surface::FOUR_SAMPLES,
                flags: 0,
            },
            Some(surface(0)),
        ),
    };
    let keep = frame.background == Background::Keep;
    let whole = Window { x: 0, y: 0, width: frame.width, height: frame.height };
    // A tile that is only loaded and stored back need not be rendered at all.
    let [columns, rows] =
        if keep { frame.window } else { whole }.squares(frame.samples.tile_side());

    let job = Submit {
        bin_cl: control_list(frame),
        shader_rec: shader_record(record, frame.shader.layout.threaded),
        shader_rec_count: 1,
        uniforms,
        bo_handles: table.handles,
        width: frame.width as u16,
        height: frame.height as u16,
        min_tile: [columns[0] as u8, rows[0] as u8],
        max_tile: [columns[1] as u8, rows[1] as u8],
        color_read: keep.then_some(read),
        color_write: Some(color_write),
        msaa_color_write,
        flags: if keep { 0 } else { Submit::USE_CLEAR_COLOR },
        ..Submit::default()
    };
    (job, table.objects)
}

/// A job that only takes a place in Linux's queue. It clears four pixels of `page`.
pub(super) fn marker(page: BoHandle) -> (Submit, Vec<JobObject<'static>>) {
    let mut table = HandleTable::default();
    let hindex = table.data(page, PAGE_BYTES as u32);
    let bits = Surface::WRITE_LINEAR_RGBA8888;
    let job = Submit {
        bo_handles: table.handles,
        width: 4,
        height: 1,
        color_write: Some(Surface { hindex, offset: 0, bits, flags: 0 }),
        flags: Submit::USE_CLEAR_COLOR,
        ..Submit::default()
    };
    (job, table.objects)
}

/// The job's buffer objects. Linux refuses a handle that is listed twice.
#[derive(Default)]
struct HandleTable<'a> {
    handles: Vec<BoHandle>,
    objects: Vec<JobObject<'a>>,
}

impl<'a> HandleTable<'a> {
    fn shader(&mut self, shader: &'a LoadedShader) -> u32 {
        self.hindex(shader.bo.handle, JobObject::Code(&shader.code))
    }

    fn data(&mut self, handle: BoHandle, bytes: u32) -> u32 {
        self.hindex(handle, JobObject::Data { bytes })
    }

    fn hindex(&mut self, handle: BoHandle, object: JobObject<'a>) -> u32 {
        let index = self.handles.iter().position(|&listed| listed == handle).unwrap_or_else(|| {
            self.handles.push(handle);
            self.objects.push(object);
            self.handles.len() - 1
        });
        index as u32
    }
}

/// Half the frame's width and height, in sixteenths of a pixel.
fn half_size(frame: &Frame<'_>) -> [u16; 2] {
    [frame.width, frame.height].map(|side| 8 * side as u16)
}

mod packet {
    pub const FLUSH: u8 = 4;
    pub const START_BINNING: u8 = 6;
    pub const INCREMENT_SEMAPHORE: u8 = 7;
    pub const VERTEX_ARRAY: u8 = 33;
    pub const PRIMITIVE_LIST_FORMAT: u8 = 56;
    pub const SHADER_STATE: u8 = 64;
    pub const CONFIGURATION: u8 = 96;
    pub const FLAT_SHADE_FLAGS: u8 = 97;
    pub const POINT_SIZE: u8 = 98;
    pub const LINE_WIDTH: u8 = 99;
    pub const DEPTH_OFFSET: u8 = 101;
    pub const CLIP_WINDOW: u8 = 102;
    pub const VIEWPORT_OFFSET: u8 = 103;
    pub const CLIPPER_XY_SCALE: u8 = 105;
    pub const CLIPPER_Z_SCALE: u8 = 106;
    pub const BINNING_MODE: u8 = 112;
}

const TRIANGLES_WITH_16_BIT_INDICES: u8 = 0x12;
/// Both faces are drawn, the depth test always passes, and no depth is written.
const NO_CULLING_OR_DEPTH: u32 = 0x02_7003;
/// Four samples a pixel, as the binning mode and the configuration say it.
const MULTISAMPLED: u8 = 1;
const OVERSAMPLED: u32 = 0x40;
const TRIANGLES: u8 = 4;
const ATTRIBUTES: u32 = 1;

fn control_list(frame: &Frame<'_>) -> Vec<u8> {
    let tiles =
        [frame.width, frame.height].map(|side| side.div_ceil(frame.samples.tile_side()) as u8);
    let (mode, configuration) = match frame.samples {
        Samples::One => (0, NO_CULLING_OR_DEPTH),
        Samples::Four => (MULTISAMPLED, NO_CULLING_OR_DEPTH | OVERSAMPLED),
    };
    let Window { x, y, width, height } = frame.window;
    let window = [x, y, width, height].map(|value| (value as u16).to_le_bytes());
    let half = half_size(frame);
    let scale = half.map(|half| f32::from(half).to_le_bytes());
    let vertices = geometry::CORNERS.len() as u32;

    let mut list = Vec::with_capacity(128);
    let mut emit = |code: u8, fields: &[&[u8]]| {
        list.push(code);
        for field in fields {
            list.extend_from_slice(field);
        }
    };
    // Linux fills in the three addresses that open this packet.
    emit(packet::BINNING_MODE, &[&[0; 12], &tiles, &[mode]]);
    emit(packet::START_BINNING, &[]);
    emit(packet::PRIMITIVE_LIST_FORMAT, &[&[TRIANGLES_WITH_16_BIT_INDICES]]);
    emit(packet::CLIP_WINDOW, &[window.as_flattened()]);
    emit(packet::CONFIGURATION, &[&configuration.to_le_bytes()[..3]]);
    emit(packet::DEPTH_OFFSET, &[&[0; 4]]);
    emit(packet::POINT_SIZE, &[&1f32.to_le_bytes()]);
    emit(packet::LINE_WIDTH, &[&1f32.to_le_bytes()]);
    emit(packet::CLIPPER_XY_SCALE, &[scale.as_flattened()]);
    emit(packet::CLIPPER_Z_SCALE, &[&0.5f32.to_le_bytes(), &0.5f32.to_le_bytes()]);
    emit(packet::VIEWPORT_OFFSET, &[half.map(u16::to_le_bytes).as_flattened()]);
    emit(packet::FLAT_SHADE_FLAGS, &[&[0; 4]]);
    emit(packet::SHADER_STATE, &[&ATTRIBUTES.to_le_bytes()]);
    emit(packet::VERTEX_ARRAY, &[&[TRIANGLES], &vertices.to_le_bytes(), &[0; 4]]);
    emit(packet::INCREMENT_SEMAPHORE, &[]);
    emit(packet::FLUSH, &[]);
    list
}

const SINGLE_THREADED: u8 = 1;
const ENABLE_CLIPPING: u8 = 4;
const FIRST_ATTRIBUTE: u8 = 1;

/// `hindices` are those of the fragment, vertex and coordinate shaders and of the corners.
fn shader_record(hindices: [u32; 4], threaded: bool) -> Vec<u8> {
    let flags = ENABLE_CLIPPING | if threaded { 0 } else { SINGLE_THREADED };
    let corner_bytes = size_of_val(&geometry::CORNERS[0]) as u8;
    // Linux fills in each shader's code and uniforms address.
    let addresses = [0; 8];
    let geometry_shader = [0, 0, FIRST_ATTRIBUTE, corner_bytes];
    let attribute = [0, 0, 0, 0, corner_bytes - 1, corner_bytes, 0, 0];
    [
        hindices.map(u32::to_le_bytes).as_flattened(),
        &[flags, 0, 0, 0],
        &addresses,
        &geometry_shader,
        &addresses,
        &geometry_shader,
        &addresses,
        &attribute,
    ]
    .concat()
}
