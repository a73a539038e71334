//! The 8-bit floats, on the host.
#![expect(non_camel_case_types, reason = "they are spelled as in kernels")]

use std::fmt;

use amdil_core::types::Scalar;
use bytemuck::{Pod, Zeroable};

macro_rules! quarter {
    ($name:ident, $scalar:ident, $doc:literal) => {
        #[doc = $doc]
        ///
        /// It is only stored and converted. Two are equal if their values are.
        #[derive(Clone, Copy, Default, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The one with these bits.
            pub const fn from_bits(bits: u8) -> $name {
                $name(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// The nearest finite one, ties to even, as `CVT` gives it. A NaN stays a NaN.
            pub fn from_f32(value: f32) -> $name {
                $name(Scalar::$scalar.round_float(value.into()) as u8)
            }

            /// Its value, which is exact.
            pub fn to_f32(self) -> f32 {
                Scalar::$scalar.float(self.0.into()) as f32
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &$name) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = std::num::ParseFloatError;

            fn from_str(text: &str) -> Result<$name, Self::Err> {
                text.parse().map(|value| $name(Scalar::$scalar.round_float(value) as u8))
            }
        }
    };
}

quarter!(f8e4m3, F8e4m3, "A float with 4 bits of exponent and 3 of fraction. It reaches 448, and has no infinity.");
quarter!(f8e5m2, F8e5m2, "A float with 5 bits of exponent and 2 of fraction. It reaches 57,344.");
