//! Choosing a product's variant: by a model of its cost, or by timing them all.

use std::any::{TypeId, type_name};
use std::collections::HashMap;

use amdil::{Buffer, Kernel};

use super::plan::{Placement, Plan, Work, can_build};
use super::problem::Problem;
use super::variants::{self, Method};
use crate::error::{Result, require};
use crate::matrix::Shape;
use crate::number::Number;
use crate::{Blas, Factor, Layout, Matrix, MatrixMut, Output, Tuner};

/// The variants that a [`Blas`] has been told to take, by their numbers.
#[derive(Default)]
pub(crate) struct Choices {
    /// The tuner's winner for the types and the size of a row-major C.
    tuned: HashMap<(TypeId, [usize; 3]), usize>,
    /// The types, the variant and the most parts along k.
    forced: Option<(TypeId, usize, usize)>,
    /// The model's latest choices. Working one out takes nearly as long as a launch.
    modelled: HashMap<(TypeId, Work), Plan>,
}

/// With this many of the model's choices kept, they are all forgotten.
const MOST_KEPT: usize = 1024;

impl Choices {
    pub fn is_forced(&self) -> bool {
        self.forced.is_some()
    }
}

/// The tuner does not try a direct variant that the model takes to be this many times slower than the best.
const HOPELESS: f64 = 3.0;

/// Whether the lines of a row-major A and B run along k.
const ROW_MAJOR: [bool; 2] = [true, false];

/// Numbers that are small enough for every sum to be exact, and have no pattern that would hide a wrong index.
fn small_numbers(len: usize, salt: u32) -> impl Iterator<Item = f64> {
    let mix = |bits: u32| (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1);
    (0..len).map(move |at| f64::from(mix(mix(at as u32) ^ salt) >> 29) - 3.5)
}

/// The product of row-major matrices that fill their buffers.
pub(super) fn dense_work<T: Factor, C: Output<T>>(size @ [m, n, k]: [usize; 3]) -> Work {
    let placed = |size: [usize; 2], layout, stride| {
        let (shape, len) = (Shape { size, layout, stride }, size[0] * size[1]);
        Placement { shape, apart: 0, offset: 0, room: len, span: len }
    };
    Work {
        size,
        count: 1,
        triangle: None,
        sides: [placed([m, k], Layout::RowMajor, k), placed([n, k], Layout::ColumnMajor, n)],
        results: placed([m, n], Layout::RowMajor, n),
        overwrites: true,
        bytes: [size_of::<T>(), size_of::<T::Sum>(), size_of::<C>()],
    }
}

impl Blas {
    pub(super) fn plan<T: Factor, C: Output<T>>(&mut self, work: &Work) -> Plan {
        let key = (TypeId::of::<(T, C)>(), *work);
        if let Some(plan) = self.told_plan::<T, C>(work).or_else(|| self.choices.modelled.get(&key).copied()) {
            return plan;
        }
        if self.choices.modelled.len() == MOST_KEPT {
            self.choices.modelled.clear();
        }
        let plan = self.cheapest::<T, C>(work).0;
        self.choices.modelled.insert(key, plan);
        plan
    }

    /// The plan for a variant that was forced, or that the tuner found.
    fn told_plan<T: Factor, C: Output<T>>(&self, work: &Work) -> Option<Plan> {
        let (types, allows) = (TypeId::of::<(T, C)>(), |number: usize| work.allows(&self.device, &C::VARIANTS[number]));
        let can_run = |number: usize| allows(number) && can_build(&self.device, &C::VARIANTS[number]);
        if let Some((_, number, parts)) = self.choices.forced.filter(|it| it.0 == types && can_run(it.1)) {
            return Some(Plan::in_parts(C::VARIANTS, number, work, parts));
        }
        let is_plain = work.triangle.is_none() && work.count == 1;
        let &number = self.choices.tuned.get(&(types, work.size))?;
        (is_plain && allows(number)).then(|| work.plan(&self.device, C::VARIANTS, number).0)
    }

    fn cheapest<T: Factor, C: Output<T>>(&self, work: &Work) -> (Plan, f64) {
        let plans = variants::of(C::VARIANTS, self.family).map(|number| work.plan(&self.device, C::VARIANTS, number));
        plans.min_by(|a, b| a.1.total_cmp(&b.1)).expect("each family has a variant")
    }

    /// The name of the kernel with which [`gemm`](Self::gemm) would make an `m` × `n` × `k` product of row-major
    /// matrices. One with a single row or column may be made by [`gemv`](Self::gemv) instead.
    pub fn gemm_variant<T: Factor, C: Output<T>>(&self, [m, n, k]: [usize; 3]) -> Result<String> {
        let size = [m.clamp(1, super::LONGEST_SIDE), n.clamp(1, super::LONGEST_SIDE), k.min(i32::MAX as usize)];
        let work = dense_work::<T, C>(size);
        let plan = self.told_plan::<T, C>(&work).unwrap_or_else(|| self.cheapest::<T, C>(&work).0);
        Ok(C::VARIANTS[plan.variant].kernel(ROW_MAJOR)?.variant_name())
    }

