//! Past a limit there is one clear error. At it, and on any broken input, there is no panic or stack overflow.

use std::sync::Arc;

use amdil_catalyst::{AmdIl, Chip, Vliw};
use amdil_core::check::{check, compile};
use amdil_core::limits;
use amdil_core::source::Source;
use amdil_core::targets::{Dialect, OpenClC, PtxOptions, Target, generate};

fn errors(text: &str) -> Vec<String> {
    match Source::from_text("test", text) {
        Ok(source) => check(&source).errors.iter().map(|error| error.render(&source)).collect(),
        Err(error) => vec![error.to_string()],
    }
}

fn kernel(body: &str) -> String {
    format!("fn k(n: u32, x: &mut [u32]) {{\n{body}\n}}")
}

#[track_caller]
fn refused(text: &str, says: &str) {
    let errors = errors(text);
    assert!(errors.len() == 1 && errors[0].contains(says), "{:.1000}", errors.join("\n"));
}

fn nested(open: &str, inside: &str, close: &str, depth: usize) -> String {
    open.repeat(depth) + inside + &close.repeat(depth)
}

#[test]
fn expansion() {
    const TOO_MANY: &str = "expands to more than 100000 statements";
    refused(&kernel("UNROLL i IN 0..4000000000 { MOV R0.x, 1 }"), TOO_MANY);
    refused(&kernel("UNROLL i IN -(1 << 126)..1 << 126 { }"), TOO_MANY);
    refused(&kernel(&nested("UNROLL i IN 0..1000 {", "", "}", 5)), TOO_MANY);
    let doubling: String = (0..60).map(|n| format!("DEF f{}() {{ f{n}() f{n}() }}\n", n + 1)).collect();
    refused(&format!("DEF f0() {{ }} {doubling} {}", kernel("f60()")), TOO_MANY);
    let wide = nested("(1 + ", "1", ")", 40);
    refused(&kernel(&format!("UNROLL i IN 0..30000 {{ VECMOV R0, [{wide}, {wide}, {wide}, {wide}] }}")), TOO_MANY);
    assert!(errors(&kernel("UNROLL i IN 0..99000 { MOV R0.x, i }")).is_empty());
}

#[test]
fn lanes_changed_in_a_nest() {
    let nest = |head: &str, depth| {
        let inner = nested(head, "UNROLL i IN 0..1000 { VECADD a[i], a[i], 1 }", "}", depth);
        kernel(&format!("REG a: [u32x16; 1000] UNROLL i IN 0..1000 {{ VECMOV a[i], 0 }} {inner}"))
    };
    refused(&nest("WHILE n > 1 {", 90), "change more than 1000000 lanes");
    assert!(errors(&nest("IF n > 1 {", 8)).is_empty());
}

#[test]
fn printed_text() {
    let printing = |bytes| kernel(&format!("UNROLL i IN 0..90000 {{ PRINT \"{}\" }}", "a".repeat(bytes)));
    refused(&printing(100_000), "at most 4096 bytes");
    assert!(errors(&printing(4096)).is_empty());
}

#[test]
fn nesting() {
    const TOO_DEEP: &str = "more than 100 deep";
    for depth in [150, 10_000] {
        refused(&kernel(&nested("IF n > 0 {\n", "", "}\n", depth)), TOO_DEEP);
        refused(&kernel(&format!("MOV R0.x, {}", nested("(", "1", ")", depth))), TOO_DEEP);
        refused(&kernel(&format!("MOV R0.x, {}1", "1 + ".repeat(depth))), TOO_DEEP);
        refused(&kernel(&format!("MOV R0.x, {}1", "-".repeat(depth))), TOO_DEEP);
        refused(&kernel(&format!("MOV R0.x, n{}", ".x".repeat(depth))), TOO_DEEP);
        refused(&kernel(&format!("REG r: {}", nested("[", "u32", "; 1]", depth))), TOO_DEEP);
        refused(&kernel(&format!("{}{{ }}", "IF n > 0 { } ELSE ".repeat(depth))), TOO_DEEP);
        let chain: String = (0..depth).map(|n| format!("DEF f{}() {{ f{n}() }}\n", n + 1)).collect();
        refused(&format!("DEF f0() {{ }} {chain} {}", kernel(&format!("f{depth}()"))), TOO_DEEP);
    }
}

