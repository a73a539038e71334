//! Giving a kernel of a binary new IL.

use amdil::{Argument, Module, Result, Target};
use amdil_catalyst::Binary;

use crate::support::compile;
use crate::{assert_refused, natively, sample};

/// `dst = src1 - src2`, by way of LDS, with no metadata of its own.
const SUBTRACT: &str = "il_cs_2_0
dcl_cb cb1[3]
dcl_literal l0, 2, 0, 0, 0
call 7
endmain
func 7 ; __OpenCL_vector_add_kernel
dcl_num_thread_per_group 4, 1, 1
dcl_raw_uav_id(11)
dcl_arena_uav_id(8)
dcl_lds_id(1) 16
ishl r0.x, vAbsTid.x, l0.x ; no func here, whatever this says
ishl r0.y, vTidInGrp.x, l0.x
iadd r1.x, r0.x, cb1[0].x
uav_raw_load_id(11) r1.x, r1.x
lds_store_id(1) r0.y, r1.x
iadd r2.x, r0.x, cb1[1].x
uav_raw_load_id(11) r2.x, r2.x
lds_load_id(1) r1.x, r0.y
iadd r1.x, r1.x, r2.x_neg(xyzw)
iadd r0.x, r0.x, cb1[2].x
uav_raw_store_id(11) mem0.x___, r0.x, r1.x
ret
endfunc ; __OpenCL_vector_add_kernel
end
";

/// Our own vector add, and AMD's if it is at hand.
fn binaries() -> impl Iterator<Item = Binary> {
    let records = ["src1:i32:1:1:0:uav:11:4:RO", "src2:i32:1:1:16:uav:11:4:RO", "dst:i32:1:1:32:uav:11:4:RW"];
    let il = crate::program(&records.map(|record| format!("pointer:{record}:0:0")).join(" "), "");
    let mut ours = Binary::new(amdil::Chip::CYPRESS);
    ours.add_il(&il.replace("_k_", "_vector_add_")).unwrap();
    sample("cypress_vector_add.bin").map(|bytes| Binary::read(&bytes).unwrap()).into_iter().chain([ours])
}

fn replaced(mut binary: Binary, il: &str) -> Result<Vec<u8>> {
    binary.replace(Some("vector_add"), "new.il", il)?;
    Ok(binary.to_bytes()?)
}

#[test]
fn the_driver_is_left_nothing_but_the_new_il() {
    for binary in binaries() {
        let bytes = replaced(binary, SUBTRACT).unwrap();
        let binary = Binary::read(&bytes).unwrap();
        let (entry, text) = (binary.kernel(None).unwrap(), String::from_utf8_lossy(&bytes));
        assert!(
            entry.image.is_none() && !text.contains("_header") && !text.contains(".llvmir") && !text.contains(".text")
        );
        assert_eq!(entry.il().unwrap(), SUBTRACT.replace(" ; no func here, whatever this says", ""));
        let metadata = entry.metadata;
        assert_eq!(
            (metadata.function, metadata.lds_bytes, metadata.group, metadata.calls),
            (7, 16, Some([4, 1, 1]), vec![])
        );
        let kernel = Module::from_binary(&bytes).unwrap().kernel("vector_add").unwrap();
        natively(|device| {
            let (a, b, mut out) =
                (device.upload(&[9, 8, 7, 6, 5])?, device.upload(&[1, 2, 3, 4, 6])?, device.zeros::<i32>(5)?);
            kernel.launch(device, &[5], &[Argument::read(&a), Argument::read(&b), Argument::write(&mut out)])?;
            assert_eq!(out.to_vec()?, [8, 6, 4, 2, -1]);
            Ok(())
        });
    }
}

#[test]
fn il_saved_on_any_system_gives_the_same_binary() {
    let shouted = |line: &str| {
        line.split_once(' ').map_or(line.to_uppercase(), |(first, rest)| format!("\t{}\t{rest}", first.to_uppercase()))
    };
    let variants = [
        format!("\u{feff}{}\r\n\r\n", SUBTRACT.replace('\n', "\r\n")),
        SUBTRACT.replace('\n', "\r"),
        SUBTRACT.replace("__OpenCL_", "__opencl_"),
        SUBTRACT.lines().map(shouted).collect::<Vec<_>>().join("\n"),
    ];
    for binary in binaries() {
        let clean = replaced(binary.clone(), SUBTRACT).unwrap();
        variants.iter().for_each(|variant| assert!(replaced(binary.clone(), variant).unwrap() == clean, "{variant}"));
    }
}

