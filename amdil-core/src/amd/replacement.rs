//! Fits new IL to a kernel of an existing binary.
//!
//! AMD's loader checks almost nothing, and some mistakes leave a kernel that builds and then does nothing. So all
//! that it relies on is checked here, for any IL, whether or not amdil could run it.

use super::declarations::{Declarations, numbers_after};
use super::metadata::{Argument, Kind, Metadata, function_name};
use super::text::{self, Instruction, Program, Routine, Text};
use super::{Chip, Family};
use crate::diagnostic::Diagnostic;

/// The IL and the metadata to put in a binary for `chip`, in place of the kernel that `old` describes.
pub fn fit(file: &str, il: &str, old: &Metadata, chip: Chip) -> Result<(String, Metadata), String> {
    let text = Text::parse(file, il)?;
    let [program] = &text.programs[..] else {
        return Err(format!("{file} holds several programs, and a kernel has one"));
    };
    let mut metadata = match &program.kernels[..] {
        [] => old.clone(),
        own => own
            .iter()
            .find(|own| own.name == old.name)
            .cloned()
            .ok_or_else(|| format!("{file} describes the kernel `{}`, not `{}`", own[0].name, old.name))?,
    };
    require_same_interface(&metadata, old, chip)
        .map_err(|problem| format!("{file} does not fit `{}`: {problem}", old.name))?;
    metadata.device = old.device.clone();
    follow_il(program, &mut metadata, chip).map_err(|error| error.render(&text.source))?;
    Ok((text::lines(il.trim_end()).map(loadable_line).collect(), metadata))
}

/// What the host must pass. Older compilers call every integer signed.
fn passed(argument: &Argument) -> String {
    let is_integer = argument.scalar().is_some_and(|scalar| scalar.is_integer());
    let ty = if is_integer { argument.ty.replace('u', "i") } else { argument.ty.clone() };
    Argument { ty, ..argument.clone() }.description()
}

fn require_same_interface(new: &Metadata, old: &Metadata, chip: Chip) -> Result<(), String> {
    if let Ok(own) = new.device.parse::<Chip>()
        && (own.family() == Family::Gcn) != (chip.family() == Family::Gcn)
    {
        return Err(format!("it is for {own}, whose UAVs are not those of {chip}"));
    }
    if new.is_64_bit != old.is_64_bit {
        return Err(format!("the binary's pointers have {} bits", if old.is_64_bit { 64 } else { 32 }));
    }
    if let Some((new, old)) = new.arguments.iter().zip(&old.arguments).find(|(new, old)| passed(new) != passed(old)) {
        let (found, wanted) = (new.description(), old.description());
        return Err(format!("its argument `{}` is {found}, where the binary's `{}` is {wanted}", new.name, old.name));
    }
    match (new.arguments.len(), old.arguments.len()) {
        (found, wanted) if found != wanted => {
            Err(format!("it has {found} arguments, and the binary's kernel has {wanted}"))
        }
        _ => Ok(()),
    }
}

