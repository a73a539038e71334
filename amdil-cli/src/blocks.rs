//! Finds the `kernel!` and `include_kernel!` blocks of a Rust file.

use std::ops::Range;
use std::path::Path;

use proc_macro2::{Group, Span, TokenStream, TokenTree};

use crate::Outcome;

pub enum Block {
    /// The text between the block's brackets, and where that starts, counting from 1.
    Inline { text: String, line: u32, column: u32 },
    /// The paths of kernel files, relative to the Rust file.
    Included(Vec<String>),
}

/// Each use of the two macros in `text`, in the order in which they are written: the macro's name, and what it is given.
fn uses(file: &Path, text: &str) -> Outcome<Vec<(String, Group)>> {
    let tokens: TokenStream = text.parse().map_err(|error: proc_macro2::LexError| {
        let start = error.span().start();
        format!("{}:{}:{}: this cannot be read as Rust", file.display(), start.line, start.column + 1)
    })?;
    let mut uses = Vec::new();
    // The groups still to be looked at, the next one last. Recursion would let a deep file overflow the stack.
    let mut pending = groups_in_reverse(tokens);
    while let Some((macro_name, group)) = pending.pop() {
        match macro_name {
            Some(name) if name == "kernel" || name == "include_kernel" => uses.push((name, group)),
            _ => pending.extend(groups_in_reverse(group.stream())),
        }
    }
    Ok(uses)
}

/// The blocks of `text`, in the order in which they are written.
pub fn find(file: &Path, text: &str) -> Outcome<Vec<Block>> {
    let text = text.trim_start_matches('\u{feff}');
    let mut blocks = Vec::new();
    for (name, group) in uses(file, text)? {
        match (name == "kernel", has_macro_variable(group.stream())) {
            (true, true) => eprintln!(
                "warning: {}:{}: this block is part of a `macro_rules!`, so only rustc can check it\n",
                file.display(),
                group.span().start().line
            ),
            (true, false) => blocks.push(inline(text, &group)),
            (false, true) => {}
            (false, false) => blocks.push(included(file, &group)?),
        }
    }
    if blocks.is_empty() {
        return Err(format!("{} has no `kernel!` blocks", file.display()).into());
    }
    Ok(blocks)
}

/// The bytes of each `kernel!` block with its brackets, and the line and column at which they start.
///
/// Those of a `macro_rules!` are left out.
pub fn inline_places(file: &Path, text: &str) -> Outcome<Vec<(Range<usize>, u32, u32)>> {
    let plain =
        uses(file, text)?.into_iter().filter(|(name, group)| name == "kernel" && !has_macro_variable(group.stream()));
    let place = |span: Span| (span.byte_range(), span.start().line as u32, span.start().column as u32 + 1);
    Ok(plain.map(|(_, group)| place(group.span())).collect())
}

/// The bracketed groups among `tokens`, last first, each with the name of the macro that it is given to.
fn groups_in_reverse(tokens: TokenStream) -> Vec<(Option<String>, Group)> {
    let mut before: Vec<_> = tokens.into_iter().collect();
    let mut groups = Vec::new();
    while let Some(token) = before.pop() {
        let TokenTree::Group(group) = token else { continue };
        let macro_name = match &before[..] {
            [.., TokenTree::Ident(name), TokenTree::Punct(mark)] if mark.as_char() == '!' => Some(name.to_string()),
            _ => None,
        };
        groups.push((macro_name, group));
    }
    groups
}

/// Only a macro's group is sure to start and end with a bracket of one byte. A doc comment is a group too, with none.
fn inline(file_text: &str, group: &Group) -> Block {
    let bytes = group.span().byte_range();
    let bracket = group.span().start();
    Block::Inline {
        text: file_text[bytes.start + 1..bytes.end - 1].to_owned(),
        line: bracket.line as u32,
        // The bracket's column counts from 0, and the text starts after it.
        column: bracket.column as u32 + 2,
    }
}

fn included(file: &Path, group: &Group) -> Outcome<Block> {
    let mut paths = Vec::new();
    for token in group.stream() {
        let spelling = token.to_string();
        if spelling == "," {
            continue;
        }
        let Some(path) = amdil_core::print::unescaped(&spelling) else {
            let line = group.span().start().line;
            return Err(format!("{}:{line}: `include_kernel!` takes paths", file.display()).into());
        };
        paths.push(path);
    }
    Ok(Block::Included(paths))
}

fn has_macro_variable(tokens: TokenStream) -> bool {
    let mut pending: Vec<_> = tokens.into_iter().collect();
    while let Some(token) = pending.pop() {
        match token {
            TokenTree::Punct(mark) if mark.as_char() == '$' => return true,
            TokenTree::Group(group) => pending.extend(group.stream()),
            _ => {}
        }
    }
    false
}