/// The kernel's body is the first level.
#[test]
fn every_kind_of_block_is_one_level() {
    for open in
        ["{", "IF n > 0 {", "IF n > 0 { } ELSE {", "WHILE n > 0 {", "LOOP {", "FOR i IN 0..n {", "UNROLL i IN 0..1 {"]
    {
        assert_eq!(errors(&kernel(&nested(open, "", "}", limits::NESTING - 1))), [""; 0], "{open}");
        refused(&kernel(&nested(open, "", "}", limits::NESTING)), "more than 100 deep");
    }
}

/// Test threads have Rust's default stack, and this is a debug build.
#[test]
fn the_deepest_kernel_goes_through_every_stage() {
    let deepest = format!("MOV R0.x, {}1  STORE(x) R0.x, 1", "1 + ".repeat(limits::NESTING - 4));
    let loops: String = (0..48).map(|n| format!("DEF f{}(n, x) {{ WHILE n > 0 {{ f{n}(n, x) }} }}\n", n + 1)).collect();
    for text in [
        format!("DEF f0(n, x) {{ {deepest} }} {loops} {}", kernel("f48(n, x)")),
        kernel(&nested("IF n > 0 {", "STORE(x) n, 1", "}", limits::NESTING - 3)),
        kernel(&nested("FOR i IN 0..n {", "STORE(x) i, 1", "}", limits::NESTING - 2)),
        kernel(&nested("IF n > 0 { } ELSE {", "STORE(x) n, 1", "}", limits::NESTING - 2)),
    ] {
        let checked = compile(&Arc::new(Source::from_text("test", &text).unwrap()), "k", 0).unwrap();
        assert!(checked.program().any(|action| action.accesses().next().is_some()));
        let [plain, pocl] =
            [Dialect::Plain, Dialect::ForPocl].map(|dialect| OpenClC { dialect, has_sub_groups: false });
        let targets: [&dyn Target; 5] =
            [&PtxOptions::new(90), &plain, &pocl, &AmdIl(Chip::CYPRESS), &Vliw(Chip::CYPRESS)];
        for target in targets {
            let (_, code) = generate(&checked, target).unwrap();
            assert!(code.listing(checked.source()).contains("STORE(x)"));
        }
    }
}

#[test]
fn sizes() {
    refused(&" ".repeat(limits::SOURCE_BYTES + 1), "longer than 16777216 bytes");
    refused(&";".repeat(limits::TOKENS + 1), "more than 2000000 tokens");
    refused(&kernel("REG r: [[f32x16; 1 << 62]; 1 << 100]"), "more than 16384 register lanes");
    refused(&kernel("UNROLL i IN 0..100 { REG r: [f32; 10000] }"), "more than 500000 register lanes");
    refused(&kernel("LDS t: [f64x16; 1 << 62]"), "more than 1048576 bytes of LDS");
    refused(&kernel("UNROLL i IN 0..3 { LDS t: [u8; 500000] }"), "more than 1048576 bytes of LDS");
    refused(&kernel("STORE(x) n + (1 << 57), 1"), "at most 2^56");
    refused("#[group(1 << 40, 1 << 40)] fn k() {}", "from 1 to 1024 work-items");
    refused(
        &format!("fn k({}) {{}}", (0..65).map(|n| format!("a{n}: u32,")).collect::<String>()),
        "at most 64 parameters",
    );
    let generics: String = (0..70).map(|n| format!("const N{n} in [0, 1],")).collect();
    refused(&format!("fn k<{generics}>() {{}}"), "more than 1024 combinations");
    assert_eq!(errors(&kernel(&"FOO\n".repeat(5000))).len(), limits::ERRORS);
}

#[test]
fn tables_and_structs() {
    refused(&kernel("CONST K: [u32; 1 << 60] = |i| i"), "at most 65536 numbers");
    refused(&kernel("CONST K = [[0; 16]; 1 << 13]"), "at most 65536 numbers");
    refused(
        &kernel("UNROLL n IN 0..3 { CONST K: [u64; 65536] = |i| i + n LOAD(K) R0.x, 0 }"),
        "1048576 bytes of tables",
    );
    refused(&kernel("UNROLL n IN 0..9999 { CONST K: [u32; 65536] = |i| i }"), "more than 100000 statements");
    assert_eq!(errors(&kernel("CONST K: [f64; 65536] = |i| (i as f64).sin() LOAD(K) R0.x, n")), [""; 0]);
    refused("STRUCT S { a: [[u64; 1 << 62]; 1 << 62] }", "at most 4096 bytes");
    let doubling: String = (0..60).map(|n| format!("STRUCT S{} {{ a: S{n}, b: S{n} }}\n", n + 1)).collect();
    refused(&format!("STRUCT S0 {{ a: u8 }} {doubling}"), "a struct has at most");
    let chain: String = (0..5000).map(|n| format!("STRUCT S{} {{ a: S{n} }}\n", n + 1)).collect();
    refused(&format!("STRUCT S0 {{ a: u8 }} {chain}"), "more than 100 deep");
    refused(
        &format!("STRUCT S {{ a: [u8; 4096] }} {}", kernel("REG r: [S; 1 << 40]")),
        "more than 16384 register lanes",
    );
}

