//! Makes a macro's tokens or kernel files one source, and remembers where rustc should point for each token.

use amdil_core::source::{self, Source, SourceBuilder, TokenKind};
use proc_macro::{Delimiter, Spacing, TokenTree};
use proc_macro2::{Span, TokenStream};

use crate::files::{self, IncludedFile};

pub struct Input {
    pub source: Source,
    /// For each token.
    places: Vec<Place>,
    pub files: Vec<IncludedFile>,
}

#[derive(Clone, Copy)]
struct Place {
    /// Where rustc should point: at the token, or else at whatever brought in the text that it is from.
    span: proc_macro::Span,
    is_own: bool,
}

/// What a macro was given, after its `$crate`.
pub struct Invocation {
    /// What the macros of other blocks' items have added in front of the user's tokens: see `imports`.
    imports: Vec<[TokenTree; 3]>,
    rest: proc_macro::TokenStream,
}

impl Invocation {
    pub fn new(tokens: impl Iterator<Item = TokenTree>) -> Invocation {
        let mut tokens = tokens.peekable();
        let mut imports = Vec::new();
        while tokens.next_if(|token| matches!(token, TokenTree::Punct(mark) if *mark == '@')).is_some() {
            imports.extend(<[_; 3]>::try_from(tokens.by_ref().take(3).collect::<Vec<_>>()));
        }
        Invocation { imports, rest: tokens.collect() }
    }
}

/// This works on rustc's own tokens: proc-macro2's wrappers would double the time that a long kernel takes.
struct Flattener {
    builder: SourceBuilder,
    places: Vec<Place>,
    /// Whether tokens may be from several files, so that each must be asked for its own.
    names_files: bool,
}

impl Flattener {
    /// It starts with `IMPORT "path" name { items }` for each import.
    fn new(imports: Vec<[TokenTree; 3]>) -> syn::Result<Flattener> {
        let mut flattener =
            Flattener { builder: SourceBuilder::new(""), places: Vec::new(), names_files: !imports.is_empty() };
        for [path, name, items] in imports {
            let span = path.span();
            flattener.push(TokenKind::Word, "IMPORT", span)?;
            flattener.stream([path, name].into_iter().collect())?;
            let TokenTree::Literal(records) = items else {
                flattener.stream(items.into())?;
                continue;
            };
            let records = amdil_core::print::unescaped(&records.to_string()).unwrap_or_default();
            let items = Source::from_embedded("", &records).map_err(|error| syn::Error::new(span.into(), error))?;
            flattener.push(TokenKind::Open, "{", span)?;
            flattener.text(&items, span)?;
            flattener.push(TokenKind::Close, "}", span)?;
        }
        Ok(flattener)
    }

    /// Adds tokens that rustc has not seen, for which it can only point at `span`.
    fn text(&mut self, source: &Source, span: proc_macro::Span) -> syn::Result<()> {
        self.places.extend(std::iter::repeat_n(Place { span, is_own: false }, source.token_count()));
        self.builder.append(source).map_err(|error| syn::Error::new(span.into(), error))
    }

    fn finish(self, files: Vec<IncludedFile>) -> syn::Result<Input> {
        let source = self.builder.finish().map_err(|error| syn::Error::new(Span::call_site(), error.problem))?;
        Ok(Input { source, places: self.places, files })
    }

    fn push(&mut self, kind: TokenKind, text: &str, span: proc_macro::Span) -> syn::Result<()> {
        self.places.push(Place { span, is_own: true });
        if self.names_files {
            self.builder.enter(&span.file());
        }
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
    pub fn inline(invocation: Invocation) -> syn::Result<Input> {
        let mut flattener = Flattener::new(invocation.imports)?;
        flattener.stream(invocation.rest)?;
        flattener.finish(Vec::new())
    }

    /// Reads the files that are named.
    pub fn included(invocation: Invocation) -> syn::Result<Input> {
        let mut flattener = Flattener::new(invocation.imports)?;
        let files = files::read_all(invocation.rest)?;
        for file in &files {
            let source =
                Source::from_text(&file.shown, &file.text).map_err(|error| syn::Error::new(file.span, error))?;
            flattener.text(&source, file.span.unwrap())?;
        }
        flattener.finish(files)
    }

    /// Whether rustc can show the kernel's own tokens at `span`.
    pub fn is_inline(&self, span: source::Span) -> bool {
        self.places.get(span.start as usize).or(self.places.last()).is_none_or(|place| place.is_own)
    }

    /// Where rustc should point for a token.
    pub fn span(&self, token: u32) -> Span {
        self.places.get(token as usize).map_or(Span::call_site(), |place| place.span.into())
    }

    /// The file that the statements of `body` are written in. With `macro_rules!` that need not be the braces'.
    pub fn file_of(&self, body: source::Span) -> String {
        if self.is_inline(body) { self.span(body.start + 1).unwrap().file() } else { self.source.file(body).to_owned() }
    }

    /// The tokens of `spans` as rustc gave them, if it gave them all.
    pub fn rust_tokens(&self, spans: &[source::Span]) -> Option<TokenStream> {
        let mut outer = Vec::new();
        let mut tokens = Vec::new();
        for index in spans.iter().flat_map(|span| span.tokens()) {
            let (text, Place { span, is_own: true }) = (self.source.text(index), self.places[index]) else {
                return None;
            };
            let mut token: TokenTree = match self.source.kind(index) {
                TokenKind::Open => {
                    outer.push((std::mem::take(&mut tokens), span));
                    continue;
                }
                TokenKind::Close => {
                    let (before, open) = outer.pop()?;
                    let delimiter =
                        [("]", Delimiter::Bracket), ("}", Delimiter::Brace)].into_iter().find(|it| it.0 == text);
                    let inside = std::mem::replace(&mut tokens, before).into_iter().collect();
                    let mut group = proc_macro::Group::new(delimiter.map_or(Delimiter::Parenthesis, |it| it.1), inside);
                    group.set_span(open);
                    tokens.push(group.into());
                    continue;
                }
                TokenKind::Mark => proc_macro::Punct::new(text.chars().next()?, Spacing::Alone).into(),
                TokenKind::JoinedMark => proc_macro::Punct::new(text.chars().next()?, Spacing::Joint).into(),
                TokenKind::Word | TokenKind::Literal => {
                    text.parse::<proc_macro::TokenStream>().ok()?.into_iter().next()?
                }
            };
            token.set_span(span);
            tokens.push(token);
        }
        Some(tokens.into_iter().collect::<proc_macro::TokenStream>().into())
    }
}