#[test]
fn il_that_the_loader_would_misread_is_refused() {
    let mistakes = [
        ("cb1[2].x", "cb1[3].x", "has no argument in row 3 of `cb1`\n  --> new.il:20:1"),
        ("uav_raw_store_id(11)", "uav_raw_store_id(12)", "binds nothing to UAV 12"),
        ("call 7\nendmain", "call 8\nendmain\nfunc 8\nendfunc", "must `call` the kernel's function"),
        ("dcl_arena_uav_id(8)", "dcl_arena_uav_id(13)", "without `dcl_arena_uav_id(8)`"),
        ("dcl_raw_uav_id(11)\n", "", "UAV 11 is not declared"),
        ("dcl_cb cb1[3]", "dcl_cb cb1[2]", "`cb1[2]` is not declared"),
        ("dcl_literal l0", "dcl_literal l1", "`l0` is not declared"),
        ("cb1[2].x", "cb2[2].x", "binds nothing to `cb2`"),
        ("ret\n", "if_logicalz r0\n", "has no `endif`"),
        ("ret\n", "call 7\n", "recursive"),
        ("dcl_lds_id(1) 16", "dcl_lds_id(1) 32768\ndcl_lds_id(2) 4", "32768 bytes of LDS"),
        ("group 4, 1, 1", "group 64, 8, 1", "at most 256 work-items"),
        ("call 7\n", "", "must `call` the kernel's function"),
        ("ret\n", "mcall(3) (r0), (r0)\n", "macro 3 is not defined"),
        ("dcl_arena_uav_id(8)\n", "", "without `dcl_arena_uav_id(8)`"),
        (" ; __OpenCL_vector_add_kernel", "", "`func n ; __OpenCL_vector_add_kernel`"),
        ("endfunc ; __OpenCL_vector_add_kernel", "endfunc", "looks for `endfunc ; __OpenCL_vector_add_kernel`"),
        ("\nend\n", "\n", "does not hold a whole IL program"),
    ];
    let described = |records: &str| format!(";ARGSTART:__OpenCL_vector_add_kernel\n{records}\n;ARGEND:x\nend\n");
    let pointers = ";pointer:a:u32:1:1:0:uav:11:4:RO\n;pointer:b:i32:1:1:16:uav:11:4:RO";
    let interfaces = [
        (pointers.into(), "it has 2 arguments, and the binary's kernel has 3"),
        (
            format!("{pointers}\n;pointer:c:float:1:1:32:uav:11:4:RW"),
            "`c` is global float*, where the binary's `dst` is global i32*",
        ),
        (format!("{pointers}\n;value:c:i32:1:1:32"), "`c` is i32"),
        (format!("{pointers}\n;pointer:c:i32:1:1:32:uav:11:4:RO"), "calls read-only"),
        (format!("{pointers}\n;device:tahiti"), "it is for tahiti"),
    ];
    for binary in binaries() {
        for (right, wrong, says) in mistakes {
            assert_refused(replaced(binary.clone(), &SUBTRACT.replace(right, wrong)), says);
        }
        let with = |records: &str| {
            replaced(binary.clone(), &SUBTRACT.replace("\nend\n", &format!("\n{}", described(records))))
        };
        interfaces.iter().for_each(|(records, says)| assert_refused(with(records), says));
        // What the IL's own records leave out or get wrong stays as the binary had it.
        let fitted = with(&format!("{pointers}\n;pointer:c:i32:1:1:32:uav:11:4\n;reflection:9:int*")).unwrap();
        let (old, new) =
            (binary.kernel(None).unwrap().metadata, Binary::read(&fitted).unwrap().kernel(None).unwrap().metadata);
        assert_eq!(
            (new.version, &new.others, new.arguments[2].pointer()),
            (old.version, &old.others, old.arguments[2].pointer())
        );
    }
}

#[test]
fn the_sizes_follow_the_declarations() {
    let sizes = "dcl_max_thread_per_group 256\ndcl_lds_id(2) 48\ndcl_indexed_temp_array x0[64]";
    for binary in binaries() {
        let fixed = Binary::read(&replaced(binary, SUBTRACT).unwrap()).unwrap();
        let free =
            Binary::read(&replaced(fixed, &SUBTRACT.replace("dcl_num_thread_per_group 4, 1, 1", sizes)).unwrap())
                .unwrap();
        let metadata = free.kernel(None).unwrap().metadata;
        assert_eq!((metadata.group, metadata.lds_bytes, metadata.number("memory:hwprivate")), (None, 64, Some(1024)));
    }
}

#[test]
fn the_other_kernels_stay_as_they_were() {
    let chip = "pitcairn".parse().unwrap();
    let mut ours = Binary::new(chip);
    for name in ["add", "multiply"] {
        let records = "value:n:u32:1:1:0 pointer:a:u32:1:1:16:uav:12:4:RO pointer:b:u32:1:1:32:uav:13:4:RO pointer:c:u32:1:1:48:uav:14:4:RW";
        ours.add_il(
            &crate::program(records, "nop").replace("cypress", "pitcairn").replace("_k_", &format!("_{name}_")),
        )
        .unwrap();
    }
    for before in sample("pitcairn32_add_multiply.clo").map(|it| Binary::read(&it).unwrap()).into_iter().chain([ours]) {
        let mut after = before.clone();
        assert_refused(after.replace(None, "new.il", "il_cs_2_0\nend"), "the kernels are `add`, `multiply`");
        // A checked kernel has more arguments than the program that owns the binary will pass.
        let checked =
            compile("fn k(n: u32, a: &[u32], b: &[u32], c: &mut [u32]) { }").listing(Target::AmdIl(chip)).unwrap();
        assert_refused(after.replace(Some("add"), "new.il", &checked.replace("_k_", "_add_")), "it has 11 arguments");
        after.replace(Some("add"), "new.il", "il_cs_2_0\nend").unwrap();
        let after = Binary::read(&after.to_bytes().unwrap()).unwrap();
        let [old, new] = [&before, &after].map(|binary| binary.kernel(Some("multiply")).unwrap());
        assert_eq!((old.metadata, old.text, old.image), (new.metadata, new.text, new.image));
        assert_eq!(after.kernel(Some("add")).unwrap().il().unwrap(), "il_cs_2_0\nend\n");
    }
}

#[test]
fn a_comment_that_only_looks_like_constant_data_does_no_harm() {
    let il = crate::program("", "dcl_arena_uav_id(8)\nnop") + ";#DATASTART:2:4\n;#no kernel needs this\n";
    let mut binary = Binary::new("cypress".parse().unwrap());
    binary.add_il(&il).unwrap();
    binary.replace(None, "new.il", &il).unwrap();
    assert!(binary.kernel(None).unwrap().il().unwrap().contains("no kernel needs this"));
}
