//! The TextMate grammar is made from the instruction table. `AMDIL_BLESS=1` writes it anew.

use std::collections::BTreeSet;

use amdil_core::ir::Input;
use amdil_core::table::INSTRUCTIONS;
use amdil_core::types::Scalar;

const CONTROL: &str =
    "ASSERT|BREAK|CONTINUE|ELSE|FOR|IF|IN|LOOP|MEANWHILE|PRINT|RAW|REGISTERS|RET|ROLE|STEP|UNROLL|WHILE";
const DECLARATIONS: &str = "CONST|DEF|GDS|LDS|PRIVATE|REG|STRUCT|USE|as|fn|mut|pub|unsafe";
const COMPOUND_TYPES: &str = "Frag[ABC]|Frag[BC]16|Gate|Image2D|Tile|TileView|[iu]size";

fn either(words: impl IntoIterator<Item = impl Into<String>>) -> String {
    Vec::from_iter(BTreeSet::from_iter(words.into_iter().map(Into::into))).join("|")
}

/// Each scope, and what it matches. The first that matches wins.
fn rules() -> [(&'static str, String); 9] {
    // A row such as `RCP.fast` has a modifier after its mnemonic.
    let plain = INSTRUCTIONS.iter().map(|row| (row.mnemonic.split('.').next().unwrap(), row.is_lanewise()));
    let mnemonics =
        either(plain.map(|(word, has_vector_form)| ["", "(?:VEC)?"][usize::from(has_vector_form)].to_owned() + word));
    let (scalars, built_in) = (either(Scalar::ALL.map(Scalar::name)), either(Input::BUILT_IN.map(|(name, _)| name)));
    // Any letter case is allowed, but a word in small letters is more often a name of the user's.
    [
        ("comment.line.double-slash", "//.*".into()),
        ("meta.attribute", r"#(?=\[)".into()),
        ("keyword.control", format!(r"\b(?:{CONTROL})\b")),
        ("storage.modifier", format!(r"\b(?:{DECLARATIONS}|const|in)\b")),
        (
            "support.function.mnemonic",
            format!(r"(?:(?<!::)\b(?:{mnemonics})\b|^\s*(?i:{mnemonics})(?=[ .(]|$))(?:\.\w+)*"),
        ),
        ("variable.language", format!(r"\b(?:R\d+|{built_in})\b")),
        ("entity.name.type", format!(r"\b(?:(?:{scalars})(?:x(?:2|4|8|16))?|{COMPOUND_TYPES})\b")),
        ("constant.language", r"\b(?:true|false)\b".into()),
        ("constant.numeric", r"\b\d\w*(?:\.\d\w*)?(?:(?<=[eE])[+-]\d\w*)?".into()),
    ]
}

#[test]
fn the_grammar_matches_the_table() {
    let rules = rules().map(|(scope, pattern)| format!(r#"    {{ "name": "{scope}.amdil", "match": {pattern:?} }}"#));
    let grammar = format!(
        r##"{{
  "name": "amdil",
  "scopeName": "source.amdil",
  "fileTypes": ["kernel"],
  "patterns": [
    {{ "include": "#comment" }},
    {{ "name": "string.quoted.raw.amdil", "begin": "\\br(#*)\"", "end": "\"\\1" }},
    {{ "name": "string.quoted.double.amdil", "begin": "\"", "end": "\"", "patterns": [{{ "match": "\\\\." }}] }},
    {{ "begin": "\\{{", "end": "\\}}", "patterns": [{{ "include": "source.amdil" }}] }},
{}
  ],
  "repository": {{
    "comment": {{ "name": "comment.block.amdil", "begin": "/\\*", "end": "\\*/", "patterns": [{{ "include": "#comment" }}] }}
  }}
}}
"##,
        rules.join(",\n")
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../editors/vscode/amdil.tmLanguage.json");
    if std::env::var_os("AMDIL_BLESS").is_some() {
        std::fs::write(path, &grammar).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap().lines().eq(grammar.lines()), "run this test with AMDIL_BLESS=1");
}
