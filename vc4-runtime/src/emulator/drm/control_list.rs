//! Reads the binner's control list (the guide's table 38) into draws.

use std::ops::Range;

use super::{number, require, require_emulated, require_safe};
use crate::driver::{DriverError, DriverResult};

const HALT: u8 = 0;
const NOP: u8 = 1;
const FLUSH: u8 = 4;
const FLUSH_ALL: u8 = 5;
const START_BINNING: u8 = 6;
const INCREMENT_SEMAPHORE: u8 = 7;
const INDEXED_PRIMITIVES: u8 = 32;
const ARRAY_PRIMITIVES: u8 = 33;
const LIST_FORMAT: u8 = 56;
const SHADER_STATE: u8 = 64;
const CONFIGURATION: u8 = 96;
const FLAT_SHADE_FLAGS: u8 = 97;
const DEPTH_OFFSET: u8 = 101;
const CLIP_WINDOW: u8 = 102;
const VIEWPORT_OFFSET: u8 = 103;
const POINT_SIZE: u8 = 98;
const LINE_WIDTH: u8 = 99;
const RHT_BOUNDARY: u8 = 100;
const CLIPPER_XY_SCALE: u8 = 105;
const CLIPPER_Z_SCALE: u8 = 106;
const BINNING_MODE: u8 = 112;
const GEM_HANDLES: u8 = 254;

const TRIANGLES: u8 = 4;
/// The binning flags for 4× multisampling, and for 64-bit colour and double buffering.
const MULTISAMPLED: u8 = 0x01;
const REFUSED_MODES: u8 = 0x82;
/// Both faces, no oversampling, the depth test "always", and no depth update.
const PLAIN_CONFIGURATION: u32 = 0x7003;
/// The bits that must be as above: all but winding, depth offset, antialiasing and early updates.
const CONFIGURATION_MASK: u32 = 0x1_ffc3;
const CLOCKWISE: u32 = 4;
const OVERSAMPLED: u32 = 0x40;
/// Past these the binner miscounts vertices, or its lists overflow (Mesa's vc4 driver).
const MOST_VERTICES: u32 = 65535;
const MOST_DRAWS: usize = 7900;

#[derive(Default)]
pub(super) struct ControlList {
    /// Columns and rows of tiles. `None` if the list is empty.
    pub tiles: Option<[u8; 2]>,
    pub multisampled: bool,
    /// The number of attributes in each shader record.
    pub records: Vec<usize>,
    pub draws: Vec<Draw>,
}

pub(super) struct Draw {
    pub record: usize,
    pub vertices: Range<u32>,
    /// The clip window's columns and rows.
    pub window: [Range<i64>; 2],
    /// The viewport's centre, in sixteenths of a pixel.
    pub centre: [i64; 2],
    /// Whether a triangle faces forward when its area is negative.
    pub clockwise: bool,
}

/// What the list has set so far. The chip would go on with what another process left.
#[derive(Default)]
struct Settings {
    started: bool,
    configuration: Option<u32>,
    window: Option<[Range<i64>; 2]>,
    centre: Option<[i64; 2]>,
}

pub(super) fn parse(bytes: &[u8], record_count: u32) -> DriverResult<ControlList> {
    let (mut list, mut settings) = (ControlList::default(), Settings::default());
    if bytes.is_empty() {
        return Ok(list);
    }
    let (mut rest, mut endings) = (bytes, 0);
    while let [packet, tail @ ..] = rest {
        let body;
        (body, rest) = (tail.split_at_checked(body_bytes(*packet)?))
            .ok_or_else(|| DriverError::invalid(format!("packet {packet} is cut short")))?;
        match *packet {
            HALT => break,
            INCREMENT_SEMAPHORE | FLUSH => {
                require(
                    rest.len() == usize::from(*packet != FLUSH),
                    "packets 7 and 4 come only at the end",
                )?;
                endings += 1;
            }
            _ => list.apply(*packet, body, &mut settings)?,
        }
    }
    require(settings.started, "the control list never starts binning")?;
    require(endings == 2, "the control list does not end with packets 7 and 4")?;
    require(
        list.records.len() <= record_count as usize,
        "there are more shader states than records",
    )?;
    require_safe(list.draws.len() <= MOST_DRAWS, "the job has more than 7900 draws")?;
    Ok(list)
}

