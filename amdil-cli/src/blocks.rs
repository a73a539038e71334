//! Finds the `kernel!` and `include_kernel!` blocks of a Rust file.

use std::ops::Range;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use crate::Outcome;

pub enum Block {
    /// The block's text, after as many line breaks and spaces as keep it in its place.
    Inline(String),
    /// The paths of kernel files, relative to the Rust file.
    Included(Vec<String>),
}

pub fn find(file: &Path, text: &str) -> Outcome<Vec<Block>> {
    let text = text.trim_start_matches('\u{feff}');
    let tokens: TokenStream = text.parse().map_err(|error: proc_macro2::LexError| {
        let start = error.span().start();
        format!("{}:{}:{}: this cannot be read as Rust", file.display(), start.line, start.column + 1)
    })?;
    let (mut blocks, mut pending) = (Vec::new(), vec![tokens]);
    while let Some(tokens) = pending.pop() {
        let tokens: Vec<_> = tokens.into_iter().collect();
        for (at, token) in tokens.iter().enumerate() {
            let TokenTree::Group(group) = token else { continue };
            let Range { start, end } = group.span().byte_range();
            let (inside, line) = (&text[start + 1..end - 1], group.span().start().line);
            let name = match tokens[..at] {
                [.., TokenTree::Ident(ref name), TokenTree::Punct(ref mark)] if mark.as_char() == '!' => {
                    name.to_string()
                }
                _ => String::new(),
            };
            let block = match name.as_str() {
                "kernel" if has_macro_variable(group.stream()) => {
                    eprintln!(
                        "warning: {}:{line}: this block is part of a `macro_rules!`, so only rustc can check it\n",
                        file.display()
                    );
                    continue;
                }
                "kernel" => {
                    Block::Inline("\n".repeat(line - 1) + &" ".repeat(group.span().start().column + 1) + inside)
                }
                "include_kernel" if !has_macro_variable(group.stream()) => {
                    let literals = group.stream().into_iter().map(|token| token.to_string()).filter(|it| it != ",");
                    let paths: Option<Vec<_>> =
                        literals.map(|literal| amdil_core::print::unescaped(&literal)).collect();
                    Block::Included(
                        paths.ok_or_else(|| format!("{}:{line}: `include_kernel!` takes paths", file.display()))?,
                    )
                }
                _ => {
                    pending.push(group.stream());
                    continue;
                }
            };
            blocks.push((start, block));
        }
    }
    if blocks.is_empty() {
        return Err(format!("{} has no `kernel!` blocks", file.display()).into());
    }
    blocks.sort_by_key(|&(start, _)| start);
    Ok(blocks.into_iter().map(|(_, block)| block).collect())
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
