//! The parser and the tree that it builds.
//!
//! Line breaks carry no meaning in a valid kernel. They only tell the parser where to resume after an error.

mod cursor;
mod declarations;
mod expressions;
mod imports;
mod items;
mod statements;
mod tree;
mod unknown;

pub use items::parse;
pub use statements::has_meaning;
pub use tree::*;
pub(crate) use unknown::rust_item_is_invisible;
