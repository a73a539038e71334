//! The tokens of a block's constants and `DEF`s, embedded once for all its kernels.

use std::hash::{DefaultHasher, Hash, Hasher};

use amdil_core::syntax::Module;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::input::Input;

pub struct SharedTokens {
    /// The static that holds them, if the block needs one.
    pub item: TokenStream,
    /// An expression for them, of type `&'static str`.
    pub value: TokenStream,
}

impl SharedTokens {
    pub fn of(input: &Input, module: &Module) -> SharedTokens {
        if module.shared_tokens().next().is_none() || module.kernels.is_empty() {
            return SharedTokens { item: TokenStream::new(), value: quote!("") };
        }
        let name = static_name(input);
        let tokens = input.source.embed(module.shared_tokens());
        SharedTokens { item: quote!(static #name: &::core::primitive::str = #tokens;), value: quote!(#name) }
    }
}

/// Several blocks can stand in one scope. Their texts differ, or else their kernels would collide too.
fn static_name(input: &Input) -> Ident {
    let mut hasher = DefaultHasher::new();
    input.source.spellings().hash(&mut hasher);
    format_ident!("__AMDIL_SHARED_{:016X}", hasher.finish())
}
