//! Products of every shape, beside cuBLAS. Both sides read the same memory and take turns, so the cache serves them alike.

use std::time::Instant;

use amdil::{Buffer, Device, bf16};
use amdil_kernels::{Batch, Blas, Family, Layout, Matrix, MatrixMut, Output};

use crate::cuda::Cublas;
use crate::data::{Number, precise_dot, random, samples};
use crate::measure::{Outcome, available, race_for, report_time, require};

const SHAPES: usize = 200;
const LONGEST_SIDE: f64 = 65_536.0;
/// Of A, B and C together.
const MOST_BYTES: usize = 4 << 30;
/// The inputs repeat after this many elements, which is a prime.
const PERIOD: usize = 1_000_003;
/// B starts at a multiple of this many elements, as an allocation of its own would.
const ALIGNMENT: usize = 256;
/// A timing is of as many products as take about this long.
const BATCH_SECONDS: f64 = 1e-3;

/// `count` products of row-major matrices that lie one after another.
#[derive(Clone, Copy)]
pub struct Shape {
    pub size: [usize; 3],
    /// Whether A and B are stored transposed.
    pub flips: [bool; 2],
    pub count: usize,
}

impl Shape {
    const fn plain(size: [usize; 3], count: usize) -> Shape {
        Shape { size, flips: [false; 2], count }
    }

    /// The elements in one A, one B and one C.
    pub fn areas(self) -> [usize; 3] {
        let [m, n, k] = self.size;
        [m * k, k * n, m * n]
    }

    fn start_of_b(self) -> usize {
        (self.count * self.areas()[0]).next_multiple_of(ALIGNMENT)
    }

    fn label(self) -> String {
        let ([m, n, k], [a, b]) = (self.size, self.flips.map(|flips| if flips { 'T' } else { 'N' }));
        let batch = if self.count > 1 { format!("{} of ", self.count) } else { String::new() };
        format!("{batch}{m}×{n}×{k} {a}{b}")
    }
}

