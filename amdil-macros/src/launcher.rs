//! The Rust items for one kernel: its launcher, its description, and the trait that lists its generics.
//!
//! They stand in the user's scope, where any name may mean anything and there may be no prelude. So:
//! - every path starts at `$crate` or `::core`, and no call is a method call, which a user's trait could take;
//! - every binding starts with `__`, since no hygiene keeps a pattern from naming a static, a constant or a struct;
//! - a const generic is passed on in braces, since a bare name would be taken for a type of that name;
//! - no attribute is a tool's. `#[diagnostic::..]` fails beside a `mod diagnostic`, and without a prelude.

use std::collections::HashSet;

use amdil_core::check::{GenericValues, Generically, ParameterType, Signature};
use amdil_core::diagnostic::Diagnostic;
use amdil_core::syntax::{KernelItem, Module};
use amdil_core::types::Passing;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::input::Input;
use crate::{errors, rust};

pub struct Launcher<'a> {
    pub amdil: &'a TokenStream,
    pub input: &'a Input,
    pub module: &'a Module<'a>,
    pub item: &'a KernelItem<'a>,
    pub signature: &'a Signature,
    /// An expression for the embedded tokens of the block's constants and `DEF`s.
    pub shared: &'a TokenStream,
    pub warnings: &'a [Diagnostic],
}

