//! Products on GPUs. For large tiles, an operand is read where it is if its lines are whole aligned vectors that run a
//! way which the kernel takes. Any other is packed first.

use amdil::{Argument, Device, Slice, SliceMut, u32x4};

use super::epilogue::include_products;
use super::plan::Placement;
use super::problem::{Launcher, Problem};
use super::variants::{Method, Variant};
use crate::blas::{aligned_columns, aligned_stride};
use crate::copy::{CopiesTo, copy_batch};
use crate::number::Number;
use crate::{Batch, Factor, Family, Layout, Matrix, Result};

include_products!(
    "../no_epilogue.kernel",
    "../job.kernel",
    "../parts.kernel",
    "direct.kernel",
    "shallow.kernel",
    "tiles.kernel",
    "operands.kernel",
    "results.kernel",
    "lanes.kernel",
    "fragments.kernel",
    "waves.kernel",
    "loose.kernel",
    "squares.kernel",
    "blocks.kernel"
);

/// By a kernel that reads its factors element by element, or pair by pair.
pub(super) fn multiply_directly<T: Factor, C: Number>(launcher: Launcher, mut problem: Problem<T, C>) -> Result<()> {
    let Launcher { device, fused, variant, parts, part_depth, .. } = launcher;
    let kernel = fused.kernel(variant.kernel([false; 2])?, FILES, problem.epilogue.as_ref())?;
    let [a, b] = problem.sides.map(|side| side.first.data.slice(..side.span()));
    let ([m, n, _], mut job) = (problem.size(), problem.job(part_depth));
    job.is_aligned = problem.has_aligned_results(size_of::<C::GpuVector>() / size_of::<C>());
    let groups = [variant.groups([m, n], problem.triangle), parts, problem.count()];
    if matches!(variant.method, Method::Pairs) {
        let [a, b] = [a?.cast::<u32>()?, b?.cast()?];
        return problem.launch(device, kernel, groups, &job, [Argument::read(&a), Argument::read(&b)]);
    }
    problem.launch(device, kernel, groups, &job, [Argument::read(&a?), Argument::read(&b?)])
}

/// One side of a product, as a kernel with large tiles reads it. It counts in vectors.
struct Operand<'a, P: Number> {
    /// It ends with the last line.
    vectors: Slice<'a, P::GpuVector>,
    stride: u64,
    apart: u64,
    is_along_k: bool,
}

impl<'a, P: Number> Operand<'a, P> {
    fn in_place(side: Batch<'a, P>, variant: &Variant) -> Option<Self> {
        let (lanes, shape) = (size_of::<P::GpuVector>() / size_of::<P>(), side.first.shape);
        if !Placement::of(side).is_ready(variant, lanes) {
            return None;
        }
        Some(Operand {
            vectors: side.first.data.slice(..side.span().next_multiple_of(lanes)).ok()?.view().ok()?,
            stride: shape.stride.div_ceil(lanes) as u64,
            apart: (side.apart / lanes) as u64,
            is_along_k: shape.layout == Layout::RowMajor,
        })
    }
}

pub(super) fn multiply_tiles<T: Factor, C: Number>(launcher: Launcher, problem: Problem<T, C>) -> Result<()> {
    let (sides, variant) = (problem.sides, launcher.variant);
    if matches!(variant.method, Method::Lanes) {
        let as_sums = |Batch { first, count, apart }| Some(Batch { first: T::as_sums(first)?, count, apart });
        let ready = sides.map(|side| Operand::in_place(as_sums(side)?, variant));
        multiply_as::<T, T::Sum, C>(launcher, problem, ready)
    } else {
        let ready = [0, 1].map(|side| Operand::in_place(sides[side], variant).filter(|_| !launcher.repacks[side]));
        multiply_as::<T, T, C>(launcher, problem, ready)
    }
}

/// The matrices in a packed copy of `side`, and the lines that each has. In a batch those are whole steps.
fn packed_lines<T: Factor>(side: Batch<T>, variant: &Variant) -> [usize; 2] {
    let k = side.first.columns();
    if side.apart == 0 { [1, k] } else { [side.count, k.next_multiple_of(variant.depth)] }
}

/// Copies `side` to `place` with aligned lines that run across k.
fn pack<'a, T: Factor + CopiesTo<P>, P: Number>(
    (device, family, variant): (&Device, Family, &Variant),
    side: Batch<T>,
    place: &'a mut SliceMut<P>,
) -> Result<Option<Operand<'a, P>>> {
    let ([rows, k], [count, lines]) = (side.first.shape.size, packed_lines(side, variant));
    if lines > k {
        device.fill(place, P::NOUGHT)?;
    }
    let (stride, apart) = (aligned_stride::<P>(rows), aligned_stride::<P>(rows) * lines);
    let mut to = aligned_columns(place, [rows, k])?.batch(count, apart)?;
    copy_batch::<T, P>(device, family, Batch { count, ..side }, &mut to)?;
    let copy = Matrix::padded(&*place, rows, lines, Layout::ColumnMajor, stride)?;
    Ok(Operand::in_place(copy.batch(count, apart)?, variant))
}

/// Packs as `P`s the sides that are not `ready`, and launches.
fn multiply_as<T: Factor + CopiesTo<P>, P: Number, C: Number>(
    launcher: Launcher,
    mut problem: Problem<T, C>,
    ready: [Option<Operand<P>>; 2],
) -> Result<()> {
    let ([m, n, k], sides, variant) = (problem.size(), problem.sides, launcher.variant);
    let lens = [0, 1].map(|side| match packed_lines(sides[side], variant) {
        _ if ready[side].is_some() => 0,
        [count, lines] => count * lines * aligned_stride::<P>([m, n][side]),
    });
    let needs_room = ready.iter().any(Option::is_none);
    let mut packed = needs_room.then(|| launcher.packed.slice(launcher.device, lens[0] + lens[1])).transpose()?;
    let mut places = packed.as_mut().map(|packed| packed.split_at_mut(lens[0])).transpose()?.map(<[_; 2]>::from);
    let mut operands = ready;
    for (side, place) in places.iter_mut().flatten().enumerate() {
        if operands[side].is_none() {
            operands[side] = pack::<T, P>((launcher.device, launcher.family, variant), sides[side], place)?;
        }
    }
    let [Some(a), Some(b)] = operands else {
        let problem = format!("a factor of a {m} × {n} × {k} product is too large to index; split it along k");
        return Err(amdil::Error::OutOfMemory(problem).into());
    };

    let mut job = problem.job(launcher.part_depth);
    [job.strides[0], job.strides[1], job.apart[0], job.apart[1]] = [a.stride, b.stride, a.apart, b.apart];
    let lanes = if matches!(variant.method, Method::Lanes) { 4 } else { size_of::<C::GpuVector>() / size_of::<C>() };
    job.is_aligned = problem.has_aligned_results(lanes);
    let plain = variant.kernel([a.is_along_k, b.is_along_k])?;
    let kernel = launcher.fused.kernel(plain, FILES, problem.epilogue.as_ref())?;
    let groups = [variant.groups([m, n], problem.triangle), launcher.parts, problem.count()];
    if variant.family == Family::SquareMma {
        let [a, b] = [a.vectors.cast::<u32x4>()?, b.vectors.cast()?];
        return problem.launch(launcher.device, kernel, groups, &job, [Argument::read(&a), Argument::read(&b)]);
    }
    problem.launch(launcher.device, kernel, groups, &job, [Argument::read(&a.vectors), Argument::read(&b.vectors)])
}
