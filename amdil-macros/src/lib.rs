//! The procedural side of `amdil::kernel!` and `amdil::include_kernel!`, which pass their `$crate` first.

mod errors;
mod exports;
mod files;
mod imports;
mod input;
mod launcher;
mod rust;
mod shared;

use amdil_core::diagnostic::Diagnostics;
use input::{Input, Invocation};
use proc_macro2::TokenStream;
use quote::quote;
use shared::SharedTokens;

/// Expands `$crate` and a block of kernels.
#[proc_macro]
pub fn kernel(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand("kernel", tokens, Input::inline)
}

/// Expands `$crate` and the paths of kernel files.
#[proc_macro]
pub fn include_kernel(tokens: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expand("include_kernel", tokens, Input::included)
}

fn expand(
    own_name: &str,
    tokens: proc_macro::TokenStream,
    read: fn(Invocation) -> syn::Result<Input>,
) -> proc_macro::TokenStream {
    let mut tokens = tokens.into_iter();
    let amdil = TokenStream::from(tokens.by_ref().take(1).collect::<proc_macro::TokenStream>());
    let input = match read(Invocation::new(tokens.clone())) {
        Ok(input) => input,
        Err(error) => return error.into_compile_error().into(),
    };
    // Most blocks have no such word, and need not be parsed twice.
    if (0..input.source.token_count()).any(|token| input.source.text(token).eq_ignore_ascii_case("USE"))
        && let Some(missing) = amdil_core::syntax::parse(&input.source, &mut Diagnostics::default()).missing_import()
    {
        let all = tokens.collect::<proc_macro::TokenStream>().into();
        return imports::request(&input, missing, &amdil, own_name, all).into();
    }
    items(&amdil, &input).into()
}

fn items(amdil: &TokenStream, input: &Input) -> TokenStream {
    let report = amdil_core::check::check(&input.source);
    let module = &report.module;
    let repeated = input.files.iter().filter(|file| !module.exports.is_empty() && file.is_included_above());
    // Their items are in the Rust module already.
    let repeated: Vec<_> = repeated.map(|file| file.shown.as_str()).collect();
    let exports = module.exports.iter().zip(&report.exports).filter_map(|(export, exported)| {
        let is_new = !repeated.contains(&input.source.file(export.name.span));
        Some(exports::Exporter { amdil, input, module, export }.items(exported.as_ref().filter(|_| is_new)?))
    });
    let SharedTokens { item: shared_item, value: shared } = &SharedTokens::of(input, module);
    let launchers = module.kernels.iter().zip(&report.kernels).filter_map(|(item, (signature, warnings))| {
        Some(
            launcher::Launcher { amdil, input, module, item, signature: signature.as_ref()?, shared, warnings }.items(),
        )
    });
    let errors = report.errors.iter().map(|error| errors::error(input, error));
    let tracking = input.files.iter().map(files::IncludedFile::tracking);
    quote!(#(#errors)* #(#tracking)* #(#exports)* #shared_item #(#launchers)*)
}
