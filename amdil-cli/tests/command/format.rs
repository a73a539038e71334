//! `amdil fmt`.

use amdil_core::source::Source;

use crate::Folder;

const UNTIDY: &str = "

USE a:: { b,c }
STRUCT Pair{
first:u32 ,
\t\tsecond : [ f32;2 ],
}



/// Doubles.
fn k<
T in [f32,u32],
S in [u32]
>(
x:&mut [T],n :u32
){

 /* kept
      as it is */
  CONST HALF=n*2+ -1   // why	
REG use:u32
LOAD(x)  R0.x,GID.x
  ADD R0.x,R0.x,
  R0.x
IF n>1
&& n<=9{STORE(x) GID.x,R0.x
PRINT \"a  ,b\"
// last

}
}";

const TIDY: &str = "\
USE a::{b, c}
STRUCT Pair {
    first: u32,
    second: [f32; 2],
}

/// Doubles.
fn k<
    T in [f32, u32],
    S in [u32]
>(
    x: &mut [T], n: u32
) {
    /* kept
      as it is */
    CONST HALF = n * 2 + -1 // why
    REG use: u32
    LOAD(x) R0.x, GID.x
    ADD     R0.x, R0.x,
        R0.x
    IF n>1
        && n <= 9 { STORE(x) GID.x, R0.x
        PRINT \"a  ,b\"
        // last
    }
}
";

#[track_caller]
fn formatted(name: &str, text: &str) -> String {
    let folder = Folder::with(&[(name, text.as_bytes())]);
    assert_eq!(folder.output(&format!("fmt {name} ./{name}")), "");
    folder.output(&format!("fmt --check {name}"));
    String::from_utf8(folder.files().remove(name).unwrap()).unwrap()
}

#[test]
fn it_tidies_a_kernel_file_and_keeps_its_line_ends() {
    assert_eq!(formatted("a.kernel", UNTIDY), TIDY);
    let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(formatted("a.kernel", &from_windows(UNTIDY)), from_windows(TIDY));
    assert_eq!(formatted("a.kernel", "CONST A=1 // one\rCONST B=2"), "CONST A = 1 // one\nCONST B = 2\n");
    assert_eq!(formatted("a.kernel", "/// A break.  \nCONST T=|i| i"), "/// A break.  \nCONST T = |i| i\n");
    assert_eq!(formatted("a.kernel", " \n"), "");
}

#[test]
fn in_a_rust_file_it_touches_only_the_blocks() {
    let file = |first: &str, second: &str| {
        format!(
            "fn  é( ) {{\n  amdil::kernel! {first}\n  let text = \"kernel! {{ a,b }}\";\n}}\nkernel!{second};\n\
             macro_rules! m {{ ($a:ident) => {{ kernel! {{ fn $a( ){{}} }} }} }}"
        )
    };
    let tidy = file("{\n      fn k() {\n          RET\n      }\n  }", "(CONST A = 1)");
    assert_eq!(formatted("a.RS", &file("{\nfn k(){\nRET\n}\n}", "( CONST A=1 )")), tidy);
    assert_eq!(formatted("a.rs", "kernel!{\nA\n  } kernel!{\nB\n}"), "kernel!{\n    A\n} kernel!{\n    B\n}");
    assert_eq!(formatted("a.rs", "fn  main( ) {}"), "fn  main( ) {}");
}

#[test]
fn it_changes_no_file_if_it_only_checks_or_if_one_is_broken() {
    let folder =
        Folder::with(&[("a.kernel", b"CONST A = 1\nCONST B=2\n"), ("b.kernel", b"\nfn k() {"), ("c.py", b"  pass")]);
    folder.refuses("fmt --check a.kernel", "a.kernel:2");
    folder.refuses("fmt a.kernel b.kernel", "b.kernel:2:8: this `{` is never closed");
    folder.refuses("fmt a.kernel c.py", "only `.kernel` and `.rs` files");
    folder.refuses("fmt a.kernel absent.kernel", "cannot read absent.kernel");
}

/// Text of any pieces, in any order and with any space between, keeps its tokens and its comments and is then left alone.
#[test]
fn random_text_keeps_its_tokens() {
    const PIECES: &str =
        "ADD LOAD IF STRUCT USE fn x 1 1. 1e .5 r \"s\" , ; : :: = < > - * / & | . # ! /*c*/ //c\n ///d\n";
    let mut random = fastrand::Rng::with_seed(1);
    let mut files = Vec::new();
    while files.len() < 2000 {
        let (mut text, mut closers) = (String::new(), Vec::new());
        for _ in 0..random.usize(..30) {
            text += ["", "", " ", "   ", "\n", "\n\n\n"][random.usize(..6)];
            match random.usize(..16) {
                kind @ 0..3 => {
                    text += ["(", "[", "{"][kind];
                    closers.push([")", "]", "}"][kind]);
                }
                3..6 => text += closers.pop().unwrap_or_default(),
                _ => text += random.choice(Vec::from_iter(PIECES.split(' '))).unwrap(),
            }
        }
        text.extend(closers.into_iter().rev());
        if Source::from_text("random", &text).is_ok() {
            files.push((format!("{}.kernel", files.len()), text));
        }
    }
    let folder = Folder::with(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_bytes()))));
    let names = Vec::from_iter(files.iter().map(|(name, _)| name.as_str())).join(" ");
    folder.output(&format!("fmt {names}"));
    folder.output(&format!("fmt --check {names}"));

    let tokens = |text: &str| {
        let source = Source::from_text("random", text).unwrap();
        Vec::from_iter((0..source.token_count()).map(|token| source.text(token).to_owned()))
    };
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    let after = folder.files();
    for (name, old) in &files {
        let new = str::from_utf8(&after[name]).unwrap();
        assert_eq!((tokens(new), visible(new)), (tokens(old), visible(old)), "{old:?} became {new:?}");
    }
}
