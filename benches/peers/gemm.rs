//! `Blas::gemm` with its default variants, packing included, against the vendor's library and CLBlast.

use std::time::{Duration, Instant};

use amdil::{Buffer, Device, DeviceKind, DriverKind, bf16, f16};
use amdil_kernels::{Blas, Matrix, MatrixMut, Output};

use crate::clblast::Clblast;
use crate::cuda::Cublas;
use crate::data::{Number, precise_dot, random, samples};
use crate::measure::{Outcome, available, race, report, require};
use crate::openblas::OpenBlas;

/// The row-major factors of C = A·B.
pub struct Inputs<T> {
    pub size: [usize; 3],
    /// Whether each is stored transposed.
    pub flips: [bool; 2],
    pub a: Vec<T>,
    pub b: Vec<T>,
}

pub trait Peer<T> {
    fn name(&self) -> String;
    /// Waits for the products.
    fn multiply(&mut self, times: usize) -> Outcome<()>;
    fn product(&self) -> Outcome<Vec<T>>;
}

impl<T: Number> Inputs<T> {
    pub fn new(size @ [m, n, k]: [usize; 3], flips: [bool; 2]) -> Inputs<T> {
        Inputs { size, flips, a: random(m * k, 1), b: random(k * n, 2) }
    }

    fn operations(&self) -> f64 {
        2.0 * self.size.iter().product::<usize>() as f64
    }

    fn label(&self) -> String {
        let ([m, n, k], letters) = (self.size, self.flips.map(|flips| if flips { 'T' } else { 'N' }));
        let size = if m == n && n == k { m.to_string() } else { format!("{m}×{n}×{k}") };
        if self.flips == [false; 2] { size } else { format!("{size} {}{}", letters[0], letters[1]) }
    }

    /// Allows what rounding each sum and the result can do, which is far less than TF32 would.
    pub fn is_product(&self, c: &[T]) -> bool {
        let ([m, n, k], precision) = (self.size, T::EPSILON.min(f32::EPSILON.into()));
        let a = |i: usize, p: usize| self.a[if self.flips[0] { p * m + i } else { i * k + p }].into();
        let b = |p: usize, j: usize| self.b[if self.flips[1] { j * k + p } else { p * n + j }].into();
        c.iter().all(|&sum| sum.into().is_finite())
            && samples([m, n]).all(|[i, j]| {
                let (exact, typical) = precise_dot((0..k).map(|p| (a(i, p), b(p, j))));
                (c[i * n + j].into() - exact).abs()
                    <= 4.0 * (k as f64).sqrt() * precision * typical + T::EPSILON * exact.abs()
            })
    }
}

/// amdil's own product on one device.
struct Ours<'a, T: Number> {
    inputs: &'a Inputs<T>,
    blas: Blas,
    matrices: [Buffer<T>; 3],
}

impl<'a, T: Number> Ours<'a, T> {
    fn new(device: &Device, inputs: &'a Inputs<T>) -> Outcome<Ours<'a, T>> {
        let c = vec![T::of(f64::NAN); inputs.size[0] * inputs.size[1]];
        let matrices = [device.upload(&inputs.a)?, device.upload(&inputs.b)?, device.upload(&c)?];
        Ok(Ours { inputs, blas: Blas::new(device), matrices })
    }
}

impl<T: Number<Sum: Number> + Output<T>> Peer<T> for Ours<'_, T> {
    fn name(&self) -> String {
        format!("amdil by {}", self.matrices[2].device().driver_kind())
    }

    fn multiply(&mut self, times: usize) -> Outcome<()> {
        let ([m, n, k], [a, b, c]) = (self.inputs.size, &mut self.matrices);
        let view = |data, flips, rows, columns| match flips {
            true => Matrix::column_major(data, rows, columns),
            false => Matrix::row_major(data, rows, columns),
        };
        let (a, b) = (view(&*a, self.inputs.flips[0], m, k)?, view(&*b, self.inputs.flips[1], k, n)?);
        for _ in 0..times {
            self.blas.gemm(Number::of(1.0), a, b, Number::of(0.0), &mut MatrixMut::row_major(c, m, n)?)?;
        }
        Ok(c.device().finish()?)
    }

    fn product(&self) -> Outcome<Vec<T>> {
        Ok(self.matrices[2].to_vec()?)
    }
}

fn compare<T: Number<Sum: Number> + Output<T>>(
    case: &str,
    device: &Device,
    inputs: &Inputs<T>,
    peer: &mut dyn Peer<T>,
) -> Outcome<()> {
    // Some 10 ms of products, so that waking the device and waiting for it are a small part of a timing.
    let operations = match device.kind() {
        DeviceKind::Gpu if size_of::<T>() == 2 => 7e12,
        DeviceKind::Gpu => 5e11,
        _ => 2e9,
    };
    let batch = ((operations / inputs.operations()) as usize).clamp(1, 200);
    compare_batches(case, device, inputs, peer, batch)?;
    // A CPU's program often wants one small product, and then pays for waking the threads.
    if device.kind() != DeviceKind::Gpu && batch > 1 {
        compare_batches(&format!("{case}, one alone"), device, inputs, peer, 1)?;
    }
    Ok(())
}

