//! Vectors of two to four floats.

/// Makes a whole marked module, since a kernel cannot see what a macro makes within one.
macro_rules! vector {
    ($module:ident::$name:ident[$len:tt] { $($part:ident),+ } $($more:tt)*) => {
        #[vc4_runtime::qpu_module]
        pub mod $module {
            use core::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

            /// A vector of floats, for kernels and the CPU alike. `*` multiplies part by part.
            ///
            /// It has the layout of an array and of `glam`'s type of the same name, so their buffers
            /// [`cast`](vc4_runtime::BufferSlice::cast) to one another.
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
            #[allow(missing_docs)]
            pub struct $name {
                $(pub $part: f32,)+
            }

            impl $name {
                /// All zeros.
                pub const ZERO: Self = Self::splat(0.0);

                /// The vector with these parts.
                pub const fn new($($part: f32),+) -> Self {
                    Self { $($part),+ }
                }

                /// The vector whose parts all have this value.
                pub const fn splat(value: f32) -> Self {
                    Self { $($part: value),+ }
                }

                /// The vector with these parts.
                pub const fn from_array([$($part),+]: [f32; $len]) -> Self {
                    Self { $($part),+ }
                }

                /// The parts.
                pub const fn to_array(self) -> [f32; $len] {
                    [$(self.$part),+]
                }

                /// The dot product.
                pub fn dot(self, other: Self) -> f32 {
                    $(self.$part * other.$part +)+ -0.0
                }

                /// The square of the length.
                pub fn length_squared(self) -> f32 {
                    self.dot(self)
                }

                /// The length.
                pub fn length(self) -> f32 {
                    self.length_squared().sqrt()
                }

                /// The vector of length 1 in the same direction.
                pub fn normalize(self) -> Self {
                    self * self.length().recip()
                }

                /// The lesser of each pair of parts.
                pub fn min(self, other: Self) -> Self {
                    Self { $($part: self.$part.min(other.$part)),+ }
                }

                /// The greater of each pair of parts.
                pub fn max(self, other: Self) -> Self {
                    Self { $($part: self.$part.max(other.$part)),+ }
                }
            }

            impl Add for $name {
                type Output = Self;

                fn add(self, other: Self) -> Self {
                    Self { $($part: self.$part + other.$part),+ }
                }
            }

            impl Sub for $name {
                type Output = Self;

                fn sub(self, other: Self) -> Self {
                    Self { $($part: self.$part - other.$part),+ }
                }
            }

            impl Neg for $name {
                type Output = Self;

                fn neg(self) -> Self {
                    Self { $($part: -self.$part),+ }
                }
            }

            impl Mul for $name {
                type Output = Self;

                fn mul(self, other: Self) -> Self {
                    Self { $($part: self.$part * other.$part),+ }
                }
            }

            impl Mul<f32> for $name {
                type Output = Self;

                fn mul(self, factor: f32) -> Self {
                    Self { $($part: self.$part * factor),+ }
                }
            }

            impl Div<f32> for $name {
                type Output = Self;

                fn div(self, divisor: f32) -> Self {
                    Self { $($part: self.$part / divisor),+ }
                }
            }

            impl AddAssign for $name {
                fn add_assign(&mut self, other: Self) {
                    *self = *self + other;
                }
            }

            impl SubAssign for $name {
                fn sub_assign(&mut self, other: Self) {
                    *self = *self - other;
                }
            }

            impl MulAssign<f32> for $name {
                fn mul_assign(&mut self, factor: f32) {
                    *self = *self * factor;
                }
            }

            $($more)*
        }
    };
}

vector!(vec2::Vec2[2] { x, y });
vector!(vec3::Vec3[3] { x, y, z }
    impl Vec3 {
        /// The cross product.
        pub fn cross(self, other: Self) -> Self {
            Self::new(
                self.y * other.z - self.z * other.y,
                self.z * other.x - self.x * other.z,
                self.x * other.y - self.y * other.x,
            )
        }
    }
);
vector!(vec4::Vec4[4] { x, y, z, w });
