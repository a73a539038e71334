//! The two Cypress binaries that AMD's compiler made.

use amdil::{Argument, Chip, Module, Result};
use amdil_catalyst::Binary;
use amdil_catalyst::vliw::{Control, Program};
use object::read::elf::{ElfFile32, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use super::machine;
use crate::{assert_refused, sample};

fn both() -> impl Iterator<Item = Binary> {
    ["cypress_vector_add.bin", "cypress_matrix_mul.bin"]
        .into_iter()
        .filter_map(sample)
        .map(|it| Binary::read(&it).unwrap())
}

#[test]
fn they_decode_keep_the_rules_and_encode_to_the_same_bytes() {
    for binary in both() {
        let kernel = binary.kernel(None).unwrap();
        let (mut executable, code) = (kernel.executable().unwrap(), kernel.encodings().unwrap()[1].code);
        assert!(!executable.program.control.iter().any(|control| matches!(control, Control::Other(_))));
        assert_eq!(executable.check(), Ok(()));
        assert_eq!(executable.program.encode(), code);
        // amdil puts clauses where AMD's compiler does.
        assert_eq!(8 * executable.program.lay_out(), code.len());
        assert_eq!(executable.program.encode(), code);
        assert!((0..code.len()).all(|length| Program::decode(&code[..length], Chip::CYPRESS).is_err()));
    }
}

#[test]
fn our_notes_for_their_code_are_theirs() {
    for theirs in both() {
        let (kernel, mut ours) = (theirs.kernel(None).unwrap(), Binary::new(Chip::CYPRESS));
        ours.add_machine_code(&kernel.metadata, &kernel.executable().unwrap()).unwrap();
        let (ours, theirs) = (ours.kernel(None).unwrap(), kernel.encodings().unwrap().remove(1));
        let ours = ours.encodings().unwrap().remove(0);
        assert_eq!((&ours.machines, ours.code), (&theirs.machines, theirs.code));
        assert_eq!(format!("{:x?}", ours.notes), format!("{:x?}", theirs.notes));
    }
}

/// What the loader reads of the image and of its symbol. The last two segments and four sections are the machine code's.
fn image_fields(bytes: &[u8]) -> String {
    let outer = ElfFile32::<Endianness>::parse(bytes).unwrap();
    let symbols =
        ["kernel", "header"].map(|role| outer.symbol_by_name(&format!("__OpenCL_vector_add_{role}")).unwrap());
    let [(text, image), (rodata, header)] = symbols.each_ref().map(|symbol| {
        let section = outer.section_by_index(symbol.section_index().unwrap()).unwrap();
        let bytes = section.data_range(symbol.address(), symbol.size()).unwrap().unwrap();
        (format!("{:?}", (symbol.elf_symbol().st_info, section.name(), section.flags())), bytes)
    });
    let (file, endian) = (object::elf::FileHeader32::<Endianness>::parse(image).unwrap(), Endianness::Little);
    let (segments, sections) = (file.program_headers(endian, image).unwrap(), file.sections(endian, image).unwrap());
    let segments = segments.iter().rev().take(2).map(|it| (it.p_type(endian), it.p_filesz(endian) / 16));
    let sections =
        sections.iter().rev().take(4).map(|it| (sections.section_name(endian, it), it.sh_type, it.sh_entsize));
    let identity = (file.e_ident(), file.e_type(endian), file.e_machine(endian), file.e_flags(endian));
    format!("{text} {rodata} {header:?} {identity:?} {:?} {:?}", Vec::from_iter(segments), Vec::from_iter(sections))
}

#[test]
fn our_image_of_their_code_is_laid_out_as_theirs() {
    let Some(bytes) = sample("cypress_vector_add.bin") else { return };
    let (theirs, mut ours) = (Binary::read(&bytes).unwrap(), Binary::new(Chip::CYPRESS));
    let kernel = theirs.kernel(None).unwrap();
    ours.add_machine_code(&kernel.metadata, &kernel.executable().unwrap()).unwrap();
    assert_eq!(image_fields(&ours.to_bytes().unwrap()), image_fields(&bytes));
}

#[test]
fn the_vector_add_runs_and_is_stopped_at_the_end_of_a_slice() -> Result<()> {
    let Some(bytes) = sample("cypress_vector_add.bin") else { return Ok(()) };
    let (kernel, device) =
        (Module::from_binary(&bytes)?.kernel_with("vector_add", &[100], &[])?, machine(Chip::CYPRESS));
    let [a, b] = [1, -7].map(|scale| device.upload(&(0..400).map(|at| scale * at).collect::<Vec<i32>>()));
    let (a, b, mut sum) = (a?, b?, device.zeros::<i32>(400)?);
    let mut add = |items| {
        let (a, mut sum) = (a.slice(1..)?, sum.slice_mut(..300)?);
        kernel.launch(&device, &[items], &[Argument::read(&a), Argument::read(&b), Argument::write(&mut sum)])
    };
    add(300)?;
    assert_refused(add(400), "of the UAV is in no buffer");
    assert_refused(add(250), "whole groups of [100]");
    assert!(sum.to_vec()?.into_iter().eq((0..400).map(|at| if at < 300 { 1 - 6 * at } else { 0 })));
    Ok(())
}

#[test]
fn the_matrix_product_runs_in_groups_of_several_wavefronts() -> Result<()> {
    const N: usize = 48;
    let Some(bytes) = sample("cypress_matrix_mul.bin") else { return Ok(()) };
    let (module, device) = (Module::from_binary(&bytes)?, machine(Chip::CYPRESS));
    let a: Vec<i32> = (0..N * N).map(|at| (at * 7 % 11) as i32 - 5).collect();
    // It loads both of its tiles from `A`.
    let square = (0..N * N).map(|at| (0..N).map(|k| a[at / N * N + k] * a[k * N + at % N]).sum::<i32>());
    for side in [3, 8, 16] {
        let kernel = module.kernel_with("matrix_mul", &[side; 2], &[4 * side * side; 2])?;
        let (on_a, mut c) = (device.upload(&a)?, device.zeros::<i32>(N * N)?);
        kernel.launch(&device, &[N, N], &[Argument::read(&on_a), Argument::read(&on_a), Argument::write(&mut c)])?;
        assert!(c.to_vec()?.into_iter().eq(square.clone()), "in groups of {side} x {side}");
    }
    Ok(())
}