/// Each side is log-uniform. `AMDIL_SEED` changes them.
fn random_shapes<T>() -> Outcome<Vec<Shape>> {
    let seed = std::env::var("AMDIL_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let mut random = fastrand::Rng::with_seed(seed).fork();
    let mut shape = || {
        let size = [(); 3].map(|()| LONGEST_SIDE.powf(random.f64()).round() as usize);
        Shape { size, flips: [random.bool(), random.bool()], count: 1 }
    };
    let fits = |shape: &Shape| shape.areas().iter().sum::<usize>() * size_of::<T>() <= MOST_BYTES;
    Ok(std::iter::repeat_with(&mut shape).filter(fits).take(SHAPES).collect())
}

/// Memory that any shape fits in, and both sides.
struct Rig<T: Number> {
    blas: Blas,
    cublas: Cublas,
    period: Vec<T>,
    inputs: Buffer<T>,
    results: Buffer<T>,
    /// The most that a first call has taken beyond a later one, to build its kernels, and the label of its shape.
    longest_build: (f64, String),
}

impl<T: Number<Sum: Number> + Output<T>> Rig<T> {
    fn new(case: &str, device: &Device) -> Outcome<Option<Rig<T>>> {
        let Some(cublas) = available(case, "cuBLAS", Cublas::new(device)) else { return Ok(None) };
        let (period, repeats) = (random::<T>(PERIOD, 1), (MOST_BYTES / size_of::<T>() + ALIGNMENT).div_ceil(PERIOD));
        let (once, mut inputs) = (device.upload(&period)?, device.zeros(repeats * PERIOD)?);
        for first in (0..inputs.len()).step_by(PERIOD) {
            inputs.slice_mut(first..first + PERIOD)?.copy_from(&once)?;
        }
        let results = device.zeros(MOST_BYTES / size_of::<T>())?;
        Ok(Some(Rig { blas: Blas::new(device), cublas, period, inputs, results, longest_build: Default::default() }))
    }

    /// Makes the products so many `times`, by amdil or else by cuBLAS, and waits for them.
    fn multiply(&mut self, shape: Shape, is_ours: bool, times: usize) -> Outcome<()> {
        let (Shape { size: [m, n, k], flips, count }, b_data) = (shape, self.inputs.slice(shape.start_of_b()..)?);
        let a_data = self.inputs.slice(..)?;
        if !is_ours {
            let [a, b] = [a_data, b_data].map(|data| amdil::cuda::address(&data));
            let c = amdil::cuda::address_mut(&mut self.results)?;
            return self.cublas.multiply::<T>(shape, [a?, b?, c], times);
        }
        let view = |data, flips, rows, columns| -> amdil_kernels::Result<Batch<T>> {
            let (layout, stride) = if flips { (Layout::ColumnMajor, rows) } else { (Layout::RowMajor, columns) };
            Matrix::padded(data, rows, columns, layout, stride)?.batch(count, rows * columns)
        };
        let (a, b) = (view(&a_data, flips[0], m, k)?, view(&b_data, flips[1], k, n)?);
        let mut c = MatrixMut::padded(&mut self.results, m, n, Layout::RowMajor, n)?.batch(count, m * n)?;
        for _ in 0..times {
            self.blas.gemm_batch(Number::of(1.0), a, b, Number::of(0.0), &mut c)?;
        }
        Ok(self.inputs.device().finish()?)
    }

    /// Runs one side on a C of NaNs, and compares some elements of its last product with higher precision.
    fn check(&mut self, shape: Shape, is_ours: bool) -> Outcome<()> {
        let (Shape { size: [m, n, k], flips, count }, areas) = (shape, shape.areas());
        self.results.slice_mut(..count * m * n)?.fill(T::of(f64::NAN))?;
        self.results.device().finish()?;
        self.multiply(shape, is_ours, 1)?;
        let input = |at: usize| self.period[at % PERIOD].into();
        let [first_a, first_b, first_c] = areas.map(|area| (count - 1) * area);
        let a = |i: usize, p: usize| input(first_a + if flips[0] { p * m + i } else { i * k + p });
        let b = |p: usize, j: usize| input(shape.start_of_b() + first_b + if flips[1] { j * k + p } else { p * n + j });
        for [i, j] in samples([m, n]).take(12) {
            let (exact, typical) = precise_dot((0..k).map(|p| (a(i, p), b(p, j))));
            let found: f64 = self.results.slice(first_c + i * n + j..)?.slice(..1)?.to_vec()?[0].into();
            // cuBLAS may round the sums of its parts along k to the type of C.
            let rounding = T::EPSILON * if is_ours { exact.abs() } else { exact.abs() + 4.0 * typical };
            let bound = 4.0 * (k as f64).sqrt() * T::EPSILON.min(f32::EPSILON.into()) * typical + rounding;
            let whose = if is_ours { "amdil" } else { "cuBLAS" };
            require((found - exact).abs() <= bound, &format!("{} by {whose}", shape.label()))?;
        }
        Ok(())
    }

    /// The seconds that each side takes for one batch.
    fn seconds(&mut self, shape: Shape) -> Outcome<[f64; 2]> {
        let first_call = Instant::now();
        self.multiply(shape, true, 1)?;
        let first_call = first_call.elapsed().as_secs_f64();
        self.check(shape, true)?;
        self.check(shape, false)?;
        let start = Instant::now();
        self.multiply(shape, false, 1)?;
        let times = (BATCH_SECONDS / start.elapsed().as_secs_f64()).ceil() as usize;
        let rig = std::cell::RefCell::new(&mut *self);
        let mut ours = |_: &mut Instant| rig.borrow_mut().multiply(shape, true, times);
        let both = race_for(7, [&mut ours, &mut |_| rig.borrow_mut().multiply(shape, false, times)])?;
        let both = both.map(|seconds| seconds / times as f64);
        let build = first_call - both[0];
        if build > self.longest_build.0 {
            self.longest_build = (build, shape.label());
        }
        Ok(both)
    }
}

fn of_type<T: Number<Sum: Number> + Output<T>>(case: &str, device: &Device) -> Outcome<()> {
    let Some(mut rig) = Rig::<T>::new(case, device)? else { return Ok(()) };
    let timed = random_shapes::<T>()?.into_iter().map(|shape| Ok((shape, rig.seconds(shape)?)));
    let mut timed = timed.collect::<Outcome<Vec<_>>>()?;
    let ratio = |&(_, [ours, theirs]): &(Shape, [f64; 2])| theirs / ours;
    timed.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    let mean = (timed.iter().map(|it| ratio(it).ln()).sum::<f64>() / SHAPES as f64).exp();
    println!("{case}\tgeometric mean of {SHAPES}\t\tcuBLAS\t\t{mean:.3}");
    let (seconds, label) = &rig.longest_build;
    println!("# the slowest first call, at {label}, took {seconds:.2} s to build its kernels");
    // The ten worst, and the best.
    for &(shape, seconds) in timed[..10].iter().chain(timed.last()) {
        let variant = rig.blas.gemm_variant::<T, T>(shape.size)?;
        report_time(case, &format!("{} ({variant} if NN)", shape.label()), "cuBLAS", seconds);
    }
    Ok(())
}

pub fn random_ones(device: &Device) -> Outcome<()> {
    of_type::<f32>("shapes of f32", device)?;
    of_type::<f64>("shapes of f64", device)?;
    of_type::<bf16>("shapes of bf16", device)
}

/// Long sums, a few rows, and batches.
pub fn awkward_ones(device: &Device) -> Outcome<()> {
    fn of_type<T: Number<Sum: Number> + Output<T>>(case: &str, device: &Device) -> Outcome<()> {
        let Some(mut rig) = Rig::<T>::new(case, device)? else { return Ok(()) };
        let single = [[64, 64, 1 << 20], [256, 256, 1 << 16], [1, 4096, 4096], [16, 4096, 4096], [128, 4096, 4096]];
        let batches = [Shape::plain([256; 3], 256), Shape::plain([32; 3], 4096)];
        for shape in single.map(|size| Shape::plain(size, 1)).into_iter().chain(batches) {
            report_time(case, &shape.label(), "cuBLAS", rig.seconds(shape)?);
        }
        Ok(())
    }
    of_type::<f32>("awkward f32", device)?;
    of_type::<bf16>("awkward bf16", device)
}

/// The family for GPUs with no products of a team, on any that has `MMA`.
pub fn by_mma(device: &Device) -> Outcome<()> {
    let Some(mut rig) = Rig::<bf16>::new("mma", device)? else { return Ok(()) };
    rig.blas = Blas::with_family(device, Family::Mma);
    let shape = Shape::plain([4096; 3], 1);
    report_time("mma", &shape.label(), "cuBLAS", rig.seconds(shape)?);
    Ok(())
}
