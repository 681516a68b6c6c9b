//! Numbers need no mark.

use vc4_runtime::{Item, qpu_kernel, qpu_module};

use super::compare_launches;

const WIDTH: usize = 7;
const HEIGHT: usize = size_of::<u32>();
const GAIN: f32 = 0.25;
const SHIFT: u8 = 2;
const BIAS: i8 = -3;
const WIDE: i64 = -(1 << 40);
const IS_ON: bool = true;
static LIMIT: u32 = 5;

struct Camera;

impl Camera {
    const LEVELS: u16 = 1000;
}

#[qpu_kernel]
fn lone(item: Item, out: &mut [i32; 8]) {
    const AREA: usize = WIDTH * HEIGHT;
    let n = item.index();
    *out = [
        (n % WIDTH + AREA) as i32,
        (n as f32 * GAIN + (WIDTH - 1) as f32) as i32,
        (n << SHIFT) as i32,
        (n as i8 * BIAS).into(),
        ((n as i64 + WIDE) >> 20) as i32,
        if IS_ON { 1 } else { 2 },
        (n as u16 + Camera::LEVELS + n.min(HEIGHT) as u16).into(),
        match n {
            WIDTH => -1,
            0..HEIGHT => (n as u32 + LIMIT) as i32,
            _ => 0,
        },
    ];
}

#[qpu_module]
mod gpu {
    use vc4_runtime::{Item, qpu_kernel};

    use super::WIDTH as COLUMNS;

    /// It must round as rustc does.
    const STEP: f32 = 1.0 / COLUMNS as f32;

    struct Frame;

    impl Frame {
        const PIXELS: usize = COLUMNS * crate::units::constants::HEIGHT;
    }

    fn column<const COLUMNS: usize>(n: usize) -> usize {
        n % COLUMNS
    }

    #[qpu_kernel]
    pub fn derived(item: Item, out: &mut [u32; 2]) {
        *out = [STEP.to_bits(), (Frame::PIXELS + column::<3>(item.index())) as u32];
    }
}

#[test]
fn the_launcher_passes_constants() {
    compare_launches!(lone, 20);
    compare_launches!(gpu::derived, 5);
}

/// More names than rustc lets macros nest.
macro_rules! many {
    ($($group:ident)*) => {
        $(mod $group {
            pub const A: u32 = stringify!($group).len() as u32;
            pub use self::{A as B, A as C, A as D, A as F, A as G, A as H, A as I, A as J, A as K};
        })*

        #[qpu_kernel]
        #[allow(clippy::unnecessary_cast)]
        fn many(_: Item, out: &mut u32) {
            *out = 0;
            $({
                use $group::{A, B, C, D, F, G, H, I, J, K};
                *out += (A + B + C + D + F + G + H + I + J + K) as u32;
            })*
        }
    };
}
many!(a b c d e f g h i j k l m nn);

#[test]
fn a_kernel_can_name_many_things() {
    compare_launches!(many, 1);
}
