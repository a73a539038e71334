//! Choosing a product's variant: by a model of its cost, or by timing them all.

use std::any::{TypeId, type_name};
use std::collections::HashMap;

use amdil::{Buffer, Kernel};

use super::Problem;
use super::variants::{self, Variant};
use crate::error::{Result, require};
use crate::number::Number;
use crate::{Blas, Factor, Matrix, MatrixMut, Output, Triangle, Tuner};

/// The tuner's winner for the types and the size of a row-major C.
pub(crate) type Choices = HashMap<(TypeId, [usize; 3]), &'static Variant>;

/// Whether the lines of a row-major A and B run along k.
const ROW_MAJOR: [bool; 2] = [true, false];

/// Numbers that are small enough for every sum to be exact, and have no pattern that would hide a wrong index.
fn small_numbers(len: usize, salt: u32) -> impl Iterator<Item = f64> {
    let mix = |bits: u32| (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1);
    (0..len).map(move |at| f64::from(mix(mix(at as u32) ^ salt) >> 29) - 3.5)
}

impl Blas {
    pub(super) fn variant<T: Factor, C: Output<T>>(
        &self,
        size: [usize; 3],
        triangle: Option<Triangle>,
    ) -> &'static Variant {
        let tuned = self.choices.get(&(TypeId::of::<(T, C)>(), size)).copied().filter(|_| triangle.is_none());
        let cost = |variant: &&Variant| variant.cost::<T::Sum>(&self.device, size, triangle);
        tuned.or_else(|| variants::of::<T, C>(self.family).min_by_key(cost)).expect("each family has a variant")
    }

    /// The name of the kernel with which [`gemm`](Self::gemm) would make an `m` × `n` × `k` product of row-major
    /// matrices.
    pub fn gemm_variant<T: Factor, C: Output<T>>(&self, size: [usize; 3]) -> Result<String> {
        let size = [size[0].min(super::LONGEST_SIDE), size[1].min(super::LONGEST_SIDE), size[2].min(u32::MAX as usize)];
        Ok(self.variant::<T, C>(size, None).kernel(ROW_MAJOR)?.variant_name())
    }

    /// Makes [`gemm`](Self::gemm) use the fastest variant for an `m` × `n` × `k` product of `T`s into a row-major C of
    /// `C`s, and returns its name. For a column-major C swap `m` and `n`.
    ///
    /// That holds for this `Blas`. Call it in each run of a program: it takes little time once `tuner` remembers the
    /// winner.
    pub fn tune_gemm<T: Factor, C: Output<T>>(&mut self, tuner: &Tuner, [m, n, k]: [usize; 3]) -> Result<String> {
        let fits =
            |rows: usize, columns| rows.checked_mul(columns).is_some_and(|len| len < u32::MAX as usize && len > 0);
        require(fits(m, k) && fits(k, n) && fits(m, n) && m.max(n) <= super::LONGEST_SIDE, || {
            format!("cannot tune {m} × {n} × {k}: each matrix must have from 1 to 2³² elements, and C no side past 2²²")
        })?;
        let (device, variants) = (self.device.clone(), variants::of::<T, C>(self.family).collect::<Vec<_>>());
        let kernels = variants.iter().map(|it| it.kernel(ROW_MAJOR).cloned()).collect::<Result<Vec<_>>>()?;
        let variant_of = |kernel: &Kernel| {
            variants
                [kernels.iter().position(|own| std::ptr::eq(own, kernel)).expect("the tuner gives back one of these")]
        };
        let upload = |len, salt| device.upload(&small_numbers(len, salt).map(T::nearest_to).collect::<Vec<_>>());
        let prepare =
            || Ok((upload(m * k, 1)?, upload(k * n, 2)?, device.upload(&vec![C::nearest_to(f64::NAN); m * n])?));
        let run = |kernel: &Kernel, (a, b, c): &mut (Buffer<T>, Buffer<T>, Buffer<C>)| {
            let sides = [Matrix::row_major(a, m, k)?, Matrix::row_major(b, k, n)?.transposed()];
            let scales = [Number::UNITY, Number::NOUGHT];
            Problem { sides, c: MatrixMut::row_major(c, m, n)?, scales, triangle: None }.run(self, variant_of(kernel))
        };
        let is_right = |(a, b, c): &(Buffer<T>, Buffer<T>, Buffer<C>)| {
            let (a, b, c) = (a.to_vec()?, b.to_vec()?, c.to_vec()?);
            let exact = |at: usize| (0..k).map(|i| a[at / n * k + i].into() * b[i * n + at % n].into()).sum();
            let mut samples = (1..=256u64).map(|sample| (sample * 0x9e37_79b1 % (m * n) as u64) as usize);
            Ok(!c.iter().any(|&sum| sum.into().is_nan()) && samples.all(|at| c[at] == C::nearest_to(exact(at))))
        };
        let problem = format!("{m} × {n} × {k} of {} into {}", short_name::<T>(), short_name::<C>());
        let winner = tuner.tune(&device, &problem, &kernels, prepare, run, is_right)?;
        self.choices.insert((TypeId::of::<(T, C)>(), [m, n, k]), variant_of(winner));
        Ok(winner.variant_name())
    }
}

fn short_name<T>() -> &'static str {
    type_name::<T>().rsplit("::").next().unwrap_or_default()
}
