//! Binaries that AMD's drivers made.

use amdil::{Argument, Module, Target, kernel};
use amdil_catalyst::Binary;
use amdil_catalyst::metadata::Metadata;
use object::read::elf::{ElfFile32, FileHeader, SectionHeader};
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::{assert_refused, natively, sample};

#[test]
fn each_is_read_or_refused_by_name() {
    let known = [
        ("cypress_vector_add.bin", "cypress", "vector_add 3 10 9"),
        ("cypress_matrix_mul.bin", "cypress", "matrix_mul 5 10 9"),
        ("tahiti_vector_add.bin", "tahiti", "vector_add 3 25 26"),
        ("pitcairn32_add_multiply.clo", "pitcairn", "add 4 27, multiply 4 27"),
        ("pitcairn64_alltypes.clo", "pitcairn64", "myKernel 71 27"),
    ];
    for (bytes, chip, kernels) in
        known.into_iter().filter_map(|(name, chip, kernels)| Some((sample(name)?, chip, kernels)))
    {
        let binary = Binary::read(&bytes).unwrap();
        let summary = |kernel: &amdil_catalyst::Entry| {
            let machines: String =
                kernel.encodings().unwrap().iter().map(|it| format!(" {}", it.machines[0])).collect();
            format!("{} {}{machines}", kernel.metadata.name, kernel.metadata.arguments.len())
        };
        assert_eq!(binary.chip().to_string(), chip);
        assert_eq!(binary.kernels().unwrap().iter().map(summary).collect::<Vec<_>>().join(", "), kernels);
    }
    for (name, says) in [("cpu_vector_add.bin", "for a CPU"), ("hsail64_alltypes.clo", "HSAIL")] {
        sample(name).into_iter().for_each(|bytes| assert_refused(Module::from_binary(&bytes), says));
    }
    if let Some(bytes) = sample("pitcairn32_add_multiply.clo") {
        assert_refused(Module::from_binary(&bytes).unwrap().kernel("add"), "it has no IL for `add`");
    }
}

#[test]
fn metadata_is_written_back_with_every_record_and_every_argument_where_it_was() {
    let Some(bytes) = sample("pitcairn64_alltypes.clo") else { return };
    let metadata = Binary::read(&bytes).unwrap().kernel(None).unwrap().metadata;
    let (text, written) = (String::from_utf8_lossy(&bytes), metadata.to_string());
    let original = &text[text.find(";ARGSTART").unwrap()..];
    let [mut theirs, mut ours] =
        [original, &written].map(|text| text.lines().take_while(|it| !it.starts_with(";ARGEND")).collect::<Vec<_>>());
    theirs.sort();
    ours.sort();
    assert_eq!(ours, theirs);
    // The compiler gives three 64-bit lanes one row, which cannot hold them.
    for pair in metadata.arguments.windows(2).filter(|pair| !pair[0].description().ends_with("64 x 3")) {
        assert_eq!(pair[0].offset + 16 * pair[0].rows(), pair[1].offset, "{}", pair[0].name);
    }
}

#[test]
fn the_program_info_is_decoded() {
    let Some(bytes) = sample("cypress_vector_add.bin") else { return };
    let binary = Binary::read(&bytes).unwrap();
    let kernel = binary.kernel(None).unwrap();
    let code = kernel.encodings().unwrap().remove(1);
    let value = |name: &str| {
        code.program_info().find(|&[key, _]| amdil_catalyst::image::key_name(key).as_deref() == Some(name)).unwrap()[1]
    };
    assert_eq!(
        (code.code.len(), value("wavefront size"), value("registers used"), value("mask of UAVs used")),
        (416, 64, 3, 1 << 11)
    );
    assert_eq!(
        code.notes.iter().find(|it| it.name() == Some("constant buffers")).unwrap().description(),
        "cb1[3], cb0[15]"
    );
}

#[test]
fn the_vector_adds_run_from_their_tokens() {
    for bytes in ["cypress_vector_add.bin", "tahiti_vector_add.bin"].into_iter().filter_map(sample) {
        let kernel = Module::from_binary(&bytes).unwrap().kernel("vector_add").unwrap();
        natively(|device| {
            let [a, b] = [1, -7].map(|scale| device.upload(&(0..100).map(|at| scale * at).collect::<Vec<i32>>()));
            let (a, b, mut sum) = (a?, b?, device.zeros::<i32>(100)?);
            let arguments = [Argument::read(&a), Argument::read(&b), Argument::write(&mut sum)];
            kernel.launch(device, &[101], &arguments)?;
            assert!(device.take_fault()?.unwrap().to_string().contains("index 100 is out of range for `src1`"));
            assert!(sum.to_vec()?.into_iter().eq((0..100).map(|at| -6 * at)));
            Ok(())
        });
    }
}

