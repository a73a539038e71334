//! Each mistake gives one error, on the right tokens, and its nearest correct twin gives none.

mod mistakes;

use amdil_core::check::check;
use amdil_core::source::Source;
use mistakes::{HEAD, errors, mistake};

#[test]
fn syntax() {
    mistake("«VECMLU|VECMUL» R0, a, a\nVECADD R1, R0, R0", "VECMLU", "did you mean `VECMUL`?");
    mistake("«VECDOT|DOT» R0.x, a, a", "VECDOT", "has no `VEC` form");
    mistake("«RETURN|RET»", "RETURN", "did you mean `RET`?");
    mistake("ADD R0.x, a«|, a»\nMOV R1.x, R0.x", "ADD", "takes 3 operands, found 2");
    mistake("MOV R0.x, a«, n|»", "n", "write `MOV d, a`");
    mistake("MOV R0.x, a«,|»\nMOV R1.x, R0.x", ",", "expected an operand after `,`");
    mistake("ADD R0.x«|,» a, a\nMOV R1.x, R0.x", "ADD", "takes 3 operands, found 1");
    mistake("ADD R0.x, a, a «a|»\nMOV R1.x, R0.x", "a", "unknown instruction `a`");
    mistake("LOAD«|(x)» R0.x, 0", "LOAD", "needs a slot");
    mistake("MOV R0.x, a «;|//» copy it, as it is", ";", "`;` does not start a comment");
    mistake("«;|//» add the values\nMOV R0.x, a", ";", "`;` does not start a comment");
    for remark in ["R0 holds a, b", "4 bytes, aligned", "break out early", "done", "add one"] {
        mistake(&format!("MOV R0.x, a «;|//» {remark}"), ";", "`;` does not start a comment");
    }
    mistake("MOV R0.x, 1; «BARIER|BARRIER»", "BARIER", "did you mean `BARRIER`?");
    mistake("mov r0.x, 1; «vecmlu|vecmul» r1, r0.x, 2", "vecmlu", "did you mean `VECMUL`?");
    mistake("REG r: u32 MOV r, LID.x\n«UNIFROM|UNIFORM» r, r\nIF r > 0 { BARRIER }", "UNIFROM", "did you mean");
    mistake("REG r: u32 IF n > 0 { MOV r, 1 } ELSE { «RETT|RET» } STORE(y) 0, r", "RETT", "did you mean `RET`?");
    mistake("MOV R0.x, «1f3|1f32»", "1f3", "is not a number");
    mistake("PRINT \"{} {}\", a«|, n»", "\"{} {}\"", "takes 2 values, found 1");
    mistake("PRINT \"«{a}|{{a}}»\"", "\"{a}\"", "a placeholder is");
    mistake("PRINT «|\"{}\",» a", "a", "expected a string");
    mistake("ASSERT n «|> 0»", "n", "compare it");
    mistake("REG i«|: u32»\nMOV i, 1", "MOV", "expected `:`");
    mistake("FOR i IN 0..«=|»4 { MOV R0.x, i }", "=", "a range leaves out its end");
    mistake("«|IF n > 0 {}» ELSE { }", "ELSE", "follows no `IF`");
}

#[test]
fn names() {
    mistake("REG total: u32\nMOV «totl|total», 1\nMOV R0.x, total", "totl", "did you mean `total`?");
    mistake("UNROLL i IN 0..3 { REG total: u32 MOV «totl|total», 1 MOV R0.x, total }", "totl", "did you mean");
    mistake("MOV R«256|255».x, 1", "R256", "`R0` to `R255`");
    mistake("REG i: u32, «i|j»: f32", "i", "declared twice");
    mistake("{ REG i: u32 «}|» MOV i, 1 «|}»", "i", "unknown name");
    mistake("DEF f(«|a») { MOV R0.x, a } fn k(a: f32) { f(«|a») }", "a", "this `DEF` cannot see `a`");
    mistake("DEF f(«|r») { MOV R1.x, «R0.x|r» } MOV R0.x, 1 f(«|R0.x»)", "R0.x", "its own `R` registers");
    mistake("DEF f() { «f()|» } f()", "f", "calls itself");
    mistake("DEF f(d) { MOV d, 1 } f(R0.x«, 2|») MOV R1.x, R0.x", "f", "takes 1 argument, found 2");
    mistake("«|#[cfg(a)]» fn k() {} «|#[cfg(not(a))]» fn k() {}", "k", "declared twice");
}

