//! Random accesses, near and past the ends of their slots, arranged so that none races.

use amdil_core::types::Scalar::{self, *};
use amdil_core::types::Type;

use crate::generator::Generator;
use crate::statements::Together;

/// The elements that each work-item owns in a slot that is divided among them.
const STRIDE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// A buffer or a `CONST` that is only read, at any index.
    Table,
    /// LDS that is read at any index, and written only between two barriers.
    Shared,
    /// A buffer or LDS in which each work-item touches its own elements. The first and last own some past the ends.
    Divided,
    /// A buffer that only the first work-item touches, at any index.
    Solo,
    /// A buffer that everyone updates at any index with one kind of atomic, whose order does not matter.
    Tally(&'static str),
    /// `PRIVATE` memory, which is read and written at any index.
    Own,
}

#[derive(Clone)]
pub struct Slot {
    pub name: String,
    element: Scalar,
    /// Lanes in an element.
    lanes: usize,
    pub len: usize,
    usage: Use,
    is_lds: bool,
}

impl Generator {
    pub fn declare_slots(&mut self) {
        let tally = Use::Tally(self.pick(&["ADD", "MIN", "MAX", "AND", "OR", "XOR"]));
        for (usage, is_lds) in [
            (Use::Table, false),
            (Use::Shared, true),
            (Use::Divided, false),
            (Use::Divided, true),
            (tally, false),
            (Use::Solo, false),
        ] {
            let held = self.types();
            let fits = |element: &Scalar| {
                let has_atomics = self.exactness.has_atomics_on(*element);
                held.contains(&element.lane()) && (usage != tally || has_atomics)
            };
            let element = self.pick(&Scalar::ALL.into_iter().filter(fits).collect::<Vec<_>>());
            let owners = if is_lds { self.group_size } else { self.items };
            let len = if usage == Use::Divided {
                owners * STRIDE - self.random.usize(..STRIDE)
            } else {
                self.random.usize(1..40)
            };
            if (usage == Use::Shared && self.may_meet != Together::Group) || (usage != Use::Table && self.chance(35)) {
                continue;
            }
            let lanes = if usage == Use::Shared { self.pick(&[1, 1, 2, 4]) } else { 1 };
            let slot = Slot { name: self.fresh("m"), element, lanes, len, usage, is_lds };
            if is_lds {
                self.line(format!("LDS {}: [{}; {len}]", slot.name, Type::new(element, lanes)));
                self.fill(&slot);
            } else if usage == Use::Table && self.exactness.has_every_memory && self.chance(30) {
                let entries: Vec<_> = (0..len).map(|_| self.constant(element)).collect();
                self.line(format!("CONST {}: [{element}; {len}] = [{}]", slot.name, entries.join(", ")));
            } else {
                self.buffer(&slot.name, if usage == Use::Table { "&" } else { "&mut " }, element, len);
            }
            self.slots.push(slot);
        }
    }

    pub fn declare_private_slot(&mut self) {
        let held = self.types();
        let element = self.pick(&Scalar::ALL.into_iter().filter(|it| held.contains(&it.lane())).collect::<Vec<_>>());
        let (name, lanes, len) = (self.fresh("m"), self.pick(&[1, 1, 2, 4]), self.random.usize(1..40));
        self.line(format!("PRIVATE {name}: [{}; {len}]", Type::new(element, lanes)));
        // Listed thrice, it is picked about as often as all the others.
        self.slots.extend(vec![Slot { name, element, lanes, len, usage: Use::Own, is_lds: false }; 3]);
    }

    /// Writes all of an LDS slot that this work-item may read.
    fn fill(&mut self, slot: &Slot) {
        let (name, value) = (&slot.name, self.source(slot.element.lane(), 1));
        if slot.usage == Use::Shared {
            return self.line(format!(
                "FOR at IN place..{} STEP {} {{ STORE({name}) at, {value} }} BARRIER",
                slot.len, self.group_size
            ));
        }
        self.line(format!("MUL index, place, {STRIDE}  FOR at IN 0..{STRIDE} {{ ADD R9.x, index, at  STORE.clip({name}) R9.x - 2, {value} }}"));
    }

    /// Lets every work-item see new values of the others'.
    pub fn exchange(&mut self) {
        self.line("BARRIER");
        if let Some(slot) = self.slots.iter().find(|slot| slot.usage == Use::Shared).cloned() {
            let value = self.source(slot.element.lane(), 1);
            self.line(format!("STORE.clip({}) place, {value}  BARRIER", slot.name));
        }
    }