#[test]
fn the_matrix_product_runs_with_local_arguments() {
    const N: usize = 24;
    let Some(bytes) = sample("cypress_matrix_mul.bin") else { return };
    let module = Module::from_binary(&bytes).unwrap();
    assert_refused(module.kernel("matrix_mul"), "[`BlockA`, `BlockB`], and 0 sizes");
    let kernel = module.kernel_with("matrix_mul", &[8, 8], &[256, 256]).unwrap();
    let a: Vec<i32> = (0..N * N).map(|at| (at * 7 % 11) as i32 - 5).collect();
    // It loads both of its tiles from `A`.
    let square = (0..N * N).map(|at| (0..N).map(|k| a[at / N * N + k] * a[k * N + at % N]).sum::<i32>());
    natively(|device| {
        let (on_a, mut c) = (device.upload(&a)?, device.zeros::<i32>(N * N)?);
        kernel.launch(device, &[N, N], &[Argument::read(&on_a), Argument::read(&on_a), Argument::write(&mut c)])?;
        assert!(c.to_vec()?.into_iter().eq(square.clone()));
        Ok(())
    });
}

kernel! {
    fn vector_add(src1: &[i32], src2: &[i32], dst: &mut [i32]) {
        LOAD(src1) R0.x, GID.x
        LOAD(src2) R0.y, GID.x
        ADD        R0.x, R0.x, R0.y
        STORE(dst) GID.x, R0.x
    }

    fn add(n: u32, adat: &[u32], bdat: &[u32], cdat: &mut [u32]) {
        IF GID.x < n {
            LOAD(adat)  R0.x, GID.x
            LOAD(bdat)  R0.y, GID.x
            ADD         R0.x, R0.x, R0.y
            STORE(cdat) GID.x, R0.x
        }
    }
}

/// All that the loader reads of the ELF itself and of the symbol with the kernel's metadata.
fn container_fields(bytes: &[u8], kernel: &str) -> String {
    let file = ElfFile32::<Endianness>::parse(bytes).unwrap();
    let (header, endian) = (file.elf_header(), file.endian());
    let mut fields = format!(
        "{:?} {:?}",
        (
            header.e_ident(),
            header.e_type(endian),
            header.e_machine(endian),
            header.e_version(endian),
            header.e_flags(endian)
        ),
        (
            header.e_entry(endian),
            header.e_phoff(endian),
            header.e_phnum(endian),
            header.e_shentsize(endian),
            header.e_shstrndx(endian)
        ),
    );
    for name in [".shstrtab", ".strtab", ".symtab", ".rodata"] {
        let section = file.section_by_name(name).unwrap();
        let header = section.elf_section_header();
        fields += &format!(
            " {:?}",
            (header.sh_type(endian), header.sh_link(endian), header.sh_entsize(endian), section.address())
        );
    }
    let symbol = file.symbol_by_name(&format!("__OpenCL_{kernel}_metadata")).unwrap();
    let section = file.section_by_index(symbol.section_index().unwrap()).unwrap();
    fields + &format!(" {:?}", (symbol.elf_symbol().st_info, symbol.address(), section.name(), section.flags()))
}

#[test]
fn our_container_agrees_with_theirs() {
    let cases = [
        ("cypress_vector_add.bin", "cypress", vector_add_description().unwrap()),
        ("pitcairn32_add_multiply.clo", "pitcairn", add_description().unwrap()),
    ];
    for (theirs, chip, kernel) in
        cases.into_iter().filter_map(|(name, chip, kernel)| Some((sample(name)?, chip, kernel)))
    {
        let ours = kernel.binary(Target::AmdIl(chip.parse().unwrap())).unwrap();
        assert_eq!(container_fields(&ours, kernel.name()), container_fields(&theirs, kernel.name()));
        let [mut ours, mut theirs] =
            [ours, theirs].map(|it| Binary::read(&it).unwrap().kernel(Some(kernel.name())).unwrap().metadata);
        // Ours goes on with the arguments of its checks, and fixes its group. `constarg` only repeats `RO`.
        let extra: Vec<_> =
            (theirs.arguments.len()..ours.arguments.len()).map(|at| format!("reflection:{at}:")).collect();
        ours.others.retain(|record| !extra.iter().any(|start| record.starts_with(start)));
        ours.arguments.truncate(theirs.arguments.len());
        theirs.others.retain(|record| !record.starts_with("constarg"));
        assert_eq!((ours.group, ours.calls.len()), (Some([64, 1, 1]), theirs.calls.len()));
        assert_eq!(Metadata { group: None, calls: theirs.calls.clone(), ..ours }, theirs);
    }
}
