//! The frame of a random kernel: its launch, its registers and its buffers.
//!
//! Every kernel is valid, ends, has no race, and avoids what the language leaves open: approximate instructions,
//! a float `MAD`, a NaN's bits, and the sign of the zero that `MIN` or `MAX` picks.

use std::fmt::Write;

use amdil_core::types::Scalar::{self, *};
use fastrand::Rng;

use crate::exactness::Exactness;
use crate::memory::Slot;
use crate::statements::Together;

/// Guard elements on each side of each slice. Some slices are therefore not aligned for the widest vectors.
pub const MARGIN: usize = 8;

pub const PICTURE_WIDTH: usize = 7;

pub struct Case {
    pub text: String,
    pub range: Vec<usize>,
    /// Each buffer's contents, guards included.
    pub buffers: Vec<(Scalar, Vec<u64>)>,
    /// The arguments after the buffers, but for a blank image.
    pub value: u32,
    pub picture: Vec<i16>,
}

/// Lanes of one register that hold one type.
#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub scalar: Scalar,
    pub lanes: Vec<usize>,
    /// How many lanes the register has.
    pub width: usize,
}

pub struct Generator {
    pub random: Rng,
    pub exactness: Exactness,
    pub body: String,
    pub variables: Vec<Variable>,
    /// Read-only `u32` lanes in scope: loop counters and built-in registers.
    pub counters: Vec<String>,
    pub slots: Vec<Slot>,
    pub parameters: Vec<String>,
    pub buffers: Vec<(Scalar, Vec<u64>)>,
    pub group_size: usize,
    pub items: usize,
    /// Whether every access is `.clip`, so that the kernel should not fault.
    pub clips: bool,
    /// Who may still meet. It takes a range of whole groups, and that none of them has left the kernel without the others.
    pub may_meet: Together,
    /// Statements still to write.
    pub budget: usize,
    pub names: usize,
}

impl Generator {
    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.random.u32(..100) < percent
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        writeln!(self.body, "{}", text.as_ref()).unwrap();
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// A value that is mostly small, so that it can index, and otherwise extreme or arbitrary.
    pub fn bits(&mut self, scalar: Scalar) -> u64 {
        let (small, kind) = (i128::from(self.random.i8(-4..40)), self.random.u32(..10));
        match (scalar, kind) {
            (Bool, _) => self.random.u64(..2),
            (_, 0) => self.random.u64(..) & scalar.mask(),
            (_, 1) if scalar.is_integer() => {
                (self.pick(&[scalar.range().0, scalar.range().1]) + small % 3) as u64 & scalar.mask()
            }
            _ if scalar.is_integer() => small as u64 & scalar.mask(),
            (_, 1) => scalar.round_float(self.pick(&[f64::NAN, f64::INFINITY, -0.0, 4294967296.0, 1e-40])),
            _ => scalar.round_float(small as f64 / self.pick(&[1.0, 2.0, 3.0])),
        }
    }

    pub fn constant(&mut self, scalar: Scalar) -> String {
        let bits = self.bits(scalar);
        match scalar.show(bits) {
            text if scalar == Bool => text,
            text if text.contains(['N', 'n']) && scalar.is_small_float() => format!("1{scalar}"),
            text if text == "NaN" => format!("{scalar}::NAN"),
            text if text.contains("inf") => format!("{scalar}::INFINITY"),
            text => format!("{text}{scalar}"),
        }
    }

    /// The types that some register holds.
    pub fn types(&self) -> Vec<Scalar> {
        self.variables.iter().map(|variable| variable.scalar).collect()
    }

    fn spelled(variable: &Variable, lanes: &[usize]) -> String {
        match lanes {
            _ if variable.width == 1 && lanes.len() == 1 || lanes.len() > 4 => variable.name.clone(),
            [lane] if *lane > 3 => format!("{}[{lane}]", variable.name),
            _ => format!("{}.{}", variable.name, lanes.iter().map(|&lane| &"xyzw"[lane..=lane]).collect::<String>()),
        }
    }

    /// Lanes of `scalar` to write: at most `most` of them.
    pub fn dest(&mut self, scalar: Scalar, most: usize) -> (String, usize) {
        let candidates: Vec<_> = self.variables.iter().filter(|variable| variable.scalar == scalar).cloned().collect();
        let variable = self.pick(&candidates);
        if variable.width > 4 && variable.width <= most && self.chance(60) {
            return (variable.name, variable.width);
        }
        let width = self.random.usize(1..=variable.lanes.len().min(most).min(4));
        let mut lanes: Vec<_> = variable.lanes.iter().copied().filter(|&lane| width == 1 || lane < 4).collect();
        self.random.shuffle(&mut lanes);
        (Self::spelled(&variable, &lanes[..width]), width)
    }

    /// `width` lanes of a register that holds `scalar`, or one lane if none is that wide.
    pub fn register(&mut self, scalar: Scalar, width: usize) -> String {
        let candidates: Vec<_> = self.variables.iter().filter(|variable| variable.scalar == scalar).cloned().collect();
        let variable = self.pick(&candidates);
        if width == 1 || (width > 4 && variable.width != width) {
            let lane = self.pick(&variable.lanes);
            return Self::spelled(&variable, &[lane]);
        }
        let lanes: Vec<_> = (0..width).map(|_| self.pick(&variable.lanes[..variable.lanes.len().min(4)])).collect();
        Self::spelled(&variable, &lanes)
    }