    /// Copies what each work-item owns in LDS to a buffer.
    pub fn dump_slots(&mut self) {
        for slot in self.slots.clone().into_iter().filter(|slot| slot.is_lds && slot.usage == Use::Divided) {
            let (name, element) = (slot.name, slot.element);
            self.buffer(&format!("{name}_out"), "&mut ", element, self.items * STRIDE);
            self.line(format!(
                "REG {name}_all: {}x{STRIDE}  MUL index, place, {STRIDE}  LOAD.clip({name}) {name}_all, index - 2",
                element.lane()
            ));
            self.line(format!("MUL index, item, {STRIDE}  STORE({name}_out) index, {name}_all"));
        }
    }

    /// Leaves in `R9.x` an index whose range the checker may be able to follow, and which is often at an end.
    pub fn wandering_index(&mut self, slot: &Slot) -> Scalar {
        let indexes: Vec<_> = self.types().into_iter().filter(|scalar| scalar.is_integer() || *scalar == F32).collect();
        let (scalar, len) = (self.pick(&indexes), slot.len);
        let first = self.source(scalar, 1);
        self.line(format!("MOV R9.x, {first}"));
        for _ in 0..self.random.usize(..4) * usize::from(scalar != F32) {
            let near = (len + self.random.usize(..3)).saturating_sub(self.random.usize(..4));
            let (small, other) = (self.random.usize(..5), self.register(scalar, 1));
            let step = match self.random.u32(..14) {
                0..2 => format!("AND R9.x, R9.x, {near}"),
                2..4 => format!("REM R9.x, R9.x, {near}"),
                4..6 => format!("MIN R9.x, R9.x, {near}"),
                6 => format!("MAX R9.x, R9.x, {small}"),
                7 => format!("SHR R9.x, R9.x, {}", scalar.bits() as usize - small),
                8 => format!("SUB R9.x, {near}, R9.x"),
                9 => format!("MAD R9.x, R9.x, {small}, {}", small % 2),
                _ => {
                    let op = self.pick(&["ADD", "SUB", "MUL", "DIV", "SHL", "SHR", "OR", "XOR", "AND", "REM", "MIN"]);
                    format!("{op} R9.x, R9.x, {}", if self.chance(70) { small.to_string() } else { other })
                }
            };
            self.line(step);
        }
        scalar
    }

    /// A condition on `R9.x` that may or may not keep it inside `slot`.
    fn fence(&mut self, slot: &Slot, scalar: Scalar) -> String {
        let end = if scalar == U32 && self.chance(60) {
            format!("{}.len", slot.name)
        } else {
            (slot.len - self.random.usize(..2)).to_string()
        };
        match self.random.u32(..6) {
            0 => format!("R9.x < {end}"),
            1 => format!("R9.x >= {} && R9.x {} {end}", self.random.u32(..3), self.pick(&["<", "<="])),
            2 => format!("!(R9.x >= {end} || R9.x == 0)"),
            _ => "true".into(),
        }
    }

    /// An access at `index`, which any work-item may make at any index of `slot`.
    pub fn free_access(&mut self, slot: &Slot, index: &str) -> String {
        let (name, scalar) = (&slot.name, slot.element.lane());
        let (mut lanes, mut width) = self.dest(scalar, 16);
        let mut copy = String::new();
        if slot.lanes > 1 {
            width = slot.lanes * self.pick(&[1, 2]);
            let (wide, one) = (self.fresh("w"), self.dest(scalar, 1).0);
            self.line(format!("REG {wide}: {scalar}x{width}"));
            (copy, lanes) = (format!("MOV {one}, {wide}[{}]", self.random.usize(..width)), wide);
        }
        let (modifiers, offset) = (self.modifiers(width), self.pick(&[0, 0, 0, 1, -1, 2, -3]));
        match slot.usage {
            Use::Tally(op) => {
                format!("ATOMIC_{op}{}({name}) _, {index} + {offset}, {}", self.clip(), self.source(scalar, 1))
            }
            Use::Solo => {
                format!(
                    "IF item == 0 {{ STORE{modifiers}({name}) {index} + {offset}, {} }}",
                    self.source(scalar, width)
                )
            }
            Use::Own if self.chance(70) => {
                let (value, again) = (self.source(scalar, 1), self.pick(&[0, 0, 1]));
                let load = format!("LOAD{modifiers}({name}) {lanes}, {index} + {offset} + {again}  {copy}");
                format!("STORE{}({name}) {index} + {offset}, {value}  {load}", self.clip())
            }
            _ => format!("LOAD{modifiers}({name}) {lanes}, {index} + {offset}  {copy}"),
        }
    }