#[test]
fn an_error_in_every_round_is_still_one_error() {
    let names: String = (0..10_000).map(|n| format!("CONST name{n} = 1\n")).collect();
    refused(&kernel(&format!("{names} UNROLL i IN 0..40000 {{ MOV R0.x, nameless }}")), "unknown name `nameless`");
}

#[test]
fn many_variants_of_a_long_kernel_are_refused_too() {
    let generics: String = (0..10).map(|n| format!("const N{n} in [0, 1],")).collect();
    refused(&format!("fn k<{generics}>() {{ UNROLL i IN 0..90000 {{ BARRIER }} }}"), "in all its kernels and variants");
}

/// If each kernel or variant evaluated the constants again, the block would be refused for its statements.
#[test]
fn shared_constants_are_evaluated_once() {
    let count = 2000;
    assert!(count * count > limits::BLOCK_STATEMENTS);
    let constants: String = (0..count).map(|n| format!("CONST C{n} = {n}\n")).collect();
    let kernels: String = (0..count).map(|n| format!("fn k{n}(x: &mut [u32]) {{ STORE(x) 0, C{n} }}\n")).collect();
    assert_eq!(errors(&format!("{constants} {kernels}")), [""; 0]);
    let values: Vec<_> = (0..limits::VARIANTS).collect();
    assert_eq!(errors(&format!("{constants} fn k<const N in {values:?}>() {{ }}")), [""; 0]);
}

/// Lengths are in bytes and columns in characters, and no cut may fall inside a character.
#[test]
fn a_long_character_can_stand_anywhere() {
    let text = "/// d\n#[group(8)] fn k<T in [f32]>(r#x: &mut [f32x2]) { /* c */ VECMOV R0.xy, [1e-3, 0x1f32]
        STORE.clip(x) GID.x, R0.xy  PRINT \"\\x41\\u{41} {:x}\", u32::MAX  PRINT r#\"{{\"# } // c";
    assert_eq!(errors(text), [""; 0]);
    for character in ["é", "²", "面", "🦀", "\u{a0}", "\u{feff}"] {
        for at in 0..=text.len() {
            let changed = [&text[..at], character, &text[at..]].concat();
            for error in errors(&changed) {
                assert!(error.contains("test:"), "{changed}\n{error}");
            }
        }
    }
}

const SGEMM: &str = include_str!("../../examples/sgemm/sgemm.kernel");

#[test]
fn any_prefix_of_a_kernel_keeps_its_launcher() {
    let text = SGEMM.replace("DEPTH: usize = 8", "DEPTH: usize = 1");
    let body = text.find("#[write_only]").map(|at| at + text[at..].find('{').unwrap() + 1).unwrap();
    for (end, _) in text.char_indices().filter(|&(end, c)| c.is_ascii_punctuation() || end % 7 == 0) {
        errors(&text[..end]);
        // rustc hands a macro balanced brackets only, as does an editor that closes them while one types.
        let code = text[..end].lines().flat_map(|line| line.split("//").next().unwrap().chars());
        let open = code.fold(Vec::new(), |mut open, c| {
            match "([{".find(c) {
                Some(which) => open.push(&")]}"[which..=which]),
                None if ")]}".contains(c) => _ = open.pop(),
                None => {}
            }
            open
        });
        let source =
            Source::from_text("test", &format!("{}\n{}", &text[..end], open.into_iter().rev().collect::<String>()))
                .unwrap();
        let report = check(&source);
        // A cut can spoil a name and shorten a list of arguments, which are two errors. More would be echoes.
        assert!(
            end < body || (report.kernels[0].0.is_some() && report.errors.len() <= 2),
            "{}\n{:?}",
            &text[..end],
            report.errors
        );
    }
}