#[test]
fn widths() {
    mistake("LOAD(v) R1, 0 «MUL|VECMUL» R2, R1, a VECMOV R3, R2", "R2", "use `VECMUL`");
    mistake("LOAD(v) R1, 0 MUL R2.x, R1«|.x», a", "R1", "pick lanes, as in `R1.x`");
    mistake("VECMOV R0.x«x|y», a", "R0.xx", "each lane at most once");
    mistake("MOV R0.x, a.«y|x»", "y", "has 1 lane, so it has no `.y`");
    mistake("MOV R0.«q|x», a", "q", "does not name lanes");
    mistake("REG r: [f32x4; 2] VECMOV r«|[0]», a", "r", "pick one with `r[0]`");
    mistake("REG r: [f32; 3] MOV r[«3|2»], a", "3", "out of range");
    mistake("REG r: [f32; 3] MOV r[«n|0»], a", "n", "compile-time values only");
    mistake("LOAD(v) R0«.xy|», 0", "R0.xy", "moves whole");
    mistake("LOAD.aligned(x) R0.xy«z|», 0", "R0.xyz", "`.aligned` needs");
    mistake("REG r: f32x«3|4»", "f32x3", "2, 4, 8 or 16 lanes");
    mistake("LOAD(x) R0.x, GID«|.x»", "GID", "an index has 1");
}

#[test]
fn types() {
    mistake("«|CVT.f32 R1.x, n» ADD R0.x, a, «n|R1.x»", "n", "use `CVT.f32 d, a`");
    mistake("LOAD(v) R0, 0 MOV R0.y, «n|a» VECADD R1, R0, a", "R0", "`R0.y` becomes `u32` here");
    mistake("REG i: «u32|f32» MOV i, a", "i", "`i` is `u32`, but the result is `f32`");
    mistake("REG i: «u32|bool» LT i, a, a", "i", "the result is `bool`");
    mistake("SQRT R0.x, «n|a»", "n", "expected `f32` or `f64` for `SQRT`");
    mistake("CVT.f16 R0.x, a DIV R1.x, «R0.x|a», 1", "R0.x", "use `CVT.f32 d, a`");
    mistake("ADD R0.x, n, «0.5|2»", "0.5", "does not fit in `u32`");
    mistake("MOV R0.x, -1«|i32»", "-1", "as `-1i32` is");
    mistake(
        "MOV R0.x, -5000000000«|i64»",
        "-5000000000",
        "help: for signed arithmetic every operand must be signed, as `-5000000000i64`",
    );
    mistake("ADD R0.x, n, «-1|!0u32»", "-1", "write `!0u32`");
    mistake("CVT.f8e4m3 R0.x, a «|CVT.f32 R0.x, R0.x» IF R0.x «|!= 0» { }", "R0.x", "`CVT.f32`");
    mistake("VECMOV R1, n LOAD(x) R0.x, R1«|.x» + 1", "R1", "as in `R1.x`");
    mistake("AND R0.x, n, !3«|u32»", "!3", "`!3u32` for its bits");
    mistake("MUL R0.x, a, 1677721«7|6»", "16777217", "does not fit in `f32`");
    mistake("MUL R0.x, a, 1e«39|38»", "1e39", "does not fit in `f32`");
    mistake("ADD R0.x, n, 1«u64|u32»", "1u64", "expected `u32`");
    mistake("CVT«|.f32» R0.x, n", "CVT", "needs the type");
    mistake("«CVT.bool R0.x, n|NE R0.x, n, 0»", "n", "compare it");
    mistake("BITCAST.«u64|u32» R0.x, a", "a", "cannot turn `f32` into `u64`");
    mistake("ADD«.f32|» R0.x, a, a", "f32", "has no modifier");
    mistake("REG b: «u8|u32»", "u8", "only memory holds `u8`");
    mistake("IF n «|!= 0» { }", "n", "compare it, as in `n != 0`");
    mistake("IF n «+ 1|» < 4 { }", "n + 1", "use an instruction such as `ADD` first");
    mistake("FOR i IN 0..«a|n» { MOV R0.x, i }", "0..a", "counts in integers");
    mistake("MOV «n|R0.x», 1", "n", "it is a parameter");
    mistake("FOR i IN 0..4 { MOV «i|R0.x», 1 }", "i", "the counter of a `FOR`");
}

