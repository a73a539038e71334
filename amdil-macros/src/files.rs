//! The files that `include_kernel!` names.

use std::path::{Path, PathBuf};

use amdil_core::limits;
use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;

pub struct IncludedFile {
    path: PathBuf,
    /// Its name in messages.
    pub shown: String,
    pub text: String,
    /// Where it is named.
    pub span: Span,
    written: WrittenPath,
}

/// A string, or `concat!` or `env!` of those.
#[derive(Default)]
struct WrittenPath {
    value: String,
    variables: Vec<String>,
}

impl WrittenPath {
    fn parse(input: ParseStream) -> syn::Result<(WrittenPath, Span)> {
        let (mut path, span) = (WrittenPath::default(), input.span());
        path.append(input).map(|()| (path, span))
    }

    fn append(&mut self, input: ParseStream) -> syn::Result<()> {
        const EXPECTED: &str = "expected a path: a string, or `concat!` or `env!` of strings";
        if input.peek(syn::LitStr) {
            let literal: syn::LitStr = input.parse()?;
            self.value += &literal.value();
            return Ok(());
        }
        let name: syn::Ident = input.parse().map_err(|error| syn::Error::new(error.span(), EXPECTED))?;
        if !(name == "concat" || name == "env") || input.parse::<syn::Token![!]>().is_err() {
            return Err(syn::Error::new(name.span(), EXPECTED));
        }
        let inside;
        syn::parenthesized!(inside in input);
        if name == "env" {
            let variable = inside.parse::<syn::LitStr>()?.value();
            let unset = |_| syn::Error::new(name.span(), format!("the variable `{variable}` is not set"));
            self.value += &std::env::var(&variable).map_err(unset)?;
            self.variables.push(variable);
            // What follows is the user's own message.
            return inside.parse::<TokenStream>().map(drop);
        }
        while !inside.is_empty() {
            self.append(&inside)?;
            if !inside.is_empty() {
                inside.parse::<syn::Token![,]>()?;
            }
        }
        Ok(())
    }
}

fn parse_paths(input: ParseStream) -> syn::Result<Punctuated<(WrittenPath, Span), syn::Token![,]>> {
    Punctuated::parse_terminated_with(input, WrittenPath::parse)
}

pub fn read_all(tokens: proc_macro::TokenStream) -> syn::Result<Vec<IncludedFile>> {
    parse_paths.parse(tokens)?.into_iter().map(|(written, span)| IncludedFile::read(written, span)).collect()
}

impl IncludedFile {
    /// The path is relative to the file that it is written in, as for `include_str!`.
    fn read(written: WrittenPath, span: Span) -> syn::Result<IncludedFile> {
        let beside = |file: &Path| file.parent().unwrap_or(Path::new("")).join(&written.value);
        let shown = beside(Path::new(&span.unwrap().file()));
        let path = span.unwrap().local_file().map_or_else(|| shown.clone(), |file| beside(&file));
        let shown = shown.to_string_lossy().into_owned();
        let unreadable = |error| syn::Error::new(span, format!("cannot read `{shown}`: {error}"));
        let path = std::path::absolute(path).map_err(unreadable)?;
        if std::fs::metadata(&path).map_err(unreadable)?.len() > limits::SOURCE_BYTES as u64 {
            return Err(syn::Error::new(span, format!("`{shown}` is longer than {} bytes", limits::SOURCE_BYTES)));
        }
        let text = std::fs::read_to_string(&path).map_err(unreadable)?;
        Ok(IncludedFile { path, shown, text, span, written })
    }

    /// Items that make cargo rebuild when the file or its path changes.
    pub fn tracking(&self) -> TokenStream {
        let (path, variables) = (self.path.to_string_lossy(), &self.written.variables);
        quote! {
            const _: &[::core::primitive::u8] = ::core::include_bytes!(#path);
            #(const _: &::core::primitive::str = ::core::env!(#variables);)*
        }
    }

    /// Whether an `include_kernel!` further up in the same braces has included this file.
    ///
    /// A macro cannot ask what is in scope. So this reads the Rust file, with a word put in to find its own place by.
    pub fn is_included_above(&self) -> bool {
        let span = self.span.unwrap();
        let Some(rust_file) = span.local_file() else { return false };
        let text = std::fs::read_to_string(&rust_file).unwrap_or_default();
        let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
        let Some(own) = lines.get_mut(span.line() - 1) else { return false };
        let Some((column, _)) = own.char_indices().nth(span.column() - 1) else { return false };
        own.insert_str(column, &format!(" {HERE} "));
        let Some(above) = lines.join("\n").parse().ok().and_then(tokens_above_here) else { return false };

        let resolved = |written: &Path| rust_file.parent()?.join(written).canonicalize().ok();
        let is_this_file =
            |(written, _): (WrittenPath, Span)| resolved(written.value.as_ref()) == self.path.canonicalize().ok();
        inclusions(&above).filter_map(|paths| parse_paths.parse2(paths).ok()).flatten().any(is_this_file)
    }
}

const HERE: &str = "__amdil_here";

/// The tokens in front of the brackets that hold [`HERE`], back to the start of those round them.
fn tokens_above_here(tokens: TokenStream) -> Option<Vec<TokenTree>> {
    let mut above = Vec::new();
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            if group.stream().into_iter().any(|inner| matches!(inner, TokenTree::Ident(word) if word == HERE)) {
                return Some(above);
            }
            if let Some(inner) = tokens_above_here(group.stream()) {
                return Some(inner);
            }
        }
        above.push(token);
    }
    None
}

/// What each `include_kernel!` among `tokens` is given. One with an attribute is left out, as that may be a `cfg`.
fn inclusions(tokens: &[TokenTree]) -> impl Iterator<Item = TokenStream> {
    let ends_item = |token: &TokenTree| match token {
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        other => other.to_string() == ";",
    };
    tokens.split_inclusive(ends_item).filter_map(|item| {
        let has_attribute = item
            .windows(2)
            .any(|pair| matches!(pair, [TokenTree::Punct(mark), TokenTree::Group(_)] if mark.as_char() == '#'));
        item.windows(3).filter(|_| !has_attribute).find_map(|call| match call {
            [TokenTree::Ident(name), _, TokenTree::Group(paths)] if name == "include_kernel" => Some(paths.stream()),
            _ => None,
        })
    })
}
