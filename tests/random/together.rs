//! Random instructions that a wave or a group runs together, and asynchronous copies.

use amdil_core::types::Scalar::*;

use crate::generator::Generator;

impl Generator {
    pub fn wave(&mut self) {
        let scalar = self.pick(&self.types());
        let (dest, width) = self.dest(scalar, 2);
        let (value, condition) = (self.source(scalar, width), self.source(Bool, 1));
        let line = match self.random.u32(..8) {
            0 => format!("WAVE_BALLOT {}, {condition}", self.dest(U32, 1).0),
            1 => format!("WAVE_{} {}, {condition}", self.pick(&["ANY", "ALL"]), self.dest(Bool, 1).0),
            2..6 if scalar.is_integer() || scalar.is_float() => {
                // The sum settles the sign of a zero.
                format!("WAVE_{} {dest}, {value}  VECADD {dest}, {dest}, 0", self.pick(&["ADD", "MIN", "MAX", "SCAN"]))
            }
            _ => format!("WAVE_SHUFFLE {dest}, {value}, {}", self.source(U32, 1)),
        };
        self.line(line);
    }

    /// A product of small whole numbers, which is exact in any order.
    pub fn product(&mut self) {
        let (factor, sum) = self.pick(&[(F16, F32), (Bf16, F32), (F64, F64)]);
        let lane = self.random.usize(..4);
        let (name, seed, dest) = (self.fresh("f"), self.source(U32, 1), self.dest(U32, 1).0);
        self.line(format!(
            "REG {name}a: FragA<{factor}>, {name}b: FragB<{factor}>, {name}c: FragC<{sum}>, {name}: u32x8, {name}x: f32x8
             VECMAD {name}, place, [1, 3, 5, 7, 9, 11, 13, 15], {seed}  VECREM {name}, {name}, 19  VECCVT.f32 {name}x, {name}
             VECCVT.{factor} {name}a, {name}x  VECCVT.{factor} {name}b, {name}x.wzxy  VECMOV {name}c, 1.0
             MMA {name}c, {name}a, {name}b, {name}c  CVT.u32 {dest}, {name}c[{lane}]"
        ));
    }

    /// Brings a few elements from a new buffer, near or past its end, through LDS to a register.
    pub fn copy(&mut self) {
        let (name, count, len) = (self.fresh("c"), self.pick(&[1, 2, 4]), self.random.usize(1..40));
        let (from, dest, clip) = (self.source(U32, 1), self.dest(U32, 1).0, self.clip());
        let (alignment, lane) = (if self.clips || self.chance(70) { count } else { 1 }, self.random.usize(..count));
        self.buffer(&format!("{name}_from"), "&", U32, len);
        self.line(format!(
            "LDS {name}: [u32; {}]  MUL index, place, {count}  REM R9.x, {from}, {}  MUL R9.x, R9.x, {alignment}
             ASYNC_COPY{clip}({name}) index, {name}_from, R9.x, {count}  ASYNC_COMMIT  ASYNC_WAIT 0
             LOAD({name}) {dest}, index + {lane}",
            self.group_size * count,
            len / alignment + 2
        ));
    }
}
