//! Random uses of the hardware beside the ALUs: waves, matrix units, copies, images and GDS.

use amdil_core::types::Scalar::*;

use crate::generator::Generator;

impl Generator {
    pub fn wave(&mut self) {
        let scalar = self.pick(&self.types());
        let (dest, width) = self.dest(scalar, 2);
        let (value, condition) = (self.source(scalar, width), self.source(Bool, 1));
        let line = match self.random.u32(..10) {
            0 => format!("WAVE_BALLOT {}, {condition}", self.dest(U32, 1).0),
            1 => format!("WAVE_{} {}, {condition}", self.pick(&["ANY", "ALL"]), self.dest(Bool, 1).0),
            2..6 if scalar.is_integer() || scalar.is_float() => {
                // The sum settles the sign of a zero.
                format!("WAVE_{} {dest}, {value}  VECADD {dest}, {dest}, 0", self.pick(&["ADD", "MIN", "MAX", "SCAN"]))
            }
            6 if scalar.is_integer() => format!("WAVE_MATCH {}, {}", self.dest(U32, 1).0, self.source(scalar, 1)),
            7 => format!("WAVE_MAX same_in_wave, {}  REM same_in_wave, same_in_wave, 3", self.source(U32, 1)),
            _ => format!("WAVE_SHUFFLE {dest}, {value}, {}", self.source(U32, 1)),
        };
        self.line(line);
    }

    /// Passes a value to another work-item of the wave through LDS.
    pub fn wave_exchange(&mut self) {
        let (name, value, dest, distance) =
            (self.fresh("x"), self.source(U32, 1), self.dest(U32, 1).0, self.random.u32(..32));
        self.line(format!(
            "LDS {name}: [u32; {}]  STORE({name}) place, {value}  WAVE_BARRIER
             XOR index, place, {distance}  LOAD({name}) {dest}, index  WAVE_BARRIER",
            self.group_size
        ));
    }

    /// A product of small whole numbers, which is exact in any order.
    pub fn product(&mut self) {
        let mut kinds = vec![(F16, F32), (Bf16, F32)];
        kinds.extend(self.exactness.holds(F64).then_some((F64, F64)));
        let (factor, sum) = self.pick(&kinds);
        let lane = self.random.usize(..4);
        let (name, seed, dest) = (self.fresh("f"), self.source(U32, 1), self.dest(U32, 1).0);
        self.line(format!(
            "REG {name}a: FragA<{factor}>, {name}b: FragB<{factor}>, {name}c: FragC<{sum}>, {name}: u32x8, {name}x: f32x8
             VECMAD {name}, place, [1, 3, 5, 7, 9, 11, 13, 15], {seed}  VECREM {name}, {name}, 19  VECCVT.f32 {name}x, {name}
             VECCVT.{factor} {name}a, {name}x  VECCVT.{factor} {name}b, {name}x.wzxy  VECMOV {name}c, 1.0
             MMA {name}c, {name}a, {name}b, {name}c  CVT.u32 {dest}, {name}c[{lane}]"
        ));
    }

    /// The same for a block of LDS and itself.
    pub fn group_product(&mut self) {
        let (name, seed, dest) = (self.fresh("g"), self.source(U32, 1), self.dest(U32, 1).0);
        let (factor, flips) =
            (self.pick(&[F16, Bf16]), self.pick(&["", ".transposed_a", ".transposed_b", ".transposed_a.transposed_b"]));
        let [fragment, lane] = [8, 4].map(|count| self.random.usize(..count));
        let meanwhile = self.pick(&["", "MEANWHILE { BARRIER }"]);
        self.line(format!(
            "LDS {name}: [{factor}; 4096]  REG {name}s: [FragC<f32>; 8]  UNROLL j IN 0..8 {{ VECMOV {name}s[j], 0.0 }}
             FOR at IN place..4096 STEP 128 {{
                 MAD R9.x, at, 7, {seed}  REM R9.x, R9.x, 19  CVT.f32 R9.x, R9.x  CVT.{factor} R9.x, R9.x  STORE({name}) at, R9.x
             }}
             BARRIER  GROUP_MMA{flips} {name}s, {name}, 0, {name}, 0 {meanwhile}  CVT.u32 {dest}, {name}s[{fragment}][{lane}]"
        ));
    }

    /// Reads a pixel anywhere, and writes the work-item's own, which may be outside.
    pub fn pixel(&mut self) {
        let kinds: Vec<_> = self.types().into_iter().filter(|scalar| matches!(scalar, U32 | I32 | F32)).collect();
        let scalar = self.pick(&kinds);
        let (at, dest, value) = (self.source(scalar, 2), self.dest(U32, 1).0, self.source(U32, 1));
        self.line(format!(
            "VECMOV R9.xy, {at}  LOAD(picture) R9.x, R9.xy  CVT.u32 {dest}, R9.x
             REM R9.x, item, 22  DIV R9.y, item, 22  STORE(canvas) R9.xy, {value}"
        ));
    }

    /// Adds to the work-item's own element of GDS, which the last of them lack.
    pub fn global_cell(&mut self) {
        let (name, value, dest, clip) = (self.fresh("d"), self.source(U32, 1), self.dest(U32, 1).0, self.clip());
        let len = self.items.saturating_sub(self.random.usize(..2)).max(1);
        self.line(format!(
            "GDS {name}: [u32; {len}]  ATOMIC_ADD{clip}({name}) _, item, {value}  LOAD{clip}({name}) {dest}, item"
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
