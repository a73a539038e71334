//! The devices to test, and matrices stored in awkward ways.

use amdil::{Buffer, Device, DeviceKind, bf16, f16};
use amdil_kernels::{Blas, Factor, Family, Layout, Matrix, MatrixMut, Output, Result};
use fastrand::Rng;
use ndarray::Array2;

use crate::devices::{by_each_route, native_devices};
use crate::{radeons, radv, skips};

/// The simulator and every other device, or only the one that `AMDIL_DEVICE` names, by each route.
pub fn devices() -> Vec<Device> {
    if std::env::var_os("AMDIL_DEVICE").is_some() {
        return by_each_route(&Device::best().unwrap());
    }
    native_devices()
}

/// Runs `test` with the same random numbers on each device, with each family that differs there for most types.
pub fn on_every_device(test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>) {
    on_devices(devices(), false, test);
}

/// The same for a test that needs `f64`.
pub fn with_f64(test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>) {
    on_devices(devices().into_iter().filter(skips::has_f64).collect(), false, test);
}

/// The same for a test of 16-bit products, which have more families.
pub fn with_halves(test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>) {
    on_devices(devices(), true, test);
}

/// Whether a test that takes long, and has a like one that is always run, is run on `device`.
pub fn has_time(device: &Device) -> bool {
    let is_wanted = device.kind() == DeviceKind::Gpu || std::env::var_os("AMDIL_ALL_WIDTHS").is_some();
    skips::offers(device, is_wanted, "the slower types and variants, which `AMDIL_ALL_WIDTHS=1` adds")
}

/// `test`, where there is time for it.
pub fn slowly(
    test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>,
) -> impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()> {
    move |device, blas, random| if has_time(device) { test(device, blas, random) } else { Ok(()) }
}

/// `test`, unless it would wait long for a CPU's driver to build its kernels.
pub fn with_slow_builds(
    test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>,
) -> impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()> {
    move |device, blas, random| if skips::takes_slow_builds(device) { test(device, blas, random) } else { Ok(()) }
}

/// Runs `test` with each variant of the family forced, in up to so many `parts` along k, and gives it the name.
pub fn each_variant<T: Factor, C: Output<T>>(
    device: &Device,
    blas: &mut Blas,
    parts: usize,
    mut test: impl FnMut(&mut Blas, &str) -> Result<()>,
) -> Result<()> {
    for position in 0.. {
        let Some(name) = blas.force_gemm::<T, C>(position, parts)? else { break };
        // The family `Gpu` is always among those tested, and has these too.
        let is_repeated = ["direct", "shallow", "tiles", "single_loose"].iter().any(|kind| name.contains(kind));
        let has_other_vectors = !name.ends_with(&format!(" {}>", device.limits().vector_bytes.clamp(32, 64)));
        let is_passed_over = match blas.family() {
            Family::Cpu => has_other_vectors && !has_time(device),
            Family::Gpu => false,
            _ => is_repeated,
        };
        // A device that cannot take a variant would quietly use another.
        let is_taken = blas.gemm_variant::<T, C>([256; 3])? == name;
        assert!(
            is_taken || device.kind() != DeviceKind::Simulator,
            "the simulator takes every variant, but not {name}"
        );
        if !is_passed_over && skips::offers(device, is_taken, &format!("`{name}`")) {
            println!("by {name} in {parts}");
            test(blas, &name)?;
        }
    }
    Ok(())
}

fn on_devices(devices: Vec<Device>, has_halves: bool, test: impl Fn(&Device, &mut Blas, &mut Rng) -> Result<()>) {
    if radv::is_selected() {
        let device = Device::simulator();
        test(&device, &mut Blas::with_family(&device, Family::Gpu), &mut Rng::with_seed(1)).unwrap();
        return radeons::assert_none_spills(&device);
    }
    for device in devices {
        let mut handles = vec![Blas::new(&device)];
        let others: &[Family] = match handles[0].family() {
            _ if device.kind() == DeviceKind::Simulator => {
                &[Family::Gpu, Family::Mma, Family::SquareMma, Family::MatrixUnits]
            }
            Family::MatrixUnits => &[Family::Gpu, Family::Mma, Family::SquareMma],
            Family::Mma | Family::SquareMma => &[Family::Gpu],
            _ => &[],
        };
        let others = others.iter().filter(|&&family| has_halves || !matches!(family, Family::Mma | Family::SquareMma));
        handles.extend(others.map(|&family| Blas::with_family(&device, family)));
        for mut blas in handles {
            println!("with {blas:?}");
            let seed = std::env::var("AMDIL_SEED").map_or(1, |seed| seed.parse().expect("`AMDIL_SEED` is a number"));
            let outcome = test(&device, &mut blas, &mut Rng::with_seed(seed)).and_then(|()| Ok(device.finish()?));
            outcome.unwrap_or_else(|error| panic!("with {blas:?}: {error}"));
        }
    }
}

