//! What happens to a layer's sums before they are stored.

use vc4_runtime::qpu_module;

pub(super) use self::shared::Epilogue;

/// The function that a layer applies last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activation {
    /// The value itself.
    Identity,
    /// `value.max(0.0)`.
    Relu,
    /// `value.clamp(0.0, 6.0)`.
    Relu6,
}

impl Activation {
    pub(super) fn epilogue(self, has_residual: bool) -> Epilogue {
        let (least, most) = match self {
            Self::Identity => (f32::NEG_INFINITY, f32::INFINITY),
            Self::Relu => (0.0, f32::INFINITY),
            Self::Relu6 => (0.0, 6.0),
        };
        Epilogue { has_residual: has_residual.into(), least, most }
    }
}

#[qpu_module]
mod shared {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    pub struct Epilogue {
        /// If 0, any buffer stands in for the residual.
        pub has_residual: u32,
        pub least: f32,
        pub most: f32,
    }

    impl Epilogue {
        /// Element `at` of the output.
        pub fn finish(self, sum: f32, residual: &[f32], at: usize) -> f32 {
            let sum = if self.has_residual != 0 { sum + residual[at] } else { sum };
            sum.max(self.least).min(self.most)
        }
    }
}
