//! The words of the assembly syntax. In each table the first name of a thing is the one that is printed.

use crate::isa::{
    BranchCondition, Condition, FILE_REGISTERS, Mux, Pack, ReadAddress, Signal, Space, Unpack,
    WriteAddress,
};

/// An address, and its space unless either will do.
pub type Located<T> = (T, Option<Space>);

const A: Option<Space> = Some(Space::A);
const B: Option<Space> = Some(Space::B);

/// A table of things, each with its names separated by spaces.
pub struct Names<T: 'static>(&'static [(T, &'static str)]);

impl<T: Copy + PartialEq> Names<T> {
    pub fn find(&self, name: &str) -> Option<T> {
        self.0
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name))
            .map(|&(thing, _)| thing)
    }

    pub fn name(&self, thing: T) -> Option<&'static str> {
        self.0.iter().find(|(known, _)| *known == thing)?.1.split(' ').next()
    }
}

impl<T: Copy + PartialEq> Names<Located<T>> {
    pub fn name_in(&self, space: Space, address: T) -> Option<&'static str> {
        self.name((address, None)).or(self.name((address, Some(space))))
    }
}

pub const ACCUMULATORS: Names<Mux> = Names(&[
    (Mux::R0, "r0"),
    (Mux::R1, "r1"),
    (Mux::R2, "r2"),
    (Mux::R3, "r3"),
    (Mux::R4, "r4"),
    (Mux::R5, "r5"),
]);

pub const READS: Names<Located<ReadAddress>> = Names(&[
    ((ReadAddress::UNIFORM, None), "unif uniform_read"),
    ((ReadAddress::VARYING, None), "vary varying_read"),
    ((ReadAddress::ELEMENT_NUMBER, A), "elem_num element_number"),
    ((ReadAddress::QPU_NUMBER, B), "qpu_num qpu_number"),
    ((ReadAddress::PIXEL_COORD, A), "x_coord x_pixel_coord"),
    ((ReadAddress::PIXEL_COORD, B), "y_coord y_pixel_coord"),
    ((ReadAddress::PIXEL_FLAGS, A), "ms_flags ms_mask"),
    ((ReadAddress::PIXEL_FLAGS, B), "rev_flag"),
    ((ReadAddress::VPM, None), "vpm vpm_read"),
    ((ReadAddress::DMA_BUSY, A), "vr_busy vpm_ld_busy"),
    ((ReadAddress::DMA_BUSY, B), "vw_busy vpm_st_busy"),
    ((ReadAddress::DMA_WAIT, A), "vr_wait vpm_ld_wait"),
    ((ReadAddress::DMA_WAIT, B), "vw_wait vpm_st_wait"),
    ((ReadAddress::MUTEX, None), "mutex mutex_acq mutex_acquire"),
]);

pub const WRITES: Names<Located<WriteAddress>> = Names(&[
    ((WriteAddress::R0, None), "r0"),
    ((WriteAddress::R1, None), "r1"),
    ((WriteAddress::R2, None), "r2"),
    ((WriteAddress::R3, None), "r3"),
    ((WriteAddress::NONE, None), "- nop"),
    ((WriteAddress::TMU_NOSWAP, None), "tmu_noswap tmurs"),
    ((WriteAddress::R5, A), "r5quad"),
    ((WriteAddress::R5, B), "r5rep"),
    ((WriteAddress::HOST_INTERRUPT, None), "interrupt irq host_int"),
    ((WriteAddress::UNIFORMS_ADDRESS, A), "unif_addr"),
    ((WriteAddress::UNIFORMS_ADDRESS, B), "unif_addr_rel"),
    ((WriteAddress::QUAD_COORD, A), "x_coord quad_x"),
    ((WriteAddress::QUAD_COORD, B), "y_coord quad_y"),
    ((WriteAddress::PIXEL_FLAGS, A), "ms_flags ms_mask"),
    ((WriteAddress::PIXEL_FLAGS, B), "rev_flag"),
    ((WriteAddress::TLB_STENCIL, None), "tlb_stencil stencil"),
    ((WriteAddress::TLB_Z, None), "tlb_z tlbz"),
    ((WriteAddress::TLB_COLOR_MS, None), "tlb_colour_ms tlbm tlb_color_ms"),
    ((WriteAddress::TLB_COLOR_ALL, None), "tlb_colour_all tlbc tlb_color_all"),
    ((WriteAddress::TLB_ALPHA_MASK, None), "tlb_alpha_mask tlbam"),
    ((WriteAddress::VPM, None), "vpm vpm_write"),
    ((WriteAddress::VPM_SETUP, A), "vr_setup vpmvcd_rd_setup"),
    ((WriteAddress::VPM_SETUP, B), "vw_setup vpmvcd_wr_setup"),
    ((WriteAddress::DMA_ADDRESS, A), "vr_addr vpm_ld_addr"),
    ((WriteAddress::DMA_ADDRESS, B), "vw_addr vpm_st_addr"),
    ((WriteAddress::MUTEX, None), "mutex mutex_rel mutex_release"),
    ((WriteAddress::SFU_RECIP, None), "sfu_recip recip"),
    ((WriteAddress::SFU_RSQRT, None), "sfu_recipsqrt recipsqrt"),
    ((WriteAddress::SFU_EXP2, None), "sfu_exp exp"),
    ((WriteAddress::SFU_LOG2, None), "sfu_log log"),
    ((WriteAddress::TMU0_S, None), "tmu0_s t0s"),
    ((WriteAddress::TMU0_T, None), "tmu0_t t0t"),
    ((WriteAddress::TMU0_R, None), "tmu0_r t0r"),
    ((WriteAddress::TMU0_B, None), "tmu0_b t0b"),
    ((WriteAddress::TMU1_S, None), "tmu1_s t1s"),
    ((WriteAddress::TMU1_T, None), "tmu1_t t1t"),
    ((WriteAddress::TMU1_R, None), "tmu1_r t1r"),
    ((WriteAddress::TMU1_B, None), "tmu1_b t1b"),
]);

