//! Things that our shaders do and Mesa's never do.
//!
//! They are written by hand, so that each does its one thing whatever the compiler would choose.

use vc4_runtime::__private::{KnownAnswer, Samples};

pub const SHADERS: [KnownAnswer; 6] =
    [SAMPLE_FLAGS, SLOT_LOADS, SLOT_UNIFORMS, EARLY_SWITCH, COLOUR_ON_N, COLOUR_ON_C];

const LAST_WORD: u32 = KnownAnswer::INPUT_BYTES - 4;
/// Linux overwrites it with the address of the uniforms.
const STREAM: u32 = 0;
const ADDENDS: [u32; 2] = [0x1234_5679, 0x9abc_def1];

/// `idle_lanes` tries the other half: that the flags are zero where there is no pixel.
const SAMPLE_FLAGS: KnownAnswer = KnownAnswer {
    name: "sample_flags",
    assumption: "MS_FLAGS is not zero at a covered pixel, though nothing is multisampled",
    body: "
        mov.setf -, ms_flags
        add.ifnz tlbc, ra0, 1",
    uniforms: &[],
    samples: Samples::One,
    answer: |pixel| 4 * pixel + 1,
};

const SLOT_LOADS: KnownAnswer = KnownAnswer {
    name: "slot_loads",
    assumption: "a load may be requested and collected in a branch's delay slots",
    body: "
        max r0, ra0, 0
        min r0, r0, unif
        add t0s, r0, unif
        mov ra1, 0
        mov ra2, 3
    :again
        ldi r0, 12
        add unif_addr, r0, unif
        add ra0, ra0, 4
        ror ra1, ra1, 7
        nop
        nop; thrsw
        nop
        nop
        max r0, ra0, 0
        min r0, r0, unif
        sub.setf ra2, ra2, 1
        brr.anynz -, r:again
        nop; ldtmu0
        add ra1, ra1, r4
        add t0s, r0, unif
        nop; lthrsw
        nop
        nop
        nop; ldtmu0
        xor tlbc, ra1, r4",
    uniforms: &[LAST_WORD, 0, STREAM, LAST_WORD, 0, STREAM],
    samples: Samples::One,
    answer: |pixel| {
        let loaded = (pixel..pixel + 3).map(KnownAnswer::input);
        let sum = loaded.fold(0u32, |sum, word| sum.rotate_right(7).wrapping_add(word));
        sum ^ KnownAnswer::input(pixel + 3)
    },
};

const SLOT_UNIFORMS: KnownAnswer = KnownAnswer {
    name: "slot_uniforms",
    assumption: "uniforms may be read in a branch's delay slots, right up to the next reset",
    body: "
        mov r1, ra0
        mov r2, 3
    :again
        ldi r0, 4
        add unif_addr, r0, unif
        sub.setf r2, r2, 1
        brr.anynz -, r:again
        add r1, r1, unif
        ror r1, r1, 7
        add r1, r1, unif
        mov tlbc, r1",
    uniforms: &[STREAM, ADDENDS[0], ADDENDS[1], STREAM],
    samples: Samples::One,
    answer: three_rounds_of_addends,
};

const EARLY_SWITCH: KnownAnswer = KnownAnswer {
    name: "early_switch",
    assumption: "a thread switch straight after a uniform reset keeps each thread's place",
    body: "
        mov ra2, 3
    :again
        ldi r0, 4
        add unif_addr, r0, unif
        nop; thrsw
        nop
        add ra0, ra0, unif
        nop
        ror r1, ra0, 7
        add ra0, r1, unif
        sub.setf ra2, ra2, 1
        brr.anynz -, r:again
        nop
        nop
        nop
        nop; lthrsw
        nop
        nop
        mov tlbc, ra0",
    uniforms: &[STREAM, ADDENDS[0], ADDENDS[1], STREAM],
    samples: Samples::One,
    answer: three_rounds_of_addends,
};

fn three_rounds_of_addends(pixel: u32) -> u32 {
    let round = |sum: u32, _| sum.wrapping_add(ADDENDS[0]).rotate_right(7).wrapping_add(ADDENDS[1]);
    (0..3).fold(4 * pixel, round)
}

const COLOUR_ON_N: KnownAnswer = KnownAnswer {
    name: "colour_on_n",
    assumption: "a colour write obeys the N flag, lane by lane",
    body: "
        max r0, ra0, 0
        min r0, r0, unif
        add t0s, r0, unif
        nop; ldtmu0
        mov.setf -, r4
        mov.ifn tlbc, r4",
    uniforms: &[LAST_WORD, 0],
    samples: Samples::One,
    answer: |pixel| KnownAnswer::input(pixel).cast_signed().min(0).cast_unsigned(),
};

/// About a third of the inputs are below it, so the carry differs from the sign.
const THRESHOLD: u32 = u32::MAX / 3;

const COLOUR_ON_C: KnownAnswer = KnownAnswer {
    name: "colour_on_c",
    assumption: "a colour write obeys the C flag, lane by lane",
    body: "
        max r0, ra0, 0
        min r0, r0, unif
        add t0s, r0, unif
        nop; ldtmu0
        sub.setf -, r4, unif
        mov.ifc tlbc, r4",
    uniforms: &[LAST_WORD, 0, THRESHOLD],
    samples: Samples::One,
    answer: |pixel| Some(KnownAnswer::input(pixel)).filter(|&word| word < THRESHOLD).unwrap_or(0),
};

#[cfg(test)]
mod tests {
    use vc4_core::isa::check::{ProgramKind, Strictness, check, linux_shader};
    use vc4_runtime::__private::Feature;

    use super::*;

    /// They run on a real GPU, where a broken rule can hang it.
    #[test]
    fn the_shaders_keep_every_rule() {
        for shader in SHADERS.iter().chain(Feature::ALL.iter().map(|&it| KnownAnswer::of(it))) {
            let kind =
                ProgramKind::Fragment { threaded: linux_shader(&shader.code()).unwrap().threaded };
            assert_eq!(check(&shader.code(), kind, Strictness::All), Ok(()), "{}", shader.name);
        }
    }
}