#[test]
fn memory() {
    mistake("STORE(«x|y») 0, 1", "x", "`x` is read-only");
    mistake("LOAD(«w|y») R0.x, 0", "w", "`w` is write-only");
    mistake("ATOMIC_ADD(«w|y») _, 0, 1", "w", "`w` is write-only");
    mistake("LOAD(«4|2») R0.x, 0", "4", "there is no slot 4");
    mistake("LOAD.«clipp|clip»(x) R0.x, 0", "clipp", "did you mean `clip`?");
    mistake("«|unsafe» fn k(x: &[u32]) { LOAD.unchecked(x) R0.x, 0 }", "unchecked", "not allowed in a safe kernel");
    mistake("LDS t: [«f32|u32»; 4] ATOMIC_MIN(t) _, 0, 1", "t", "atomics work on");
    mistake("«PRIVATE|LDS» t: [u32; 4] ATOMIC_MIN(t) _, 0, 1", "t", "takes only a plain `LOAD` or `STORE`");
    mistake("PRIVATE t: [u32; 4] STORE«.release|»(t) 0, 1", "t", "takes only a plain `LOAD` or `STORE`");
    mistake("PRIVATE t: [u32; 4000], u: [u32; «97|96»]", "[u32; 97]", "more than 16384 `PRIVATE` bytes");
    mistake("PRIVATE t: [u32; 4] LOAD(«t|x») R0.x, 0 IF R0.x > 0 { BARRIER }", "BARRIER", "a load from `PRIVATE`");
    mistake("LDS t: «u32|[u32; 1]»", "u32", "declared as an array");
    mistake("LOAD(x) R0.x, n «*|+» 2", "n * 2", "needs constants here");
    mistake("MOV R0.x, «x|x.len»", "x", "memory is read with `LOAD`");
}

#[test]
fn paths() {
    mistake("«|MOV R0.x, 1» STORE(y) 0, R0.x STORE(y) 1, R0.x", "R0.x", "read before it is written");
    mistake("REG r: u32x8 MOV r[«0|7»], 1 STORE(y) 0, r[7]", "r[7]", "`r[7]` is read before it is written");
    mistake("IF n > 0 { MOV R0.x, 1 } «|ELSE { RET }» STORE(y) 0, R0.x", "R0.x", "this write may not have run");
    mistake("FOR i IN 0..«n|1» { MOV R0.x, 1 } STORE(y) 0, R0.x", "R0.x", "not written on every path");
    mistake("LOOP { «IF n > 0 { BREAK }|» MOV R0.x, 1 BREAK } STORE(y) 0, R0.x", "R0.x", "not written on every path");
    mistake(
        "«|REG r: u32 MOV r, 0» FOR i IN 0..n { «REG r: u32|» IF i > 0 { STORE(y) 0, r } MOV r, 1 }",
        "r",
        "every path",
    );
    mistake("IF n > 0 { MOV R0.x, «1.0|1» } ELSE { MOV R0.x, 2 } STORE(y) 0, R0.x", "R0.x", "`f32` on another");
    mistake("MOV R0.x, 1 WHILE n > 0 { STORE(y) 0, R0.x MOV R0.x, «a|n» }", "R0.x", "it becomes `f32` here");
    mistake(
        "MOV R0.x, 1 WHILE n > 0 { STORE(y) 0, R0.x MOV R0.x, a «IF n > 1 { CONTINUE }|» MOV R0.x, n }",
        "R0.x",
        "on another",
    );
    mistake("«UNROLL|FOR» i IN 0..2 { BREAK }", "BREAK", "outside a loop");
}

