//! Runs a Rust kernel as its IR and on every emulated device, to compare it with the CPU.

use std::fmt::Debug;

use bytemuck::Pod;
use vc4_core::interpret::{Launch, interpret};
use vc4_core::ir::{parse, verify};
use vc4_runtime::{Buffer, Device, Result, Target};

use crate::Random;

/// The emulator varies what the hardware leaves unknown by these.
const SEEDS: [u64; 3] = [1, 2, 3];
/// Larger ranges take too long for the IR's interpreter, and for more than one seed.
const MAX_THOROUGH_ITEMS: usize = 5000;
/// What outputs hold before a kernel runs.
const POISON: u8 = 0x5a;

pub const BOTH_TARGETS: &[Target] = &[Target::Drm, Target::Firmware];

/// An emulator of each target under each seed, with a name for messages.
pub fn devices(targets: &[Target]) -> Vec<(String, Device)> {
    let each = SEEDS.iter().flat_map(|&seed| targets.iter().map(move |&target| (target, seed)));
    let open = |(target, seed)| {
        (format!("{target}, seed {seed}"), Device::emulator_with_seed(target, seed))
    };
    each.map(open).collect()
}

/// Runs a kernel whose parameters are an `Item`, some arguments and `&mut T`, and expects everywhere
/// the output that the CPU gives. It needs `emit_ir`. Each argument is a variable.
#[macro_export]
macro_rules! compare {
    ($kernel:ident $(::<$($generic:tt),*>)? [$instance:expr], $size:expr $(, $arg:ident)*
        $(; on $targets:expr)? $(; by $same:expr)?) => {{
        use $crate::kernels::{KernelArgument, CpuComparison};
        let mut comparison = CpuComparison::new(stringify!($kernel), &$size, |item, out| {
            $kernel$(::<$($generic),*>)?(item, $($arg,)* out)
        });
        $(comparison.same = $same;)?
        $(comparison.targets = $targets;)?
        comparison.interpret($kernel::IR[$instance], vec![$($arg.bytes()),*]);
        comparison.launch(|gpu, size, out| {
            $(let $arg = $arg.prepare(gpu)?;)*
            $kernel::launch$(::<$($generic),*>)?(gpu, size, $($crate::kernels::Prepared::pass(&$arg),)* out)
        });
    }};
    ($kernel:ident, $($rest:tt)*) => {
        $crate::compare!($kernel[0], $($rest)*)
    };
}

pub struct CpuComparison<T> {
    name: &'static str,
    size: [usize; 3],
    expected: Vec<T>,
    /// Whether the GPU's value, which comes first, will do for the CPU's.
    pub same: fn(&T, &T) -> bool,
    pub targets: &'static [Target],
}

impl<T: Pod + Debug> CpuComparison<T> {
    pub fn new(
        name: &'static str,
        size: &[usize],
        kernel: impl Fn(vc4_runtime::Item, &mut T),
    ) -> Self {
        let size = std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
        // One element more than the range, which must keep its value.
        let mut expected = poisoned(size.iter().product::<usize>() + 1);
        vc4_runtime::Item::all(size).for_each(|item| kernel(item, &mut expected[item.index()]));
        let same = |a: &T, b: &T| bytemuck::bytes_of(a) == bytemuck::bytes_of(b);
        Self { name, size, expected, same, targets: BOTH_TARGETS }
    }

    fn is_thorough(&self) -> bool {
        self.expected.len() <= MAX_THOROUGH_ITEMS
    }

    /// A failure here is the front end's, whatever the back end does.
    pub fn interpret(&self, ir: &str, mut arguments: Vec<Vec<u8>>) {
        let function = parse(ir).expect("the IR parses");
        verify(&function).unwrap_or_else(|error| panic!("{}: {error:?}\n{ir}", self.name));
        if self.is_thorough() && self.expected.len() > 1 {
            arguments.push(bytemuck::cast_slice(&poisoned::<T>(self.expected.len())).to_vec());
            let launch = Launch::new(&self.size.map(|side| side as u32));
            let outcome = interpret(&function, &launch, &mut arguments).expect("the IR runs");
            assert_eq!(outcome.failures, [], "{}: {:?}", self.name, function.checks);
            let bytes = arguments.last().expect("it was pushed").chunks(size_of::<T>());
            self.expect("the IR", &bytes.map(bytemuck::pod_read_unaligned).collect::<Vec<T>>());
        }
    }

