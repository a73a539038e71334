//! How large a kernel may be. Every loop and recursion of the front end is bounded by one of these.

/// Bytes of text in one file or string.
pub const SOURCE_BYTES: usize = 16 << 20;
/// Tokens in one block of kernels.
pub const TOKENS: usize = 2_000_000;
/// Depth of blocks, `DEF` calls, `ELSE IF` arms and operators.
pub const NESTING: usize = 100;
/// Statements in a kernel once `UNROLL` and `DEF` are expanded.
pub const STATEMENTS: usize = 100_000;
/// The same in all the kernels and variants of one block together.
pub const BLOCK_STATEMENTS: usize = 1_000_000;
/// A long statement counts towards [`STATEMENTS`] once more for every this many tokens.
pub const TOKENS_PER_STATEMENT: usize = 64;
/// Register lanes in scope at once.
pub const LIVE_LANES: usize = 16_384;
/// Register lanes declared in a whole kernel, counting every expansion.
pub const DECLARED_LANES: usize = 500_000;
/// Lanes that branches and loops change, each counted once for every one that it is inside.
pub const MERGES: usize = 1_000_000;
/// Bytes in the text of a `PRINT`.
pub const PRINT_BYTES: usize = 4096;
/// Bytes of LDS in a kernel. Devices have less.
pub const LDS_BYTES: u64 = 1 << 20;
/// Bytes in one GDS.
pub const GDS_BYTES: u64 = 1 << 20;
/// GDS declarations in a kernel.
pub const GDS_SLOTS: usize = 16;
/// Bytes of private memory for each work-item.
pub const PRIVATE_BYTES: u64 = 16 << 10;
/// Work-items in a group.
pub const GROUP_SIZE: u32 = 1024;
/// Parameters of a kernel.
pub const PARAMETERS: usize = 64;
/// Combinations of a kernel's generic values.
pub const VARIANTS: usize = 1024;
/// Magnitude of an index's constant part. No buffer is this long, so a 64-bit sum cannot wrap into range.
pub const INDEX_OFFSET: i128 = 1 << 56;
/// Errors reported for one block of kernels.
pub const ERRORS: usize = 100;
/// Statements in an IL kernel once it is expanded. An IL instruction makes about three.
pub const LIFTED_STATEMENTS: usize = 1_000_000;
/// Depth of blocks and calls in an IL kernel. One `FOR` of amdil's own becomes two levels of IL.
pub const LIFTED_NESTING: usize = 2 * NESTING + 10;
/// Registers of an IL kernel.
pub const LIFTED_REGISTERS: usize = 1 << 16;
/// Arguments of an IL kernel.
pub const LIFTED_PARAMETERS: usize = 256;
/// Buffers among those.
pub const LIFTED_BUFFERS: usize = 120;
/// Bytes in a struct.
pub const STRUCT_BYTES: usize = 4096;
/// Bytes in the text that spells out a struct and all those inside it.
pub const STRUCT_TEXT_BYTES: usize = 1 << 16;
/// Numbers in one table.
pub const TABLE_LANES: usize = 1 << 16;
/// Bytes in all the tables that a kernel loads from.
pub const TABLE_BYTES: usize = 1 << 20;
/// Gates in a kernel.
pub const GATES: u64 = 256;
/// The arrivals that open a gate.
pub const ARRIVALS: u32 = 1024;
