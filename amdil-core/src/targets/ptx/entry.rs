//! All that stands round a kernel's statements: the header, the parameters, the declarations and the code that receives
//! a launch. This is where PTX for CUDA differs from PTX for OpenCL.

use std::collections::BTreeMap;

use super::versions::{self, OLDEST, STATIC_LDS_BYTES};
use super::{HOPPER, PtxOptions, Writer, lines, pipeline, proxies, registers, special, type_name, words};
use crate::ir::{Input, Lanes, Origin, RegisterId, Slot, SlotId, Space};
use crate::lower::{Argument, Lowered};
use crate::source::Source;
use crate::targets::text::{Text, slot_name, variant_entry};
use crate::types::Scalar;

/// The array that holds every LDS slot, if the launch brings it.
const LAUNCH_LDS: &str = "lds";
/// The most that any slot is aligned to.
const LDS_ALIGNMENT: u64 = 1024;

/// The copy engine reads a map at a multiple of this.
const MAP_ALIGNMENT: usize = 64;

/// Private memory is cleared this many bytes at a time, which is also the widest access to it.
const CLEARED_BYTES: u64 = 16;

const AXES: [char; 3] = ['x', 'y', 'z'];

pub(super) fn write(options: PtxOptions, lowered: &Lowered, source: &Source) -> Text {
    let program = &lowered.program;
    let has_launch_lds = options.launch_lds_bytes(lowered) > 0;
    let declares_much_lds = program.lds_bytes() > STATIC_LDS_BYTES && !has_launch_lds;
    let mut writer = Writer {
        options,
        needed: if declares_much_lds { HOPPER } else { OLDEST },
        has_launch_lds,
        program,
        code: Text::new(program),
        temporaries: Vec::new(),
        labels: 0,
        loops: Vec::new(),
        flag: None,
        negated_sums: super::negated_sums::find(program),
        with_words: words::find(program),
        hazards: proxies::Hazards::of(program),
        has_touched_tiles: false,
        is_in_loop_that_tells: false,
        zero: lowered.zero,
        addresses: Vec::new(),
    };
    writer.code.depth = 1;
    if options.starts_early(program) {
        writer.await_earlier_kernel();
    }
    writer.receive(&lowered.arguments);
    writer.clear_private_memory();
    writer.block(&program.body);
    writer.code.origin = Origin::default();
    writer.code.line("$end:");
    writer.block(&lowered.epilogue);
    writer.code.line("ret;");

    let mut code = Text::new(program);
    writer.header(lowered, &mut code);
    if options.is_for_cuda() {
        code.entry = variant_entry(program);
        lines::mark(&mut writer.code, source, &mut code);
    }
    code.line("");
    writer.signature(&lowered.arguments, &mut code);
    code.line("{");
    code.depth = 1;
    writer.declare(&lowered.arguments, &mut code);
    code.append(writer.code);
    code.depth = 0;
    code.line("}");
    code
}

impl<'p> Writer<'p> {
    /// The address of an LDS slot, as `mov` takes it.
    pub(super) fn lds_address(&self, slot: SlotId) -> String {
        let (owner, within) = (self.program.owner(slot), self.program.slots[slot.0].view.map_or(0, |view| view.offset));
        if !self.has_launch_lds {
            let name = slot_name(self.program, owner);
            return if within == 0 { name } else { format!("{name}+{within}") };
        }
        let offset = self.program.lds_offsets().nth(owner.0).flatten().expect("the slot is in LDS");
        format!("{LAUNCH_LDS}+{}", offset + within)
    }

    /// The assembler may move a load from a read-only buffer past any instruction. So the wait is in a loop, which never
    /// repeats, as no grid is empty.
    fn await_earlier_kernel(&mut self) {
        self.needed = HOPPER;
        let groups = self.computed("mov.u32", Scalar::U32, &["%nctaid.x"]);
        let is_empty = self.computed("setp.eq.u32", Scalar::Bool, &[&groups, "0"]);
        self.code.line("$start:");
        self.code.line("griddepcontrol.wait;");
        self.code.line(format!("@{is_empty} bra.uni $start;"));
    }

    /// Takes the address of each private array, and fills it with zeros.
    fn clear_private_memory(&mut self) {
        for (id, slot) in self.program.slots.iter().enumerate() {
            let Some((bytes, _)) = slot.private_layout() else { continue };
            let name = slot_name(self.program, SlotId(id));
            self.code.line(format!("mov.u64 %{name}, {name};"));
            for at in (0..bytes).step_by(CLEARED_BYTES as usize) {
                self.code.line(format!("st.local.v4.u32 [%{name}+{at}], {{0, 0, 0, 0}};"));
            }
        }
    }