#[test]
fn uniformity() {
    let divergent = |case: &str, cause: &str| mistake(case, "BARRIER", cause);
    divergent("IF «LID|GROUP».x < 4 { BARRIER }", "depends on `LID`");
    divergent("IF «GID.x|n» >= 4 { RET } BARRIER BARRIER", "| IF GID.x >= 4");
    divergent("FOR i IN 0..«LANE|x.len» { BARRIER }", "depends on `LANE`");
    divergent("LOOP { BARRIER IF «WAVE|RANGE.x» > 0 { BREAK } }", "depends on `WAVE`");
    divergent("FOR i IN 0..4 { «|BARRIER» IF LID.x > 0 { CONTINUE } «BARRIER|» }", "depends on `LID`");
    divergent("FOR i IN 0..4 { IF LID.x > 0 { «RET|BREAK» } } BARRIER", "depends on `LID`");
    divergent("FOR i IN 0..4 { BARRIER IF LID.x > 0 { CONTINUE } «IF n > 0 { BREAK }|» }", "depends on `LID`");
    divergent("MOV R0.x, 0 IF LID.x > 0 { MOV R0.x, 1 } «|MOV R0.x, n» IF R0.x > 0 { BARRIER }", "depends on `LID`");
    divergent("MOV R0.x, 0 WHILE R0.x < 9 { BARRIER ADD R0.x, R0.x, «GID.x|1» }", "depends on `GID`");
    divergent("LOAD(x) R0.x, «LID.x|n» IF R0.x > 0.0 { BARRIER }", "depends on `LID`");
    divergent("LOAD(y) R0.x, 0 «|UNIFORM R0.x, R0.x» IF R0.x > 0 { BARRIER }", "memory that the kernel can write");
    divergent("ATOMIC_ADD(y) R0.x, 0, 1 IF «R0.x|n» > 0 { BARRIER }", "depends on an atomic");
    divergent("LOOP { BARRIER IF LID.x > 0 { BREAK } «|BREAK» }", "depends on `LID`");
    mistake("IF «LID.x|n» > 0 { UNIFORM R0.x, n }", "UNIFORM R0.x, n", "only some of the group");
}

#[test]
fn compile_time() {
    mistake("CONST N = 1 / «0|1» MOV R0.x, N", "1 / 0", "divides by zero");
    mistake("CONST N = 1 << «127|126»", "1 << 127", "overflows");
    mistake("CONST N = «n|1»", "n", "expected a constant");
    mistake("UNROLL i IN 0..«n|2» { MOV R0[i], 1 } MOV R1.x, R0.x", "n", "use `FOR`");
    mistake("UNROLL i IN 0..50 { ADD R0.x, a, «n|i» }", "n", "expected `f32`");
    mistake("DEF f(s) { ADD R0.x, 1.0f32, s }\nf(a)\nf(«n|a»)", "s", "in this `DEF` call\n --> test.kernel:4:1");
    mistake("fn k<T in [f32, «u32|f64»]>(a: T) { SQRT R0.x, a }", "a", "(with T = u32)");
    mistake("fn k<T«| in [f32]»>() {}", ">", "a generic lists its values");
    mistake("fn k<const N in [1, «1|2»]>() {}", "1", "listed twice");
    mistake("fn k<const N in [2, 4]>(a: [f32; «2 * N|N»]) {}", "2 * N", "as in Rust");
    mistake("#[group(«64, 32|32, 32»)] fn k() {}", "64, 32", "from 1 to 1024 work-items");
    mistake("pub CONST N«|: usize» = 1 fn k() {}", "N", "needs a type");
    mistake("pub CONST N: usize = «-|»1 fn k() {}", "-1", "does not fit");
    mistake("fn k(#[write_only] x: &«|mut» [u32]) {}", "write_only", "belongs on a `&mut [T]`");
}

