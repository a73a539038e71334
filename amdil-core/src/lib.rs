//! The amdil kernel language. Programs depend on the `amdil` crate; this one promises no stable interface.
//!
//! Data moves one way: [`source`] tokens, a [`syntax`] tree, the checked [`ir`], and target code.

#[cfg(feature = "amd")]
pub mod allocation;
#[cfg(feature = "amd")]
pub mod amd;
pub mod check;
pub mod constant;
pub mod diagnostic;
mod emit;
pub mod fault;
mod flow;
pub mod ir;
pub mod limits;
#[cfg(feature = "targets")]
pub mod lower;
pub mod print;
pub mod source;
pub mod syntax;
pub mod table;
#[cfg(feature = "targets")]
pub mod targets;
pub mod types;
