//! What both of AMD's targets owe to its OpenCL driver and its chips.

use amdil_core::check::Checked;
use amdil_core::diagnostic::Diagnostic;
use amdil_core::ir::{self, Access, Action, Operand, Order, Program, Slot, SlotId, Space};
use amdil_core::lower::{Argument, Lowered};
use amdil_core::table::Op;
use amdil_core::types::{Scalar, Type};

use crate::metadata::{self, Kind, Metadata, Pointer, ROW};
use crate::{Chip, Family};

/// The number of the kernel's IL function.
pub const KERNEL_FUNCTION: u32 = 1024;
/// The row of `cb0` that says at which group this part of a split launch begins.
pub const FIRST_GROUP_ROW: u32 = 7;

/// `name` in the characters that every field of the metadata takes.
fn plain(name: &str) -> String {
    let spell =
        |c: char| if c.is_ascii_alphanumeric() || "_.".contains(c) { c.into() } else { format!("_u{:04X}", c as u32) };
    let mut plain: String = name.trim_start_matches("r#").chars().map(spell).collect();
    plain.truncate(200);
    plain
}

/// The type as OpenCL C spells it, which `clGetKernelArgInfo` reports.
fn c_type(ty: Type) -> String {
    let scalar = match metadata::type_name(ty.scalar) {
        name @ ("half" | "float" | "double") => name.into(),
        _ => {
            let name = ["char", "short", "int", "long"][ty.scalar.bytes().ilog2() as usize];
            format!("{}{name}", if ty.scalar.is_signed() { "" } else { "u" })
        }
    };
    if ty.lanes == 1 { scalar } else { format!("{scalar}{}", ty.lanes) }
}

/// Gives each argument its rows of `cb1`. `uav` says which UAV a buffer is in.
pub fn describe(lowered: &Lowered, chip: Chip, uav: impl Fn(SlotId) -> u32) -> Metadata {
    let program = &lowered.program;
    let (version, records) = match chip.family() == Family::Gcn {
        true => {
            (111, &["memory:uavprivate:0", "memory:hwregion:0", "uavid:11", "printfid:9", "cbid:10", "privateid:8"][..])
        }
        false => (104, &["memory:hwprivate:0", "memory:hwregion:0", "uavid:11", "privateid:1"][..]),
    };
    let mut metadata = Metadata {
        name: plain(&program.name),
        version: [3, 1, version],
        device: chip.name().into(),
        function: KERNEL_FUNCTION,
        lds_bytes: program.lds_bytes().next_multiple_of(4) as u32,
        group: Some(program.group),
        is_64_bit: chip.is_64_bit(),
        arguments: Vec::new(),
        calls: Vec::new(),
        others: records.iter().map(|&record| record.into()).collect(),
    };
    for (position, &argument) in lowered.arguments.iter().enumerate() {
        let (name, ty, kind) = match argument {
            Argument::Buffer(id, _)
            | Argument::FaultRecord(id)
            | Argument::Log(id)
            | Argument::Zeroed(id)
            | Argument::Image(id) => {
                let slot = &program.slots[id.0];
                let traits = [if slot.is_read_only() { "RO" } else { "RW" }, "0", "0"].map(String::from).into();
                let pointer = Pointer { space: "uav".into(), id: uav(id), align: slot.element.bytes() as u32, traits };
                (&slot.name, slot.element, Kind::Pointer(pointer))
            }
            Argument::Map(..) => unreachable!("views are refused"),
            Argument::Value(lanes, _) => {
                (&program.registers[lanes.register.0].name, lanes.ty(), Kind::Value(lanes.picks.len() as u32))
            }
        };
        let star = if matches!(kind, Kind::Pointer(_)) { "*" } else { "" };
        metadata.others.push(format!("reflection:{position}:{}{star}", c_type(ty)));
        let is_ours = position >= program.parameters.len() && !name.contains('.');
        let name = plain(&format!("{}{name}", if is_ours { "amdil." } else { "" }));
        let (ty, offset) = (metadata::type_name(ty.scalar).into(), ROW * metadata.rows());
        metadata.arguments.push(metadata::Argument { name, ty, offset, kind });
    }
    metadata
}

