//! CLBlast, in a context of its own on the same device.
#![expect(unsafe_code, reason = "it calls the peer's C interface")]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use amdil::Device;
use libloading::Library;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, ClMem};
use opencl3::types::CL_BLOCKING;

use crate::foreign::{call, load, open_cl};
use crate::gemm::{Inputs, Peer};
use crate::measure::Outcome;

pub struct Clblast {
    library: &'static Library,
    matrices: [Buffer<f32>; 3],
    queue: CommandQueue,
    size: [usize; 3],
    _context: Context,
}

impl Clblast {
    pub fn new(device: &Device, inputs: &Inputs<f32>) -> Outcome<Clblast> {
        assert_eq!(inputs.flips, [false; 2]);
        let (library, (context, queue)) = (load(&["libclblast.so.1"])?, open_cl(device)?);
        // SAFETY: the driver only reads the values, and has copied them when it returns.
        let upload = |values: &[f32]| unsafe {
            Buffer::create(&context, CL_MEM_COPY_HOST_PTR, values.len(), values.as_ptr().cast_mut().cast())
        };
        let matrices = [upload(&inputs.a)?, upload(&inputs.b)?, upload(&vec![0.0; inputs.size[0] * inputs.size[1]])?];
        Ok(Clblast { library, matrices, queue, size: inputs.size, _context: context })
    }
}

impl Peer<f32> for Clblast {
    fn name(&self) -> String {
        "CLBlast".into()
    }

    fn multiply(&mut self, times: usize) -> Outcome<()> {
        const ROW_MAJOR: c_int = 101;
        const AS_IT_IS: c_int = 111;
        let ([m, n, k], [a, b, c]) = (self.size, self.matrices.each_ref().map(ClMem::get));
        for _ in 0..times {
            call!(self.library, CLBlastSgemm(
                ROW_MAJOR => c_int, AS_IT_IS => c_int, AS_IT_IS => c_int, m => usize, n => usize, k => usize,
                1.0 => f32, a => *mut c_void, 0 => usize, k => usize, b => *mut c_void, 0 => usize, n => usize,
                0.0 => f32, c => *mut c_void, 0 => usize, n => usize,
                &mut self.queue.get() => *mut *mut c_void, null_mut() => *mut c_void
            ));
        }
        Ok(self.queue.finish()?)
    }

    fn product(&self) -> Outcome<Vec<f32>> {
        let mut c = vec![0.0; self.size[0] * self.size[1]];
        // SAFETY: the read blocks.
        unsafe { self.queue.enqueue_read_buffer(&self.matrices[2], CL_BLOCKING, 0, &mut c, &[])? };
        Ok(c)
    }
}
