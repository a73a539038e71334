//! The items of a block that Rust code sees too.

use std::sync::Arc;

use super::expander::Expander;
use super::signature::ExportType;
use super::values::Value;
use crate::constant::Constant;
use crate::shape::Struct;
use crate::syntax::{Export, Header, Module, Name, StatementKind};

/// What an [`Export`] has turned out to be.
#[derive(Debug)]
pub enum Exported<'s> {
    /// A number, a vector or a table.
    Constant {
        /// The type of each number.
        ty: ExportType,
        /// The lengths of the arrays round them, innermost first.
        lengths: Vec<usize>,
        /// All of them, in order.
        numbers: Vec<Constant>,
    },
    /// A struct, and how each of its fields is written.
    Struct(Arc<Struct>, Vec<WrittenField<'s>>),
    /// A `DEF`, which is only for other blocks.
    Def,
}

/// A field of a struct as the user wrote it.
#[derive(Debug)]
pub struct WrittenField<'s> {
    /// Its doc comments.
    pub header: Header,
    /// Its name.
    pub name: Name<'s>,
    /// The name of its type, inside any arrays.
    pub base: Name<'s>,
}

impl<'m> Expander<'m, '_> {
    /// It gives nothing for one that has had an error.
    pub fn exported<'s>(&mut self, module: &Module<'s>, export: &Export) -> Option<Exported<'s>> {
        let value = self.declared(export.name.text)?.0.clone();
        match (&module.shared[export.position].kind, value) {
            (StatementKind::Struct(item), Value::Struct(own)) => {
                let fields = item.fields.iter();
                let written = fields.map(|(header, name, ty)| WrittenField {
                    header: header.clone(),
                    name: *name,
                    base: ty.base,
                });
                Some(Exported::Struct(own, written.collect()))
            }
            (StatementKind::Const { ty: Some(ty), .. }, value) => {
                let (numbers, lengths) = value.numbers()?;
                let ty = numbers[0]
                    .ty
                    .map_or_else(|| self.export_type(ty.base).ok(), |own| Some(ExportType::Scalar(own)))?;
                Some(Exported::Constant { ty, lengths, numbers: numbers.into() })
            }
            (_, Value::Def(..)) => Some(Exported::Def),
            _ => None,
        }
    }
}
