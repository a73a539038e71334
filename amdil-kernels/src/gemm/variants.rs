//! What is known of each kernel that can make a product.

use amdil::Kernel;

use super::cost::Figures;
use crate::number::Number;
use crate::{Family, Result, Triangle};

pub type Description = fn() -> amdil::Result<&'static Kernel>;

/// How a variant gets its factors, and what it multiplies them with.
#[derive(Clone, Copy, Debug)]
pub enum Method {
    /// On a CPU, from copies of both that earlier launches have packed.
    Panels,
    /// On a CPU, from blocks that each core packs for itself.
    Blocks,
    /// On a GPU, element by element from where they are.
    Direct,
    /// The same, through stages in LDS, and by matrix units where there are those.
    Loose,
    /// The same two 16-bit elements at a time, if the lines are whole aligned pairs.
    Pairs,
    /// By `FMA`, from aligned lines of the sums' type that run across k.
    Lanes,
    /// By matrix units, from aligned lines that run either way.
    Units,
    /// The same by tile copies, from where they are.
    Pipeline,
}

#[derive(Debug)]
pub struct Variant {
    pub family: Family,
    pub method: Method,
    /// The rows and columns of C that a group makes on a GPU, and that a CPU keeps in registers.
    pub tile: [usize; 2],
    /// How far along k it goes between two barriers, or in one pass.
    pub depth: usize,
    pub figures: Figures,
    /// One, or else one for each way that the lines of A and of B can run.
    pub kernels: &'static [Description],
}

impl Variant {
    pub fn kernel(&self, is_along_k: [bool; 2]) -> Result<&'static Kernel> {
        Ok(self.kernels[(2 * usize::from(is_along_k[0]) + usize::from(is_along_k[1])) % self.kernels.len()]()?)
    }

    /// The groups that a GPU's kernel takes for an `m` × `n` C.
    pub fn groups(&self, [m, n]: [usize; 2], triangle: Option<Triangle>) -> usize {
        let ([rows, columns], down, across) = (self.tile, m.div_ceil(self.tile[0]), n.div_ceil(self.tile[1]));
        let Some(triangle) = triangle.filter(|_| m == n) else { return down * across };
        let in_row = |row: usize| match triangle {
            Triangle::Lower => ((row + 1) * rows).div_ceil(columns).min(across),
            Triangle::Upper => across - row * rows / columns,
        };
        let pairs = 0..down.div_ceil(2);
        pairs.len() * pairs.map(|row| in_row(row) + in_row(down - 1 - row)).max().unwrap_or(0)
    }
}

/// The rows and columns of a tile that a kernel's parameter gives as 128_064, or the like.
pub const fn sides_of(tile: usize) -> [usize; 2] {
    [tile / 1000, tile % 1000]
}

/// A type that products of `T`s are stored as.
pub trait Product<T>: Number {
    const VARIANTS: &[Variant];
    /// The same variants in the same order, for a C that has the type of the sums.
    const SUM_VARIANTS: &[Variant];
    /// What makes C of the sums of the parts along k.
    const JOIN: Description;
}

/// The numbers of those of `family`. Every family of GPUs has the direct ones, and those by `FMA` if its matrix units do
/// not take the type. Hopper has the loose ones of the GPUs before it.
pub fn of(all: &[Variant], family: Family) -> impl Iterator<Item = usize> {
    let own = if all.iter().any(|variant| variant.family == family) { family } else { Family::Gpu };
    let is_shared = move |variant: &Variant| match variant.method {
        Method::Direct => family != Family::Cpu,
        Method::Loose | Method::Pairs => family == Family::MatrixUnits && variant.family == Family::Mma,
        _ => false,
    };
    (0..all.len()).filter(move |&number| all[number].family == own || is_shared(&all[number]))
}
