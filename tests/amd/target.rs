//! What the `amd-il` target writes, where running it again cannot tell.

use amdil::{Device, Module, Result, Route, Target};

use crate::assert_refused;
use crate::support::compile;

fn listing(chip: &str, text: &str) -> Result<String> {
    compile(text).listing(Target::AmdIl(chip.parse().unwrap()))
}

/// The instructions that the source line holding `statement` became.
fn became(chip: &str, head: &str, statement: &str) -> Vec<String> {
    let listing = listing(chip, &format!("{head} {{\n{statement}\n}}")).unwrap();
    let lines = listing.lines().map(str::trim).skip_while(|line| !line.starts_with("; 2: ")).skip(1);
    lines.take_while(|line| !line.starts_with("; end")).map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn a_vector_instruction_stays_one() {
    let head = "fn k(f: f32x4, u: u32x4, i: i32x4, b: boolx4, l: u64x2)";
    let cases = [
        ("VECMUL R0, f.wzyx, -f.x", "mul_ieee"),
        ("VECSUB R0.zx, f.xy, 2.0", "add"),
        ("VECFMA R0, f, f, [1, 2, 3, 4]", "fma"),
        ("VECDIV R0, f, f", "div_precise"),
        ("VECSUB R0, u, u.y", "iadd"),
        ("VECDIV R0, u, 7", "udiv"),
        ("VECSHR R0, i, u", "ishr"),
        ("VECROTL R0, u, 5", "bitalign"),
        ("VECGT R0, i, 0", "ilt"),
        ("VECSELECT R0, b, f, 0", "cmov_logical"),
        ("VECCVT.f32 R0, i", "itof"),
        ("VECADD R0.xy, l, l", "i64add"),
    ];
    cases.into_iter().for_each(|(statement, mnemonic)| assert_eq!(became("cypress", head, statement), [mnemonic]));
    assert_eq!(became("cypress", "fn k(d: f64x2)", "VECMUL R0.xy, d, d"), ["dmul", "dmul"]);
    assert!(became("cypress", head, "VECDIV R0, i, 7").iter().filter(|mnemonic| mnemonic.contains("div")).eq(["udiv"]));
}

#[test]
fn a_group_of_one_wavefront_gets_a_fence() {
    for (chip, wavefront) in [("cypress", 64), ("redwood", 32), ("cedar", 16), ("tahiti", 64)] {
        let barrier = |size| became(chip, &format!("#[group({size})] fn k()"), "BARRIER");
        assert_eq!([barrier(wavefront), barrier(wavefront + 1)], [["fence_lds_memory"], ["fence_threads_memory_lds"]]);
    }
}

#[test]
fn each_family_has_its_uavs_and_only_shared_borrows_are_cached() {
    let text = "fn k(a: &[f32], b: &mut [f32], c: &mut [u8]) { LOAD(a) R0.x, 0  LOAD(b) R0.y, 0  STORE(b) 0, R0.xy  STORE(c) 0, 1 }";
    let families: [(_, &[&str]); 3] = [
        (
            "barts",
            &["uav_raw_load_id(11)_cached ", "uav_raw_load_id(11) ", "uav_arena_store_id(8)_size(byte)", ":uav:8:1:RW"],
        ),
        (
            "tahiti",
            &[
                "uav_raw_load_id(12)_cached ",
                "uav_raw_load_id(13) ",
                "uav_byte_store_id(14)",
                "(12)_stride(4)_length(4)_access(read_only)",
            ],
        ),
        ("tahiti64", &["uav_raw_load_addr(64)_id(12)_cached ", ";memory:64bitABI", ";value:a.len:u64"]),
    ];
    for (chip, expected) in families {
        let listing = listing(chip, text).unwrap();
        expected.iter().for_each(|part| assert!(listing.contains(part), "{part} is not in {listing}"));
    }
}

#[test]
fn what_a_chip_lacks_is_named_with_the_instruction() {
    let cases = [
        (
            "juniper",
            "cypress",
            "fn k(a: f64) { ADD R0.x, a, a }",
            "`ADD R0.x, a, a` cannot run on juniper, which has no `f64`",
        ),
        (
            "barts",
            "cayman",
            "fn k(a: f32) {\nFMA R0.x, a, a, a }",
            "on barts, which has no fused multiply-add\n --> test.kernel:2:1",
        ),
        ("cayman", "tahiti", "fn k(x: &mut [u64]) { ATOMIC_OR(x) _, 0, 1 }", "on cayman, which has no 64-bit atomics"),
    ];
    for (lacking, having, text, says) in cases {
        assert_refused(listing(lacking, text), says);
        listing(having, text).unwrap();
        let device = Device::simulator().with_route(Route::AmdIl(lacking.parse().unwrap())).unwrap();
        assert!(!(device.limits().has_f64 && device.limits().has_64_bit_atomics));
    }
    assert_refused(listing("tonga", "#[group(257)] fn k() {}"), "257 work-items in a group, and tonga has 256");
    assert_refused(listing("tonga", "fn k() { LDS t: [u8; 32769] }"), "32769 bytes of LDS, and tonga has 32768");
    assert!("cypress64".parse::<amdil::Chip>().unwrap_err().contains("no 64-bit pointers"));
}

#[test]
fn no_name_or_text_of_the_users_reaches_the_loader_as_code() {
    let text =
        "fn größe_func(mdef: u32, RANGE: &mut [u32], r#fn: f32) { PRINT \"func 1 ; \\n;ARGEND\" STORE(RANGE) 0, mdef }";
    let (module, target) = (Module::compile(text).unwrap(), Target::AmdIl(amdil::Chip::CYPRESS));
    let kernel = module.kernel("größe_func").unwrap();
    let binary = kernel.binary(target).unwrap();
    let il = String::from_utf8_lossy(&binary);
    assert_eq!((il.matches("func ").count(), il.matches(";ARGEND").count()), (4, 2));
    for read_back in [Module::from_binary(&binary), Module::from_il(&kernel.listing(target).unwrap())] {
        let parameters = read_back.unwrap().kernel("gr_u00F6_u00DFe_func").unwrap().parameters();
        assert!(parameters.iter().map(|it| &it.name).take(3).eq(["mdef", "RANGE", "fn"]));
    }
}
