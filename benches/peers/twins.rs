//! Unsafe twins of safe kernels, made from their text, so that the two differ in just one thing.

use amdil::{Kernel, Module, Result};

/// The kernel `name` of `text`, with each line that `rewrite` has another form for in that form.
fn twin(text: &str, name: &str, rewrite: impl Fn(&str) -> Option<String>) -> Result<Kernel> {
    let lines: Vec<_> = text.lines().map(|line| rewrite(line.trim()).unwrap_or_else(|| line.into())).collect();
    Module::compile(&lines.join("\n").replace("pub fn ", "pub unsafe fn "))?.kernel(name)
}

/// With no check on any access that is not `.clip`.
pub fn unchecked(text: &str, name: &str) -> Result<Kernel> {
    twin(text, name, |line| Some(line.replace("LOAD(", "LOAD.unchecked(").replace("STORE(", "STORE.unchecked(")))
}

/// With a `RAW` line of PTX for each instruction with carries, and for each `DOT4` of unsigned bytes with signed ones.
pub fn raw(text: &str, name: &str) -> Result<Kernel> {
    twin(text, name, |line| {
        let (mnemonic, operands) = line.split_once(' ')?;
        let mut operands: Vec<_> = operands.split(", ").collect();
        let (stem, half) = match mnemonic {
            "ADDC" => ("add", ""),
            "SUBC" => ("sub", ""),
            "MADC" => ("mad", ".lo"),
            "MADC.hi" => ("mad", ".hi"),
            "DOT4" => return Some(raw_line("dp4a.u32.s32", &operands, line)),
            _ => return None,
        };
        let takes = if operands.pop()? == "false" { "" } else { "c" };
        let gives = if operands.remove(1) == "_" { "" } else { ".cc" };
        Some(raw_line(&format!("{stem}{takes}{half}{gives}.u32"), &operands, line))
    })
}

fn raw_line(opcode: &str, operands: &[&str], fallback: &str) -> String {
    format!("RAW.ptx \"{opcode} {};\", {} {{ {fallback} }}", vec!["{}"; operands.len()].join(", "), operands.join(", "))
}