#[test]
fn no_attribute_is_passed_over() {
    for attribute in ["group(32)", "resident", "max_registers(64)"] {
        let word = attribute.split('(').next().unwrap();
        mistake(&format!("#[{attribute}] «#[{attribute}]|» fn k() {{}}"), word, "has only one");
        let slip = format!("#[{}«|{}»{}] fn k() {{}}", &attribute[..1], &attribute[1..2], &attribute[2..]);
        mistake(&slip, &format!("{}{}", &word[..1], &word[2..]), &format!("did you mean `{word}`?"));
    }
    mistake("#[cfg(unix)] «|pub» CONST N: usize = 1 fn k() {}", "#[cfg(unix)]", "takes an attribute");
    mistake("«#[cfg(unix)]|/// Does nothing.»\nDEF f() {} fn k() {}", "#[cfg(unix)]", "takes an attribute");
}

#[test]
fn independent_errors_come_in_one_pass() {
    let text = format!(
        "{HEAD}FOO R0\nMUL R1, a, a\nSTORE(x) 0, R1.x\nIF LID.x > 0 {{ BARRIER }}\nREG r: u32\nSTORE(y) 0, r\n}} fn l() {{ BREAK }}"
    );
    let places: Vec<_> = errors(&text).into_iter().map(|(place, _)| place).collect();
    assert_eq!(places, ["FOO", "R1", "x", "BARRIER", "r", "BREAK"]);
    let places = |text: &str| errors(text).into_iter().map(|(place, _)| place).collect::<Vec<_>>();
    assert_eq!(places(&format!("{HEAD}IF n > a {{ ADD R2.x, a, n }} ELSE {{ MOV R2.x, b }} }}")), ["a", "n", "b"]);
    assert_eq!(places("fn k(n: u23, x: &[f23], a: f32) { LOAD(0) R0.x, n  ADD R0.x, a, b }"), ["u23", "f23", "b"]);
}

#[test]
fn a_loaded_lane_that_is_never_read_is_a_warning() {
    let warnings = |body: &str| {
        let source = Source::from_text("test.kernel", &format!("{HEAD}{body}}}")).unwrap();
        check(&source).kernels[0].1.iter().map(|warning| warning.message.clone()).collect::<Vec<_>>()
    };
    assert_eq!(warnings("LOAD(y) R1, 0 STORE(w) 0, R1.xz"), ["`R1.y`, `R1.w` are loaded but never read"]);
    assert_eq!(warnings("LOAD(y) R1.x, 0 MOV R1.x, 1 STORE(w) 0, R1.x"), ["`R1.x` is loaded but never read"]);
    assert!(warnings("MOV R1.x, 0 FOR i IN 0..n { STORE(w) i, R1.x LOAD(y) R1.x, i }").is_empty());
}

#[test]
fn waves_and_grids() {
    mistake("#[group(«48|96»)] fn k() { WAVE_ADD R0.x, 1 }", "WAVE_ADD R0.x, 1", "multiple of 32");
    mistake("IF «LID.x|n» > 0 { WAVE_ADD R0.x, 1 }", "WAVE_ADD R0.x, 1", "only some of a wave");
    mistake("WAVE_ADD R0.x, LID.x\n«|UNIFORM R0.x, R0.x» IF R0.x > 0 { BARRIER }", "BARRIER", "only some");
    mistake("WAVE_BALLOT R0«|.x», true", "R0", "one lane");
    mistake("«|#[resident]» fn k() { GRID_BARRIER }", "GRID_BARRIER", "#[resident]");
    mistake("#[resident] fn k() { IF «GID|GROUP».x > 0 { GRID_BARRIER } }", "GRID_BARRIER", "only some");
    mistake("#[max_registers(«8|32»)] fn k() { }", "8", "24");
}

