//! cuBLAS, cuSOLVER and cuFFT, on the first CUDA device.
#![expect(unsafe_code, reason = "it calls the peers' C interfaces")]

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

use amdil::Device;
use libloading::Library;

use crate::data::Number;
use crate::foreign::{call, load};
use crate::gemm::{Inputs, Peer};
use crate::measure::Outcome;
use crate::shapes::Shape;

pub type Handle = *mut c_void;

#[derive(Clone, Copy)]
pub struct Cuda(pub &'static Library);

pub struct Memory<T> {
    cuda: Cuda,
    pub address: u64,
    len: usize,
    element: PhantomData<T>,
}

impl Cuda {
    pub fn new(device: &Device) -> Outcome<Cuda> {
        if !device.name().contains("NVIDIA") {
            return Err("this is no NVIDIA GPU".into());
        }
        let (driver, mut context) = (load(&["libcuda.so.1"])?, null_mut());
        call!(driver, cuInit(0 => u32));
        call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, 0 => c_int));
        call!(driver, cuCtxSetCurrent(context => Handle));
        Ok(Cuda(driver))
    }

    pub fn upload<T: Copy>(self, values: &[T]) -> Outcome<Memory<T>> {
        let (mut address, bytes) = (0, size_of_val(values));
        call!(self.0, cuMemAlloc_v2(&mut address => *mut u64, bytes => usize));
        call!(self.0, cuMemcpyHtoD_v2(address => u64, values.as_ptr() => *const T, bytes => usize));
        Ok(Memory { cuda: self, address, len: values.len(), element: PhantomData })
    }

    pub fn new_stream(self) -> Outcome<Handle> {
        const NON_BLOCKING: u32 = 1;
        let mut stream = null_mut();
        call!(self.0, cuStreamCreate(&mut stream => *mut Handle, NON_BLOCKING => u32));
        Ok(stream)
    }

    pub fn finish(self) -> Outcome<()> {
        call!(self.0, cuCtxSynchronize());
        Ok(())
    }
}

impl<T: Copy + Default> Memory<T> {
    pub fn to_vec(&self) -> Outcome<Vec<T>> {
        let (mut values, bytes) = (vec![T::default(); self.len], self.len * size_of::<T>());
        call!(self.cuda.0, cuMemcpyDtoH_v2(values.as_mut_ptr() => *mut T, self.address => u64, bytes => usize));
        Ok(values)
    }

    pub fn copy_from(&mut self, source: &Memory<T>) -> Outcome<()> {
        let bytes = self.len.min(source.len) * size_of::<T>();
        call!(self.cuda.0, cuMemcpyDtoD_v2(self.address => u64, source.address => u64, bytes => usize));
        Ok(())
    }
}

impl<T> Drop for Memory<T> {
    fn drop(&mut self) {
        let free = || -> Outcome<c_int> { Ok(call!(self.cuda.0, cuMemFree_v2(self.address => u64) -> c_int)) };
        _ = free();
    }
}

pub struct Cublas {
    cuda: Cuda,
    library: &'static Library,
    handle: Handle,
}

impl Cublas {
    pub fn new(device: &Device) -> Outcome<Cublas> {
        let (cuda, library, mut handle) =
            (Cuda::new(device)?, load(&["libcublas.so.13", "libcublas.so.12"])?, null_mut());
        call!(library, cublasCreate_v2(&mut handle => *mut Handle));
        Ok(Cublas { cuda, library, handle })
    }

    /// Makes the products so many `times`, and waits for them. The addresses must have room for the `shape`.
    pub fn multiply<T: Number>(&self, shape: Shape, [a, b, c]: [u64; 3], times: usize) -> Outcome<()> {
        const ANY_ALGORITHM: c_int = -1;
        // TF32 is a way of summing of its own.
        const SUM_IN_F32: c_int = 68;
        const SUM_IN_F64: c_int = 70;
        let ([m, n, k], flips, ty) = (shape.size.map(|it| it as c_int), shape.flips, T::CUDA_TYPE);
        let ([a_area, b_area, c_area], Cublas { cuda, library, handle }) = (shape.areas().map(|it| it as i64), self);
        let (a_stride, b_stride) = (if flips[0] { m } else { k }, if flips[1] { k } else { n });
        let (sums, one, zero): (c_int, *const c_void, *const c_void) = match size_of::<T>() {
            8 => (SUM_IN_F64, std::ptr::from_ref(&1f64).cast(), std::ptr::from_ref(&0f64).cast()),
            _ => (SUM_IN_F32, std::ptr::from_ref(&1f32).cast(), std::ptr::from_ref(&0f32).cast()),
        };
        // cuBLAS is column-major, so B·A there is A·B here.
        for _ in 0..times {
            if shape.count == 1 {
                call!(library, cublasGemmEx(
                    *handle => Handle, flips[1].into() => c_int, flips[0].into() => c_int, n => c_int, m => c_int,
                    k => c_int, one => *const c_void, b => u64, ty => c_int, b_stride => c_int, a => u64, ty => c_int,
                    a_stride => c_int, zero => *const c_void, c => u64, ty => c_int, n => c_int, sums => c_int,
                    ANY_ALGORITHM => c_int
                ));
            } else {
                call!(library, cublasGemmStridedBatchedEx(
                    *handle => Handle, flips[1].into() => c_int, flips[0].into() => c_int, n => c_int, m => c_int,
                    k => c_int, one => *const c_void, b => u64, ty => c_int, b_stride => c_int, b_area => i64, a => u64,
                    ty => c_int, a_stride => c_int, a_area => i64, zero => *const c_void, c => u64, ty => c_int,
                    n => c_int, c_area => i64, shape.count as c_int => c_int, sums => c_int, ANY_ALGORITHM => c_int
                ));
            }
        }
        cuda.finish()
    }