    fn tables(&self) -> impl Iterator<Item = (String, &'p Slot)> + use<'p> {
        let program = self.program;
        let tables = program.slots.iter().enumerate().filter(|(_, slot)| matches!(slot.space, Space::Table(_)));
        tables.map(|(id, slot)| (slot_name(program, SlotId(id)), slot))
    }

    fn header(&self, lowered: &Lowered, code: &mut Text) {
        let (version, earliest) = versions::header(self.options, self.needed, lowered.argument_bytes());
        code.line(format!(".version {version}"));
        let suffix = if (earliest, self.options.architecture()) == (HOPPER, HOPPER) { "a" } else { "" };
        // OpenCL keeps a sampler apart from its image. Under CUDA it is part of the texture.
        let has_images = self.program.slots.iter().any(|slot| matches!(slot.space, Space::Image(_)));
        let has_sampler = has_images && !self.options.is_for_cuda();
        code.line(format!(".target sm_{earliest}{suffix}{}", if has_sampler { ", texmode_independent" } else { "" }));
        code.line(".address_size 64");
        if has_sampler {
            let edges: String = (0..3).map(|axis| format!("addr_mode_{axis} = clamp_to_edge, ")).collect();
            code.line(format!(
                ".global .samplerref {} = {{ {edges}filter_mode = nearest, force_unnormalized_coords = 1 }};",
                special::SAMPLER
            ));
        }
        if self.has_launch_lds {
            code.line(format!(".extern .shared .align {LDS_ALIGNMENT} .b8 {LAUNCH_LDS}[];"));
        }
        // Constant memory would serve the work-items of a wave one at a time wherever their indexes differ.
        for (name, table) in self.tables() {
            let bits = table.element.scalar.bits();
            code.line(format!(".global .align 16 .b{bits} {name}[{}] = {{", table.contents.len()));
            let lines =
                table.contents.chunks(8).map(|line| line.iter().map(|bits| format!("{bits:#x}")).collect::<Vec<_>>());
            let last = lines.len() - 1;
            for (number, line) in lines.enumerate() {
                code.line(format!("    {}{}", line.join(", "), if number < last { "," } else { "" }));
            }
            code.line("};");
        }
    }

    fn signature(&self, arguments: &[Argument], code: &mut Text) {
        let linkage = if self.options.is_for_cuda() { ".visible " } else { "" };
        code.line(format!("{linkage}.entry {}(", code.entry));
        for (position, &argument) in arguments.iter().enumerate() {
            let comma = if position + 1 < arguments.len() { "," } else { "" };
            code.line(format!("    .param {}{comma}", self.parameter(position, argument)));
        }
        let [x, y, z] = self.program.group;
        code.line(format!(") .reqntid {x}, {y}, {z}"));
        if let Some(count) = registers::cap(self.program) {
            code.line(format!(".maxnreg {count}"));
        }
    }

    fn parameter(&self, position: usize, argument: Argument) -> String {
        let is_for_cuda = self.options.is_for_cuda();
        match argument {
            Argument::Buffer(slot, _) | Argument::FaultRecord(slot) | Argument::Log(slot) | Argument::Zeroed(slot) => {
                format!(".u64 .ptr .global .align {} p{position}", self.program.slots[slot.0].element.bytes())
            }
            Argument::Map(..) => format!(".align {MAP_ALIGNMENT} .b8 p{position}[{}]", argument.bytes()),
            Argument::Image(_) if is_for_cuda => format!(".u64 p{position}"),
            Argument::Image(slot) => {
                let kind = if self.program.slots[slot.0].is_read_only() { ".texref" } else { ".surfref" };
                format!("{kind} {}", slot_name(self.program, slot))
            }
            Argument::Value(lanes, _) if lanes.picks.len() == 1 => format!(".{} p{position}", type_name(lanes.scalar)),
            Argument::Value(..) => {
                let bytes = argument.bytes();
                let alignment = if is_for_cuda { bytes.min(Argument::MOST_ALIGNMENT) } else { bytes };
                format!(".align {alignment} .b8 p{position}[{bytes}]")
            }
        }
    }

    fn declare(&self, arguments: &[Argument], code: &mut Text) {
        for (id, slot) in self.program.slots.iter().enumerate() {
            let name = slot_name(self.program, SlotId(id));
            match slot.lds_layout() {
                Some(_) if self.has_launch_lds => {}
                Some((bytes, align)) => code.line(format!(".shared .align {align} .b8 {name}[{bytes}];")),
                None if slot.view.is_some() => {}
                None => code.line(format!(".reg .u64 %{name};")),
            }
            if let Some((bytes, _)) = slot.private_layout() {
                let bytes = bytes.next_multiple_of(CLEARED_BYTES);
                code.line(format!(".local .align {CLEARED_BYTES} .b8 {name}[{bytes}];"));
            }
        }
        let mut by_type: BTreeMap<Scalar, Vec<String>> = BTreeMap::new();
        for lanes in (0..self.program.registers.len()).map(|id| self.program.whole(RegisterId(id))) {
            by_type.entry(lanes.scalar).or_default().extend(self.registers(lanes));
        }
        for &register in &self.with_words {
            by_type.entry(Scalar::U32).or_default().extend(self.words(self.program.whole(register)));
        }
        for argument in arguments {
            if let Argument::Map(view, rows) = *argument {
                by_type.entry(Scalar::U64).or_default().push(pipeline::map_register(self.program, view, rows));
            }
        }
        for (number, &scalar) in self.temporaries.iter().enumerate() {
            by_type.entry(scalar).or_default().push(format!("%t{number}"));
        }
        for (scalar, names) in by_type {
            // `mma` takes a pair of `f16`s only in a register of no type.
            let ty = if scalar == Scalar::U32 { "b32".into() } else { type_name(scalar) };
            for names in names.chunks(8) {
                code.line(format!(".reg .{ty} {};", names.join(", ")));
            }
        }
    }

    fn receive(&mut self, arguments: &[Argument]) {
        for (position, &argument) in arguments.iter().enumerate() {
            self.load_parameter(position, argument);
        }
        for argument in arguments {
            if let Argument::Buffer(slot, start) = *argument {
                let base = format!("%{}", slot_name(self.program, slot));
                let size = self.program.slots[slot.0].element.bytes();
                self.emit("mad.lo.u64", &[&base, &self.register(start, 0), &size.to_string(), &base]);
            }
        }
        for (name, _) in self.tables() {
            self.emit("mov.u64", &[&format!("%{name}"), &name]);
        }
        self.receive_place(self.input(Input::Lid), "%tid");
        self.receive_place(self.input(Input::Group), "%ctaid");
        if !self.options.is_for_cuda() {
            self.add_part_of_launch();
        }
    }

    fn load_parameter(&mut self, position: usize, argument: Argument) {
        match argument {
            Argument::Image(_) if !self.options.is_for_cuda() => {}
            Argument::Buffer(slot, _)
            | Argument::FaultRecord(slot)
            | Argument::Log(slot)
            | Argument::Zeroed(slot)
            | Argument::Image(slot) => {
                let register = format!("%{}", slot_name(self.program, slot));
                self.emit("ld.param.u64", &[&register, &format!("[p{position}]")]);
            }
            Argument::Map(view, rows) => {
                let address = self.computed("mov.b64", Scalar::U64, &[&format!("p{position}")]);
                self.emit("cvta.param.u64", &[&pipeline::map_register(self.program, view, rows), &address]);
            }
            Argument::Value(lanes, _) => {
                for (lane, register) in self.registers(lanes).iter().enumerate() {
                    let address = format!("[p{position}+{}]", lane * lanes.scalar.bytes());
                    self.emit(&format!("ld.param.{}", type_name(lanes.scalar)), &[register, &address]);
                }
            }
        }
    }

    pub(super) fn input(&self, wanted: Input) -> Lanes {
        let found = self.program.inputs().find(|&(_, input)| input == wanted);
        found.expect("lowering provides it to every kernel").0
    }

    fn receive_place(&mut self, place: Lanes, special_register: &str) {
        for (axis, letter) in AXES.into_iter().enumerate() {
            let is_used = axis < self.program.dimensions;
            let source = if is_used { format!("{special_register}.{letter}") } else { "0".into() };
            self.emit("mov.u32", &[&self.register(place, axis), &source]);
        }
    }

    /// The OpenCL driver splits a large launch, and says in `%envreg` at which group each part begins.
    ///
    /// Those registers mean something else under CUDA, where an exported kernel may be loaded. So they count only if
    /// the grid is too small to be the whole range.
    fn add_part_of_launch(&mut self) {
        let group = self.input(Input::Group);
        let range = self.input(Input::Range);
        for (axis, letter) in AXES.into_iter().enumerate().take(self.program.dimensions) {
            let size = self.program.group[axis].to_string();
            let groups = self.computed("mov.u32", Scalar::U32, &[&format!("%nctaid.{letter}")]);
            let covered = self.computed("mul.wide.u32", Scalar::U64, &[&groups, &size]);
            let wanted = self.computed("cvt.u64.u32", Scalar::U64, &[&self.register(range, axis)]);
            let is_part = self.computed("setp.lt.u64", Scalar::Bool, &[&covered, &wanted]);
            let first = self.computed("mov.b32", Scalar::U32, &[&format!("%envreg{axis}")]);
            let register = self.register(group, axis);
            self.emit(&format!("@{is_part} add.u32"), &[&register, &register, &first]);
        }
    }
}
