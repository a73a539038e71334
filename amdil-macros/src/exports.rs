//! The Rust items for a block's structs and its public constants and `DEF`s.

use amdil_core::check::{ExportType, Exported, WrittenField};
use amdil_core::constant::{Constant, Number};
use amdil_core::shape::{Shape, Struct};
use amdil_core::syntax::{Export, Module};
use amdil_core::types::Scalar;
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use crate::input::Input;
use crate::{imports, rust};

pub struct Exporter<'a> {
    pub amdil: &'a TokenStream,
    pub input: &'a Input,
    pub module: &'a Module<'a>,
    pub export: &'a Export<'a>,
}

impl Exporter<'_> {
    pub fn items(&self, exported: &Exported) -> TokenStream {
        let Exporter { input, module, export, .. } = *self;
        let visibility = &rust::visibility(input, &export.header);
        let item = match exported {
            Exported::Constant { ty, lengths, numbers } => self.constant(visibility, *ty, lengths, numbers),
            Exported::Struct(own, fields) => self.structure(visibility, own, fields),
            Exported::Def => TokenStream::new(),
        };
        let is_private = export.header.visibility.tokens().is_empty();
        let offer = (!is_private).then(|| imports::offer(input, module, export, visibility));
        quote!(#item #offer)
    }

    fn name(&self) -> Ident {
        rust::identifier(self.export.name.text, self.input.span(self.export.name.span.start))
    }

    fn constant(
        &self,
        visibility: &TokenStream,
        ty: ExportType,
        lengths: &[usize],
        numbers: &[Constant],
    ) -> TokenStream {
        let mut rust_type = rust::export_type(self.amdil, ty);
        let number = |constant: &Constant| match (constant.number, constant.ty.unwrap_or(Scalar::F64)) {
            (Number::Float(value, _), scalar) => {
                let bits = Literal::u64_unsuffixed(scalar.round_float(value));
                quote!(#rust_type::from_bits(#bits))
            }
            _ => rust::literal(*constant),
        };
        let mut values: Vec<_> = numbers.iter().map(number).collect();
        for &len in lengths {
            values = values.chunks(len).map(|entries| quote!([#(#entries),*])).collect();
            rust_type = quote!([#rust_type; #len]);
        }
        let (header, name, value) = (&self.export.header, self.name(), &values[0]);
        let (attributes, configuration) =
            (rust::attributes(self.input, header, |_| true), rust::configuration(self.input, header));
        // The kernels may be its only users, which rustc cannot see.
        quote!(#attributes #visibility const #name: #rust_type = #value; #configuration const _: #rust_type = #name;)
    }

    /// `written` is the name that its innermost type has in this block.
    fn field_type(&self, shape: &Shape, written: &str) -> TokenStream {
        match shape {
            Shape::Lanes(ty) => rust::element(self.amdil, *ty),
            Shape::Array(element, len) => {
                let element = self.field_type(element, written);
                quote!([#element; #len])
            }
            Shape::Struct(_) => rust::struct_type(self.module, written),
        }
    }

    fn structure(&self, visibility: &TokenStream, own: &Struct, written: &[WrittenField]) -> TokenStream {
        let Exporter { amdil, input, export, .. } = *self;
        let names: Vec<_> = written.iter().map(|field| rust::identifier(field.name.text, Span::call_site())).collect();
        let fields = own.fields.iter().zip(written).zip(&names).map(|((field, written), name)| {
            let (docs, ty) =
                (rust::attributes(input, &written.header, |_| true), self.field_type(&field.shape, written.base.text));
            let place = format!("At byte {}.", field.offset);
            let docs = if docs.is_empty() { quote!(#[doc = #place]) } else { docs };
            quote!(#docs pub #name: #ty)
        });
        let (attributes, configuration) =
            (rust::attributes(input, &export.header, |_| true), rust::configuration(input, &export.header));
        let (name, signature, size, bytes) =
            (self.name(), &own.signature, own.bytes, Literal::byte_string(&letters(own)));
        let offsets = own.fields.iter().map(|field| field.offset);
        quote! {
            #attributes
            #[repr(C)]
            #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug, ::core::cmp::PartialEq)]
            #visibility struct #name { #(#fields),* }

            #configuration
            unsafe impl #amdil::__record::Record for #name {
                const LAYOUT: &'static #amdil::__record::Layout = &#amdil::__record::Layout { signature: #signature, bytes: #bytes };
            }

            // An attribute of the user's could have moved a field.
            #configuration
            const _: () = ::core::assert!(::core::mem::size_of::<#name>() == #size #(&& ::core::mem::offset_of!(#name, #names) == #offsets)*);
        }
    }
}

/// A letter for each byte, as the runtime's `Layout` has them.
fn letters(own: &Struct) -> Vec<u8> {
    let mut letters = vec![b'.'; own.bytes];
    for field in &own.fields {
        for leaf in field.shape.leaves() {
            let letter = if leaf.ty.scalar == Scalar::Bool { b'?' } else { b'n' };
            letters[field.offset + leaf.offset..][..leaf.ty.bytes()].fill(letter);
        }
    }
    letters
}
