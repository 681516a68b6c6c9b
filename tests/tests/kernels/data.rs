//! Arrays, tuples, structs, enums, `Option` and references.

use vc4_tests::compare;
use vc4_tests::kernels::{BOTH_TARGETS, devices, numbers};

use self::gpu::*;

#[vc4_runtime::qpu_module(checks = false, emit_ir)]
mod gpu {
    use bytemuck::{Pod, Zeroable};
    use vc4_runtime::{Item, qpu_kernel};

    #[qpu_kernel]
    pub fn arrays(item: Item, x: &[u32], out: &mut u32) {
        let value = x[item.index()] as usize;
        let mut grid = [[0u8; 3]; 2];
        grid[value % 2][value % 3] = value as u8;
        grid[1][0] += 1;
        let mut squares: [u32; 4] = core::array::from_fn(|i| (i * i + value) as u32);
        squares.swap(value % 4, 1);
        squares[2..].reverse();
        let row = grid[value / 2 % 2];
        let is_blank = row == [0, 0, 0];
        *out = squares[value / 4 % 4]
            + u32::from(row[value / 3 % 3]) * 256
            + (u32::from(is_blank) << 20);
    }

    #[qpu_kernel(cpu(allow))]
    pub fn large_array(item: Item, x: &[u32], out: &mut u32) {
        let mut counts = [1u32; 300];
        for &value in &x[..item.index()] {
            counts[value as usize] += value;
        }
        counts[..2].fill(7);
        let mut copy = [0; 4];
        copy.copy_from_slice(&counts[item.index()..][..4]);
        *out = counts[x[0] as usize] + copy.iter().sum::<u32>();
    }

    #[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
    #[repr(C)]
    pub struct Particle {
        pub position: [f32; 2],
        pub charge: i16,
        pub flags: [u8; 2],
        pub age: u32,
    }

    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C)]
    pub struct Settings {
        pub step: f32,
        pub bias: i8,
        pub shift: u8,
        pub limit: u16,
        pub mask: u64,
    }

    #[qpu_kernel]
    pub fn structs(item: Item, all: &[Particle], out: &mut Particle) {
        let Particle { position: [x, y], charge, .. } = all[item.index()];
        let other = &all[all.len() - 1 - item.index()];
        *out = Particle { position: [y, x + other.position[0]], charge: -charge, ..*other };
        out.flags[item.index() % 2] = u8::from(*other == Particle::default());
    }

    #[qpu_kernel]
    pub fn struct_argument(settings: Settings, out: &mut f32) {
        let Settings { step, bias, shift, limit, mask } = settings;
        *out = step * f32::from(bias) + f32::from(limit) + (mask >> shift) as f32;
    }

    #[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
    #[repr(u8)]
    enum Shade {
        #[default]
        Black,
        Grey = 100,
        Silver,
        White = 255,
    }

    impl Shade {
        fn of(value: u32) -> Self {
            use Shade::*;
            [Black, Grey, Silver, Self::White][value as usize % 4]
        }
    }

    #[qpu_kernel]
    pub fn enums(item: Item, x: &[u32], out: &mut u32) {
        let shade = Shade::of(x[item.index()]);
        let weight = match shade {
            Shade::Black | Shade::White => 1,
            Shade::Grey => 2,
            Shade::Silver => 3,
        };
        *out = shade as u32 * 100
            + weight * 10
            + u32::from(shade > Shade::Grey)
            + 2 * u32::from(shade != Shade::default());
    }

    #[qpu_kernel]
    pub fn options(item: Item, x: &[u32], out: &mut u32) {
        let value = x[item.x()];
        let odd = if value % 2 == 1 { Some(value) } else { None };
        let next = x.get(value as usize);
        *out = match item.y() {
            0 => odd.unwrap_or(7) + u32::from(odd.is_none()) + u32::from(next.is_some()),
            1 => odd.map(|v| v * 2).unwrap_or_default(),
            2 => odd.and_then(|v| v.checked_sub(9)).unwrap_or_else(|| value + 100),
            3 => next.copied().filter(|v| *v > 10).or(odd).map_or(0, |v| v + 1),
            4 => u32::from(odd.is_some_and(|v| v > 9)) + 2 * u32::from(next.is_none_or(|&v| v > 9)),
            5 => {
                u32::from(odd == Some(3))
                    + 2 * u32::from(odd != next.copied())
                    + 4 * u32::from(next == Some(&5))
            }
            6 => (value > 9)
                .then(|| value - 9)
                .or_else(|| odd.map(|v| v * v))
                .map_or_else(|| value, |v| v + 1),
            _ => {
                let mut best = Some((0, false));
                if let Some((total, seen)) = &mut best {
                    *total += value;
                    *seen = odd.is_some();
                }
                best.map_or(0, |(total, seen)| total + u32::from(seen))
            }
        };
    }

    fn larger<'a>(a: &'a mut u32, b: &'a mut u32) -> &'a mut u32 {
        if *a > *b { a } else { b }
    }

    #[qpu_kernel]
    pub fn references(item: Item, x: &[u32], y: &[u32], out: &mut u32) {
        let (mut a, mut b) = (x[item.index()], y[item.index()]);
        *larger(&mut a, &mut b) += 100;
        core::mem::swap(&mut a, &mut b);
        let mut source = if a % 2 == 0 { x } else { y };
        source = &source[item.index() / 2..];
        let ends = match source {
            [first, .., last] => first + last,
            _ => 0,
        };
        *out = a + (b << 8) + (ends << 16) + ((source.len() as u32) << 24);
    }
}

#[test]
fn arrays_nest_and_take_any_index() {
    let x = &numbers(60, 200)[..];
    compare!(arrays, [60], x);
    let x = &numbers(20, 300)[..];
    compare!(large_array, [20], x);
}

#[test]
fn structs_are_elements() {
    let particle = |n: u32| Particle {
        position: [n as f32, 0.5 * n as f32],
        charge: n as i16 * -9,
        flags: [n as u8; 2],
        age: n * n,
    };
    let all = &(0..20).map(particle).collect::<Vec<_>>()[..];
    compare!(structs, [20], all);
}

#[test]
fn structs_are_arguments() -> vc4_runtime::Result<()> {
    let settings = Settings { step: 0.5, bias: -6, shift: 36, limit: 40_000, mask: 0x123 << 32 };
    for (place, gpu) in devices(BOTH_TARGETS) {
        let mut out = gpu.zeros(1)?;
        struct_argument::launch(&gpu, 1, settings, &mut out)?;
        assert_eq!(out.to_vec()?, [40_015.0], "{place}");
    }
    Ok(())
}

#[test]
fn enums_keep_their_discriminants() {
    let x = &numbers(20, 100)[..];
    compare!(enums, [20], x);
}

#[test]
fn options_have_their_methods() {
    let x = &numbers(24, 30)[..];
    compare!(options, [24, 8], x);
}

#[test]
fn control_flow_chooses_references() {
    let (x, y) = (&numbers(30, 100)[..], &numbers(40, 100)[..]);
    compare!(references, [30], x, y);
}
