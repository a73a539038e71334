//! The amdil kernel language. Programs depend on the `amdil` crate; this one promises no stable interface.
//!
//! Data moves one way: [`source`] tokens, a [`syntax`] tree, the checked [`ir`], and target code.

pub mod check;
pub mod constant;
pub mod diagnostic;
pub mod emit;
pub mod fault;
pub mod flow;
mod hints;
pub mod ir;
pub mod limits;
#[cfg(feature = "targets")]
pub mod lower;
mod matrix_code;
pub mod names;
pub mod print;
mod quarters;
pub mod shape;
pub mod source;
pub mod syntax;
pub mod table;
#[cfg(feature = "targets")]
pub mod targets;
pub mod types;
