//! A kernel as a custom op of candle's. candle itself needs the CUDA toolkit to build.
//!
//! `cargo run --release --manifest-path examples/cuda/candle/Cargo.toml`

use amdil::cuda;
use candle_core::cuda::cudarc::driver::{CudaSlice, DevicePtr, DevicePtrMut};
use candle_core::{CpuStorage, CudaStorage, CustomOp2, Device, Error, Layout, Result, Shape, Tensor, bail};

amdil::include_kernel!("../../swiglu.kernel");

/// The op, and the device that keeps its kernel built.
struct SwiGlu(amdil::Device);

impl SwiGlu {
    fn new(device: &Device) -> Result<SwiGlu> {
        let stream = device.as_cuda_device()?.cuda_stream();
        // SAFETY: amdil keeps candle's context, the primary one, alive. The default stream lasts as long as that.
        let device = unsafe { cuda::device(stream.context().cu_ctx().cast(), std::ptr::null_mut()) };
        device.map(SwiGlu).map_err(Error::wrap)
    }

    /// Queues the kernel. Each input comes with the index of its first element.
    fn launch(&self, inputs: [(&CudaSlice<f32>, usize); 2], out: &mut CudaSlice<f32>) -> amdil::Result<()> {
        let stream = out.stream().clone();
        let len = out.len();
        let [gate, up] = inputs.map(|(slice, start)| slice.slice(start..start + len));
        // When these guards are dropped, they tell cudarc that the stream has used the slices.
        let (gate, _reading_gate) = gate.device_ptr(&stream);
        let (up, _reading_up) = up.device_ptr(&stream);
        let (out, _writing) = out.device_ptr_mut(&stream);
        // SAFETY: the stream outlives the queue. Each slice has `len` elements, and is freed in the stream's order.
        // `out` is new, so it overlaps neither input.
        unsafe {
            let queue = cuda::on_stream(&self.0, stream.cu_stream().cast())?;
            let (gate, up) = (cuda::slice(&queue, gate, len)?, cuda::slice(&queue, up, len)?);
            swiglu(&queue, len, &gate, &up, &mut cuda::slice_mut(&queue, out, len)?)?;
        }
        Ok(())
    }
}

impl CustomOp2 for SwiGlu {
    fn name(&self) -> &'static str {
        "swiglu"
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        bail!("swiglu takes tensors on a GPU")
    }

    fn cuda_fwd(
        &self,
        gate: &CudaStorage,
        gate_layout: &Layout,
        up: &CudaStorage,
        up_layout: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        let shape = gate_layout.shape();
        if !gate_layout.is_contiguous() || !up_layout.is_contiguous() || up_layout.shape() != shape {
            bail!("swiglu takes two contiguous tensors of one shape");
        }
        // SAFETY: the kernel writes every element.
        let mut out = unsafe { gate.device.alloc::<f32>(shape.elem_count()) }?;
        let inputs =
            [(gate.as_cuda_slice()?, gate_layout.start_offset()), (up.as_cuda_slice()?, up_layout.start_offset())];
        self.launch(inputs, &mut out).map_err(Error::wrap)?;
        Ok((CudaStorage::wrap_cuda_slice(out, gate.device.clone()), shape.clone()))
    }
}

fn main() -> Result<()> {
    let device = Device::new_cuda(0)?;
    let op = SwiGlu::new(&device)?;

    // These two start at odd elements.
    let both = Tensor::arange(0f32, 3003.0, &device)?.sin()?.affine(4.0, 0.0)?.reshape((3, 1001))?;
    let (gate, up) = (both.get(1)?, both.get(2)?);
    let ours = gate.apply_op2_no_bwd(&up, &op)?;
    let theirs = (gate.silu()? * &up)?;

    let errors = (ours - theirs)?.abs()?.to_vec1::<f32>()?;
    // This is where a failed check would be reported.
    op.0.finish().map_err(Error::wrap)?;
    assert!(errors.iter().all(|&error| error < 1e-5));
    println!("swiglu agrees with candle's own operations, on {:?}", op.0);
    Ok(())
}