#[test]
fn images_and_copies() {
    mistake("fn k(p: &«mut |»Image2D<f32>) { LOAD(p) R0.x, GID.xy }", "p", "`p`");
    mistake("fn k(p: &«|mut »Image2D<f32>) { STORE(p) GID.xy, 1.0 }", "p", "`p`");
    mistake("fn k(p: &Image2D<f32>) { LOAD(p) R0.x, GID.x«|y» }", "GID.x", "two");
    mistake("LDS t: [f32; 8] ASYNC_COPY(t) 0, x, 0, «3|4»", "3", "4, 8 or 16 bytes");
    mistake("LDS t: [f32; 8] ASYNC_COPY(t) 0, «y|x», 0, 4", "y", "must come from a `&[f32]`");
    mistake("ASYNC_WAIT «33|32»", "33", "from 0 to 32");
}

#[test]
fn matrices_and_raw_lines() {
    let all = "REG p: FragA<f16>, q: FragB<f16>, r: FragC<f32>, s: FragB<f32>, t: FragB<bf16>
        VECMOV p, 1 VECMOV q, 1 VECMOV r, 0 VECMOV s, 0 VECMOV t, 1\n";
    mistake(&format!("{all}MMA r, «q|p», q, r"), "q", "expected a `FragA<T>`, found a `FragB<f16>`");
    mistake(&format!("{all}MMA r, p, «t|q», r"), "t", "expected a `FragB<f16>`, found a `FragB<bf16>`");
    mistake(&format!("{all}VECADD r, r, «s|r»"), "s", "is not laid out as");
    mistake(&format!("{all}MATRIX_LOAD(x) «p|r», 0, 16"), "p", "a fragment of `f32`");
    mistake(
        "#[group(128)] fn k() { LDS t: [f16; 8192] REG d: [FragC<f32>; 8] UNROLL i IN 0..8 { VECMOV d[i], 0 }
            GROUP_MMA d, t, «LID|GROUP».x, t, 0 }",
        "GROUP_MMA d, t, LID.x, t, 0",
        "the same operands",
    );
    mistake(&format!("{all}WAVE_ADD r, «s|r»"), "s", "is not laid out as");
    mistake(&format!("{all}UNIFORM r, «s|r»"), "s", "is not laid out as");
    mistake(&format!("#[group(«0|32»)] fn k() {{ {all}MMA r, p, q, r }}"), "0", "group");
    mistake(&format!("fn k(x: «f54|f64») {{ {all}MMA r, p, q, r }}"), "f54", "`f54`");
    mistake(
        "#[group(128)] #[max_registers(«128|160»)] fn k() {
            LDS t: [f16; 16384] REG d: [FragC<f32>; 32] UNROLL i IN 0..32 { VECMOV d[i], 0 } GROUP_MMA d, t, 0, t, 0 }",
        "GROUP_MMA d, t, 0, t, 0",
        "needs 160 machine registers",
    );
    mistake("«|unsafe» fn k() { RAW.ptx \"nop;\" { } }", "RAW.ptx \"nop;\"", "not allowed in a safe kernel");
}

#[test]
fn what_runs_beside_a_product() {
    let beside = |block: &str, at, says| {
        let sums = "LDS t: [f16; 4096] REG d: [FragC<f32>; 8], e: [FragC<f32>; 8] DEF zero(r) { VECMOV r, 0 }
            UNROLL i IN 0..8 { zero(d[i]) zero(e[i]) }";
        let text = format!("#[group(128)] fn k() {{ {sums} FOR j IN 0..2 {{ GROUP_MMA d, t, 0, t, 0 {block} }} }}");
        mistake(&text, at, says);
    };
    beside("MEANWHILE { MOV R0.x, «d|e»[3].y }", "d[3]", "is still being summed");
    beside("«MEANWHILE|» { zero(d[7]) }", "d[7]", "is still being summed");
    beside("«MEANWHILE|» { GROUP_MMA e, t, 0, t, 0 }", "GROUP_MMA", "cannot start in the `MEANWHILE` of another");
    beside("meanwhile { «|LOOP» { BREAK } }", "BREAK", "`MEANWHILE` cannot `BREAK`");
    beside("«MEANWHILE|» { IF j > 0 { CONTINUE } }", "CONTINUE", "cannot `CONTINUE`");
    beside("«MEANWHILE|» { LOOP { RET } }", "RET", "cannot `RET`");
    mistake("BARRIER «MEANWHILE|» { }", "MEANWHILE", "follows no `GROUP_MMA`");
    mistake("unsafe fn k() { RAW.ptx \"exit;\" { «RET|» } }", "RET", "the fallback of `RAW` cannot `RET`");
}

