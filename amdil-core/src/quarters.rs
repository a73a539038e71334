//! The two 8-bit floats of the Open Compute Project.

/// One of the formats. Its top bit is the sign.
pub(crate) struct Format {
    fraction_bits: u32,
    bias: i32,
    /// The bits of its greatest finite value.
    greatest: u8,
    /// Whether the bits after those are infinity. All that follow are NaN.
    has_infinity: bool,
}

pub(crate) const E4M3: Format = Format { fraction_bits: 3, bias: 7, greatest: 0x7e, has_infinity: false };
pub(crate) const E5M2: Format = Format { fraction_bits: 2, bias: 15, greatest: 0x7b, has_infinity: true };

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

fn power_of_two(exponent: i32) -> f64 {
    libm::ldexp(1.0, exponent)
}

impl Format {
    pub fn value(&self, bits: u8) -> f64 {
        let size = bits & !SIGN;
        let magnitude = if size <= self.greatest {
            // Subnormals have the steps of the first normal binade.
            let binade = i32::from(size >> self.fraction_bits).max(1);
            let steps = i32::from(size) - ((binade - 1) << self.fraction_bits);
            f64::from(steps) * self.step_in(binade)
        } else if self.has_infinity && size == self.greatest + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The gap between the values whose exponent field is `binade`.
    fn step_in(&self, binade: i32) -> f64 {
        power_of_two(binade - self.bias - self.fraction_bits as i32)
    }

    /// The bits of the nearest finite value, ties to even.
    pub fn nearest(&self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let magnitude = value.abs().min(self.value(self.greatest));
        let binade = (libm::ilogb(magnitude) + self.bias).max(1);
        let steps = (magnitude / self.step_in(binade)).round_ties_even() as i32;
        let size = ((binade - 1) << self.fraction_bits) + steps;
        size as u8 | if value.is_sign_negative() { SIGN } else { 0 }
    }
}
