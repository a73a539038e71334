//! One product as the kernels take it, and the launches that make it by a plan.

use amdil::{Argument, Device, Kernel};

use super::epilogue::{Fused, Placed};
use super::gpu::{self, JOINED, Job, LOWER, UPPER};
use super::plan::{Placement, Plan, Work};
use super::variants::{Method, Variant};
use super::{cpu, pipeline};
use crate::blas::{Scratch, aligned_stride};
use crate::number::Number;
use crate::{Batch, BatchMut, Blas, Factor, Family, Layout, MatrixMut, Output, Result, Triangle};

/// C = α·A·B + β·C for each matrix of a batch. The kernels need a row-major C.
pub(super) struct Problem<'a, T: Factor, C: Number> {
    /// A and Bᵀ, which both have k columns.
    pub sides: [Batch<'a, T>; 2],
    pub c: BatchMut<'a, C>,
    pub scales: [T::Sum; 2],
    /// Set if the rest of C must be left alone.
    pub triangle: Option<Triangle>,
    pub epilogue: Option<Placed<'a, C>>,
}

/// What one variant's launches need of a [`Blas`], and of the plan.
pub(super) struct Launcher<'a> {
    pub device: &'a Device,
    pub family: Family,
    pub packed: &'a mut Scratch,
    pub tickets: &'a mut Scratch,
    pub fused: &'a mut Fused,
    pub variant: &'static Variant,
    /// If there are several parts along k, the batch of Cs has a matrix for each part of each product.
    pub parts: usize,
    pub part_depth: usize,
    pub repacks: [bool; 2],
}

impl<'a, T: Factor, C: Number> Problem<'a, T, C> {
    pub fn new(scales: [T::Sum; 2], sides: [Batch<'a, T>; 2], c: BatchMut<'a, C>) -> Self {
        Problem { sides, c, scales, triangle: None, epilogue: None }
    }

    pub fn size(&self) -> [usize; 3] {
        [self.c.first.rows(), self.c.first.columns(), self.sides[0].first.columns()]
    }

    /// The number of products.
    pub fn count(&self) -> usize {
        self.sides[0].count
    }

    /// Cᵀ = α·Bᵀ·Aᵀ + β·Cᵀ, which has the same elements.
    pub fn transposed(self) -> Self {
        Problem {
            sides: [self.sides[1], self.sides[0]],
            c: self.c.transposed(),
            scales: self.scales,
            triangle: self.triangle.map(Triangle::transposed),
            epilogue: self.epilogue.map(|placed| Placed { is_transposed: !placed.is_transposed, ..placed }),
        }
    }

    /// Whether each row of C starts on a vector of so many `lanes`.
    pub fn has_aligned_results(&self, lanes: usize) -> bool {
        Placement::of(self.c.as_batch()).starts_lines_at(lanes)
    }

    pub fn work(&self) -> Work {
        Work {
            size: self.size(),
            count: self.count(),
            triangle: self.triangle,
            sides: self.sides.map(Placement::of),
            results: Placement::of(self.c.as_batch()),
            overwrites: self.scales[1] == Number::NOUGHT,
            bytes: [size_of::<T>(), size_of::<T::Sum>(), size_of::<C>()],
        }
    }

    /// What a kernel is told, if it reads the factors where they are and counts in elements.
    pub fn job(&self, part_depth: usize) -> Job {
        let ([m, n, k], [a, b]) = (self.size(), self.sides);
        let triangle = self.triangle.map_or(0, |triangle| if triangle == Triangle::Lower { LOWER } else { UPPER });
        Job {
            size: [m as u32, n as u32, k as u32, triangle],
            strides: [a.first.shape, b.first.shape, self.c.first.shape].map(|shape| shape.stride as u64),
            apart: [a.apart, b.apart, self.c.apart].map(|apart| apart as u64),
            origin: self.epilogue.map_or([0; 2], |placed| placed.origin),
            part_depth: part_depth as u32,
            is_along: [a, b].map(|side| side.first.shape.layout == Layout::RowMajor),
            is_aligned: false,
            has_pairs: Placement::of(self.c.as_batch()).has_whole_vectors(2),
        }
    }

    /// α, β and the epilogue's scale, as a kernel takes them.
    pub fn all_scales(&self) -> [T::Sum; 4] {
        let last = T::Sum::nearest_to(self.epilogue.map_or(1.0, |placed| placed.epilogue.scale));
        [self.scales[0], self.scales[1], last, Number::NOUGHT]
    }

    /// Launches a `kernel` that takes a job, the scales, the arguments `between`, the epilogue's data and C.
    pub fn launch<const N: usize>(
        &mut self,
        device: &Device,
        kernel: &Kernel,
        groups: [usize; 3],
        job: &Job,
        between: [Argument; N],
    ) -> Result<()> {
        let scales = self.all_scales();
        let span = self.c.span();
        let (nothing, mut rest) = self.c.first.data.split_at_mut(0)?;
        let data = self.epilogue.as_ref().and_then(|placed| placed.epilogue.data.as_ref());
        let mut c = rest.slice_mut(..span)?;
        let mut arguments = Vec::with_capacity(N + 4);
        arguments.extend([Argument::value(job), Argument::value(&scales)]);
        arguments.extend(between);
        arguments.extend([data.map_or(Argument::read(&nothing), Argument::read), Argument::write(&mut c)]);
        kernel.launch(device, &[groups[0] * kernel.group()[0] as usize, groups[1], groups[2]], &arguments)?;
        Ok(())
    }
}

impl<T: Factor, C: Output<T>> Problem<'_, T, C> {
    /// Makes it in the way that suits it. C must be row-major, and have elements.
    pub fn make(mut self, blas: &mut Blas) -> Result<()> {
        if !blas.choices.is_forced() && self.make_as_gemv(blas)? {
            return Ok(());
        }
        let plan = blas.plan::<T, C>(&self.work());
        self.make_by(blas, plan)
    }

