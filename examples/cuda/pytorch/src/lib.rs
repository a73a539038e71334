//! A kernel as a Python extension, which `swiglu.py` makes a PyTorch operator of.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::Mutex;

use amdil::{Device, cuda};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

amdil::include_kernel!("../../swiglu.kernel");

/// The device that keeps the kernel built for the GPU that PyTorch calls `cuda:{ordinal}`.
fn device(ordinal: usize) -> amdil::Result<Device> {
    static DEVICES: Mutex<BTreeMap<usize, Device>> = Mutex::new(BTreeMap::new());
    match DEVICES.lock().unwrap().entry(ordinal) {
        Entry::Occupied(known) => Ok(known.get().clone()),
        Entry::Vacant(new) => {
            // SAFETY: the primary context and its default stream last as long as the process.
            let device = unsafe { cuda::device(cuda::primary_context(ordinal)?, null_mut()) }?;
            Ok(new.insert(device).clone())
        }
    }
}

fn for_python(error: amdil::Error) -> PyErr {
    PyRuntimeError::new_err(error.to_string())
}

/// The address of `tensor`, which must be `len` contiguous `float32`s.
fn address(tensor: &Bound<PyAny>, len: usize) -> PyResult<u64> {
    let is_f32 = tensor.getattr("dtype")?.str()? == "torch.float32";
    let is_contiguous = tensor.call_method0("is_contiguous")?.is_truthy()?;
    if !is_f32 || !is_contiguous || tensor.call_method0("numel")?.extract::<usize>()? != len {
        return Err(PyValueError::new_err("swiglu takes two contiguous float32 tensors of one size"));
    }
    tensor.call_method0("data_ptr")?.extract()
}

#[pymodule]
mod amdil_torch {
    use super::*;

    /// Queues silu(gate) · up in PyTorch's current stream, and returns the tensor that will hold it.
    #[pyfunction]
    fn forward<'py>(gate: &Bound<'py, PyAny>, up: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let torch = gate.py().import("torch")?;
        let place = gate.getattr("device")?;
        let stream = torch.getattr("cuda")?.call_method1("current_stream", (&place,))?;
        let stream = with_exposed_provenance_mut(stream.getattr("cuda_stream")?.extract()?);
        let ordinal = place.getattr("index")?.extract()?;

        let result = torch.call_method1("empty_like", (gate,))?;
        let len = gate.call_method0("numel")?.extract()?;
        let (gate, up, out) = (address(gate, len)?, address(up, len)?, address(&result, len)?);
        // SAFETY: PyTorch never destroys a stream, and reuses a tensor's memory only in the order of its stream.
        // `out` is new, so it overlaps neither input.
        let launch = || unsafe {
            let queue = cuda::on_stream(&device(ordinal)?, stream)?;
            let (gate, up) = (cuda::slice(&queue, gate, len)?, cuda::slice(&queue, up, len)?);
            swiglu(&queue, len, &gate, &up, &mut cuda::slice_mut(&queue, out, len)?)
        };
        launch().map_err(for_python)?;
        Ok(result)
    }

    /// Waits for the launches on a GPU, and raises an error if a check of theirs has failed.
    #[pyfunction]
    fn check(ordinal: usize) -> PyResult<()> {
        match device(ordinal).and_then(|device| device.take_fault()).map_err(for_python)? {
            Some(fault) => Err(PyRuntimeError::new_err(fault.to_string())),
            None => Ok(()),
        }
    }
}
