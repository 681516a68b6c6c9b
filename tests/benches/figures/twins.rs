//! Launches each Rust kernel with the arguments of its OpenCL case.

use bytemuck::Pod;
use vc4_runtime::{Buffer, Device, Job, Result};

use crate::case::{Case, Outcome};
use crate::rust::{default, exact_saxpy, unchecked};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Default,
    Unchecked,
    Exact,
}

pub struct Twin {
    pub case: &'static str,
    pub style: Style,
    launch: fn(&Inputs) -> Result<Outcome>,
}

struct Inputs<'a> {
    case: &'a Case,
    device: &'a Device,
}

/// The launcher's arguments are named by how they are passed, and by their places in the case.
macro_rules! twins {
    ($($style:ident $case:ident: $($kernel:ident)::+($($way:ident $($place:literal)?),*);)*) => {
        [$(Twin {
            case: stringify!($case),
            style: Style::$style,
            launch: |inputs| inputs.run(|out| {
                let (device, range) = (inputs.device, inputs.case.range());
                $($kernel)::+::launch(device, range, $(twins!(@$way inputs, out $(, $place)?)),*)
            }),
        }),*]
    };
    (@value $inputs:ident, $out:ident, $place:literal) => { $inputs.case.elements($place)[0] };
    (@size $inputs:ident, $out:ident, $place:literal) => {
        $inputs.case.elements::<u32>($place)[0] as usize
    };
    (@read $inputs:ident, $out:ident, $place:literal) => { &$inputs.buffer($place)? };
    (@write $inputs:ident, $out:ident, $place:literal) => { &mut $inputs.buffer($place)? };
    (@output $inputs:ident, $out:ident) => { $out };
}

pub const ALL: &[Twin] = &twins! {
    Default add: default::add(read 0, read 1, output);
    Unchecked add: unchecked::add(read 0, read 1, output);
    Default chacha: default::chacha(read 0, output);
    Default conv3: default::conv3(read 0, read 1, read 2, size 3, output);
    Default count: default::count(read 0, value 1, output);
    Default dct8: default::dct8(read 0, read 1, size 2, output);
    Default dense_i8: default::dense_i8(read 0, read 1, read 2, size 3, output);
    Default fft_pass: default::fft_pass(read 0, read 1, size 2, output);
    Default gauss5: default::gauss5(read 0, output, value 2, value 3);
    Unchecked gauss5: unchecked::gauss5(read 0, output, value 2, value 3);
    Default gemv: default::gemv(read 0, read 1, size 2, output);
    Default grey: default::grey(read 0, output);
    Default histogram: default::histogram(read 0, output);
    Default iir: default::iir(read 0, size 1, output);
    Default lookup: default::lookup(read 0, read 1, output);
    Unchecked lookup: unchecked::lookup(read 0, read 1, output);
    Default motion: default::motion(read 0, write 1, output, value 3);
    Default nbody: default::nbody(read 0, size 1, output);
    Default reduce: default::reduce(read 0, output);
    Default resize: default::resize(read 0, size 1, size 2, output);
    Default saxpy: default::saxpy(value 0, read 1, output);
    Exact saxpy: exact_saxpy(value 0, read 1, output);
    Default sgemm: default::sgemm(size 0, size 1, read 2, read 3, output);
    Unchecked sgemm: unchecked::sgemm(size 0, size 1, read 2, read 3, output);
    Default sgemm_tiled: default::sgemm_tiled(size 0, read 1, read 2, output);
    Default sobel: default::sobel(read 0, output, value 2, value 3);
    Unchecked sobel: unchecked::sobel(read 0, output, value 2, value 3);
    Default softmax: default::softmax(read 0, size 1, output);
    Default transpose: default::transpose(read 0, output, size 2, size 3);
};

impl Style {
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "rust",
            Self::Unchecked => "unchecked",
            Self::Exact => "exact",
        }
    }
}

impl Twin {
    pub fn run(&self, case: &Case, device: &Device) -> Result<Outcome> {
        (self.launch)(&Inputs { case, device })
    }
}

impl Inputs<'_> {
    fn buffer<T: Pod>(&self, place: usize) -> Result<Buffer<T>> {
        self.device.upload(&self.case.elements(place))
    }

    fn run<T: Pod>(&self, launch: impl FnOnce(&mut Buffer<T>) -> Result<Job>) -> Result<Outcome> {
        let mut out = self.buffer(self.case.output())?;
        let stats = launch(&mut out)?.wait()?;
        Ok(Outcome { stats, output: bytemuck::cast_slice(&out.to_vec()?).to_vec() })
    }
}