    pub fn launch(
        &self,
        launch: impl Fn(&Device, [usize; 3], &mut Buffer<T>) -> Result<vc4_runtime::Job>,
    ) {
        let count = if self.is_thorough() { usize::MAX } else { self.targets.len() };
        let mut launches = Vec::new();
        for (place, gpu) in devices(self.targets).into_iter().take(count) {
            let mut run = || {
                let mut out = gpu.upload(&poisoned(self.expected.len()))?;
                launches.push((gpu.target(), launch(&gpu, self.size, &mut out)?.wait()?));
                out.to_vec()
            };
            self.expect(
                &place,
                &run().unwrap_or_else(|error| panic!("{} on {place}: {error}", self.name)),
            );
        }
        crate::report_cliff(self.name, &launches);
        let cpu = Device::cpu();
        let mut out = cpu.upload(&poisoned(self.expected.len())).expect("there is memory");
        let found = launch(&cpu, self.size, &mut out).and_then(|_| out.to_vec());
        self.expect(
            "the CPU device",
            &found.unwrap_or_else(|error| panic!("{}: {error}", self.name)),
        );
    }

    fn expect(&self, place: &str, found: &[T]) {
        let items =
            vc4_runtime::Item::all([self.size[0].max(1), self.size[1].max(1), self.size[2] + 1]);
        let pairs = items.zip(found.iter().zip(&self.expected));
        let wrong: Vec<_> =
            pairs.filter(|(_, (found, wanted))| !(self.same)(found, wanted)).collect();
        let describe = |(item, (found, wanted)): &(vc4_runtime::Item, (&T, &T))| {
            format!("\n  [{}, {}, {}]: {found:?}, not {wanted:?}", item.x(), item.y(), item.z())
        };
        let first: String = wrong.iter().take(12).map(describe).collect();
        assert!(wrong.is_empty(), "{} on {place}: {} items differ:{first}", self.name, wrong.len());
    }
}

pub fn poisoned<T: Pod>(count: usize) -> Vec<T> {
    vec![bytemuck::pod_read_unaligned(&vec![POISON; size_of::<T>()]); count]
}

/// A value or a slice, as a kernel takes it on the CPU.
pub trait KernelArgument: Copy {
    type Prepared;

    fn prepare(self, gpu: &Device) -> Result<Self::Prepared>;
    fn bytes(self) -> Vec<u8>;
}

/// The same, as its launcher takes it.
pub trait Prepared<'a> {
    type Passed;

    fn pass(&'a self) -> Self::Passed;
}

pub struct ByValue<T>(T);

impl<T: Copy> Prepared<'_> for ByValue<T> {
    type Passed = T;

    fn pass(&self) -> T {
        self.0
    }
}

impl<'a, T: 'a> Prepared<'a> for Buffer<T> {
    type Passed = &'a Self;

    fn pass(&'a self) -> &'a Self {
        self
    }
}

impl<T: Pod> KernelArgument for &[T] {
    type Prepared = Buffer<T>;

    fn prepare(self, gpu: &Device) -> Result<Buffer<T>> {
        gpu.upload(self)
    }

    fn bytes(self) -> Vec<u8> {
        bytemuck::cast_slice(self).to_vec()
    }
}

macro_rules! values {
    ($($ty:ty => $stored:ty),*) => {$(
        impl KernelArgument for $ty {
            type Prepared = ByValue<Self>;

            fn prepare(self, _: &Device) -> Result<ByValue<Self>> {
                Ok(ByValue(self))
            }

            fn bytes(self) -> Vec<u8> {
                (self as $stored).to_le_bytes().to_vec()
            }
        }
    )*};
}

values!(bool => u32, usize => u32, u8 => u8, i16 => i16, u32 => u32, i32 => i32, i64 => i64, f32 => f32);

/// `count` numbers below `limit`, the same on every run.
pub fn numbers(count: usize, limit: usize) -> Vec<u32> {
    let mut random = Random::new((count + limit) as u64);
    (0..count).map(|_| random.below(limit) as u32).collect()
}