/// How many times the simulator's sizes and rounds a device has time for.
pub fn scale(device: &Device) -> usize {
    match device.kind() {
        DeviceKind::Simulator => 1,
        DeviceKind::Cpu => 2,
        _ => 4,
    }
}

/// Up to `most`, and often tiny or a whole number of vectors.
pub fn side(random: &mut Rng, most: usize) -> usize {
    match random.u8(..8) {
        0 => random.usize(1..4),
        1..4 => 8 * random.usize(1..=most / 8),
        _ => random.usize(1..=most),
    }
}

pub trait Real: Factor {
    const PRECISION: f64;

    fn of(value: f64) -> Self;
}

macro_rules! reals {
    ($($ty:ty: $round:expr;)*) => {$(
        impl Real for $ty {
            const PRECISION: f64 = 1.0 / (1u64 << (<$ty>::MANTISSA_DIGITS - 1)) as f64;

            fn of(value: f64) -> $ty {
                $round(value)
            }
        }
    )*};
}

reals! {
    f32: |value| value as f32;
    f64: |value| value;
    bf16: bf16::from_f64;
    f16: f16::from_f64;
}

/// Numbers between -1 and 1 that `T` holds exactly.
pub fn numbers<T: Real>(random: &mut Rng, size: [usize; 2]) -> Array2<f64> {
    Array2::from_shape_simple_fn(size, || T::of(2.0 * random.f64() - 1.0).into())
}

/// A matrix on a device, with NaNs before it, after it and between its lines.
pub struct Stored<T> {
    pub buffer: Buffer<T>,
    size: [usize; 2],
    layout: Layout,
    start: usize,
    stride: usize,
}

impl<T: Real> Stored<T> {
    /// With a random layout, which half of the time is aligned.
    pub fn new(device: &Device, random: &mut Rng, values: &Array2<f64>) -> Result<Stored<T>> {
        let layout = if random.bool() { Layout::RowMajor } else { Layout::ColumnMajor };
        let unit = if random.bool() { 8 } else { 1 };
        Stored::laid_out(device, values, layout, unit, [(); 3].map(|()| random.usize(..3)))
    }

    /// With that many `unit`s before it, after each line once that is whole units, and after it.
    pub fn laid_out(
        device: &Device,
        values: &Array2<f64>,
        layout: Layout,
        unit: usize,
        [before, between, after]: [usize; 3],
    ) -> Result<Stored<T>> {
        let lines = if layout == Layout::RowMajor { values.view() } else { values.t() };
        let (start, stride) = (before * unit, lines.ncols().next_multiple_of(unit) + between * unit);
        let end = start + lines.nrows().saturating_sub(1) * stride + lines.ncols();
        let mut elements = vec![T::of(f64::NAN); end + after * unit];
        lines.indexed_iter().for_each(|((line, at), &value)| elements[start + line * stride + at] = T::of(value));
        Ok(Stored { buffer: device.upload(&elements)?, size: values.dim().into(), layout, start, stride })
    }

    /// How far apart its rows are, and its columns.
    pub fn steps(&self) -> [usize; 2] {
        if self.layout == Layout::RowMajor { [self.stride, 1] } else { [1, self.stride] }
    }

    pub fn read<R>(&self, work: impl FnOnce(Matrix<T>) -> Result<R>) -> Result<R> {
        let [rows, columns] = self.size;
        work(Matrix::padded(&self.buffer.slice(self.start..)?, rows, columns, self.layout, self.stride)?)
    }

    pub fn write<R>(&mut self, work: impl FnOnce(&mut MatrixMut<T>) -> Result<R>) -> Result<R> {
        let ([rows, columns], mut data) = (self.size, self.buffer.slice_mut(self.start..)?);
        work(&mut MatrixMut::padded(&mut data, rows, columns, self.layout, self.stride)?)
    }

    /// The matrix. All that is round it must still be NaN.
    pub fn values(&self) -> Result<Array2<f64>> {
        let mut elements: Vec<f64> = self.buffer.to_vec()?.into_iter().map(Into::into).collect();
        let values = Array2::from_shape_fn(self.size, |(row, column)| {
            let (line, at) = if self.layout == Layout::RowMajor { (row, column) } else { (column, row) };
            std::mem::replace(&mut elements[self.start + line * self.stride + at], f64::NAN)
        });
        assert!(elements.iter().all(|guard| guard.is_nan()), "something was written outside the matrix");
        Ok(values)
    }
}

/// Each element must be within its `bound`, or be NaN where that is expected.
#[track_caller]
pub fn assert_close(found: &Array2<f64>, expected: &Array2<f64>, bound: &Array2<f64>) {
    assert_eq!(found.dim(), expected.dim());
    for (at, &found) in found.indexed_iter() {
        let is_right = (found - expected[at]).abs() <= bound[at] || found.is_nan() && expected[at].is_nan();
        assert!(is_right, "at {at:?} of {:?}: {found} is not {} ± {}", expected.dim(), expected[at], bound[at]);
    }
}