    pub fn clip(&mut self) -> &'static str {
        if self.clips || self.chance(30) { ".clip" } else { "" }
    }

    fn modifiers(&mut self, width: usize) -> String {
        let clip = self.clip();
        let aligned = if !self.clips && width.is_power_of_two() && self.chance(25) { ".aligned" } else { "" };
        format!("{clip}{aligned}")
    }

    /// A slot that takes a [`free_access`](Self::free_access).
    pub fn free_slot(&mut self) -> Slot {
        let free: Vec<_> = self.slots.iter().filter(|slot| slot.usage != Use::Divided).cloned().collect();
        free.iter().find(|slot| slot.is_lds).filter(|_| self.chance(70)).cloned().unwrap_or_else(|| self.pick(&free))
    }

    /// A loop that walks a slot to about its end, by its counter or by an index that it carries.
    pub fn walk(&mut self) {
        let slot = self.free_slot();
        let (at, step) = (self.fresh("at"), self.fresh("s"));
        let near = (slot.len + self.random.usize(..4)).saturating_sub(self.random.usize(..4));
        let (start, stride, seed) =
            (self.pick(&[0, 0, 0, 1, 3, 4]), self.pick(&[1, 1, 1, 2, 3, 4]), self.source(U32, 1));
        let mask = self.pick(&[0, 0, 1, 2]);
        self.line(format!("REG {step}: u32  AND {step}, {seed}, {mask}  ADD {step}, {step}, {stride}"));
        let by = if self.chance(30) { step } else { stride.to_string() };
        let end = if self.chance(50) { format!("{}.len", slot.name) } else { near.to_string() };
        let access = self.free_access(&slot, &at);
        let change = match self.random.u32(..9) {
            6 => return self.line(format!("FOR {at} IN ({start}..{end}).rev() STEP {by} {{ {access} }}")),
            7 => format!("ADD {at}, {at}, {by}  IF {at} {} {near} {{ MOV {at}, 0 }}", self.pick(&["==", ">=", ">"])),
            8 => format!("ADD {at}, {at}, {by}  EQ R9.y, {at}, {near}  SELECT {at}, R9.y, 0, {at}"),
            0..3 => return self.line(format!("FOR {at} IN {start}..{end} STEP {by} {{ {access} }}")),
            3 => format!("ADD {at}, {at}, {by}  {} {at}, {at}, {near}", self.pick(&["MIN", "REM", "AND"])),
            _ => format!("{} {at}, {at}, {by}", self.pick(&["ADD", "ADD", "SUB", "XOR", "SHL"])),
        };
        let rounds = self.random.usize(1..=slot.len + 2);
        self.line(format!("REG {at}: u32  MOV {at}, {start}  FOR _ IN 0..{rounds} {{ {access}  {change} }}"));
    }

    pub fn access(&mut self) {
        let slot = self.pick(&self.slots.clone());
        if slot.usage != Use::Divided {
            let index = self.wandering_index(&slot);
            let (fence, access) = (self.fence(&slot, index), self.free_access(&slot, "R9.x"));
            return self.line(format!("IF {fence} {{ {access} }}"));
        }
        let (name, scalar) = (&slot.name, slot.element.lane());
        let (lanes, width) = self.dest(scalar, 4);
        let modifiers = self.modifiers(width);
        let (within, owner) = (self.source(U32, 1), if slot.is_lds { "place" } else { "item" });
        self.line(format!("REM index, {within}, {}  MAD index, {owner}, {STRIDE}, index", STRIDE + 1 - width));
        let (value, one) = (self.source(scalar, width), self.dest(scalar, 1).0);
        let has_atomics = scalar == slot.element && self.exactness.has_atomics_on(scalar);
        let access = match self.random.u32(..7) {
            5 if has_atomics && self.exactness.has_fence => {
                format!("LOAD{}{}({name}) {one}, index - 2", self.pick(&[".relaxed", ".acquire"]), self.clip())
            }
            6 if has_atomics && self.exactness.has_fence => {
                let order = self.pick(&[".relaxed", ".release"]);
                format!("STORE{order}{}({name}) index - 2, {}", self.clip(), self.source(scalar, 1))
            }
            0 if has_atomics => {
                let orders: &[_] = if self.exactness.has_fence { &["", "", ".acquire", ".release"] } else { &[""] };
                let order = self.pick(orders);
                let op = self.pick(&["ADD", "MIN", "MAX", "AND", "OR", "XOR", "XCHG", "CAS"]);
                let new = if op == "CAS" { format!(", {}", self.source(scalar, 1)) } else { String::new() };
                format!("ATOMIC_{op}{order}{}({name}) {one}, index - 2, {}{new}", self.clip(), self.source(scalar, 1))
            }
            0..3 => format!("LOAD{modifiers}({name}) {lanes}, index - 2"),
            _ => format!("STORE{modifiers}({name}) index - 2, {value}"),
        };
        self.line(access);
    }
}
