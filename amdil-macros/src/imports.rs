//! Following the Rust path of a `USE`.
//!
//! A procedural macro cannot look up a path, but rustc can look up a macro. So each public item has a macro of its own
//! name, which holds its tokens. A block that lacks an item expands to a call of that macro, which calls the block's own
//! macro again with `@ "path" name { tokens }` in front.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering};

use amdil_core::source;
use amdil_core::syntax::{Export, Module};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote};

use crate::input::Input;
use crate::rust;

/// Has the macro at `path` hand its item to the macro `own`, in front of all the `tokens` that `own` had.
pub fn request(
    input: &Input,
    (path, place): (&str, source::Span),
    amdil: &TokenStream,
    own: &str,
    tokens: TokenStream,
) -> TokenStream {
    let span = input.span(place.start);
    let (item, own) = (rust::path(path, span), format_ident!("{own}"));
    let mut literal = Literal::string(path);
    literal.set_span(span);
    quote!(#item! { [#amdil::__macros::#own] #amdil #literal #tokens })
}

/// A name that no other expansion in this crate has, even of the same tokens.
fn unique_name(input: &Input) -> Ident {
    static EXPANSIONS: AtomicU64 = AtomicU64::new(0);
    let mut hasher = DefaultHasher::new();
    (input.source.spellings(), EXPANSIONS.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
    format_ident!("__amdil_{:016x}", hasher.finish())
}

/// The macro that answers a [`request`] for `export`, with this `visibility`.
pub fn offer(input: &Input, module: &Module, export: &Export, visibility: &TokenStream) -> TokenStream {
    let spans = module.tokens_behind(export, &input.source);
    let items = match input.rust_tokens(&spans) {
        Some(tokens) => quote!({ #tokens }),
        None => {
            let records = input.source.embed_naming(spans, None);
            quote!(#records)
        }
    };
    let (hidden, name) = (unique_name(input), rust::identifier(export.name.text, Span::call_site()));
    let configuration = rust::configuration(input, &export.header);
    // Only a macro that is exported can be seen from another crate. That is so even in a function, of which rustc warns.
    let is_public = export.header.visibility.tokens().len() == 1;
    let exported = is_public.then(|| quote!(#[macro_export] #[allow(non_local_definitions)]));
    quote! {
        #configuration
        #[doc(hidden)]
        #exported
        macro_rules! #hidden {
            ([$($block:tt)*] $amdil:tt $path:tt $($rest:tt)*) => { $($block)*! { $amdil @ $path #name #items $($rest)* } };
        }
        #configuration
        #[doc(hidden)]
        #visibility use #hidden as #name;
    }
}