    /// Says whether one side is a vector, and the kernels for that suit the other.
    fn make_as_gemv(&mut self, blas: &mut Blas) -> Result<bool> {
        let ([m, n, _], [a, b]) = (self.size(), self.sides.map(|side| side.first));
        if m.min(n) > 1 || self.count() > 1 || self.triangle.is_some() || self.epilogue.is_some() {
            return Ok(false);
        }
        let (matrix, vector) = if n == 1 { (a, b) } else { (b, a) };
        if !blas.suits_gemv(matrix) {
            return Ok(false);
        }
        let mut results = if n == 1 { self.c.first.column(0) } else { self.c.first.row(0) }?;
        blas.gemv_strided(self.scales[0], matrix, vector.row(0)?, self.scales[1], &mut results).map(|()| true)
    }

    pub fn make_by(mut self, blas: &mut Blas, plan: Plan) -> Result<()> {
        let Blas { device, family, packed, partial, tickets, fused, .. } = blas;
        let Plan { variant: number, parts, part_depth, is_joined, repacks } = plan;
        let (variant, family) = (&C::VARIANTS[number], *family);
        if !is_joined {
            return Launcher { device, family, packed, tickets, fused, variant, parts, part_depth, repacks }
                .multiply(self);
        }
        // The epilogue may be wrong, and then nothing should have run.
        let join = fused.kernel(C::JOIN()?, gpu::FILES, self.epilogue.as_ref())?.clone();
        let ([m, n, _], count) = (self.size(), self.count());
        let stride = aligned_stride::<T::Sum>(n);
        let mut sums = partial.slice::<T::Sum>(device, count * parts * m * stride)?;
        let each_part =
            MatrixMut::padded(&mut sums, m, n, Layout::RowMajor, stride)?.batch(count * parts, m * stride)?;
        let plain = Problem::new([Number::UNITY, Number::NOUGHT], self.sides, each_part);
        let (variant, plain) = (&C::SUM_VARIANTS[number], Problem { triangle: self.triangle, ..plain });
        Launcher { device, family, packed, tickets, fused, variant, parts, part_depth, repacks }.multiply(plain)?;

        // Each work-item then loads at most eight parts at once, or all that it can if there are very many.
        let slices = parts.div_ceil(8).next_power_of_two().min(JOINED / 4);
        let mut job = self.job(part_depth);
        (job.strides[0], job.apart[0]) = (stride as u64, (m * stride) as u64);
        let vectors = m * stride * size_of::<T::Sum>() / 16;
        let (groups, [parts, slices]) = (vectors.div_ceil(JOINED / slices), [parts, slices].map(|it| it as u32));
        let between = [Argument::value(&parts), Argument::value(&slices), Argument::read(&sums)];
        self.launch(device, &join, [groups, 1, count], &job, between)
    }
}

impl Launcher<'_> {
    fn multiply<T: Factor, C: Number>(self, problem: Problem<T, C>) -> Result<()> {
        match self.variant.method {
            Method::Panels => cpu::multiply_panels(self, problem),
            Method::Blocks => cpu::multiply_blocks(self, problem),
            Method::Direct | Method::Loose | Method::Pairs => gpu::multiply_directly(self, problem),
            Method::Lanes | Method::Units => gpu::multiply_tiles(self, problem),
            Method::Pipeline => pipeline::multiply(self, problem),
        }
    }
}