fn body_bytes(packet: u8) -> DriverResult<usize> {
    Ok(match packet {
        HALT | NOP | FLUSH | FLUSH_ALL | START_BINNING | INCREMENT_SEMAPHORE => 0,
        LIST_FORMAT => 1,
        RHT_BOUNDARY => 2,
        CONFIGURATION => 3,
        SHADER_STATE | FLAT_SHADE_FLAGS | POINT_SIZE | LINE_WIDTH | DEPTH_OFFSET
        | VIEWPORT_OFFSET => 4,
        CLIP_WINDOW | CLIPPER_XY_SCALE | CLIPPER_Z_SCALE | GEM_HANDLES => 8,
        ARRAY_PRIMITIVES => 9,
        INDEXED_PRIMITIVES => 13,
        BINNING_MODE => 15,
        _ => return Err(DriverError::invalid(format!("packet {packet} is not allowed"))),
    })
}

impl ControlList {
    fn apply(&mut self, packet: u8, body: &[u8], settings: &mut Settings) -> DriverResult<()> {
        match packet {
            BINNING_MODE => {
                let (tiles, flags) = ([body[12], body[13]], body[14]);
                require(self.tiles.replace(tiles).is_none(), "the binning mode is set twice")?;
                require(!tiles.contains(&0), "the binning mode has no tiles")?;
                require(
                    flags & REFUSED_MODES == 0,
                    "64-bit colour and double buffering are not allowed",
                )?;
                self.multisampled = flags & MULTISAMPLED != 0;
            }
            START_BINNING => {
                require(
                    self.tiles.is_some() && !settings.started,
                    "binning starts once, after its mode is set",
                )?;
                settings.started = true;
            }
            SHADER_STATE => {
                let word = number::<4>(body, 0);
                require(word < 16, "a shader state has an address")?;
                require_emulated(word < 8, "extended shader records")?;
                self.records.push(if word == 0 { 8 } else { word as usize });
            }
            CONFIGURATION => settings.configuration = Some(number::<3>(body, 0)),
            CLIP_WINDOW => {
                let [x, y, width, height] = [0, 2, 4, 6].map(|at| i64::from(number::<2>(body, at)));
                require_safe(width != 0 && height != 0, "an empty clip window hangs the binner")?;
                settings.window = Some([x..x + width, y..y + height]);
            }
            VIEWPORT_OFFSET => {
                settings.centre = Some([0, 2].map(|at| i64::from(number::<2>(body, at) as i16)))
            }
            INDEXED_PRIMITIVES => require_emulated(false, "indexed primitives")?,
            ARRAY_PRIMITIVES => self.draw(body, settings)?,
            _ => {}
        }
        Ok(())
    }

    fn draw(&mut self, body: &[u8], settings: &Settings) -> DriverResult<()> {
        let (count, first) = (number::<4>(body, 1), number::<4>(body, 5));
        require(!self.records.is_empty(), "a shader state must come before primitives")?;
        require(count != 0 && first.checked_add(count).is_some(), "the vertex count overflows")?;
        require_safe(count <= MOST_VERTICES, "a draw has more than 65535 vertices")?;
        require_emulated(body[0] == TRIANGLES, "primitives other than triangles")?;
        let Settings {
            started: true,
            configuration: Some(bits),
            window: Some(window),
            centre: Some(centre),
        } = settings
        else {
            return require_safe(
                false,
                "a draw precedes the start, configuration, clip window or viewport",
            );
        };
        let oversampling = if self.multisampled { OVERSAMPLED } else { 0 };
        require_emulated(
            bits & CONFIGURATION_MASK == PLAIN_CONFIGURATION | oversampling,
            "culling, depth tests and oversampling that differs from the frame's",
        )?;
        let record = self.records.len() - 1;
        self.draws.push(Draw {
            record,
            vertices: first..first + count,
            window: window.clone(),
            centre: *centre,
            clockwise: bits & CLOCKWISE != 0,
        });
        Ok(())
    }
}