#[test]
fn a_wave_instruction_needs_only_its_wave() {
    let in_wave = |case: &str| mistake(&format!("{case} {{ WAVE_BARRIER }}"), "WAVE_BARRIER", "only some of a wave");
    in_wave("IF «LANE|WAVE» == 0");
    in_wave("DIV R0.x, GID.x, «48|96» IF R0.x == 0");
    in_wave("AND R0.x, «16|96», GID.x IF R0.x == 0");
    in_wave("SHR R0.x, LID.x, «4|5» FOR i IN 0..R0.x");
    in_wave("WAVE_«SCAN|ADD» R0.x, LID.x IF R0.x > 0");
    in_wave("WAVE_SHUFFLE R0.x, LID.x, «LANE|WAVE» IF R0.x > 0");
    in_wave("LOAD(«y|x») R0.x, WAVE IF R0.x > 0");
    in_wave("MOV R0.x, 0 IF «LANE|WAVE» > 0 { MOV R0.x, WAVE } IF R0.x > 0");
    in_wave("IF «LID.x|WAVE» > 0 { RET }");
    let rows =
        "#[group(«16, 4|64, 1»)] fn k() { SHR R0.x, GID.x, 5 ADD R0.x, R0.x, LID.y IF R0.x > 0 { WAVE_BARRIER } }";
    mistake(rows, "WAVE_BARRIER", "only some of a wave");
    mistake("IF WAVE == 0 { «BARRIER|WAVE_BARRIER» }", "BARRIER", "only some of the group");
}

#[test]
fn hints_do_not_mislead() {
    let hint = |statement: &str| errors(&format!("{HEAD}{statement}\n}}")).remove(0).1;
    for (foreign, ours) in [
        ("__syncthreads()", "`BARRIER`"),
        ("syncwarp", "`WAVE_BARRIER`"),
        ("__shfl_sync R0.x, n, 1", "`WAVE_SHUFFLE"),
        ("shfl R0.x, n, 1", "`WAVE_SHUFFLE"),
        ("ADC R0.x, n, n", "`ADDC"),
        ("dp4a R0.x, n, n, n", "`DOT4"),
        ("mul.hi.u32 R0.x, n, n", "`MULHI"),
        ("add.cc.u32 R0.x, n, n", "`ADDC"),
        ("div.approx.f32 R0.x, a, a", "`.fast`"),
        ("barrier(CLK_LOCAL_MEM_FENCE);", "write `BARRIER`"),
        ("MOV R0.x, %tid.x", "`LID.x`"),
        ("FOR i IN (0..8).step_by(2) { }", "`a..b STEP s`"),
        ("DEF f(g) { g R0.x, 1 }", "`g(a, b)`"),
        ("DEF f(g) { g(R0.x) } f(ADD)", "wrap it"),
        ("BITCAST.bf16 R0, n", "takes 8 bytes, and the source has 4"),
        ("MOV R0.x, threadIdx.x", "`LID.x`"),
        ("MOV R0.x, get_global_id", "`GID.x`"),
        ("MOV R0.x, crate::TILE", "cannot see Rust's items"),
        ("MOV R0.x, crate::TILE", "`USE crate::TILE`"),
        ("MOV R0.x, std::f32::consts::PI", "write `PI` alone"),
    ] {
        assert!(hint(foreign).contains(ours), "{}", hint(foreign));
    }
    for near in
        ["TAN R0.x, a", "ADDS R0.x, n, n", "WAVE_MUL R0.x, n", "MULX R0.x, n, n", "SINH R0.x, a", "QUAD_BARRIER"]
    {
        assert!(!hint(near).contains("did you mean"), "{}", hint(near));
    }
    assert!(!hint("IF LID.x > 0 { BARRIER }").contains("UNIFORM"));
    assert!(!hint("LOAD(y) R0.x, LID.x IF R0.x > 0 { BARRIER }").contains("UNIFORM"));
    assert!(hint("LOAD(y) R0.x, GROUP.x IF R0.x > 0 { BARRIER }").contains("UNIFORM"));
}

