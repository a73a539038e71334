//! OpenBLAS, on as many threads as the device has cores.
#![expect(unsafe_code, reason = "it calls the peer's C interface")]

use std::ffi::{CStr, c_char, c_int};

use amdil::Device;
use libloading::Library;

use crate::data::Number;
use crate::foreign::{call, load};
use crate::gemm::{Inputs, Peer};
use crate::measure::Outcome;

/// OpenBLAS picks its kernels by the CPU's model, and takes slow ones for a model that is newer than itself. This names
/// them by what the CPU can do.
///
/// # Safety
/// No other thread may be running.
pub unsafe fn choose_kernels() {
    #[cfg(target_arch = "x86_64")]
    if std::env::var_os("OPENBLAS_CORETYPE").is_none() && is_x86_feature_detected!("avx2") {
        // Only AMD's chips have SSE4a.
        let avx2 = if is_x86_feature_detected!("sse4a") { "Zen" } else { "Haswell" };
        let core = if is_x86_feature_detected!("avx512vl") { "SkylakeX" } else { avx2 };
        // SAFETY: the caller's promise.
        unsafe { std::env::set_var("OPENBLAS_CORETYPE", core) };
    }
}

pub struct OpenBlas<'a, T> {
    library: &'static Library,
    name: String,
    inputs: &'a Inputs<T>,
    c: Vec<T>,
}

impl<'a, T: Number> OpenBlas<'a, T> {
    pub fn new(device: &Device, inputs: &'a Inputs<T>) -> Outcome<Self> {
        assert!(inputs.flips == [false; 2] && size_of::<T>() >= 4);
        let library = load(&["libopenblas.so.0"])?;
        call!(library, openblas_set_num_threads(device.limits().compute_units as c_int => c_int) -> ());
        let (core, threads) = (
            call!(library, openblas_get_corename() -> *const c_char),
            call!(library, openblas_get_num_threads() -> c_int),
        );
        // SAFETY: it is a constant C string.
        let name = format!("OpenBLAS ({}, {threads} threads)", unsafe { CStr::from_ptr(core) }.to_string_lossy());
        Ok(OpenBlas { library, name, inputs, c: vec![T::default(); inputs.size[0] * inputs.size[1]] })
    }
}

impl<T: Number> Peer<T> for OpenBlas<'_, T> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn multiply(&mut self, times: usize) -> Outcome<()> {
        const ROW_MAJOR: c_int = 101;
        const AS_IT_IS: c_int = 111;
        let ([m, n, k], Inputs { a, b, .. }) = (self.inputs.size.map(|side| side as c_int), self.inputs);
        macro_rules! gemm {
            ($name:ident, $ty:ty) => {
                call!(self.library, $name(
                    ROW_MAJOR => c_int, AS_IT_IS => c_int, AS_IT_IS => c_int, m => c_int, n => c_int, k => c_int,
                    1.0 => $ty, a.as_ptr() => *const T, k => c_int, b.as_ptr() => *const T, n => c_int,
                    0.0 => $ty, self.c.as_mut_ptr() => *mut T, n => c_int
                ) -> ())
            };
        }
        for _ in 0..times {
            if size_of::<T>() == 8 { gemm!(cblas_dgemm, f64) } else { gemm!(cblas_sgemm, f32) }
        }
        Ok(())
    }

    fn product(&self) -> Outcome<Vec<T>> {
        Ok(self.c.clone())
    }
}
