//! Diagnostics as tokens that make stable rustc print them.

use amdil_core::diagnostic::Diagnostic;
use amdil_core::source;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use crate::input::Input;
use crate::rust;

/// rustc underlines from the first token of a `compile_error!` to its last.
fn compile_error(input: &Input, span: source::Span, message: &str) -> TokenStream {
    let (start, end) = (input.span(span.start), input.span(span.end.saturating_sub(1).max(span.start)));
    let (name, argument) = (quote_spanned!(start=> ::core::compile_error!), quote_spanned!(end=> { #message }));
    quote!(#name #argument)
}

fn with_help(diagnostic: &Diagnostic) -> String {
    match &diagnostic.help {
        Some(help) => format!("{}\nhelp: {help}", diagnostic.message),
        None => diagnostic.message.clone(),
    }
}

pub fn error(input: &Input, diagnostic: &Diagnostic) -> TokenStream {
    let is_shown = |span| input.is_inline(span);
    if !is_shown(diagnostic.span) || diagnostic.cause.as_ref().is_some_and(|(cause, _)| !is_shown(*cause)) {
        let place = diagnostic.call.filter(|&call| is_shown(call)).unwrap_or(diagnostic.span);
        return compile_error(input, place, &diagnostic.render(&input.source));
    }
    let mut errors = compile_error(input, diagnostic.span, &with_help(diagnostic));
    // A macro cannot add a note on stable, so the cause is an error of its own.
    errors.extend(diagnostic.cause.iter().map(|(span, what)| compile_error(input, *span, &format!("note: {what}"))));
    let Some(call) = diagnostic.call else { return errors };
    // Raising it from a macro named after the `DEF` makes rustc mark the call as it marks a macro's.
    let name = rust::identifier(input.source.text(call.start as usize), input.span(call.start));
    let invocation = quote_spanned!(input.span(call.end - 1)=> !{});
    quote!(const _: () = { macro_rules! #name { () => { #errors } } #name #invocation };)
}

/// A statement that warns. Deprecation is the one warning whose text a macro can choose.
pub fn warning(input: &Input, diagnostic: &Diagnostic) -> TokenStream {
    let note = if input.is_inline(diagnostic.span) { with_help(diagnostic) } else { diagnostic.render(&input.source) };
    let used = quote_spanned!(input.span(diagnostic.span.start)=> let () = KERNEL_WARNING;);
    quote!({ #[deprecated(note = #note)] const KERNEL_WARNING: () = (); #used })
}