/// Fails if `program` has a kind of memory or of number that neither target can write.
fn refuse_additions(program: &Program) -> Result<(), String> {
    let is_quarter = |operand: &Operand| operand.ty().scalar.is_quarter();
    let mut types =
        program.registers.iter().map(|register| register.ty).chain(program.slots.iter().map(|slot| slot.element));
    let has_quarters = types.any(|ty| ty.scalar.is_quarter())
        || program.any(|action| matches!(action, Action::Compute { sources, .. } if sources.iter().any(is_quarter)));
    let any_slot = |test: fn(&Slot) -> bool| program.slots.iter().any(test);
    let holds_structs =
        |slot: &Slot| slot.tile().is_none() && (slot.view.is_some() || slot.stride != slot.element.bytes() as u64);
    let additions = [
        (any_slot(|slot| slot.is_punned), "LDS that is `IN` other LDS"),
        (any_slot(holds_structs), "structs in memory"),
        (any_slot(Slot::is_tile_view), "a `TileView`"),
        (any_slot(|slot| matches!(slot.space, Space::Table(_))), "a `LOAD` from a table"),
        (any_slot(Slot::is_private), "`PRIVATE` memory"),
        (has_quarters, "8-bit floats"),
    ];
    match additions.into_iter().find(|&(is_used, _)| is_used) {
        Some((_, what)) => Err(format!("it uses {what}, which amdil does not write for AMD's Catalyst driver")),
        None => Ok(()),
    }
}

/// Fails at the first instruction that `chip` has no hardware for.
pub fn refuse_instructions(kernel: &Checked, chip: Chip) -> Result<(), String> {
    refuse_additions(kernel.program())?;
    let is_double = |operand: &Operand| operand.ty().scalar == Scalar::F64;
    let slots = &kernel.program().slots;
    let is_ordered_and_wide =
        |access: &Access| access.order != Order::Plain && slots[access.slot.0].element.bytes() == 8;
    let lack = |action: &Action| match action {
        Action::Atomic { values, .. } if values[0].ty().bytes() == 8 && !chip.has_64_bit_atomics() => {
            Some("64-bit atomics")
        }
        _ if action.accesses().any(is_ordered_and_wide) && !chip.has_64_bit_atomics() => Some("64-bit atomics"),
        _ if chip.has_doubles() => None,
        Action::Compute { op: Op::Fma, dest, .. } if dest.scalar == Scalar::F32 || dest.scalar.is_half() => {
            Some("fused multiply-add")
        }
        Action::Compute { sources, .. } if sources.iter().any(is_double) => Some("`f64`"),
        Action::Store { value, .. } if is_double(value) => Some("`f64`"),
        _ if action.defs().iter().any(|dest| dest.scalar == Scalar::F64) => Some("`f64`"),
        _ => None,
    };
    let mut first = None;
    ir::walk_plain(&kernel.program().body, &mut |statement| {
        first = first.or(lack(&statement.action).zip(Some(statement.origin)))
    });
    let Some((what, origin)) = first else { return Ok(()) };
    let message = format!("`{}` cannot run on {chip}, which has no {what}", kernel.source().spelling(origin.span));
    Err(Diagnostic::new(origin.span, message).within(origin.call).render(kernel.source()))
}

/// Fails unless `chip` has room for the group and its LDS, and for `others`: what is needed, what it has, and of what.
pub fn require_room(program: &Program, chip: Chip, others: &[(u64, u64, &str)]) -> Result<(), String> {
    let amounts = [
        (program.group_size().into(), Chip::GROUP_SIZE.into(), "work-items in a group"),
        (program.lds_bytes(), Chip::LDS_BYTES, "bytes of LDS"),
    ];
    match amounts.iter().chain(others).find(|(needed, available, _)| needed > available) {
        Some((needed, available, what)) => Err(format!("it needs {needed} {what}, and {chip} has {available}")),
        None => Ok(()),
    }
}
