//! The parser and the tree that it builds.
//!
//! Line breaks carry no meaning in a valid kernel. They only tell the parser where to resume after an error.

mod cursor;
mod expressions;
mod items;
mod statements;
mod tree;

pub use items::parse;
pub use tree::*;