/// Each timing is of `batch` products, one after another.
fn compare_batches<T: Number<Sum: Number> + Output<T>>(
    case: &str,
    device: &Device,
    inputs: &Inputs<T>,
    peer: &mut dyn Peer<T>,
    batch: usize,
) -> Outcome<()> {
    let (work, is_gpu) = (inputs.operations(), device.kind() == DeviceKind::Gpu);
    let mut own = Ours::new(device, inputs)?;
    // A CPU library's threads spin for a while after its work.
    let rest = |start: &mut Instant| {
        std::thread::sleep(Duration::from_millis(if is_gpu { 0 } else { 150 }));
        *start = Instant::now();
    };
    let mut ours = |start: &mut Instant| {
        rest(start);
        own.multiply(batch)
    };
    let seconds = race([&mut ours, &mut |start| {
        rest(start);
        peer.multiply(batch)
    }])?;
    require(inputs.is_product(&own.product()?), "amdil's product")?;
    require(inputs.is_product(&peer.product()?), "the peer's product")?;
    let (unit, scale) = if is_gpu { ("TFLOPS", 1e12) } else { ("GFLOPS", 1e9) };
    report(case, &inputs.label(), &peer.name(), seconds.map(|seconds| work * batch as f64 / seconds / scale), unit);
    Ok(())
}

/// Against cuBLAS on a GPU, or at `cpu_sides` against OpenBLAS.
fn against_vendor<T: Number<Sum: Number> + Output<T>>(
    case: &str,
    device: &Device,
    gpu_shapes: &[([usize; 3], [bool; 2])],
    cpu_sides: &[usize],
) -> Outcome<()> {
    if device.kind() == DeviceKind::Cpu && !cpu_sides.is_empty() {
        for inputs in cpu_sides.iter().map(|&side| Inputs::<T>::new([side; 3], PLAIN)) {
            let Some(mut peer) = available(case, "OpenBLAS", OpenBlas::new(device, &inputs)) else { break };
            compare(case, device, &inputs, &mut peer)?;
        }
    } else if let Some(cublas) = available(case, "cuBLAS", Cublas::new(device)) {
        for inputs in gpu_shapes.iter().map(|&(size, flips)| Inputs::<T>::new(size, flips)) {
            compare(case, device, &inputs, &mut cublas.with(&inputs)?)?;
        }
    }
    Ok(())
}

const PLAIN: [bool; 2] = [false; 2];
const LARGE: [([usize; 3], [bool; 2]); 2] = [([4096; 3], PLAIN), ([8192; 3], PLAIN)];
const AWKWARD: [([usize; 3], [bool; 2]); 3] = [([1000; 3], PLAIN), ([4097; 3], PLAIN), ([8192, 8192, 256], PLAIN)];

pub fn sgemm(device: &Device) -> Outcome<()> {
    let flipped = [[false, true], [true, false], [true, true]].map(|flips| ([4096; 3], flips));
    against_vendor::<f32>("sgemm", device, &[&LARGE[..], &AWKWARD, &flipped].concat(), &[2048])?;
    let inputs = Inputs::new([if device.kind() == DeviceKind::Gpu { 4096 } else { 512 }; 3], PLAIN);
    available("sgemm", "CLBlast", Clblast::new(device, &inputs))
        .map_or(Ok(()), |mut peer| compare("sgemm", device, &inputs, &mut peer))
}

pub fn dgemm(device: &Device) -> Outcome<()> {
    against_vendor::<f64>("dgemm", device, &LARGE, &[2048])
}

pub fn bf16_gemm(device: &Device) -> Outcome<()> {
    against_vendor::<bf16>("bf16gemm", device, &LARGE, &[])
}

pub fn f16_gemm(device: &Device) -> Outcome<()> {
    against_vendor::<f16>("f16gemm", device, &LARGE[..1], &[])
}

/// Squares of many sizes.
pub fn sweep(device: &Device) -> Outcome<()> {
    let sides = [256, 512, 1024, 1536, 2048, 3072, 4096, 6144];
    let shapes = sides.map(|side| ([side; 3], PLAIN));
    against_vendor::<f32>("sgemm", device, &shapes, &sides[..5])?;
    against_vendor::<f64>("dgemm", device, &shapes, &sides[..5])?;
    against_vendor::<bf16>("bf16gemm", device, &shapes, &[])
}

/// The same products through CUDA and through OpenCL.
pub fn drivers(device: &Device) -> Outcome<()> {
    fn of_type<T: Number<Sum: Number> + Output<T>>(case: &str, [cuda, opencl]: &[Device; 2]) -> Outcome<()> {
        for (size, flips) in [&LARGE[..], &AWKWARD, &[([256; 3], PLAIN)]].concat() {
            let inputs = Inputs::<T>::new(size, flips);
            compare(case, cuda, &inputs, &mut Ours::new(opencl, &inputs)?)?;
        }
        Ok(())
    }
    let open = || Ok([device.with_driver(DriverKind::Cuda)?, device.with_driver(DriverKind::OpenCl)?]);
    let Some(both) = available("CUDA", "OpenCL", open()) else { return Ok(()) };
    of_type::<f32>("sgemm", &both)?;
    of_type::<f64>("dgemm", &both)?;
    of_type::<bf16>("bf16gemm", &both)?;
    of_type::<f16>("f16gemm", &both)
}
