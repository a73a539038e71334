//! What is particular to PTX for the CUDA driver: large LDS, source lines and names.

use amdil::{Error, Kernel, Module, PtxOptions, Target};
use object::{Object, ObjectSection};

use crate::support::{compile, ptxas, skip};

fn for_cuda(kernel: &Kernel, architecture: u32) -> String {
    String::from_utf8(kernel.binary(Target::PtxWith(PtxOptions::new(architecture).for_cuda())).unwrap()).unwrap()
}

#[test]
fn large_lds_is_brought_by_the_launch_on_any_chip() {
    let kernel = compile(
        "#[group(32)] fn k(y: &mut [u32]) {
            LDS first: [u32; 3]
            LDS second: [u32; 16384]
            STORE(first) 0, 1  STORE(second) LID.x, 2  BARRIER  LOAD(second) R0.x, 5  STORE(y) GID.x, R0.x
        }",
    );
    for architecture in ptxas::ARCHITECTURES {
        let text = for_cuda(&kernel, architecture);
        assert!(text.contains(".target sm_50\n") && text.contains(".extern .shared"), "{text}");
        assert!(text.contains("lds+0;") && text.contains("lds+64;"), "{text}");
        ptxas::assemble_with(&kernel, PtxOptions::new(architecture).for_cuda());
    }
    let refused = kernel.listing(Target::PtxFor(80)).unwrap_err();
    assert!(matches!(refused, Error::Unsupported { .. }) && refused.to_string().contains("CUDA"), "{refused}");
}

#[test]
fn each_statement_names_its_file_and_line() {
    let files = [
        ("parts/twice.kernel", "\nDEF twice(v) {\n  ADD v, v, v\n}"),
        ("main.kernel", "fn k(y: &mut [u32]) {\nMOV R0.x, GID.x\ntwice(R0.x)\nSTORE(y) GID.x, R0.x }"),
    ];
    let kernel = Module::compile_files(&files).unwrap().kernel("k").unwrap();
    let text = for_cuda(&kernel, 90);
    let number_of = |file: &str| {
        let line = text.lines().find(|line| line.starts_with(".file") && line.ends_with(&format!("\"{file}\"")));
        line.unwrap().split(' ').nth(1).unwrap()
    };
    assert!(text.contains(&format!(".loc {} 3 3\nadd.u32", number_of("parts/twice.kernel"))), "{text}");
    assert!(text.contains(&format!(".loc {} 4 1\n", number_of("main.kernel"))), "{text}");
    ptxas::assemble(&kernel);
}

#[test]
fn a_file_name_stays_inside_its_string() {
    let file = "C:\\é\"\n.entry other() { trap; } //\\";
    let kernel = Kernel::from_text(file, "fn k(y: &mut [u32]) { STORE(y) 0, 1 }", "k", 0).unwrap();
    assert!(for_cuda(&kernel, 90).contains("\n.file 1 \"C:/___.entry other() { trap; } ///\"\n"));
    ptxas::assemble(&kernel);
}

#[test]
fn a_variant_is_named_with_its_generics() {
    let module = Module::compile("fn scale<T in [f32, u32], const N: usize in [4, 16]>(y: &mut [T]) { STORE(y) N, 0 }");
    let text = for_cuda(&module.unwrap().kernel("scale<u32, 16>").unwrap(), 90);
    assert!(text.contains(".visible .entry amdil_scale_u32_16("), "{text}");
}

#[test]
fn a_kernel_that_starts_early_waits_before_it_touches_memory() {
    // The low 12 bits of Hopper's instructions, which have 16 bytes.
    const WAIT: u16 = 0x82e;
    const BRANCH: u16 = 0x947;
    const LOAD: u16 = 0x981;
    let kernel = compile("fn k(x: &[u32], y: &mut [u32]) { LOAD.clip(x) R0.x, 0  STORE.clip(y) GID.x, R0.x }");
    assert!(!for_cuda(&kernel, 90).contains("griddepcontrol"));
    let text = kernel.listing(Target::PtxWith(PtxOptions::new(90).for_cuda().starting_early())).unwrap();
    assert!(text.contains("griddepcontrol.wait") && text.contains("ld.global.nc"), "{text}");
    if ptxas::all().is_empty() {
        skip("the path has no `ptxas`");
    }
    for ptxas in ptxas::all() {
        let binary = ptxas.binary("k", &text, 90, "-O3");
        let file = object::File::parse(&*binary).unwrap();
        let code = file.section_by_name(".text.amdil_k").unwrap().data().unwrap();
        let opcodes = code.chunks(16).map(|bytes| u16::from_le_bytes([bytes[0], bytes[1]]) & 0xfff);
        let order: Vec<_> = opcodes.filter(|opcode| [WAIT, BRANCH, LOAD].contains(opcode)).take(2).collect();
        assert_eq!(order, [WAIT, BRANCH], "by ptxas {:?}", ptxas.version);
    }
}
