//! `amdil inspect` and `amdil disasm`.

use std::fmt::Write;

use amdil_catalyst::image::{self, Encoding};
use amdil_catalyst::{Binary, Entry};

use crate::Outcome;

pub fn describe(binary: &Binary) -> Outcome<String> {
    let (mut out, chip) = (String::new(), binary.chip());
    let family = format!("{:?}", chip.family()).to_uppercase();
    writeln!(out, "chip: {} ({family}), {}-bit pointers", chip.name(), if chip.is_64_bit() { 64 } else { 32 })?;
    binary
        .comment()
        .iter()
        .try_for_each(|comment| writeln!(out, "made by: {}", comment.trim_start_matches("@(#) ")))?;
    let sections: Vec<_> = binary.sections().map(|(name, bytes)| format!("{name} ({bytes} bytes)")).collect();
    writeln!(out, "sections: {}", sections.join(", "))?;
    binary.kernels()?.iter().try_for_each(|kernel| describe_kernel(&mut out, kernel))?;
    // Names come from the file, and must not steer the terminal.
    Ok(out.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}"))
}

pub fn disassemble(binary: &Binary, name: Option<&str>) -> Outcome<String> {
    let (mut out, kernels) =
        (String::new(), if name.is_some() { vec![binary.kernel(name)?] } else { binary.kernels()? });
    for kernel in kernels {
        let executable = kernel.executable()?;
        writeln!(out, "; {}", kernel.metadata.name.escape_default())?;
        executable.check().err().iter().try_for_each(|problem| writeln!(out, "; it breaks a rule: {problem}"))?;
        writeln!(out, "{}", executable.listing(|_| None))?;
    }
    Ok(out)
}

fn describe_kernel(out: &mut String, kernel: &Entry) -> Outcome<()> {
    let (metadata, encodings) = (&kernel.metadata, kernel.encodings()?);
    writeln!(out, "\nkernel {}", metadata.name)?;
    writeln!(out, "  group: {}", metadata.group.map_or("any".into(), |[x, y, z]| format!("{x} x {y} x {z}")))?;
    writeln!(out, "  LDS: {} bytes", metadata.lds_bytes)?;
    let il = match (kernel.text, encodings.iter().any(Encoding::is_il)) {
        (Some(text), _) if kernel.image.is_some() => {
            format!("{} bytes of text; the driver runs the image instead", text.len())
        }
        (Some(text), _) => format!("{} bytes of text, which the driver compiles", text.len()),
        (None, true) => "tokens in the image".into(),
        (None, false) => "none".into(),
    };
    writeln!(out, "  IL: {il}\n  arguments:")?;
    for argument in &metadata.arguments {
        let place = argument.pointer().filter(|pointer| pointer.space != "hl").map_or(String::new(), |pointer| {
            format!(", id {}{}", pointer.id, if pointer.is_read_only() { ", read-only" } else { "" })
        });
        writeln!(out, "    cb1[{}] {}: {}{place}", argument.offset / 16, argument.name, argument.description())?;
    }
    encodings.iter().try_for_each(|encoding| describe_encoding(out, encoding))
}

fn describe_encoding(out: &mut String, encoding: &Encoding) -> Outcome<()> {
    let what = if encoding.is_il() { "IL tokens" } else { "machine code" };
    let machines: Vec<_> = encoding.machines.iter().map(u32::to_string).collect();
    writeln!(out, "  image: {} bytes of {what} for CAL machine {}", encoding.code.len(), machines.join(" or "))?;
    for note in encoding.notes.iter().filter(|note| !note.words.is_empty() && !note.is_program_info()) {
        writeln!(
            out,
            "    {}: {}",
            note.name().map_or(format!("note {}", note.kind), String::from),
            note.description()
        )?;
    }
    let mut unset = 0;
    for [key, value] in encoding.program_info() {
        match image::key_name(key) {
            Some(name) => writeln!(out, "    {name}: {value} ({value:#x})")?,
            None if value != 0 => writeln!(out, "    key {key:#x}: {value} ({value:#x})")?,
            None => unset += 1,
        }
    }
    if unset > 0 {
        writeln!(out, "    {unset} keys of unknown meaning are 0")?;
    }
    Ok(())
}