impl Launcher<'_> {
    pub fn items(&self) -> TokenStream {
        let (launcher, description, listed) = (self.launcher(), self.description(), self.listed_trait());
        quote!(#launcher #description #listed)
    }

    /// A name that is visible wherever the kernel's is. It is the macro's own, so the user's lints pass over it.
    fn sibling(&self, name: &str) -> Ident {
        rust::identifier(name, Span::call_site())
    }

    /// The name of a launcher's parameter.
    fn binding(&self, name: &str) -> Ident {
        self.sibling(&format!("__{name}"))
    }

    /// A function, and so in another namespace than the user's modules.
    fn description_name(&self) -> Ident {
        self.sibling(&format!("{}_description", self.item.name.text))
    }

    fn trait_name(&self) -> Ident {
        let capitalised = |word: &str| {
            let mut letters = word.chars();
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
        };
        let name: String = self.item.name.text.split('_').map(capitalised).collect();
        self.sibling(&format!("{}{name}Generics", if name.starts_with(char::is_alphabetic) { "" } else { "Kernel" }))
    }

    fn generic_names(&self) -> Vec<TokenStream> {
        self.signature.generics.iter().map(|generic| self.sibling(&generic.name).into_token_stream()).collect()
    }

    /// The generics as they are passed on to a function or a trait.
    fn generic_arguments(&self) -> Vec<TokenStream> {
        let mut arguments = Vec::new();
        for (generic, name) in self.signature.generics.iter().zip(self.generic_names()) {
            arguments.push(match generic.values {
                GenericValues::Types(_) => name,
                GenericValues::Constants(..) => quote!({ #name }),
            });
        }
        arguments
    }

    fn generic_declarations(&self) -> Vec<TokenStream> {
        let amdil = self.amdil;
        let declare = |(generic, name): (&amdil_core::check::Generic, TokenStream)| match &generic.values {
            GenericValues::Types(types) if types.iter().all(|ty| ty.lanes == 1) => quote!(#name: #amdil::Scalar),
            GenericValues::Types(_) => quote!(#name: #amdil::Element),
            GenericValues::Constants(ty, _) => {
                let ty = rust::export_type(amdil, *ty);
                quote!(const #name: #ty)
            }
        };
        self.signature.generics.iter().zip(self.generic_names()).map(declare).collect()
    }

    /// The position of the generic that the trait is implemented for: the first type.
    fn subject(&self) -> Option<usize> {
        self.signature.generics.iter().position(|generic| matches!(generic.values, GenericValues::Types(_)))
    }

    /// Splits one entry for each generic into the trait's `Self`, or `()`, and the rest.
    fn split(&self, mut entries: Vec<TokenStream>) -> (TokenStream, Vec<TokenStream>) {
        (self.subject().map_or(quote!(()), |subject| entries.remove(subject)), entries)
    }

    /// The `where` clause of a generic function, and the expression for its variant's number.
    fn bound_and_variant(&self) -> (TokenStream, TokenStream) {
        if self.signature.generics.is_empty() {
            return (TokenStream::new(), quote!(0));
        }
        let (listed, (subject, others)) = (self.trait_name(), self.split(self.generic_arguments()));
        (quote!(where #subject: #listed<#(#others),*>), quote!(<#subject as #listed<#(#others),*>>::VARIANT))
    }

    fn configuration(&self) -> TokenStream {
        rust::configuration(self.input, &self.item.header)
    }

    fn parameter_type(&self, ty: &ParameterType) -> TokenStream {
        if let Some(name) = &ty.record {
            return rust::struct_type(self.module, name);
        }
        let generics = self.generic_names();
        let base = match ty.base {
            Generically::Fixed(ty) => rust::element(self.amdil, ty),
            Generically::Generic(position) => generics[position].clone(),
        };
        let lanes = ty.lanes.map(|lanes| match lanes {
            Generically::Fixed(lanes) => Literal::usize_unsuffixed(lanes).into_token_stream(),
            Generically::Generic(position) => generics[position].clone(),
        });
        lanes.map_or(base.clone(), |lanes| quote!([#base; #lanes]))
    }

    /// Each parameter's declaration, and the expression that passes it on.
    fn parameters(&self) -> (Vec<TokenStream>, Vec<TokenStream>) {
        let amdil = self.amdil;
        let mut taken = HashSet::from(["device", "range"].map(|name| self.binding(name)));
        let parameter = |(parameter, ty): (&amdil_core::syntax::Parameter, _)| {
            let mut name = self.binding(parameter.name.text);
            while !taken.insert(name.clone()) {
                name = quote::format_ident!("{name}_");
            }
            let ty = self.parameter_type(ty);
            match parameter.passing {
                Passing::Value => (quote!(#name: #ty), quote!(value(&#name))),
                Passing::Read => (quote!(#name: &impl #amdil::AsSlice<#ty>), quote!(read(#name))),
                Passing::Image => (quote!(#name: &#amdil::Image2D<#ty>), quote!(image(#name))),
                Passing::WriteImage => (quote!(#name: &mut #amdil::Image2D<#ty>), quote!(image_mut(#name))),
                Passing::View => (quote!(#name: &#amdil::TileView<'_, #ty>), quote!(view(#name))),
                Passing::WriteView => (quote!(#name: &mut #amdil::TileViewMut<'_, #ty>), quote!(view_mut(#name))),
                _ => (quote!(#name: &mut impl #amdil::AsSliceMut<#ty>), quote!(write(#name))),
            }
        };
        self.item.parameters.iter().zip(&self.signature.parameters).map(parameter).unzip()
    }

    fn launcher(&self) -> TokenStream {
        let Launcher { amdil, input, item, .. } = *self;
        let (attributes, visibility) =
            (rust::attributes(input, &item.header, |_| true), rust::visibility(input, &item.header));
        let (name, description) =
            (rust::identifier(item.name.text, input.span(item.name.span.start)), self.description_name());
        let (declarations, generics, bound) =
            (self.generic_declarations(), self.generic_arguments(), self.bound_and_variant().0);
        let (parameters, arguments) = self.parameters();
        let [device, range] = ["device", "range"].map(|name| self.binding(name));
        let (range, axes) = match self.signature.dimensions {
            _ if self.signature.is_resident => (quote!(), quote!([])),
            1 => (quote!(#range: ::core::primitive::usize,), quote!([#range])),
            dimensions => (quote!(#range: [::core::primitive::usize; #dimensions],), quote!(#range)),
        };
        let inputs = quote!(#description::<#(#generics),*>()?, #device, &#axes, &[#(#amdil::Argument::#arguments),*]);
        let (safety, call) = match item.is_unsafe {
            true => (quote!(unsafe), quote!(unsafe { #amdil::Kernel::launch_unchecked(#inputs) })),
            false => (quote!(), quote!(#amdil::Kernel::launch(#inputs))),
        };
        let many = (parameters.len() > 5).then(|| quote!(#[allow(clippy::too_many_arguments)]));
        let warnings = self.warnings.iter().map(|warning| errors::warning(input, warning));
        quote! {
            #attributes
            #many
            #visibility #safety fn #name<#(#declarations),*>(
                #device: &#amdil::Device,
                #range
                #(#parameters),*
            ) -> #amdil::Result<#amdil::Event> #bound {
                #(#warnings)*
                #call
            }
        }
    }

    fn description(&self) -> TokenStream {
        let Launcher { amdil, input, item, shared, .. } = *self;
        let (configuration, visibility) = (self.configuration(), rust::visibility(input, &item.header));
        let (name, declarations, (bound, variant)) =
            (self.description_name(), self.generic_declarations(), self.bound_and_variant());
        let (kernel, file) = (item.name.text, input.file_of(item.body_span));
        let tokens = input.source.embed([item.span]);
        let (count, variants) = (self.signature.variants(), 0..self.signature.variants());
        let doc = format!("The description of the kernel `{kernel}`: its group, its parameters and its listing.");
        quote! {
            #configuration
            #[doc = #doc]
            #visibility fn #name<#(#declarations),*>() -> #amdil::Result<&'static #amdil::Kernel> #bound {
                // The block keeps its statics from hiding a generic of the same name.
                #amdil::__Embedded::kernel(&{
                    static TOKENS: &::core::primitive::str = #tokens;
                    static VARIANTS: [#amdil::__Embedded; #count] =
                        [#(#amdil::__Embedded::new(#file, TOKENS, #kernel, #variants).after(#shared)),*];
                    &VARIANTS
                }[#variant])
            }
        }
    }

    fn listed_trait(&self) -> TokenStream {
        let Launcher { amdil, input, item, signature, .. } = *self;
        if signature.generics.is_empty() {
            return TokenStream::new();
        }
        let (configuration, visibility, name) =
            (self.configuration(), rust::visibility(input, &item.header), self.trait_name());
        let (_, declarations) = self.split(self.generic_declarations());
        let supertrait = self.subject().map(|subject| match &signature.generics[subject].values {
            GenericValues::Types(types) if types.iter().all(|ty| ty.lanes == 1) => quote!(: #amdil::Scalar),
            _ => quote!(: #amdil::Element),
        });
        let implementations = (0..signature.variants()).map(|variant| {
            let values = signature.choices(variant).map(|(generic, at)| match &generic.values {
                GenericValues::Types(types) => rust::element(amdil, types[at]),
                GenericValues::Constants(_, constants) => rust::literal(constants[at]),
            });
            let (subject, others) = self.split(values.collect());
            quote!(#configuration impl #name<#(#others),*> for #subject { const VARIANT: ::core::primitive::usize = #variant; })
        });
        let lists: Vec<_> = signature.generics.iter().map(|generic| format!("`{generic}`")).collect();
        let (kernel, lists) = (item.name.text, lists.join(", "));
        let doc =
            format!("The generics that the kernel `{kernel}` lists: {lists}. Generic code names this as its bound.");
        quote! {
            #configuration
            #[doc = #doc]
            #visibility trait #name<#(#declarations),*> #supertrait {
                #[doc(hidden)]
                const VARIANT: ::core::primitive::usize;
            }
            #(#implementations)*
        }
    }
}
