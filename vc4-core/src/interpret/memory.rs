//! The regions of a run, and pointers into them.

use cranelift_entity::EntityRef;

use super::UNDEFINED;
use crate::interface::{LOG_BYTES, ParamKind};
use crate::ir::{Function, Region, RegionKind};

/// The distance between regions, as integers. A pointer that strays less than half of it from its
/// region survives being turned into an integer and back.
const GAP: u32 = 1 << 20;

/// In a slot, the region's number plus one is the upper half, and the offset the lower.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub region: Option<usize>,
    pub offset: u32,
}

impl Pointer {
    pub fn into_region(region: Region, offset: u32) -> Self {
        Self { region: Some(region.index()), offset }
    }

    pub fn from_bits(bits: u64) -> Self {
        Self { region: ((bits >> 32) as usize).checked_sub(1), offset: bits as u32 }
    }

    pub fn bits(self) -> u64 {
        self.region.map_or(0, |region| region as u64 + 1) << 32 | u64::from(self.offset)
    }

    pub fn plus(self, bytes: u32) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

enum RegionBytes {
    Argument(usize),
    Constant(Vec<u8>),
    Local(Vec<u8>),
    /// Nothing reads it.
    Log(Vec<u8>),
    /// For each item of the group.
    Private(Vec<Vec<u8>>),
}

pub struct Regions<'a> {
    arguments: &'a mut [Vec<u8>],
    storage: Vec<RegionBytes>,
    /// The integer that a pointer to each region's first byte becomes.
    bases: Vec<u32>,
}

impl<'a> Regions<'a> {
    pub fn new(function: &Function, arguments: &'a mut [Vec<u8>], group_items: u32) -> Self {
        let storage = function.regions.iter().map(|(region, data)| match data.kind {
            RegionKind::Param(param) if function.param_kind(region) == Some(ParamKind::Local) => {
                RegionBytes::Local(arguments[usize::from(param)].clone())
            }
            RegionKind::Param(param) => RegionBytes::Argument(param.into()),
            // What the compiler adds is given as one more argument.
            RegionKind::Verdicts | RegionKind::Scratch { .. } => {
                RegionBytes::Argument(function.signature.params.len())
            }
            RegionKind::Log(_) => RegionBytes::Log(vec![0; LOG_BYTES as usize]),
            RegionKind::Constant(ref bytes) => RegionBytes::Constant(bytes.clone()),
            RegionKind::Local { bytes } => RegionBytes::Local(vec![0; bytes as usize]),
            RegionKind::Private { bytes } => {
                RegionBytes::Private(vec![vec![0; bytes as usize]; group_items as usize])
            }
        });
        let mut regions = Self { storage: storage.collect(), arguments, bases: Vec::new() };
        let mut base = GAP;
        for region in 0..regions.storage.len() {
            regions.bases.push(base);
            let length = regions.bytes(Some(region), 0).len() as u32;
            base = base.saturating_add(length.next_multiple_of(GAP) + GAP);
        }
        regions
    }

    pub fn begin_group(&mut self) {
        for storage in &mut self.storage {
            match storage {
                RegionBytes::Local(bytes) => bytes.fill(UNDEFINED as u8),
                RegionBytes::Private(items) => {
                    items.iter_mut().for_each(|b| b.fill(UNDEFINED as u8))
                }
                RegionBytes::Argument(_) | RegionBytes::Constant(_) | RegionBytes::Log(_) => {}
            }
        }
    }

    /// What `item` sees of a region. Null points to nothing.
    pub fn bytes(&mut self, region: Option<usize>, item: usize) -> &mut [u8] {
        match region.map(|region| &mut self.storage[region]) {
            None => &mut [],
            Some(RegionBytes::Argument(param)) => &mut self.arguments[*param],
            Some(
                RegionBytes::Constant(bytes) | RegionBytes::Local(bytes) | RegionBytes::Log(bytes),
            ) => bytes,
            Some(RegionBytes::Private(items)) => &mut items[item],
        }
    }

    pub fn integer(&self, pointer: Pointer) -> u32 {
        pointer.region.map_or(0, |region| self.bases[region]).wrapping_add(pointer.offset)
    }

    pub fn pointer(&self, integer: u32) -> Pointer {
        let region = self.bases.iter().rposition(|&base| base - GAP / 2 <= integer);
        Pointer { region, offset: integer.wrapping_sub(region.map_or(0, |k| self.bases[k])) }
    }
}

/// Up to eight bytes as a number.
pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
