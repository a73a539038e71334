//! Reads a macro's tokens or kernel files, and remembers where rustc should point for each token.

use std::path::{Path, PathBuf};

use amdil_core::limits;
use amdil_core::source::{self, Source, SourceBuilder, TokenKind};
use proc_macro::{Delimiter, Spacing, TokenTree};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;

pub struct Input {
    pub source: Source,
    place: Place,
}

enum Place {
    /// The span of each token.
    Inline(Vec<proc_macro::Span>),
    Files(Vec<IncludedFile>),
}

struct IncludedFile {
    path: PathBuf,
    /// Its name in messages.
    shown: String,
    text: String,
    literal: Span,
}

impl IncludedFile {
    /// The path is relative to the file that the literal is in, as for `include_str!`.
    fn read(literal: &syn::LitStr) -> syn::Result<IncludedFile> {
        let (span, name) = (literal.span(), literal.value());
        let beside = |file: &Path| file.parent().unwrap_or(Path::new("")).join(&name);
        let shown = beside(Path::new(&span.unwrap().file()));
        let path = span.unwrap().local_file().map_or_else(|| shown.clone(), |file| beside(&file));
        let shown = shown.to_string_lossy().into_owned();
        let unreadable = |error| syn::Error::new(span, format!("cannot read `{shown}`: {error}"));
        let path = std::path::absolute(path).map_err(unreadable)?;
        if std::fs::metadata(&path).map_err(unreadable)?.len() > limits::SOURCE_BYTES as u64 {
            return Err(syn::Error::new(span, format!("`{shown}` is longer than {} bytes", limits::SOURCE_BYTES)));
        }
        let text = std::fs::read_to_string(&path).map_err(unreadable)?;
        Ok(IncludedFile { path, shown, text, literal: span })
    }
}

/// This works on rustc's own tokens: proc-macro2's wrappers would double the time that a long kernel takes.
struct Flattener {
    builder: SourceBuilder,
    spans: Vec<proc_macro::Span>,
}

impl Flattener {
    fn push(&mut self, kind: TokenKind, text: &str, span: proc_macro::Span) -> syn::Result<()> {
        self.spans.push(span);
        let pushed = self.builder.push(kind, text, span.line() as u32, span.column() as u32);
        pushed.map_err(|error| syn::Error::new(span.into(), error.problem))
    }

    fn stream(&mut self, tokens: proc_macro::TokenStream) -> syn::Result<()> {
        tokens.into_iter().try_for_each(|token| match token {
            TokenTree::Ident(word) => self.push(TokenKind::Word, &word.to_string(), word.span()),
            TokenTree::Punct(mark) => {
                let kind = if mark.spacing() == Spacing::Joint { TokenKind::JoinedMark } else { TokenKind::Mark };
                self.push(kind, mark.as_char().encode_utf8(&mut [0; 4]), mark.span())
            }
            TokenTree::Literal(literal) => {
                // Another macro can make a negative literal, which no lexer does.
                let text = literal.to_string();
                let magnitude = text.trim_start_matches('-');
                if magnitude.len() < text.len() {
                    self.push(TokenKind::Mark, "-", literal.span())?;
                }
                self.push(TokenKind::Literal, magnitude, literal.span())
            }
            TokenTree::Group(group) => {
                let (open, close) = match group.delimiter() {
                    Delimiter::None if !has_binary_operator(group.stream()) => return self.stream(group.stream()),
                    Delimiter::None | Delimiter::Parenthesis => ("(", ")"),
                    Delimiter::Bracket => ("[", "]"),
                    Delimiter::Brace => ("{", "}"),
                };
                self.push(TokenKind::Open, open, group.span_open())?;
                self.stream(group.stream())?;
                self.push(TokenKind::Close, close, group.span_close())
            }
        })
    }
}

/// Whether a `macro_rules!` argument such as `$n`, being `1 + 2`, needs brackets to stay one operand.
fn has_binary_operator(tokens: proc_macro::TokenStream) -> bool {
    let marks: String = (tokens.into_iter())
        .map(|token| if let TokenTree::Punct(mark) = token { mark.as_char() } else { 'x' })
        .collect();
    let is_operator = |after: &str| {
        after.starts_with(['+', '-', '*', '/', '%', '&', '|', '^', '<', '>'])
            || after.starts_with("==")
            || after.starts_with("!=")
    };
    !marks.contains("..") && marks.split('x').skip(1).any(is_operator)
}

impl Input {
    pub fn inline(tokens: proc_macro::TokenStream) -> syn::Result<Input> {
        let mut flattener = Flattener { builder: SourceBuilder::new(""), spans: Vec::new() };
        flattener.stream(tokens)?;
        let source = flattener.builder.finish().map_err(|error| syn::Error::new(Span::call_site(), error.problem))?;
        Ok(Input { source, place: Place::Inline(flattener.spans) })
    }

    /// Reads the files that `tokens` name.
    pub fn included(tokens: proc_macro::TokenStream) -> syn::Result<Input> {
        let literals = Punctuated::<syn::LitStr, syn::Token![,]>::parse_separated_nonempty.parse(tokens)?;
        let files = literals.iter().map(IncludedFile::read).collect::<syn::Result<Vec<_>>>()?;
        let texts: Vec<_> = files.iter().map(|file| (file.shown.as_str(), file.text.as_str())).collect();
        let source = Source::from_files(&texts).map_err(|error| syn::Error::new(files[0].literal, error))?;
        Ok(Input { source, place: Place::Files(files) })
    }

    /// Whether rustc can show the kernel's own tokens.
    pub fn is_inline(&self) -> bool {
        matches!(self.place, Place::Inline(_))
    }

    /// Where rustc should point for a token.
    pub fn span(&self, token: u32) -> Span {
        match &self.place {
            Place::Inline(spans) => spans.get(token as usize).map_or(Span::call_site(), |&span| span.into()),
            Place::Files(files) => {
                let shown = self.source.file(source::Span { start: token, end: token });
                files.iter().find(|file| file.shown == shown).map_or(Span::call_site(), |file| file.literal)
            }
        }
    }

    /// The file that the statements of `body` are written in. With `macro_rules!` that need not be the braces'.
    pub fn file_of(&self, body: source::Span) -> String {
        if self.is_inline() { self.span(body.start + 1).unwrap().file() } else { self.source.file(body).to_owned() }
    }

    /// Items that make cargo rebuild when an included file changes.
    pub fn tracking(&self) -> TokenStream {
        let Place::Files(files) = &self.place else { return TokenStream::new() };
        let paths = files.iter().map(|file| file.path.to_string_lossy());
        quote!(#(const _: &[::core::primitive::u8] = ::core::include_bytes!(#paths);)*)
    }
}