    /// Makes products of `T`s into `C`s use this family's variant at `position` where they can, in up to so many `parts`
    /// along k. It returns the variant's name. Past the last it goes back to choosing. For tests and benchmarks.
    #[doc(hidden)]
    pub fn force_gemm<T: Factor, C: Output<T>>(&mut self, position: usize, parts: usize) -> Result<Option<String>> {
        let number = variants::of(C::VARIANTS, self.family).nth(position);
        self.choices.forced = number.map(|number| (TypeId::of::<(T, C)>(), number, parts.max(1)));
        number.map(|number| Ok(C::VARIANTS[number].kernel(ROW_MAJOR)?.variant_name())).transpose()
    }

    /// Makes [`gemm`](Self::gemm) use the fastest variant for an `m` × `n` × `k` product of `T`s into a row-major C of
    /// `C`s, and returns its name. For a column-major C swap `m` and `n`. A single row or column may still be
    /// made by [`gemv`](Self::gemv).
    ///
    /// That holds for this `Blas`. Call it in each run of a program: it takes little time once `tuner` remembers the
    /// winner.
    pub fn tune_gemm<T: Factor, C: Output<T>>(&mut self, tuner: &Tuner, [m, n, k]: [usize; 3]) -> Result<String> {
        let fits =
            |rows: usize, columns| rows.checked_mul(columns).is_some_and(|len| len < u32::MAX as usize && len > 0);
        require(fits(m, k) && fits(k, n) && fits(m, n) && m.max(n) <= super::LONGEST_SIDE, || {
            format!("cannot tune {m} × {n} × {k}: each matrix must have from 1 to 2³² elements, and C no side past 2²²")
        })?;
        let (device, work) = (self.device.clone(), dense_work::<T, C>([m, n, k]));
        let hopeless = HOPELESS * self.cheapest::<T, C>(&work).1;
        let plans: Vec<_> = variants::of(C::VARIANTS, self.family)
            .map(|number| work.plan(&device, C::VARIANTS, number))
            .filter(|(plan, cost)| match C::VARIANTS[plan.variant].method {
                Method::Direct => *cost < hopeless,
                // It would take more memory than is promised.
                Method::Blocks => cost.is_finite(),
                _ => work.allows(&device, &C::VARIANTS[plan.variant]) && can_build(&device, &C::VARIANTS[plan.variant]),
            })
            .map(|(plan, _)| plan)
            .collect();
        let kernel_of = |plan: &Plan| C::VARIANTS[plan.variant].kernel(ROW_MAJOR).cloned();
        let kernels = plans.iter().map(kernel_of).collect::<Result<Vec<_>>>()?;
        let plan_of = |kernel: &Kernel| {
            plans[kernels.iter().position(|own| std::ptr::eq(own, kernel)).expect("the tuner gives back one of these")]
        };
        let upload = |len, salt| device.upload(&small_numbers(len, salt).map(T::nearest_to).collect::<Vec<_>>());
        let prepare =
            || Ok((upload(m * k, 1)?, upload(k * n, 2)?, device.upload(&vec![C::nearest_to(f64::NAN); m * n])?));
        let run = |kernel: &Kernel, (a, b, c): &mut (Buffer<T>, Buffer<T>, Buffer<C>)| {
            let sides = [Matrix::row_major(a, m, k)?, Matrix::row_major(b, k, n)?.transposed()];
            let c = MatrixMut::row_major(c, m, n)?.into();
            Problem::new([Number::UNITY, Number::NOUGHT], sides.map(Into::into), c).make_by(self, plan_of(kernel))
        };
        let is_right = |(a, b, c): &(Buffer<T>, Buffer<T>, Buffer<C>)| {
            let (a, b, c) = (a.to_vec()?, b.to_vec()?, c.to_vec()?);
            let exact = |at: usize| (0..k).map(|i| a[at / n * k + i].into() * b[i * n + at % n].into()).sum();
            let mut samples = (1..=256u64).map(|sample| (sample * 0x9e37_79b1 % (m * n) as u64) as usize);
            Ok(!c.iter().any(|&sum| sum.into().is_nan()) && samples.all(|at| c[at] == C::nearest_to(exact(at))))
        };
        let problem = format!("{m} × {n} × {k} of {} into {}", short_name::<T>(), short_name::<C>());
        let winner = tuner.tune(&device, &problem, &kernels, prepare, run, is_right)?;
        self.choices.tuned.insert((TypeId::of::<(T, C)>(), [m, n, k]), plan_of(winner).variant);
        Ok(winner.variant_name())
    }
}

fn short_name<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}
