//! A kernel's names, types and constants, written as Rust.

use amdil_core::check::ExportType;
use amdil_core::constant::{Constant, Number};
use amdil_core::source;
use amdil_core::syntax::{Header, Module};
use amdil_core::types::Type;
use proc_macro2::{Group, Ident, Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use crate::input::Input;

/// `name` as an identifier, even if Rust has a keyword of that spelling.
pub fn identifier(name: &str, span: Span) -> Ident {
    match name.trim_start_matches("r#") {
        name @ ("_" | "self" | "Self" | "super" | "crate") => Ident::new(&format!("{name}_"), span),
        name if name != "gen" && syn::parse_str::<Ident>(name).is_ok() => Ident::new(name, span),
        name => Ident::new_raw(name, span),
    }
}

pub fn element(amdil: &TokenStream, ty: Type) -> TokenStream {
    let (name, lanes) = (format_ident!("{}", ty.scalar.name()), Literal::usize_unsuffixed(ty.lanes));
    let scalar = if ty.scalar.is_small_float() { quote!(#amdil::#name) } else { quote!(::core::primitive::#name) };
    if ty.lanes == 1 { scalar } else { quote!([#scalar; #lanes]) }
}

pub fn export_type(amdil: &TokenStream, ty: ExportType) -> TokenStream {
    match ty {
        ExportType::Usize => quote!(::core::primitive::usize),
        ExportType::Isize => quote!(::core::primitive::isize),
        ExportType::Scalar(scalar) => element(amdil, scalar.into()),
    }
}

/// An integer or `bool` as an expression.
pub fn literal(constant: Constant) -> TokenStream {
    match constant.number {
        Number::Integer(value) => Literal::i128_unsuffixed(value).into_token_stream(),
        number => (number == Number::Bool(true)).into_token_stream(),
    }
}

/// The user's own Rust, from an attribute or a visibility.
fn verbatim(input: &Input, span: source::Span) -> TokenStream {
    fn respanned(tokens: TokenStream, span: Span) -> TokenStream {
        let respan = |mut token| {
            if let TokenTree::Group(group) = &token {
                token = Group::new(group.delimiter(), respanned(group.stream(), span)).into();
            }
            token.set_span(span);
            token
        };
        tokens.into_iter().map(respan).collect()
    }
    let at = input.span(span.start);
    match input.source.rust_text(span).parse() {
        Ok(tokens) => respanned(tokens, at),
        Err(error) => syn::Error::new(at, error).into_compile_error(),
    }
}

/// The attributes of `header` whose first word passes `keep`.
pub fn attributes(input: &Input, header: &Header, keep: impl Fn(&str) -> bool) -> TokenStream {
    let kept = header.named_attributes(&input.source).filter(|(word, _)| keep(word));
    kept.map(|(_, span)| verbatim(input, span)).collect()
}

pub fn visibility(input: &Input, header: &Header) -> TokenStream {
    let (start, end) = (header.visibility.start, header.visibility.end);
    let restriction = verbatim(input, source::Span { start: end.min(start + 1), end });
    if start == end { TokenStream::new() } else { quote!(pub #restriction) }
}

pub fn configuration(input: &Input, header: &Header) -> TokenStream {
    attributes(input, header, |word| word == "cfg")
}

/// The path of a `USE`, all at `span`.
pub fn path(text: &str, span: Span) -> TokenStream {
    let segment = |word: &str| match word {
        "" => None,
        "self" | "super" | "crate" => Some(Ident::new(word, span)),
        _ => Some(identifier(word, span)),
    };
    let segments = text.split("::").map(segment);
    quote_spanned!(span=> #(#segments)::*)
}

/// The Rust type of the struct that `module` calls `name`.
pub fn struct_type(module: &Module, name: &str) -> TokenStream {
    path(module.path_of(name).unwrap_or(name), Span::call_site())
}
