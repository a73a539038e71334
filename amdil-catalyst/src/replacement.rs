//! Fits new IL to a kernel of an existing binary.
//!
//! AMD's loader checks almost nothing, and some mistakes leave a kernel that builds and then does nothing. So all
//! that it relies on is checked here, for any IL, whether or not amdil could run it.

use std::collections::{HashMap, HashSet};

use amdil_core::diagnostic::Diagnostic;

use super::declarations::{self, Declarations, number_after, numbers_after};
use super::metadata::{Argument, Kind, Metadata, function_name, kernel_name};
use super::text::{self, Instruction, Program, Routine, Text};
use super::{Chip, Family};

/// The IL and the metadata to put in a binary for `chip`, in place of the kernel that `old` describes.
pub fn fit(file: &str, il: &str, old: &Metadata, chip: Chip) -> Result<(String, Metadata), String> {
    let text = Text::parse(file, il)?;
    let [program] = &text.programs[..] else {
        return Err(format!("{file} holds several programs, and a kernel has one"));
    };
    if program.is_pixel_shader {
        return Err(format!("{file} is a pixel shader, and an OpenCL kernel starts with `il_cs_2_0`"));
    }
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
    metadata = merged(metadata, old);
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

/// The binary's records, but for what the IL's own say of where its arguments are and what it uses.
fn merged(mut own: Metadata, old: &Metadata) -> Metadata {
    for (argument, old) in own.arguments.iter_mut().zip(&old.arguments) {
        // The version says how many fields the loader reads, whether or not they are there.
        if let (Kind::Pointer(pointer), Some(old)) = (&mut argument.kind, old.pointer()) {
            pointer.traits =
                old.traits.iter().enumerate().map(|(at, old)| pointer.traits.get(at).unwrap_or(old).clone()).collect();
        }
    }
    let key = |record: &str| record.rsplit_once(':').map_or(record, |(key, _)| key).to_owned();
    let is_about_an_argument = |record: &String| record.starts_with("reflection:") || record.starts_with("constarg:");
    let is_written = |at: &str| {
        at.parse().ok().and_then(|at: usize| own.arguments.get(at)?.pointer()).is_some_and(|it| !it.is_read_only())
    };
    let is_outdated = |record: &&String| match record.strip_prefix("constarg:") {
        Some(rest) => is_written(&key(rest)) && own.others != old.others,
        None => !is_about_an_argument(record) && own.others.iter().any(|new| key(new) == key(record)),
    };
    let kept: Vec<_> = old.others.iter().filter(|record| !is_outdated(record)).cloned().collect();
    own.others.retain(|record| !is_about_an_argument(record));
    own.others.extend(kept);
    Metadata { version: old.version, device: old.device.clone(), ..own }
}

/// Checks the instructions against `metadata`, and brings that up to date with the declarations.
fn follow_il(program: &Program, metadata: &mut Metadata, chip: Chip) -> Result<(), Diagnostic> {
    let fail = |message: String| Err(Diagnostic::new(program.main.span, message));
    let routines = program.reachable(None)?;
    let is_called = |routine: &Routine| routines.iter().any(|other| other.span == routine.span);
    let kernel = program.function_of(&metadata.name);
    if kernel.map_or(!program.functions.is_empty() && program.entries().next().is_none(), |it| {
        !is_called(&program.functions[&it])
    }) {
        return fail("the main program must `call` the kernel's function, since the loader does not".into());
    }
    let (declarations, literals) =
        (Declarations::of(&routines)?, routines.iter().map(|it| declarations::literals([*it].into_iter())));
    let literals: HashSet<_> =
        literals.collect::<Result<Vec<_>, _>>()?.into_iter().flat_map(|it| it.into_keys()).collect();
    routines.iter().try_for_each(|routine| check_nesting(routine))?;
    check_calls(program, &routines)?;
    for instruction in routines.iter().flat_map(|routine| &routine.body).filter(|it| !it.mnemonic.starts_with("dcl_")) {
        check_operands(instruction, metadata, &declarations, &literals)?;
        check_uav(instruction, metadata, &declarations, chip)?;
    }
    if chip.family() != Family::Gcn && !declarations.uavs.contains(&8) {
        return fail(format!(
            "without `dcl_arena_uav_id(8)`, a driver may build this for {chip} and then run none of it"
        ));
    }
    take_sizes(metadata, &declarations, chip).or_else(fail)?;
    let is_named = |routine: &&Routine| !routine.name.is_empty();
    if let Some(routine) = program.functions.values().filter(is_named).find(|it| it.name != it.closing_name) {
        return Err(Diagnostic::new(routine.span, format!("the loader looks for `endfunc ; {}`", routine.name)));
    }
    let needs_a_name =
        metadata.lds_bytes > 0 || metadata.is_64_bit || program.functions.values().any(|it| is_named(&it));
    match kernel {
        Some(function) => metadata.function = function,
        None if needs_a_name => {
            return fail(format!(
                "the loader finds the kernel by the line `func n ; {}`",
                function_name(&metadata.name)
            ));
        }
        None => {}
    }
    let called =
        program.functions.iter().filter(|(number, it)| **number != metadata.function && is_named(it) && is_called(it));
    let macros = metadata.calls.iter().filter(|number| program.macros.contains_key(number));
    metadata.calls = called.map(|(number, _)| number).chain(macros).copied().collect();
    Ok(())
}

fn take_sizes(metadata: &mut Metadata, declarations: &Declarations, chip: Chip) -> Result<(), String> {
    metadata.group = declarations.group.or(metadata.group.filter(|_| declarations.largest_group.is_none()));
    let items = metadata.group.map(|group| group.iter().fold(1, |all: u32, &size| all.saturating_mul(size)));
    if items.or(declarations.largest_group).is_some_and(|items| items > Chip::GROUP_SIZE)
        || declarations.lds_bytes() > Chip::LDS_BYTES
    {
        return Err(format!(
            "a group on {chip} has at most {} work-items and {} bytes of LDS",
            Chip::GROUP_SIZE,
            Chip::LDS_BYTES
        ));
    }
    // With `local` arguments all of LDS is declared, and only the metadata says what is static.
    if !metadata.arguments.iter().filter_map(Argument::pointer).any(|pointer| pointer.space == "hl") {
        metadata.lds_bytes = declarations.lds_bytes() as u32;
    }
    let scratch: u64 = declarations.arrays.values().map(|&rows| 16 * u64::from(rows)).sum();
    if chip.family() != Family::Gcn && scratch > metadata.number("memory:hwprivate").unwrap_or(0).into() {
        metadata.others.retain(|record| !record.starts_with("memory:hwprivate:"));
        metadata.others.push(format!("memory:hwprivate:{scratch}"));
    }
    Ok(())
}

fn check_nesting(routine: &Routine) -> Result<(), Diagnostic> {
    let mut open = Vec::new();
    for Instruction { mnemonic, span, .. } in &routine.body {
        match mnemonic.as_str() {
            "whileloop" | "loop" => open.push(("endloop", *span)),
            "switch" => open.push(("endswitch", *span)),
            opener if opener.starts_with("if") => open.push(("endif", *span)),
            "endloop" | "endswitch" | "endif" if open.pop_if(|(closer, _)| closer == mnemonic).is_none() => {
                return Err(Diagnostic::new(*span, "this closes nothing"));
            }
            _ => {}
        }
    }
    open.pop().map_or(Ok(()), |(closer, span)| Err(Diagnostic::new(span, format!("this has no `{closer}`"))))
}

/// Takes away each routine that nothing left calls. What remains calls itself.
fn check_calls(program: &Program, routines: &[&Routine]) -> Result<(), Diagnostic> {
    let callees = |routine: &Routine| -> Vec<&Routine> {
        routine
            .body
            .iter()
            .filter(|it| it.mnemonic.ends_with("call"))
            .filter_map(|call| program.callee(call).ok())
            .collect()
    };
    let mut callers = HashMap::new();
    routines
        .iter()
        .flat_map(|routine| callees(routine))
        .for_each(|callee| *callers.entry(callee.span).or_insert(0) += 1);
    let mut free = vec![&program.main];
    while let Some(routine) = free.pop() {
        free.extend(
            callees(routine)
                .into_iter()
                .filter(|it| *callers.entry(it.span).and_modify(|count| *count -= 1).or_default() == 0),
        );
    }
    let cyclic = routines.iter().find(|routine| callers.get(&routine.span).is_some_and(|&count| count > 0));
    cyclic.map_or(Ok(()), |routine| Err(Diagnostic::new(routine.span, "the calls that lead here are recursive")))
}

fn check_operands(
    instruction: &Instruction,
    metadata: &Metadata,
    declared: &Declarations,
    literals: &HashSet<u32>,
) -> Result<(), Diagnostic> {
    let has_constants = metadata.needs_data();
    let is_bound =
        |buffer| metadata.arguments.iter().filter_map(Argument::pointer).any(|it| it.space == "hc" && it.id == buffer);
    for operand in &instruction.operands {
        let name = operand.split(['.', '_']).next().unwrap_or_default();
        let problem = match (numbers_after("cb", name), number_after("l", name)) {
            (Some((1, row)), _) if row >= metadata.rows() => {
                format!("`{}` has no argument in row {row} of `cb1`", metadata.name)
            }
            (Some((buffer @ 2.., _)), _) if !has_constants && !is_bound(buffer) => {
                format!("the metadata binds nothing to `cb{buffer}`")
            }
            (Some((buffer, row)), _) if declared.constants.get(&buffer).is_none_or(|&rows| row >= rows) => {
                format!("`{name}` is not declared")
            }
            (_, Some(number)) if !literals.contains(&number) => format!("`{name}` is not declared"),
            _ => continue,
        };
        return Err(Diagnostic::new(instruction.span, problem));
    }
    Ok(())
}

fn check_uav(
    instruction: &Instruction,
    metadata: &Metadata,
    declared: &Declarations,
    chip: Chip,
) -> Result<(), Diagnostic> {
    let fail = |message: String| Err(Diagnostic::new(instruction.span, message));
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
        None if !is_bound_anyway => fail(format!("the metadata of `{}` binds nothing to UAV {id}", metadata.name)),
        Some(_) if !instruction.mnemonic.contains("load") && pointers.all(|pointer| pointer.is_read_only()) => {
            fail(format!("this writes UAV {id}, which the metadata of `{}` calls read-only", metadata.name))
        }
        _ if !declared.uavs.contains(&id) => fail(format!("UAV {id} is not declared")),
        _ => Ok(()),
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
        Some(name) if mnemonic.ends_with("func") => kernel_name(name).map_or(name.into(), function_name),
        _ if is_mistakable => String::new(),
        _ => comment.into(),
    };
    let code = format!("{mnemonic} {}", operands.trim_start());
    match (code.trim(), comment.as_str()) {
        (code, "") => format!("{code}\n"),
        ("", comment) => format!(";{comment}\n"),
        (code, comment) => format!("{code} ; {comment}\n"),
    }
}
