//! The ready kernels as C functions on PyTorch's tensors, so that `compare.py` can time both in one process.
#![expect(unsafe_code, reason = "it takes raw tensors")]

use std::cell::RefCell;
use std::ptr::null_mut;

use amdil::cuda::{Foreign, ForeignMut};
use amdil::{Device, Scalar, TileView, TileViewMut, bf16, cuda, f8e4m3, f16};
use amdil_kernels::{
    Activation, Attention, AttentionMethod, Blas, Epilogue, Half, Matrix, MatrixMut, Order, Result, Scan,
};

/// A tensor of four dimensions on the first GPU.
#[repr(C)]
pub struct Tensor {
    address: u64,
    /// The elements from its first to its last.
    span: usize,
    sizes: [usize; 4],
    strides: [usize; 4],
}

impl Tensor {
    fn slice<'d, T: Scalar>(&self, device: &'d Device) -> amdil::Result<Foreign<'d, T>> {
        // SAFETY: the callers of this library vouch for their tensors.
        unsafe { cuda::slice(device, self.address, self.span) }
    }

    fn slice_mut<'d, T: Scalar>(&self, device: &'d Device) -> amdil::Result<ForeignMut<'d, T>> {
        // SAFETY: as above.
        unsafe { cuda::slice_mut(device, self.address, self.span) }
    }
}

/// Runs `work` in the default stream, and says whether it succeeded.
fn with_blas(work: impl FnOnce(&Device, &mut Blas) -> Result<()>) -> bool {
    thread_local!(static OPENED: RefCell<Option<(Device, Blas)>> = const { RefCell::new(None) });
    let outcome = OPENED.with_borrow_mut(|opened| {
        if opened.is_none() {
            // SAFETY: the primary context and its default stream last as long as the process.
            let device = unsafe { cuda::device(cuda::primary_context(0)?, null_mut()) }?;
            *opened = Some((device.clone(), Blas::new(&device)));
        }
        let (device, blas) = opened.as_mut().expect("it has been opened");
        work(device, blas)
    });
    outcome.inspect_err(|error| eprintln!("{error}")).is_ok()
}

/// Lends `work` views of the `inputs` and of the `output`.
fn with_views<T: Scalar, C: Scalar>(
    inputs: &[&Tensor],
    output: &Tensor,
    work: impl FnOnce(&mut Blas, &[TileView<T>], &mut TileViewMut<C>) -> Result<()>,
) -> bool {
    with_blas(|device, blas| {
        let slices = inputs.iter().map(|tensor| tensor.slice::<T>(device)).collect::<amdil::Result<Vec<_>>>()?;
        let views =
            slices.iter().zip(inputs).map(|(slice, tensor)| TileView::strided(slice, tensor.sizes, tensor.strides));
        let mut results = output.slice_mut(device)?;
        work(
            blas,
            &views.collect::<amdil::Result<Vec<_>>>()?,
            &mut TileViewMut::strided(&mut results, output.sizes, output.strides)?,
        )
    })
}

/// Attention on `bf16`s, or else `f16`s. A `method` of 1 or 2 asks for the lanes or the fragments.
///
/// # Safety
/// Each tensor must be live, and used only in the default stream. `out` may overlap no other.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn attention(
    is_bf16: bool,
    is_causal: bool,
    method: u32,
    q: &Tensor,
    k: &Tensor,
    v: &Tensor,
    out: &Tensor,
) -> bool {
    fn attend<T: Half>(options: Attention, inputs: &[&Tensor], out: &Tensor) -> bool {
        with_views::<T, T>(inputs, out, |blas, views, out| {
            blas.attention(options, &views[0], &views[1], &views[2], out)
        })
    }
    let options = Attention::default().causal(is_causal);
    let options = match method {
        1 => options.method(AttentionMethod::Lanes),
        2 => options.method(AttentionMethod::Fragments),
        _ => options,
    };
    if is_bf16 { attend::<bf16>(options, &[q, k, v], out) } else { attend::<f16>(options, &[q, k, v], out) }
}

/// C = A·Bᵀ on matrices with no gaps. The `kind` counts through `bf16`, `f8e4m3`, `i8` and TF32.
///
/// # Safety
/// As for `attention`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gemm(kind: u32, a: &Tensor, b: &Tensor, c: &Tensor) -> bool {
    match kind {
        0 => with_blas(|device, blas| {
            let ([.., m, k], [.., n, _]) = (a.sizes, b.sizes);
            let (a, b, mut c) = (a.slice::<bf16>(device)?, b.slice(device)?, c.slice_mut::<bf16>(device)?);
            let (a, b) = (Matrix::row_major(&a, m, k)?, Matrix::column_major(&b, k, n)?);
            blas.gemm(1.0, a, b, 0.0, &mut MatrixMut::row_major(&mut c, m, n)?)
        }),
        1 => with_views::<f8e4m3, bf16>(&[a, b], c, |blas, views, c| blas.gemm_8_bit(1.0, &views[0], &views[1], c)),
        2 => with_views::<i8, i32>(&[a, b], c, |blas, views, c| blas.gemm_8_bit(1, &views[0], &views[1], c)),
        _ => with_views(&[a, b], c, |blas, views, c| blas.gemm_tf32(1.0, &views[0], &views[1], c)),
    }
}

/// C = GELU(A·Bᵀ + bias) on `bf16`s with no gaps.
///
/// # Safety
/// As for `attention`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn gelu(a: &Tensor, b: &Tensor, bias: &Tensor, c: &Tensor) -> bool {
    with_blas(|device, blas| {
        let ([.., m, k], [.., n, _], bias) = (a.sizes, b.sizes, bias.slice(device)?);
        let (a, b, mut c) = (a.slice::<bf16>(device)?, b.slice(device)?, c.slice_mut::<bf16>(device)?);
        let (a, b) = (Matrix::row_major(&a, m, k)?, Matrix::column_major(&b, k, n)?);
        let epilogue = Epilogue::bias(&bias).activation(Activation::Gelu);
        blas.gemm_with(epilogue, 1.0, a, b, 0.0, &mut MatrixMut::row_major(&mut c, m, n)?)
    })
}

/// The inclusive prefix sums of `i32`s.
///
/// # Safety
/// As for `attention`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn scan(x: &Tensor, sums: &Tensor) -> bool {
    with_blas(|device, blas| blas.scan(Scan::Inclusive, &x.slice::<i32>(device)?, &mut sums.slice_mut(device)?))
}

/// Sorts `i32`s.
///
/// # Safety
/// As for `attention`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sort(keys: &Tensor) -> bool {
    with_blas(|device, blas| blas.sort(Order::Ascending, &mut keys.slice_mut::<i32>(device)?))
}

/// Waits for all work, and says whether no check has failed.
#[unsafe(no_mangle)]
pub extern "C" fn finish() -> bool {
    with_blas(|device, _| Ok(device.finish()?))
}
