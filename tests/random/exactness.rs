//! What a device computes just as the simulator does. Its random kernels keep to that.

use amdil::Device;
use amdil_core::table::Op;
use amdil_core::types::Scalar;

use crate::support::{has_64_bit_atomics, has_f64, is_catalyst, offers};

#[derive(Clone, Copy, PartialEq)]
pub struct Exactness {
    has_f64: bool,
    has_subnormals: bool,
    has_division: bool,
    has_64_bit_atomics: bool,
    pub has_fence: bool,
    /// Structs in memory, tables, LDS of two types and 8-bit floats.
    pub has_every_memory: bool,
}

impl Exactness {
    /// That of `device`. It says what that leaves out.
    pub fn of(device: &Device) -> Exactness {
        let limits = device.limits();
        Exactness {
            has_f64: has_f64(device)
                && offers(device, limits.has_f64_subnormals, "random `f64`s, which may be subnormal"),
            has_subnormals: offers(
                device,
                limits.has_f32_subnormals,
                "random `f32`s and `bf16`s, which may be subnormal",
            ),
            has_division: offers(device, limits.has_exact_f32_division, "random `DIV` and `SQRT` on `f32`"),
            has_64_bit_atomics: has_64_bit_atomics(device),
            has_fence: offers(device, limits.has_device_fence, "`FENCE`"),
            has_every_memory: offers(device, !is_catalyst(device), "random structs, tables and 8-bit floats"),
        }
    }

    /// Whether registers may hold any values of `scalar`.
    pub fn holds(self, scalar: Scalar) -> bool {
        match scalar {
            Scalar::F64 => self.has_f64,
            Scalar::F32 | Scalar::Bf16 => self.has_subnormals,
            Scalar::F8e4m3 | Scalar::F8e5m2 => self.has_every_memory,
            _ => true,
        }
    }

    /// Whether atomics on elements of `scalar` give the same bits in any order of work-items.
    pub fn has_atomics_on(self, scalar: Scalar) -> bool {
        scalar.is_integer() && (scalar.bytes() == 4 || scalar.bytes() == 8 && self.has_64_bit_atomics)
    }

    pub fn computes(self, op: Op, scalar: Scalar) -> bool {
        self.has_division || scalar != Scalar::F32 || !matches!(op, Op::Div | Op::Sqrt)
    }
}
