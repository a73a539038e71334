//! `amdil export`: a kernel for a host that is not written in Rust.

use std::path::PathBuf;

use amdil_core::ir::{Input, Program, SlotId};
use amdil_core::lower::{Argument, LOG_WORDS, RECORD_WORDS};
use amdil_core::types::{Scalar, Type};
use amdil_runtime::Target;
use serde_json::{Value, json};

use crate::Outcome;
use crate::kernels::Kernels;
use crate::output::Output;
use crate::targets::Choice;

/// It goes up if a host written for the last would misread a layout.
const FORMAT: u32 = 1;

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    kernels: Kernels,
    #[command(flatten)]
    target: Choice,
    /// The layout to write, such as `saxpy.json`. The code goes beside it, as in `saxpy.amdil.cl`.
    #[arg(short, long)]
    output: PathBuf,
}

fn typed(role: &str, parameter: Option<&str>, ty: Type) -> Value {
    json!({ "role": role, "parameter": parameter, "type": ty.scalar.name(), "lanes": ty.lanes })
}

fn describe(program: &Program, argument: Argument) -> Outcome<Value> {
    let zeros = |role: &str, bytes: usize| json!({ "role": role, "bytes": bytes.next_multiple_of(4) });
    let name = |slot: SlotId| Some(program.slots[slot.0].name.as_str());
    Ok(match argument {
        Argument::Buffer(slot, _) => {
            let slot_type = &program.slots[slot.0];
            let role = if slot_type.is_read_only() { "input" } else { "output" };
            // A struct is its bytes, so that a host finds the length as it does for a vector.
            let is_struct = slot_type.stride != slot_type.element.bytes() as u64;
            let bytes = Type::new(Scalar::U8, slot_type.stride as usize);
            typed(role, name(slot), if is_struct { bytes } else { slot_type.element })
        }
        Argument::Image(slot) => {
            let image = &program.slots[slot.0];
            typed(if image.is_read_only() { "input_image" } else { "output_image" }, name(slot), image.element)
        }
        Argument::Map(..) | Argument::Value(_, Input::Extent(_) | Input::Strides(_)) => {
            return Err("a kernel that takes a `TileView` cannot be exported, since only amdil checks a view".into());
        }
        Argument::FaultRecord(_) => zeros("fault", 4 * RECORD_WORDS),
        Argument::Log(_) => zeros("zeros", 4 * LOG_WORDS),
        Argument::Zeroed(slot) => {
            let slot = &program.slots[slot.0];
            zeros("zeros", (slot.fixed_len().unwrap_or(0) * slot.stride) as usize)
        }
        Argument::Value(lanes, Input::Value(position)) => {
            typed("value", Some(&program.parameters[position].name), lanes.ty())
        }
        Argument::Value(lanes, Input::Start(slot)) => typed("start", name(slot), lanes.ty()),
        Argument::Value(lanes, Input::Len64(slot)) => typed("length", name(slot), lanes.ty()),
        Argument::Value(lanes, Input::Size(slot)) => typed("size", name(slot), lanes.ty()),
        Argument::Value(lanes, Input::Range) => typed("range", None, lanes.ty()),
        Argument::Value(lanes, Input::FirstGroup) => typed("first_group", None, lanes.ty()),
        Argument::Value(lanes, Input::KernelId) => typed("one", None, lanes.ty()),
        Argument::Value(_, Input::Bytes(..)) => {
            return Err(
                "a kernel that takes a struct by value cannot be exported; pass its fields, or a buffer of one".into(),
            );
        }
        Argument::Value(..) => return Err("a kernel that is `#[resident]` cannot be exported".into()),
    })
}

impl Export {
    pub fn execute(self) -> Outcome<Output> {
        let (kernel, target) = (self.kernels.one()?, self.target.target()?);
        let ((lowered, code), mut bytes) = (kernel.generate(target)?, kernel.binary(target)?);
        let extension = match target {
            Target::OpenClC | Target::PoclC | Target::IntelCpuC | Target::SubGroupC | Target::IntelCpuSubGroupC => "cl",
            Target::Ptx | Target::PtxWith(_) => {
                // NVIDIA's driver reads it as a C string.
                bytes.push(0);
                "ptx"
            }
            Target::Spirv(_) => "spv",
            _ => "bin",
        };
        // A user who comes from OpenCL C may well have a `saxpy.cl` of their own.
        let beside = self.output.with_extension(format!("amdil.{extension}"));
        let machine = match target {
            Target::AmdIl(chip) | Target::Vliw(chip) => Some(chip.to_string()),
            _ => target.ptx_options().map(|options| format!("sm_{}", options.architecture())),
        };
        let arguments = lowered.arguments.iter().map(|&argument| describe(&lowered.program, argument));
        let mut layout = json!({
            "format": FORMAT,
            "kernel": kernel.variant_name(),
            "target": target.name(),
            "machine": machine,
            "is_unsafe": kernel.program().is_unsafe,
            "code": beside.file_name().map(|name| name.to_string_lossy()),
            "is_source": extension == "cl",
            "entry": code.entry(),
            "group": kernel.group(),
            "whole_groups": kernel.program().needs_whole_groups(),
            "arguments": arguments.collect::<Outcome<Vec<_>>>()?,
        });
        if let Some(options) = target.ptx_options().filter(|options| options.is_for_cuda()) {
            layout["shared_bytes"] = options.launch_lds_bytes(&lowered).into();
        }
        if let Target::Spirv(options) = target {
            let (offsets, bytes) = lowered.argument_offsets();
            for (number, offset) in offsets.into_iter().enumerate() {
                layout["arguments"][number]["offset"] = offset.into();
            }
            layout["argument_bytes"] = bytes.into();
            layout["is_pushed"] = amdil_spirv::arguments_are_pushed(options, &lowered).into();
        }
        let mut output = Output::default();
        output.add_bytes(&beside, bytes);
        output.add_bytes(&self.output, format!("{layout:#}\n").into());
        Ok(output)
    }
}
