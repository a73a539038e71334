//! The procedural side of `amdil::kernel!` and `amdil::include_kernel!`, which pass their `$crate` first.

mod errors;
mod input;
mod launcher;
mod rust;
mod shared;

use input::Input;
use proc_macro2::TokenStream;
use quote::quote;
use shared::SharedTokens;

/// Expands `$crate` and a block of kernels.
#[proc_macro]
pub fn kernel(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(tokens, Input::inline)
}

/// Expands `$crate` and the paths of kernel files.
#[proc_macro]
pub fn include_kernel(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand(tokens, Input::included)
}

fn expand(
    tokens: proc_macro::TokenStream,
    read: fn(proc_macro::TokenStream) -> syn::Result<Input>,
) -> proc_macro::TokenStream {
    let mut tokens = tokens.into_iter();
    let amdil = TokenStream::from(tokens.by_ref().take(1).collect::<proc_macro::TokenStream>());
    read(tokens.collect()).map_or_else(syn::Error::into_compile_error, |input| items(&amdil, &input)).into()
}

fn items(amdil: &TokenStream, input: &Input) -> TokenStream {
    let report = amdil_core::check::check(&input.source);
    let constants = (report.module.exports.iter().zip(&report.exports))
        .filter_map(|(export, value)| Some(rust::constant(amdil, input, export, (*value)?)));
    let SharedTokens { item: shared_item, value: shared } = &SharedTokens::of(input, &report.module);
    let launchers = report.module.kernels.iter().zip(&report.kernels).filter_map(|(item, (signature, warnings))| {
        Some(launcher::Launcher { amdil, input, item, signature: signature.as_ref()?, shared, warnings }.items())
    });
    let errors = report.errors.iter().map(|error| errors::error(input, error));
    let tracking = input.tracking();
    quote!(#(#errors)* #tracking #(#constants)* #shared_item #(#launchers)*)
}
