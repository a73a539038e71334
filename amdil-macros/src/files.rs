//! The files that `include_kernel!` names.

use std::path::{Path, PathBuf};

use amdil_core::limits;
use proc_macro2::{Span, TokenStream};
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
    /// The last string that is a part of it.
    last_literal: Option<syn::LitStr>,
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
            self.last_literal = Some(literal);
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

pub fn read_all(tokens: proc_macro::TokenStream) -> syn::Result<Vec<IncludedFile>> {
    let list = |input: ParseStream| Punctuated::<_, syn::Token![,]>::parse_terminated_with(input, WrittenPath::parse);
    list.parse(tokens)?.into_iter().map(|(written, span)| IncludedFile::read(written, span)).collect()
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

    /// Whether the same module seems to have included this file further up.
    ///
    /// A macro cannot ask what is in scope, so this reads the Rust file. It looks for the same string, with only
    /// balanced braces between there and here. A wrong "yes" does no harm: see `exports`.
    pub fn is_included_above(&self) -> bool {
        let Some(literal) = &self.written.last_literal else { return false };
        let (span, spelling) = (literal.span().unwrap(), literal.token().to_string());
        let Some(text) = span.local_file().and_then(|file| std::fs::read_to_string(file).ok()) else { return false };
        let mut lines: Vec<String> = text.lines().take(span.line()).map(str::to_owned).collect();
        if let Some(own) = lines.last_mut() {
            *own = own.chars().take(span.column() - 1).collect();
        }
        let code: Vec<_> = lines.iter().map(|line| line.split("//").next().unwrap_or_default()).collect();
        let code = code.join("\n");
        // Both ends are taken at the macro's name, since its own brackets may be braces.
        let Some(above) = code.rfind("include_kernel").map(|own| &code[..own]) else { return false };
        let is_same_scope = |(at, _): (usize, &str)| {
            let between = &above[above[..at].rfind("include_kernel").unwrap_or(at)..];
            let depths = between.chars().scan(0i32, |depth, letter| {
                *depth += i32::from(letter == '{') - i32::from(letter == '}');
                Some(*depth)
            });
            depths.clone().all(|depth| depth >= 0) && depths.last() == Some(0)
        };
        above.match_indices(&spelling).any(is_same_scope)
    }
}