#[test]
fn new_keywords_are_still_free_as_names() {
    for text in [
        "CONST USE = 1 CONST B = USE DEF f(a) { MOV a, B } fn k() { f(R0.x) }",
        "fn k() { DEF IN(a) { } LDS l: [u32; 4] IN(1) }",
        "fn k() { DEF show(a) { } DEF run(print) { print(1) } run(show) }",
    ] {
        assert_eq!(errors(text), [], "{text}");
    }
}

#[test]
fn carries_and_orders() {
    mistake("ADDC R0.x, R0.y, «a, a|n, n», false", "a", "`u32` or `u64`");
    mistake("ADDC R0.x, _, n, n, «n|true»", "n", "`bool`");
    mistake("«VECADDC|ADDC» R0.x, _, n, n, true", "VECADDC", "carries pass from one lane to the next");
    mistake("LOAD.«release|acquire»(y) R0.x, 0", "release", "release");
    mistake("STORE.«acquire|release»(y) 0, 1", "acquire", "acquire");
    mistake("LOAD.relaxed(y) R0.x«y|», 0", "R0.xy", "one integer");
    mistake("«ADD|DIV».fast R0.x, a, a", "fast", "modifier");
}

#[test]
fn structs_and_tables() {
    let with_struct =
        |case: &str| format!("STRUCT S {{ a: f32, v: [u32; 3] }} fn k(s: &mut [S], p: S) {{ REG r: S {case} }}");
    mistake(&with_struct("MOV R0.x, p.«b|a»"), "b", "`S` has no field `b`");
    mistake(&with_struct("LOAD(s) «R0|r», 0"), "R0", "expected a `S`");
    mistake(&with_struct("LOAD(s) «p|r», 0"), "p", "it is a parameter");
    mistake(&with_struct("MOV r.a, 1.0 «|MOV r, p» STORE(s) 0, r"), "r", "read before it is written");
    mistake(&with_struct("LOAD(s.v[«3|2»]) R0.x, 0"), "3", "out of range");
    mistake(&with_struct("ATOMIC_ADD(s.v«|[0]») _, 0, 1"), "s.v", "pick a field of one lane");
    mistake("STRUCT S { a: u32, «a|b»: u32 } fn k() {}", "a", "declared twice");
    mistake("STRUCT S { a: «S|u32» } fn k() {}", "S", "unknown type");
    mistake("CONST K: [u32; 3] = [1, 2«|, 3»]", "[1, 2]", "found 2 numbers");
    mistake("CONST K: [u8; 3] = [«256|255»; 3]", "[256; 3]", "does not fit");
    mistake("CONST K: [u32; 3] = [1, 2, 3] STORE(«K|y») 0, 1", "K", "`K`");
    mistake("CONST K: [u32; 3] = [1, 2, 3] «MOV R0.x, K[n]|LOAD(K) R0.x, n»", "n", "LOAD");
    mistake("LDS t: [u32; 4] LDS u: [u8; «17|16»] IN t", "[u8; 17]", "`t` has 16");
    mistake("LDS t: [u8; 16] LDS u: [u32; 1] IN t + «2|4»", "[u32; 1]", "must be aligned to 4");
}

#[test]
fn a_step_below_one_is_a_warning_that_shows_how_to_count_down() {
    for statement in ["FOR i IN 8i32..0 STEP -1 { }", "UNROLL i IN 8..0 STEP -1 { }"] {
        let source = Source::from_text("test.kernel", &format!("{HEAD}{statement}}}")).unwrap();
        let report = check(&source);
        assert!(report.errors.is_empty() && report.kernels[0].1[0].render(&source).contains(".rev()"), "{statement}");
    }
}