pub const SIGNALS: Names<Signal> = Names(&[
    (Signal::Breakpoint, "bkpt break"),
    (Signal::ThreadSwitch, "thrsw tswitch"),
    (Signal::ThreadEnd, "thrend tend"),
    (Signal::ScoreboardWait, "sbwait waitscb"),
    (Signal::ScoreboardUnlock, "sbdone unlscb"),
    (Signal::LastThreadSwitch, "lthrsw lswitch"),
    (Signal::LoadCoverage, "loadcv ldcvtlb"),
    (Signal::LoadColor, "loadc ldcotlb"),
    (Signal::LoadColorAndEnd, "ldcend ldcoend"),
    (Signal::LoadTmu0, "ldtmu0"),
    (Signal::LoadTmu1, "ldtmu1"),
    (Signal::LoadAlphaMask, "loadam ldaltlb"),
]);

// As in vc4asm, `ifnc` is "N clear" although `allnc` and `anync` are "C clear". Neither is printed.
pub const CONDITIONS: Names<Condition> = Names(&[
    (Condition::Never, "never"),
    (Condition::ZeroSet, "ifz ifzs z zs"),
    (Condition::ZeroClear, "ifnz ifzc nz zc"),
    (Condition::NegativeSet, "ifn ifns n ns"),
    (Condition::NegativeClear, "ifnn ifnc nn nc"),
    (Condition::CarrySet, "ifc ifcs c cs"),
    (Condition::CarryClear, "ifcc cc"),
]);

pub const BRANCH_CONDITIONS: Names<BranchCondition> = Names(&[
    (BranchCondition::AllZeroSet, "allz"),
    (BranchCondition::AllZeroClear, "allnz"),
    (BranchCondition::AnyZeroSet, "anyz"),
    (BranchCondition::AnyZeroClear, "anynz"),
    (BranchCondition::AllNegativeSet, "alln"),
    (BranchCondition::AllNegativeClear, "allnn"),
    (BranchCondition::AnyNegativeSet, "anyn"),
    (BranchCondition::AnyNegativeClear, "anynn"),
    (BranchCondition::AllCarrySet, "allc allcs"),
    (BranchCondition::AllCarryClear, "allcc allnc"),
    (BranchCondition::AnyCarrySet, "anyc anycs"),
    (BranchCondition::AnyCarryClear, "anycc anync"),
]);

/// Each may be followed by `i` or `f`, to say that an integer or a float is meant.
pub const UNPACKS: Names<Unpack> = Names(&[
    (Unpack::Low16, "16a"),
    (Unpack::High16, "16b"),
    (Unpack::ReplicateByte3, "8dr 8ddupe"),
    (Unpack::Byte0, "8a"),
    (Unpack::Byte1, "8b"),
    (Unpack::Byte2, "8c"),
    (Unpack::Byte3, "8d"),
]);

/// Likewise. A colour pack is a byte's with `sf`.
pub const PACKS: Names<Pack> = Names(&[
    (Pack::Low16, "16a"),
    (Pack::High16, "16b"),
    (Pack::AllBytes, "8888 8abcd"),
    (Pack::Byte0, "8a"),
    (Pack::Byte1, "8b"),
    (Pack::Byte2, "8c"),
    (Pack::Byte3, "8d"),
    (Pack::Saturate32, "32s 32clamp"),
    (Pack::Low16Saturate, "16as 16aclamp"),
    (Pack::High16Saturate, "16bs 16bclamp"),
    (Pack::AllBytesSaturate, "8888s 8abcds"),
    (Pack::Byte0Saturate, "8as 8aclamp"),
    (Pack::Byte1Saturate, "8bs 8bclamp"),
    (Pack::Byte2Saturate, "8cs 8cclamp"),
    (Pack::Byte3Saturate, "8ds 8dclamp"),
]);

/// `ra0` to `rb63`. Those above 31 name a peripheral together with its space.
pub fn numbered(name: &str) -> Option<(u8, Space)> {
    let (digits, space) = match name.split_at_checked(2)? {
        ("ra", digits) => (digits, Space::A),
        ("rb", digits) => (digits, Space::B),
        _ => return None,
    };
    digits.parse().ok().filter(|&number| number < 2 * FILE_REGISTERS).map(|number| (number, space))
}

pub fn numbered_name(space: Space, number: u8) -> String {
    format!("r{}{number}", if space == Space::A { 'a' } else { 'b' })
}

pub fn read_address(name: &str) -> Option<Located<ReadAddress>> {
    numbered(name)
        .map(|(number, space)| (ReadAddress(number), Some(space)))
        .or_else(|| READS.find(name))
}

pub fn write_address(name: &str) -> Option<Located<WriteAddress>> {
    numbered(name)
        .map(|(number, space)| (WriteAddress(number), Some(space)))
        .or_else(|| WRITES.find(name))
}

pub fn is_register(name: &str) -> bool {
    ACCUMULATORS.find(name).is_some()
        || write_address(name).is_some()
        || read_address(name).is_some()
}

impl ReadAddress {
    /// Its name in assembly, unless it is a file's register.
    pub fn name(self, space: Space) -> Option<&'static str> {
        READS.name_in(space, self)
    }
}

impl WriteAddress {
    /// Its name in assembly, unless it is a file's register.
    pub fn name(self, space: Space) -> Option<&'static str> {
        WRITES.name_in(space, self)
    }
}
