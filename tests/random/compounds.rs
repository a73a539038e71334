//! Random values that take several lanes: numbers with carries, regrouped bits and structs.

use amdil_core::types::Scalar::{self, *};
use amdil_core::types::Type;

use crate::generator::Generator;

impl Generator {
    /// A chain in which most instructions take the carry of the one before.
    pub fn carries(&mut self) {
        let scalar = if self.types().contains(&U64) && self.chance(60) { U64 } else { U32 };
        let mut carry = self.source(Bool, 1);
        for _ in 0..self.random.usize(1..6) {
            let (mnemonic, count) = self.pick(&[("ADDC", 2), ("ADDC", 2), ("SUBC", 2), ("MADC", 3), ("MADC.hi", 3)]);
            let sources: Vec<_> = (0..count).map(|_| self.source(scalar, 1)).collect();
            let (dest, out) = (self.dest(scalar, 1).0, if self.chance(15) { "_".into() } else { self.dest(Bool, 1).0 });
            self.line(format!("{mnemonic} {dest}, {out}, {}, {carry}", sources.join(", ")));
            carry = if out != "_" && self.chance(85) { out } else { self.source(Bool, 1) };
        }
    }

    /// Splits or joins two words, turns the parts round, and makes words of them again. The mask keeps NaNs out.
    pub fn regroup(&mut self) {
        let kinds: Vec<_> = [F8e5m2, F16, Bf16, I64, F64].into_iter().filter(|&it| self.exactness.holds(it)).collect();
        let (scalar, name) = (self.pick(&kinds), self.fresh("b"));
        let parts = Type::new(scalar, 8 / scalar.bytes());
        let (words, dest, lane) = (self.source(U32, 2), self.dest(U32, 1).0, self.random.usize(..2));
        let [from, to] = [0, 0].map(|_| self.random.usize(..parts.lanes));
        self.line(format!(
            "REG {name}: {parts}  VECAND R9.xy, {words}, 0xbfbf_bfbf  BITCAST.{scalar} {name}, R9.xy
             MOV {name}[{to}], {name}[{from}]  BITCAST.u32 R9.yx, {name}  MOV {dest}, R9[{lane}]"
        ));
    }

    /// Stores a new kind of struct in the work-item's own element, changes a field there, and reads it back.
    pub fn structs(&mut self) {
        let held = self.types();
        let kinds: Vec<_> = Scalar::ALL.into_iter().filter(|scalar| held.contains(&scalar.lane())).collect();
        let fields: Vec<_> =
            (0..self.random.usize(1..5)).map(|_| (self.pick(&kinds), self.pick(&[1, 1, 2, 3, 4]))).collect();
        let name = self.fresh("s");
        let (space, own, owners) = self.pick(&[("LDS", "place", self.group_size), ("GDS", "item", self.items)]);
        // A kernel has few arrays in GDS, and little room in LDS.
        if self.body.matches("STRUCT").count() == 2 {
            return;
        }
        let declared: Vec<_> =
            fields.iter().enumerate().map(|(n, (scalar, len))| format!("f{n}: [{scalar}; {len}]")).collect();
        let len = owners.saturating_sub(self.random.usize(..2)).max(1);
        self.line(format!(
            "STRUCT S{name} {{ {} }}  {space} {name}: [S{name}; {len}]  REG {name}a: S{name}, {name}b: S{name}",
            declared.join(", ")
        ));
        let lanes = fields
            .iter()
            .enumerate()
            .flat_map(|(n, &(scalar, len))| (0..len).map(move |position| (format!("f{n}[{position}]"), scalar.lane())));
        let lanes: Vec<_> = lanes.collect();
        for (path, scalar) in &lanes {
            let value = self.source(*scalar, 1);
            self.line(format!("MOV {name}a.{path}, {value}"));
        }
        let (clip, (path, scalar)) = (self.clip(), self.pick(&lanes));
        let value = self.source(scalar, 1);
        self.line(format!(
            "STORE{clip}({name}) {own}, {name}a  STORE{clip}({name}.{path}) {own}, {value}  LOAD{clip}({name}) {name}b, {own}"
        ));
        for _ in 0..3 {
            let (path, scalar) = self.pick(&lanes);
            let dest = self.dest(scalar, 1).0;
            self.line(format!("MOV {dest}, {name}b.{path}"));
        }
    }

    /// Writes the work-item's own eight bytes of LDS as words, changes a part as another type, and reads the words.
    pub fn two_types(&mut self) {
        let (name, part, size) = (self.fresh("t"), self.pick(&[U8, U16]), self.group_size);
        let (count, skipped) = (8 / part.bytes(), self.random.usize(..3));
        let (words, value, dest) = (self.source(U32, 2), self.source(U32, 1), self.dest(U32, 1).0);
        let [position, lane] = [count, 2].map(|count| self.random.usize(..count));
        self.line(format!(
            "LDS {name}: [u32x2; {size} + {skipped}]  LDS {name}p: [{part}; {size} * {count}] IN {name} + {skipped}
             STORE({name}) place + {skipped}, {words}  MUL index, place, {count}  STORE({name}p) index + {position}, {value}
             LOAD({name}) R9.xy, place + {skipped}  MOV {dest}, R9[{lane}]"
        ));
    }
}