    /// A source of `width` lanes, or of one to broadcast.
    pub fn source(&mut self, scalar: Scalar, width: usize) -> String {
        match self.random.u32(..20) {
            0..3 => self.constant(scalar),
            3 if width > 1 => format!("[{}]", (0..width).map(|_| self.constant(scalar)).collect::<Vec<_>>().join(", ")),
            4..7 if scalar == U32 => self.pick(&self.counters.clone()),
            7..9 if scalar.is_integer() || scalar.is_float() => format!("-{}", self.register(scalar, width)),
            9 => self.register(scalar, 1),
            _ => self.register(scalar, width),
        }
    }

    /// Adds a buffer of `len` random elements.
    pub fn buffer(&mut self, name: &str, passing: &str, scalar: Scalar, len: usize) {
        self.parameters.push(format!("{name}: {passing}[{scalar}]"));
        let bits = (0..len + 2 * MARGIN).map(|_| self.bits(scalar)).collect();
        self.buffers.push((scalar, bits));
    }

    /// Declares registers of a few types and fills them from a buffer of each.
    fn declare_registers(&mut self) {
        let mut types = vec![U32, Bool];
        let others = [I32, U64, I64, F32, F32, F64, F16, Bf16, self.pick(&[F8e4m3, F8e5m2])];
        let others = others.into_iter().filter(|&it| self.exactness.holds(it));
        types.extend(self.random.choose_multiple(others, 2));
        types.dedup();
        for (number, scalar) in types.into_iter().enumerate() {
            let (name, width) = (self.fresh("v"), self.pick(&[1, 2, 4, 4, 4, 8, 16]));
            let ty = if width == 1 { scalar.to_string() } else { format!("{scalar}x{width}") };
            self.buffer(&format!("in{number}"), "&", scalar, self.items + width);
            self.line(format!("REG {name}: {ty}  LOAD(in{number}) {name}, item  MOV R0[{number}], {name}[0]"));
            self.variables.push(Variable { name, scalar, lanes: (0..width).collect(), width });
            self.variables.push(Variable { name: "R0".into(), scalar, lanes: vec![number], width: 4 });
        }
    }

    /// Stores every register, so that no result goes unseen.
    fn dump_registers(&mut self) {
        let mut types = self.types();
        types.sort();
        types.dedup();
        for scalar in types {
            let variables: Vec<_> =
                self.variables.iter().filter(|variable| variable.scalar == scalar).cloned().collect();
            let (stride, mut at) = (variables.iter().map(|variable| variable.lanes.len()).sum::<usize>(), 0);
            self.buffer(&format!("out_{scalar}"), "&mut ", scalar, self.items * stride);
            self.line(format!("MUL index, item, {stride}"));
            for variable in variables {
                self.line(format!("STORE(out_{scalar}) index + {at}, {}", Self::spelled(&variable, &variable.lanes)));
                at += variable.lanes.len();
            }
        }
    }
}

pub fn generate(seed: u64, exactness: Exactness) -> Case {
    let mut random = Rng::with_seed(seed);
    let shapes: [&[usize]; 12] =
        [&[1], &[2], &[7], &[32], &[40], &[96], &[16, 4], &[32, 2], &[128], &[4, 2], &[3, 5], &[2, 3, 2]];
    let (group, may_meet) = (shapes[random.usize(..shapes.len())], random.bool());
    let range: Vec<_> = group
        .iter()
        .map(|&size| if may_meet { size * random.usize(1..3) } else { random.usize(1..=2 * size) })
        .collect();
    let mut generator = Generator {
        body: String::new(),
        variables: Vec::new(),
        counters: [
            "place", "item", "value", "LID.x", "GID.x", "LID.y", "GROUP.x", "LANE", "WAVE", "GROUPS.x", "RANGE.x",
        ]
        .map(String::from)
        .into(),
        slots: Vec::new(),
        parameters: Vec::new(),
        buffers: Vec::new(),
        group_size: group.iter().product(),
        items: range.iter().product(),
        clips: random.bool(),
        may_meet: if may_meet { Together::Group } else { Together::Nobody },
        budget: random.usize(8..32),
        names: 0,
        random,
        exactness,
    };
    generator
        .line("REG item: u32, place: u32, index: u32, same: u32, same_in_wave: u32  ADD same_in_wave, WAVE, GROUP.x");
    generator.line("MAD item, GID.z, RANGE.y, GID.y  MAD item, item, RANGE.x, GID.x  ADD same, GROUP.x, GROUP.y");
    generator.line(format!(
        "MAD place, LID.z, {}, LID.y  MAD place, place, {}, LID.x",
        group.get(1).unwrap_or(&1),
        group[0]
    ));
    generator.declare_registers();
    generator.declare_slots();
    if seed % 8 == 4 && generator.exactness.has_every_memory {
        generator.declare_private_slot();
    }
    generator.kernel_body();
    generator.dump_slots();
    generator.dump_registers();
    let value = generator.bits(U32) as u32;
    let picture = (0..5 * PICTURE_WIDTH).map(|_| generator.random.i16(..)).collect();
    let Generator { body, parameters, buffers, .. } = generator;
    let sizes: Vec<_> = group.iter().map(usize::to_string).collect();
    Case {
        text: format!(
            "#[group({})] fn k({}, value: u32, picture: &Image2D<i16>, canvas: &mut Image2D<u16>) {{\n{body}}}",
            sizes.join(", "),
            parameters.join(", ")
        ),
        range,
        buffers,
        value,
        picture,
    }
}
