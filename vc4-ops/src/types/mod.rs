//! Plain data that kernels can compute with. It holds no kernel, so it needs no feature.

mod complex;
mod vectors;

pub use complex::marked::Complex;
pub use vectors::{vec2::Vec2, vec3::Vec3, vec4::Vec4};