    pub fn with<'a, T: Number>(&'a self, inputs: &'a Inputs<T>) -> Outcome<Product<'a, T>> {
        let (cuda, c) = (self.cuda, vec![T::of(f64::NAN); inputs.size[0] * inputs.size[1]]);
        Ok(Product {
            blas: self,
            inputs,
            matrices: [cuda.upload(&inputs.a)?, cuda.upload(&inputs.b)?, cuda.upload(&c)?],
        })
    }
}

pub struct Product<'a, T> {
    blas: &'a Cublas,
    inputs: &'a Inputs<T>,
    matrices: [Memory<T>; 3],
}

impl<T: Number> Peer<T> for Product<'_, T> {
    fn name(&self) -> String {
        "cuBLAS".into()
    }

    fn multiply(&mut self, times: usize) -> Outcome<()> {
        let shape = Shape { size: self.inputs.size, flips: self.inputs.flips, count: 1 };
        self.blas.multiply::<T>(shape, self.matrices.each_ref().map(|it| it.address), times)
    }

    fn product(&self) -> Outcome<Vec<T>> {
        self.matrices[2].to_vec()
    }
}

/// cuSOLVER, with the workspace for one size of matrix.
pub struct Cusolver<T> {
    pub cuda: Cuda,
    library: &'static Library,
    handle: Handle,
    n: i64,
    workspace: Memory<u8>,
    host_workspace: Vec<u8>,
    failed_pivot: Memory<c_int>,
    element: PhantomData<T>,
}

const LOWER: c_int = 0;

impl<T: Number> Cusolver<T> {
    pub fn new(device: &Device, n: usize) -> Outcome<Cusolver<T>> {
        let (cuda, library) = (Cuda::new(device)?, load(&["libcusolver.so.12", "libcusolver.so.11"])?);
        let (mut handle, n, mut bytes, mut host_bytes) = (null_mut(), n as i64, 0, 0);
        call!(library, cusolverDnCreate(&mut handle => *mut Handle));
        call!(library, cusolverDnXpotrf_bufferSize(
            handle => Handle, null_mut() => Handle, LOWER => c_int, n => i64, T::CUDA_TYPE => c_int, 0 => u64, n => i64,
            T::CUDA_TYPE => c_int, &mut bytes => *mut usize, &mut host_bytes => *mut usize
        ));
        let (workspace, failed_pivot) = (cuda.upload(&vec![0; bytes.max(1)])?, cuda.upload(&[0])?);
        let host_workspace = vec![0; host_bytes];
        Ok(Cusolver { cuda, library, handle, n, workspace, host_workspace, failed_pivot, element: PhantomData })
    }

    /// Factors the lower triangle of a column-major matrix, and waits to learn whether that worked.
    pub fn cholesky(&mut self, a: &mut Memory<T>) -> Outcome<()> {
        assert_eq!(a.len as i64, self.n * self.n);
        call!(self.library, cusolverDnXpotrf(
            self.handle => Handle, null_mut() => Handle, LOWER => c_int, self.n => i64, T::CUDA_TYPE => c_int,
            a.address => u64, self.n => i64, T::CUDA_TYPE => c_int, self.workspace.address => u64, self.workspace.len => usize,
            self.host_workspace.as_mut_ptr() => *mut u8, self.host_workspace.len() => usize, self.failed_pivot.address => u64
        ));
        crate::measure::require(self.failed_pivot.to_vec()? == [0], "cuSOLVER found no factor")
    }
}

/// cuFFT, with a plan for many short transforms.
pub struct Cufft {
    library: &'static Library,
    plan: c_int,
    points: Memory<[f32; 2]>,
    pub results: Memory<[f32; 2]>,
}

impl Cufft {
    pub fn new(device: &Device, points: &[[f32; 2]], len: usize) -> Outcome<Cufft> {
        const COMPLEX_TO_COMPLEX: c_int = 0x29;
        let (cuda, library, mut plan) = (Cuda::new(device)?, load(&["libcufft.so.12", "libcufft.so.11"])?, 0);
        let count = (points.len() / len) as c_int;
        call!(library, cufftPlan1d(
            &mut plan => *mut c_int, len as c_int => c_int, COMPLEX_TO_COMPLEX => c_int, count => c_int
        ));
        Ok(Cufft { library, plan, points: cuda.upload(points)?, results: cuda.upload(points)? })
    }

    pub fn transform(&mut self, times: usize) -> Outcome<()> {
        const FORWARD: c_int = -1;
        for _ in 0..times {
            call!(self.library, cufftExecC2C(
                self.plan => c_int, self.points.address => u64, self.results.address => u64, FORWARD => c_int
            ));
        }
        self.points.cuda.finish()
    }
}
