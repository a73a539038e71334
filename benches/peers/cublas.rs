//! cuBLAS and the CUDA driver, loaded at run time.
#![expect(unsafe_code, reason = "it calls the peer's C interface")]

use std::ffi::{c_int, c_void};

use libloading::Library;

use crate::measure::Outcome;

/// Calls a C function that returns a status, with each argument's type after it.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        // SAFETY: each use gives the signature in NVIDIA's headers, and pointers to as much as the call touches.
        let status = unsafe { $library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name))?($($argument),*) };
        if status != 0 {
            return Err(format!("{} failed with status {status}", stringify!($name)).into());
        }
    }};
}

/// Two square matrices and their product, on the first CUDA device. The process's end frees them.
pub struct Cublas {
    driver: Library,
    blas: Library,
    handle: *mut c_void,
    matrices: [u64; 3],
    n: usize,
}

fn load(names: &[&str]) -> Outcome<Library> {
    // SAFETY: NVIDIA's libraries ask nothing of whoever loads them.
    let library = names.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
    library.ok_or_else(|| format!("{} is not on the library path", names[0]).into())
}

impl Cublas {
    pub fn new(n: usize, a: &[f32], b: &[f32]) -> Outcome<Cublas> {
        /// Plain `f32` arithmetic. TF32 is a mode of its own.
        const DEFAULT_MATH: c_int = 0;
        let (driver, blas) = (load(&["libcuda.so.1"])?, load(&["libcublas.so.13", "libcublas.so.12"])?);
        let (mut context, mut handle, mut matrices) = (std::ptr::null_mut(), std::ptr::null_mut(), [0; 3]);
        call!(driver, cuInit(0 => u32));
        call!(driver, cuDevicePrimaryCtxRetain(&mut context => *mut *mut c_void, 0 => c_int));
        call!(driver, cuCtxSetCurrent(context => *mut c_void));
        call!(blas, cublasCreate_v2(&mut handle => *mut *mut c_void));
        call!(blas, cublasSetMathMode(handle => *mut c_void, DEFAULT_MATH => c_int));
        for (matrix, values) in matrices.iter_mut().zip([a, b, &vec![f32::NAN; n * n]]) {
            let values = &values[..n * n];
            call!(driver, cuMemAlloc_v2(matrix => *mut u64, size_of_val(values) => usize));
            call!(driver, cuMemcpyHtoD_v2(*matrix => u64, values.as_ptr() => *const f32, size_of_val(values) => usize));
        }
        Ok(Cublas { driver, blas, handle, matrices, n })
    }

    /// Multiplies `times` times, and waits.
    pub fn multiply(&self, times: usize) -> Outcome<()> {
        let (n, [a, b, c]) = (self.n as c_int, self.matrices);
        for _ in 0..times {
            // cuBLAS is column-major, so B·A there is A·B here.
            call!(self.blas, cublasSgemm_v2(
                self.handle => *mut c_void, 0 => c_int, 0 => c_int, n => c_int, n => c_int, n => c_int,
                &1.0 => *const f32, b => u64, n => c_int, a => u64, n => c_int, &0.0 => *const f32, c => u64, n => c_int
            ));
        }
        call!(self.driver, cuCtxSynchronize());
        Ok(())
    }

    pub fn product(&self) -> Outcome<Vec<f32>> {
        let mut c = vec![0.0; self.n * self.n];
        call!(self.driver, cuMemcpyDtoH_v2(c.as_mut_ptr() => *mut f32, self.matrices[2] => u64, c.len() * 4 => usize));
        Ok(c)
    }
}
