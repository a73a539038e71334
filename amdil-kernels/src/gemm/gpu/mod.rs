//! Products on GPUs. An operand is read where it is if its lines are whole aligned vectors that run a way which the
//! kernel takes. Any other is packed first.

use amdil::{Argument, Slice};

use super::Problem;
use super::variants::Variant;
use crate::blas::{aligned_columns, aligned_stride, is_aligned};
use crate::copy::{CopiesTo, copy};
use crate::number::Number;
use crate::{Blas, Factor, Layout, Matrix, Output, Result, Triangle};

amdil::include_kernel!(
    "tiles.kernel",
    "operands.kernel",
    "results.kernel",
    "lanes.kernel",
    "fragments.kernel",
    "blocks.kernel"
);

/// How many lines past an operand's last a kernel may ask for, at an edge or ahead along k.
const OVERRUN: usize = 256;

/// One side of a product, as a kernel reads it.
struct Operand<'a, P: Number> {
    /// It ends with the last line.
    vectors: Slice<'a, P::GpuVector>,
    stride: u64,
    is_along_k: bool,
}

impl<'a, P: Number> Operand<'a, P> {
    fn in_place(side: Matrix<'a, P>, may_run_along_k: bool) -> Option<Self> {
        let (lanes, [lines, len]) = (size_of::<P::GpuVector>() / size_of::<P>(), side.shape.lines());
        let (stride, is_along_k) = (side.shape.stride.next_multiple_of(lanes), side.shape.layout == Layout::RowMajor);
        let suits = (stride == side.shape.stride || lines <= 1)
            && (!is_along_k || may_run_along_k && len.is_multiple_of(lanes))
            && (lines + OVERRUN).checked_mul(stride / lanes)? < NOWHERE as usize;
        let vectors = side.data.slice(..side.shape.span().next_multiple_of(lanes)).ok()?.view().ok();
        Some(Operand { vectors: vectors.filter(|_| suits)?, stride: (stride / lanes) as u64, is_along_k })
    }
}

pub(super) fn multiply<T: Factor, C: Output<T>>(
    blas: &mut Blas,
    variant: &Variant,
    problem: Problem<T, C>,
) -> Result<()> {
    let sides = problem.sides;
    match variant.uses_matrix_units() {
        true => multiply_as::<T, T, C>(blas, variant, problem, sides.map(|side| Operand::in_place(side, true))),
        false => {
            let ready = sides.map(|side| Operand::in_place(T::as_sums(side)?, false));
            multiply_as::<T, T::Sum, C>(blas, variant, problem, ready)
        }
    }
}

/// Packs as `P`s the sides that are not `ready`, and launches.
fn multiply_as<T: Factor + CopiesTo<P>, P: Number, C: Output<T>>(
    Blas { device, family, packed, .. }: &mut Blas,
    variant: &Variant,
    problem: Problem<T, C>,
    ready: [Option<Operand<P>>; 2],
) -> Result<()> {
    let ([m, n, k], Problem { sides, mut c, scales, triangle }) = (problem.size(), problem);
    let lens = [0, 1].map(|side| if ready[side].is_some() { 0 } else { aligned_stride::<P>([m, n][side]) * k });
    let mut packed = ready.iter().any(Option::is_none).then(|| packed.slice(device, lens[0] + lens[1])).transpose()?;
    let mut places = packed.as_mut().map(|packed| packed.split_at_mut(lens[0])).transpose()?.map(<[_; 2]>::from);
    let mut copies = [None, None];
    for (side, place) in places.iter_mut().flatten().enumerate().filter(|&(side, _)| ready[side].is_none()) {
        let to = copies[side].insert(aligned_columns(place, sides[side].shape.size)?);
        copy::<T, P>(device, *family, sides[side], to)?;
    }
    let copied = copies.each_ref().map(|copy| Operand::in_place(copy.as_ref()?.as_matrix(), false));
    let [Some(a), Some(b)] = [0, 1].map(|side| ready[side].as_ref().or(copied[side].as_ref())) else {
        let problem = format!("a factor of a {m} × {n} × {k} product is too large to index; split it along k");
        return Err(amdil::Error::OutOfMemory(problem).into());
    };

    let size =
        [m as u32, n as u32, k as u32, triangle.map_or(0, |it| if it == Triangle::Lower { LOWER } else { UPPER })];
    let strides = [a.stride, b.stride, c.shape.stride as u64, 0];
    let lanes = if variant.uses_matrix_units() { size_of::<C::GpuVector>() / size_of::<C>() } else { 4 };
    let is_aligned = is_aligned(c.as_matrix().data, c.shape.stride, lanes);
    let arguments = [
        Argument::value(&size),
        Argument::value(&strides),
        Argument::value(&is_aligned),
        Argument::value(&scales),
        Argument::read(&a.vectors),
        Argument::read(&b.vectors),
        Argument::write(&mut c.data),
    ];
    let kernel = variant.kernel([a.is_along_k, b.is_along_k])?;
    kernel.launch(device, &[variant.groups([m, n], triangle) * kernel.group()[0] as usize], &arguments)?;
    Ok(())
}