/// Checks the instructions against `metadata`, and brings that up to date with the declarations.
fn follow_il(program: &Program, metadata: &mut Metadata, chip: Chip) -> Result<(), Diagnostic> {
    let fail = |message: String| Err(Diagnostic::new(program.main.span, message));
    if !program.functions.is_empty() && program.entries().next().is_none() {
        return fail("the main program must `call` the kernel's function, since the loader does not".into());
    }
    let routines = program.reachable(None)?;
    let instructions = || routines.iter().flat_map(|routine| &routine.body);
    instructions().try_for_each(|instruction| check_instruction(instruction, metadata, chip))?;
    if chip.family() != Family::Gcn && !instructions().any(|it| it.mnemonic == "dcl_arena_uav_id") {
        return fail(format!(
            "without `dcl_arena_uav_id(8)`, a driver may build this for {chip} and then run none of it"
        ));
    }
    let declarations = Declarations::of(&routines)?;
    metadata.group = declarations.group.or(metadata.group);
    if !metadata.arguments.iter().filter_map(Argument::pointer).any(|pointer| pointer.space == "hl") {
        metadata.lds_bytes = declarations.lds_bytes;
    }
    let is_named = |routine: &&Routine| !routine.name.is_empty();
    if let Some(routine) = program.functions.values().filter(is_named).find(|it| it.name != it.closing_name) {
        return Err(Diagnostic::new(routine.span, format!("the loader looks for `endfunc ; {}`", routine.name)));
    }
    let needs_a_name =
        metadata.lds_bytes > 0 || metadata.is_64_bit || program.functions.values().any(|it| is_named(&it));
    match program.function_of(&metadata.name) {
        Some(function) => metadata.function = function,
        None if needs_a_name => {
            return fail(format!(
                "the loader finds the kernel by the line `func n ; {}`",
                function_name(&metadata.name)
            ));
        }
        None => {}
    }
    let is_called = |routine: &Routine| routines.iter().any(|other| other.span == routine.span);
    let called =
        program.functions.iter().filter(|(number, it)| **number != metadata.function && is_named(it) && is_called(it));
    let macros = metadata.calls.iter().filter(|number| program.macros.contains_key(number));
    metadata.calls = called.map(|(number, _)| number).chain(macros).copied().collect();
    Ok(())
}

fn check_instruction(instruction: &Instruction, metadata: &Metadata, chip: Chip) -> Result<(), Diagnostic> {
    let fail = |message: String| Err(Diagnostic::new(instruction.span, message));
    let name = |operand: &String| operand.split_inclusive(']').next().and_then(|name| numbers_after("cb", name));
    let mut rows = instruction.operands.iter().filter(|_| instruction.mnemonic != "dcl_cb").filter_map(name);
    if let Some((_, row)) = rows.find(|&(buffer, row)| buffer == 1 && row >= metadata.rows()) {
        return fail(format!("`{}` has no argument in row {row} of `cb1`", metadata.name));
    }
    if !instruction.mnemonic.starts_with("uav_") {
        return Ok(());
    }
    let id = instruction.numbered("id")?;
    let mut pointers =
        metadata.arguments.iter().filter_map(Argument::pointer).filter(|it| it.space != "hl" && it.id == id).peekable();
    let is_image = |it: &Argument| matches!(&it.kind, Kind::Other(_, fields) if *fields == format!("WO:{id}"));
    let is_bound_anyway =
        ["uavid", "printfid", "cbid", "privateid"].iter().any(|record| metadata.number(record) == Some(id))
            || metadata.arguments.iter().any(is_image)
            || (id == 8 && chip.family() != Family::Gcn);
    match pointers.peek().copied() {
        None if is_bound_anyway => Ok(()),
        None => fail(format!("the metadata of `{}` binds nothing to UAV {id}", metadata.name)),
        Some(_) if !instruction.mnemonic.contains("load") && pointers.all(|pointer| pointer.is_read_only()) => {
            fail(format!("this writes UAV {id}, which the metadata of `{}` calls read-only", metadata.name))
        }
        Some(_) => Ok(()),
    }
}

/// The loader searches the text for `func ` and `mdef(`: in lower case, with that one space, and in comments too.
fn loadable_line(line: &str) -> String {
    let line = line.replace('\t', " ");
    let (code, comment) = text::split_comment(&line);
    let (mnemonic, operands) = code.split_once(' ').unwrap_or((code, ""));
    let mnemonic = mnemonic.to_ascii_lowercase();
    let is_mistakable = ["func ", "mdef("].iter().any(|sought| comment.contains(sought));
    let comment = match comment.split([' ', ';']).next() {
        Some(name) if mnemonic.ends_with("func") => name,
        _ if is_mistakable => "",
        _ => comment,
    };
    let code = format!("{mnemonic} {}", operands.trim_start());
    match (code.trim(), comment) {
        (code, "") => format!("{code}\n"),
        ("", comment) => format!(";{comment}\n"),
        (code, comment) => format!("{code} ; {comment}\n"),
    }
}
