//! The command as a user runs it.

mod format;
mod il;
mod images;
mod profile;

use std::collections::BTreeMap;
use std::process::Command;

const KERNEL: &str = "/// Adds one.\nfn bump(x: &mut [u32]) {\n    LOAD(x) R0.x, GID.x // fetch\n    ADD R0.x, R0.x, 1\n    STORE(x) GID.x, R0.x\n}\n";

/// A folder to run the command in.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.0.path().join(name), bytes).unwrap());
        folder
    }

    /// Whether it succeeded, its output, and its errors.
    fn run(&self, arguments: &[&str]) -> (bool, String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_amdil")).current_dir(&self.0).args(arguments).output().unwrap();
        (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    #[track_caller]
    fn output(&self, line: &str) -> String {
        let (succeeded, output, errors) = self.run(&line.split(' ').collect::<Vec<_>>());
        assert!(succeeded, "{errors}");
        output
    }

    /// The command must say `says`, print nothing else, and leave every file as it was.
    #[track_caller]
    fn refuses(&self, line: &str, says: &str) {
        let before = self.files();
        let (succeeded, output, errors) = self.run(&line.split(' ').collect::<Vec<_>>());
        assert!(!succeeded && output.is_empty() && errors.contains(says) && !errors.contains("panicked"), "{errors}");
        assert_eq!(self.files(), before);
    }

    /// The status, output and errors of a line of shell in which `amdil` is the command on the simulator.
    #[cfg(target_os = "linux")]
    fn shell(&self, line: &str) -> (Option<i32>, String, String) {
        let script = format!("amdil() {{ \"$AMDIL\" \"$@\"; }}; {line}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).current_dir(&self.0);
        shell.env("AMDIL", env!("CARGO_BIN_EXE_amdil")).env("AMDIL_DEVICE", "sim").env_remove("AMDIL_ROUTE");
        let output = shell.output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let read =
            |entry: std::fs::DirEntry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap());
        std::fs::read_dir(&self.0).unwrap().flatten().map(read).collect()
    }
}

fn amdil(arguments: &[&str], file: impl AsRef<[u8]>) -> (bool, String, String) {
    Folder::with(&[("a.kernel", file.as_ref())]).run(arguments)
}

/// A file as NumPy writes it.
fn npy(dtype: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header = format!("{:117}\n", format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn the_simulator_is_listed_last() {
    assert!(amdil(&["devices"], "").1.ends_with("amdil simulator (sim, route sim)\n"));
}

#[test]
fn a_file_saved_on_any_system_gives_the_same_listing() {
    let emit = |text: String| amdil(&["emit", "a.kernel", "--target", "ptx"], text);
    let clean = emit(KERNEL.into());
    assert!(clean.0 && clean.1.contains("// 4: ADD R0.x, R0.x, 1\n    add.u32"), "{clean:?}");
    assert_eq!(emit(KERNEL.replace('\n', "\r\n")), clean);
    assert_eq!(emit(KERNEL.replace('\n', "\r")), clean);
    assert_eq!(emit(format!("\u{feff}{}\n\n", KERNEL.replace("    ", "\t"))), clean);
    assert_eq!(emit(KERNEL.to_lowercase()).1.to_lowercase(), clean.1.to_lowercase());
}

#[test]
fn an_error_has_its_file_line_and_excerpt() {
    let (succeeded, output, errors) = amdil(&["check", "a.kernel"], KERNEL.replace("ADD", "ADDD"));
    assert!(!succeeded && output.is_empty());
    assert_eq!(
        errors,
        "error: unknown instruction `ADDD`\n --> a.kernel:4:5\n4 | ADDD R0.x, R0.x, 1\n  | ^^^^\nhelp: did you mean `ADD`?\n"
    );
}

#[test]
fn an_unreadable_file_says_why() {
    assert!(amdil(&["check", "b.kernel"], "").2.starts_with("error: cannot read b.kernel"));
    assert!(amdil(&["check", "a.kernel"], b"\xff\xfef\0n\0").2.contains("UTF-8"));
    assert!(amdil(&["check", "a.kernel"], "// nothing").2.contains("has no kernels"));
}

#[test]
fn the_blocks_of_a_rust_file_are_found_and_keep_their_lines() {
    let rust = format!(
        "// kernel! {{ no }}\nconst S: &str = \"kernel! {{ é\";\nfn main() {{ amdil::kernel! {{ fn first() {{ }} }} }}\n\
         include_kernel!(\"a.kernel\");\nmacro_rules! m {{ ($n:ident) => {{ kernel! {{ fn $n() {{}} }} }} }}\nkernel! {{\n{}}}",
        KERNEL.replace("bump(", "last<T in [u32, i32]>(").replace("[u32])", "[T])")
    );
    let wrong = rust.replace("fn first() { }", "fn first() { FOO }").replace('\n', "\r\n");
    let folder =
        Folder::with(&[("a.kernel", KERNEL.as_bytes()), ("m.rs", rust.as_bytes()), ("w.rs", wrong.as_bytes())]);
    assert_eq!(folder.output("check m.rs"), "ok: first\nok: bump\nok: last<u32>\nok: last<i32>\n");
    assert!(folder.run(&["check", "m.rs"]).2.contains("m.rs:5: this block is part of a `macro_rules!`"));
    assert!(
        folder.output("emit m.rs --target amd-il --kernel last<i32>").contains("; 10: ADD R0.x, R0.x, 1\n    iadd")
    );
    folder.refuses("check w.rs", "--> w.rs:3:43");
    folder.refuses("emit m.rs --target amd-il --binary -o m.bin", "two kernels called `last`");
}

#[test]
fn a_block_with_no_kernels_may_stand_beside_others() {
    let libraries = "kernel! { pub STRUCT Point { x: f32 } }\ninclude_kernel!(\"library.kernel\");\n";
    let folder = Folder::with(&[
        ("library.kernel", b"pub DEF clear(x) { MOV x, 0 }"),
        ("alone.rs", libraries.as_bytes()),
        ("beside.rs", format!("{libraries}kernel! {{ fn first() {{ }} }}").as_bytes()),
        ("using.rs", format!("{libraries}kernel! {{ USE self::clear\nfn first() {{ }} }}").as_bytes()),
    ]);
    assert_eq!(folder.output("check beside.rs"), "ok: first\n");
    folder.refuses("check alone.rs", "alone.rs has no kernels");
    folder.refuses("check using.rs", "can follow a Rust path");
}

#[test]
fn a_rust_file_may_have_any_text_around_its_blocks() {
    let rust = "//! Größe in m²\n/// Area in m²\nstruct Área;\n/** 面積 */ const C: char = '²'; /* 🦀 */ kernel! { fn größe() { } }\n\
                kernel! {\n\t/// In m²\n\tfn k() { PRINT \"é\" } // ²\n}\n///²";
    for rust in [rust.to_owned(), rust.replace('\n', "\r\n"), format!("\u{feff}{rust}")] {
        let first_is_wrong = rust.replace("größe() { }", "größe() { FOO }");
        let second_is_wrong = rust.replace("\"é\"", "\"é\" FOO");
        let folder = Folder::with(&[
            ("m.rs", rust.as_bytes()),
            ("first.rs", first_is_wrong.as_bytes()),
            ("second.rs", second_is_wrong.as_bytes()),
        ]);
        assert_eq!(folder.output("check m.rs"), "ok: größe\nok: k\n");
        folder.refuses("check first.rs", "--> first.rs:4:63");
        folder.refuses("check second.rs", "--> second.rs:7:21");
    }
}

#[test]
fn a_binary_is_made_taken_apart_changed_and_run() {
    let folder = Folder::with(&[
        ("a.kernel", KERNEL.as_bytes()),
        ("x.npy", &npy("<u4", false, "2,", &[5, 0, 0, 0, 6, 0, 0, 0])),
    ]);
    assert_eq!(folder.output("emit a.kernel --target amd-il --chip Tahiti --binary -o a.bin"), "");
    let description = folder.output("inspect a.bin");
    for part in
        ["chip: tahiti (GCN), 32-bit pointers", "kernel bump", "group: 64 x 1 x 1", "cb1[0] x: global u32*, id 12"]
    {
        assert!(description.contains(part), "{description}");
    }
    let il = folder.output("extract a.bin");
    let (before, last_add) = il.rsplit_once("iadd").unwrap();
    std::fs::write(folder.0.path().join("new.il"), format!("{before}ixor{last_add}")).unwrap();
    folder.output("replace a.bin --kernel bump --il new.il -o b.bin");
    assert_eq!(folder.output("extract b.bin").as_bytes(), folder.files()["new.il"]);
    let run = |file| folder.output(&format!("run {file} --range 64 x.npy 0 2 2,1,1,0 zeros:9 1"));
    assert!(
        run("a.bin").contains("x = [6, 7]")
            && run("b.bin").contains("x = [4, 7]")
            && run("new.il").contains("x = [4, 7]")
    );

    folder.refuses(
        "replace a.bin --kernel other --il new.il -o b.bin",
        "there is no kernel `other`; the kernels are `bump`",
    );
    folder.refuses("replace a.bin --il a.kernel -o a.bin", "a program starts with `il_cs_2_0`");
    folder.refuses("replace a.bin --il new.il -o missing/c.bin", "cannot write missing/c.bin");
    folder.refuses("extract a.bin --part code -o code.bin", "has no machine code");
    folder.refuses("inspect a.kernel", "a.kernel: cannot use the binary: it is not an ELF file");
    folder.refuses("emit a.kernel --target ptx --chip cayman", "`--chip` is for `amd-il`");
    folder.refuses("emit a.kernel --target amd-il --binary", "--output");
    assert!(folder.output("emit a.kernel --target IR").contains("(bounds checked)"));
    assert!(folder.output("emit a.kernel --target ptx --lowered").contains("epilogue {"));
    folder.refuses("emit a.kernel --target ir --binary -o a.ir", "no driver takes `ir`");
    folder.refuses("export a.kernel --target ir -o a.json", "no driver takes `ir`");
}

#[test]
fn a_kernel_runs_on_arrays_and_keeps_their_shape() {
    let text = "fn saxpy(a: f32, x: &[f32x2], y: &mut [f32x2]) {
        LOAD(x) R0.xy, GID.x  LOAD(y) R1.xy, GID.x  VECMAD R1.xy, R0.xy, a, R1.xy  STORE(y) GID.x, R1.xy }";
    let values = [1f32, 2.0, 3.0, 4.0];
    let [little, big] = [f32::to_le_bytes, f32::to_be_bytes].map(|bytes| values.map(bytes).concat());
    let folder = Folder::with(&[
        ("a.kernel", text.as_bytes()),
        ("x.npy", &npy(">f4", false, "4,", &big)),
        ("y.npy", &npy("<f4", true, "2, 2", &little)),
        ("doubles.npy", &npy("<f8", false, "2,", &little)),
        ("short.npy", &npy("<f4", false, "4000000000,", &little)),
        ("huge.npy", &npy("<f4", false, "4000000000, 4000000000, 4000000000", &little)),
    ]);
    let report = folder.output("run a.kernel --range 2 y=y.npy a=-2 x=x.npy --save y=out.npy");
    assert!(report.starts_with("saxpy ran in ") && report.lines().count() == 1, "{report}");
    let files = folder.files();
    let saved = npyz::NpyFile::new(&files["out.npy"][..]).unwrap();
    assert_eq!((saved.shape(), saved.order()), (&[2, 2][..], npyz::Order::Fortran));
    assert_eq!(saved.into_vec::<f32>().unwrap(), [-1.0, -2.0, -3.0, -4.0]);
    assert!(
        folder
            .output("run a.kernel --range 1 -1.5 x.npy zeros:5x2")
            .ends_with("y = [-1.5, -3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0] and 2 more\n")
    );

    let refuses =
        |arguments: &str, says| folder.refuses(&format!("run a.kernel --save y=out.npy --range {arguments}"), says);
    refuses("3 2 x.npy y.npy", "index 2 is out of range for `x`");
    refuses("2 2 x.npy", "`y` is missing");
    refuses("2 two x.npy y.npy", "`a=two`: this is not a `f32`");
    refuses("2 2 doubles.npy y.npy", "the array holds '<f8', and `f32x2` needs '<f4'");
    refuses("2 2 short.npy y.npy", "too short for its shape");
    refuses("2 2 huge.npy y.npy", "`x=huge.npy`");
    refuses("2 2 a.kernel y.npy", "not a `.npy` file");
    refuses("2 2 x.npy zeros:3", "multiples of 2");
    refuses("2,2 2 x.npy y.npy", "the range has 2");
    refuses("2 2 x.npy y.npy --save x=missing/x.npy", "cannot write");
    refuses("2 2 zeros:4 zeros:4 --save x=.", "cannot write");
}

const COPY: &[u8] = b"fn copy(x: &[u32], y: &mut [u32]) { LOAD(x) R0.x, GID.x  STORE(y) GID.x, R0.x }";

#[test]
#[cfg(target_os = "linux")]
fn an_array_comes_from_a_pipe_and_is_saved_whole() {
    // More than a pipe holds, and than is read or saved at a time.
    let values: Vec<u32> = (0..150_000).collect();
    let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    let folder = Folder::with(&[("a.kernel", COPY), ("x.npy", &npy("<u4", false, "150000,", &bytes))]);
    let run = "amdil run a.kernel --range 3 /dev/stdin zeros:3 --save x=out.npy";
    let (status, output, errors) = folder.shell(&format!("cat x.npy | {run}"));
    assert!(status == Some(0) && output.ends_with("y = [0, 1, 2]\n"), "{output}{errors}");
    assert_eq!(npyz::NpyFile::new(&folder.files()["out.npy"][..]).unwrap().into_vec::<u32>().unwrap(), values);

    let (status, _, errors) = folder.shell(&format!("head -c 1000 x.npy | {run}"));
    assert!(status == Some(1) && errors.contains("too short for its shape: it has 218 of 150000"), "{errors}");
}

#[test]
fn an_array_of_another_kind_gets_its_fix() {
    let folder = Folder::with(&[
        ("a.kernel", COPY),
        ("half.kernel", b"fn k(x: &[bf16]) { }"),
        ("x.npz", b"PK\x03\x04\x2d\0\0\0\0\0\0\0\x21\0"),
        ("integers.npy", &npy("<i8", false, "1,", &[0; 8])),
        ("floats.npy", &npy("<f8", false, "1,", &[0; 8])),
        ("header.npy", b"\x93NUMPY\x02\0\xff\xff\xff\xff{"),
    ]);
    let refuses = |file: &str, says| folder.refuses(&format!("run a.kernel --range 1 {file} zeros:1"), says);
    refuses("x.npz", "take one out with `np.save(");
    refuses("integers.npy", "NumPy's integers are `int64` by default; save `x.astype('uint32')`");
    refuses("floats.npy", "NumPy's floats are `float64` by default; save `x.astype('uint32')`");
    refuses("header.npy", "its header is longer than 65535 bytes");
    folder.refuses("run half.kernel --range 1 floats.npy", "`x.astype(ml_dtypes.bfloat16).view('uint16')`");
}

#[test]
fn two_arrays_are_not_saved_to_one_file() {
    let folder = Folder::with(&[("a.kernel", COPY), ("old.npy", b"old")]);
    let run = |first, second| format!("run a.kernel --range 1 zeros:1 zeros:2 --save {first} --save {second}");
    folder.refuses(&run("x=new.npy", "y=new.npy"), "new.npy and new.npy are the same file");
    folder.refuses(&run("x=new.npy", "y=./new.npy"), "are the same file");
    folder.refuses(&run("x=./old.npy", "y=old.npy"), "are the same file");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("old.npy", folder.0.path().join("link.npy")).unwrap();
        folder.refuses(&run("x=link.npy", "y=old.npy"), "are the same file");
        folder.output(&run("x=/dev/null", "y=/dev/null"));
    }
    folder.output(&run("y=new.npy", "y=new.npy"));
    folder.output(&run("y=new.npy", "y=other.npy"));
    let files = folder.files();
    assert_eq!(npyz::NpyFile::new(&files["new.npy"][..]).unwrap().shape(), [2]);
    assert_eq!(files["new.npy"], files["other.npy"]);
}

#[test]
fn a_float_that_is_too_large_is_refused() {
    let text = b"fn k<T in [f16, bf16, f32, f64]>(a: [T; 2], y: &mut [T]) { STORE(y) 0, a }";
    let folder = Folder::with(&[("a.kernel", text)]);
    let run = |ty: &str, value: &str| format!("run a.kernel --kernel k<{ty}> --range 1 a={value} y=zeros:2");
    for (ty, large) in [("f16", "70000"), ("bf16", "3.4e38"), ("f32", "1e50"), ("f32", "-1e50"), ("f64", "1e400")] {
        folder.refuses(&run(ty, &format!("1,{large}")), &format!("{large} is too large for `{ty}`"));
    }
    assert!(folder.output(&run("f32", "3.4e38,-inf")).ends_with("y = [3.4e38, -inf]\n"));
    assert!(folder.output(&run("f16", "65504,inf")).ends_with("y = [65504.0, inf]\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_step_limit_can_be_set() {
    let text = b"#[group(1)] fn count(y: &mut [u32]) { FOR i IN 0..1000 { STORE(y) 0, i } }";
    let folder = Folder::with(&[("a.kernel", text)]);
    let (status, _, errors) = folder.shell("amdil run a.kernel --range 1 zeros:1 --step-limit 100");
    assert!(status == Some(1) && errors.ends_with("give a larger `--step-limit`\n"), "{errors}");
    let (_, output, errors) = folder.shell("amdil run a.kernel --range 1 zeros:1 --step-limit 100000");
    assert!(output.ends_with("y = [999]\n"), "{errors}");
}

#[test]
#[cfg(target_os = "linux")]
fn the_sanitizer_can_be_turned_off() {
    let folder = Folder::with(&[("a.kernel", b"fn racy(y: &mut [u32]) { STORE(y) 0, 7 }")]);
    let (status, _, errors) = folder.shell("amdil run a.kernel --range 2 zeros:1");
    assert!(status == Some(1) && errors.contains("race"), "{errors}");
    let (_, output, errors) = folder.shell("amdil run a.kernel --range 2 zeros:1 --no-sanitizer");
    assert!(output.ends_with("y = [7]\n"), "{errors}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_failed_print_changes_no_file() {
    let folder = Folder::with(&[("a.kernel", COPY), ("y.npy", b"old")]);
    let before = folder.files();
    for failing in ["> /dev/full", "--save x=/dev/full"] {
        let line = format!("amdil run a.kernel --range 1 zeros:1 zeros:1 --save y=y.npy {failing}");
        let (status, _, errors) = folder.shell(&line);
        assert!(status == Some(1) && errors.starts_with("error: cannot write"), "{errors}");
        assert_eq!(folder.files(), before);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_array_is_saved_in_little_memory_and_one_too_large_to_read_is_an_error() {
    // The limit holds the command and one copy of the array's 64 MB, but not two.
    let limited = "ulimit -v 110000; amdil run a.kernel --range 0";
    let folder = Folder::with(&[("a.kernel", b"fn k(x: &[u64]) { }")]);
    let (status, _, errors) = folder.shell(&format!("{limited} zeros:8000000 --save x=x.npy"));
    assert_eq!(status, Some(0), "{errors}");
    let saved = std::fs::File::open(folder.0.path().join("x.npy")).unwrap();
    assert_eq!(npyz::NpyFile::new(&saved).unwrap().shape(), [8_000_000]);
    assert_eq!(saved.metadata().unwrap().len() / 1000, 64_000);

    let (status, _, errors) = folder.shell(&format!("{limited} x.npy"));
    assert!(status == Some(1) && errors.contains("too little memory"), "{errors}");

    std::fs::write(folder.0.path().join("endless.npy"), npy("<u8", false, "4000000000,", &[])).unwrap();
    let (status, _, errors) = folder.shell(&format!("cat endless.npy /dev/zero | ({limited} /dev/stdin)"));
    assert!(status == Some(1) && errors.contains("too little memory for 4000000000 elements"), "{errors}");
}

#[test]
#[cfg(unix)]
fn output_goes_through_a_link_and_into_a_pipe() {
    let folder = Folder::with(&[("a.kernel", KERNEL.as_bytes()), ("real.ptx", b"")]);
    std::os::unix::fs::symlink("real.ptx", folder.0.path().join("link.ptx")).unwrap();
    folder.output("emit a.kernel --target ptx -o link.ptx");
    assert!(folder.0.path().join("link.ptx").is_symlink() && !folder.files()["real.ptx"].is_empty());
    assert!(Command::new("mkfifo").arg(folder.0.path().join("pipe")).status().unwrap().success());
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| std::fs::read_to_string(folder.0.path().join("pipe")).unwrap());
        folder.output("emit a.kernel --target ptx -o pipe");
        assert!(reader.join().unwrap().contains(".entry amdil_bump"));
    });
}

#[test]
fn machine_code_is_listed_written_and_read_back() {
    let folder = Folder::with(&[("a.kernel", KERNEL.as_bytes())]);
    let listing = folder.output("emit a.kernel --target vliw --chip cayman");
    assert!(
        listing.lines().any(|line| line.contains("ADD_INT") && line.ends_with("; 4: ADD R0.x, R0.x, 1")),
        "{listing}"
    );
    folder.output("emit a.kernel --target vliw --chip cayman --binary -o a.bin");
    let without_source = listing.lines().map(|line| line.split(" ; ").next().unwrap().trim_end());
    assert!(folder.output("disasm a.bin").lines().eq(without_source));
    assert_eq!(folder.output("inspect a.bin").matches("bytes of machine code").count(), 1);
    folder.refuses("disasm a.bin --kernel other", "there is no kernel `other`");
    folder.refuses("emit a.kernel --target vliw --chip tahiti", "`cypress` and `cayman` only");
    folder.output("emit a.kernel --target amd-il --binary -o il.bin");
    folder.refuses("disasm il.bin", "has no machine code");
    folder.output("emit a.kernel --target amd-il --chip tahiti --binary -o gcn.bin");
    folder.refuses("disasm gcn.bin", "a GCN chip");
}

#[test]
fn an_export_lists_every_argument_beside_its_code() {
    let half = b"fn k(a: f32, x: &mut [bf16]) { CVT.bf16 R0.x, a  STORE(x) 0, R0.x }";
    let folder = Folder::with(&[
        ("a.kernel", KERNEL.as_bytes()),
        ("resident.kernel", b"#[resident] fn k() {}"),
        ("half.kernel", half),
        ("unsafe.kernel", b"unsafe fn k() {}"),
    ]);
    folder.output("export a.kernel --target ptx -o bump.json");
    let (files, text) = (folder.files(), |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap());
    let (layout, code) =
        (text(&files["bump.json"]).parse::<serde_json::Value>().unwrap(), text(&files["bump.amdil.ptx"]));
    let roles: Vec<_> = layout["arguments"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["output", "start", "length", "range", "fault", "one"]);
    assert_eq!(code.lines().filter(|line| line.contains(".param .")).count(), roles.len(), "{code}");
    assert!(code.contains(layout["entry"].as_str().unwrap()) && code.ends_with('\0'));
    assert_eq!((&layout["code"], &layout["group"]), (&"bump.amdil.ptx".into(), &[64].into()));
    let is_native = |sm| folder.output(&format!("emit half.kernel --target ptx --sm {sm}")).contains("cvt.rn.bf16");
    assert_eq!([70, 90].map(is_native), [false, true]);
    assert_eq!((&layout["machine"], &layout["is_unsafe"]), (&"sm_90".into(), &false.into()));
    folder.output("export unsafe.kernel --target opencl-c -o unsafe.json");
    assert!(text(&folder.files()["unsafe.json"]).contains("\"is_unsafe\": true"));
    folder.refuses("export a.kernel --target opencl-c --sm 80 -o bump.json", "`--sm` for `cuda` and `ptx`");
    folder.refuses("export resident.kernel --target ptx -o bump.json", "is `#[resident]`");
}

#[test]
fn an_export_for_cuda_says_what_its_launch_must_bring() {
    let large = b"fn k(x: &mut [u32]) { LDS t: [u32; 1 << 14]  STORE(t) 0, 1  LOAD(t) R0.x, 0  STORE(x) 0, R0.x }";
    let folder = Folder::with(&[("a.kernel", KERNEL.as_bytes()), ("large.kernel", large)]);
    folder.output("export a.kernel --target cuda -o bump.json");
    folder.output("export large.kernel --target CUDA --sm 80 -o large.json");
    let files = folder.files();
    let [small, large] =
        ["bump.json", "large.json"].map(|name| serde_json::from_slice::<serde_json::Value>(&files[name]).unwrap());
    let roles: Vec<_> = small["arguments"].as_array().unwrap().iter().map(|it| it["role"].as_str().unwrap()).collect();
    assert_eq!(roles, ["output", "start", "length", "range", "first_group", "fault", "one"]);
    assert_eq!((&small["target"], &small["shared_bytes"]), (&"cuda".into(), &0.into()));
    assert_eq!((&large["machine"], &large["shared_bytes"]), (&"sm_80".into(), &65_536.into()));
    let code = String::from_utf8_lossy(&files["bump.amdil.ptx"]);
    assert!(code.contains(".visible .entry") && !code.contains("%envreg") && code.ends_with('\0'), "{code}");
    assert!(folder.output("emit a.kernel --target cuda").contains(".file 1 \"a.kernel\""));
    folder.refuses("export large.kernel --target ptx --sm 80 -o large.json", "65536 bytes of LDS");
}

#[test]
fn a_kernel_that_takes_a_view_is_listed_but_neither_run_nor_exported() {
    let text =
        b"fn k(v: &TileView<f32>) { LDS t: [Tile<f32, 8, 32>; 1], g: [Gate<1>; 1]  TILE_LOAD t[0], v, [0, 0], g[0] }";
    let folder = Folder::with(&[("a.kernel", text)]);
    assert!(folder.output("emit a.kernel --target cuda").contains("cp.async.bulk.tensor"));
    folder.refuses("run a.kernel --range 64 v=zeros:8x32", "cannot make a `TileView`");
    folder.refuses("emit a.kernel --target amd-il", "it uses a `TileView`");
    for target in ["cuda", "opencl-c"] {
        folder
            .refuses(&format!("export a.kernel --target {target} -o k.json"), "takes a `TileView` cannot be exported");
    }
}
