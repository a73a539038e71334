//! The cost of a tiny `saxpy` through CUDA, launched or replayed, against the driver's own calls with nothing round them.
//!
//! The peer runs either the very same kernel, which shows what the runtime adds, or a bare one, which shows the checks too.
//! Both work on the same memory, since so short a kernel's time depends on where that lies.
#![expect(unsafe_code, reason = "it calls the driver's C interface")]

use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::Instant;

use amdil::{AsSlice, AsSliceMut, Device, f32x4};

use crate::cuda::{Cuda, Handle, Memory};
use crate::foreign::call;
use crate::launch::{BATCH, LEN, factors, saxpy, saxpy_description};
use crate::measure::{Outcome, available, race_for, report_time, require};

/// It has no checks, and only the three arguments.
const BARE_PTX: &str = ".version 7.0\n.target sm_50\n.address_size 64
.visible .entry saxpy(.param .f32 a, .param .u64 x, .param .u64 y) {
    .reg .f32 %a, %x<4>, %y<4>;
    .reg .u32 %group, %size, %item;
    .reg .u64 %from, %to;
    ld.param.f32 %a, [a];
    ld.param.u64 %from, [x];
    ld.param.u64 %to, [y];
    mov.u32 %group, %ctaid.x;
    mov.u32 %size, %ntid.x;
    mov.u32 %item, %tid.x;
    mad.lo.u32 %item, %group, %size, %item;
    mad.wide.u32 %from, %item, 16, %from;
    mad.wide.u32 %to, %item, 16, %to;
    ld.global.nc.v4.f32 {%x0, %x1, %x2, %x3}, [%from];
    ld.global.v4.f32 {%y0, %y1, %y2, %y3}, [%to];
    fma.rn.f32 %y0, %x0, %a, %y0;
    fma.rn.f32 %y1, %x1, %a, %y1;
    fma.rn.f32 %y2, %x2, %a, %y2;
    fma.rn.f32 %y3, %x3, %a, %y3;
    st.global.v4.f32 [%to], {%y0, %y1, %y2, %y3};
    ret;
}\0";

const ROUNDS: usize = 101;
const ONES: [f32x4; LEN] = [[1.0; 4]; LEN];

type LaunchKernel = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Handle,
    *mut *mut c_void,
    *mut *mut c_void,
) -> c_int;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Same,
    Bare,
}

/// The kernel, with a stream of its own.
struct Raw {
    cuda: Cuda,
    form: Form,
    fault_record: Memory<u32>,
    /// Looked up once, as a linked program would have it.
    launch_kernel: LaunchKernel,
    function: Handle,
    stream: Handle,
    /// The addresses of its two buffers, which outlive its launches.
    x: u64,
    y: u64,
}

impl Raw {
    fn new(device: &Device, form: Form, [x, y]: [u64; 2]) -> Outcome<Raw> {
        let cuda = Cuda::new(device)?;
        let same = [saxpy_description()?.binary(device.target().ok_or("it has no target")?)?, vec![0]].concat();
        let (ptx, entry) =
            if form == Form::Same { (&same[..], c"amdil_saxpy") } else { (BARE_PTX.as_bytes(), c"saxpy") };
        let (mut module, mut function) = (null_mut(), null_mut());
        call!(cuda.0, cuModuleLoadData(&mut module => *mut Handle, ptx.as_ptr() => *const u8));
        call!(cuda.0, cuModuleGetFunction(&mut function => *mut Handle, module => Handle, entry.as_ptr() => *const c_char));
        // SAFETY: that is its signature.
        let launch_kernel = *unsafe { cuda.0.get::<LaunchKernel>("cuLaunchKernel") }?;
        let fault_record = cuda.upload(&[0; 16])?;
        cuda.finish()?;
        device.finish()?;
        Ok(Raw { cuda, form, fault_record, launch_kernel, function, stream: cuda.new_stream()?, x, y })
    }

    /// Queues the first `count` launches of a batch.
    fn launch(&self, count: usize) -> Outcome<()> {
        fn pointer<T>(value: &T) -> *mut c_void {
            std::ptr::from_ref(value).cast_mut().cast()
        }
        let (start, len, range, first_group, one) = (0u64, LEN as u64, [LEN as u32, 1, 1, 0], [0u32; 4], 1u32);
        // As `amdil export` lists them. The bare kernel takes only the first three.
        let mut arguments = [
            null_mut(),
            pointer(&self.x),
            pointer(&self.y),
            pointer(&start),
            pointer(&len),
            pointer(&start),
            pointer(&len),
            pointer(&range),
            pointer(&first_group),
            pointer(&self.fault_record.address),
            pointer(&one),
        ];
        for a in factors().take(count) {
            arguments[0] = pointer(&a);
            // SAFETY: the arguments have the kernel's types, and each buffer has an element for each work-item.
            let status = unsafe {
                let arguments = arguments.as_mut_ptr();
                (self.launch_kernel)(self.function, 1, 1, 1, LEN as u32, 1, 1, 0, self.stream, arguments, null_mut())
            };
            require(status == 0, "the raw launch")?;
        }
        Ok(())
    }

    fn finish(&self) -> Outcome<()> {
        call!(self.cuda.0, cuStreamSynchronize(self.stream => Handle));
        Ok(())
    }

    fn graph(&self, count: usize) -> Outcome<Handle> {
        let (mut nodes, mut graph) = (null_mut(), null_mut());
        call!(self.cuda.0, cuStreamBeginCapture_v2(self.stream => Handle, 0 => c_int));
        self.launch(count)?;
        call!(self.cuda.0, cuStreamEndCapture(self.stream => Handle, &mut nodes => *mut Handle));
        call!(self.cuda.0, cuGraphInstantiateWithFlags(&mut graph => *mut Handle, nodes => Handle, 0 => u64));
        Ok(graph)
    }

    /// Races `ours` against `theirs`, each of which makes a batch of launches and waits. Gives what `y` must then hold.
    fn race(
        &self,
        labels: [&str; 3],
        mut ours: impl FnMut() -> Outcome<()>,
        mut theirs: impl FnMut() -> Outcome<()>,
    ) -> Outcome<[f32x4; LEN]> {
        let mut launches = 0;
        let mut counted = |_: &mut Instant| {
            // The two take turns.
            launches += 2 * BATCH;
            ours()
        };
        let seconds = race_for(ROUNDS, [&mut counted, &mut |_| theirs()])?;
        let expected = [[1.0 + launches as f32; 4]; LEN];
        let peer = format!("{}, {} kernel", labels[2], if self.form == Form::Same { "the same" } else { "a bare" });
        report_time(labels[0], labels[1], &peer, seconds.map(|seconds| seconds / BATCH as f64));
        Ok(expected)
    }
}

fn addresses(x: &impl AsSlice<f32x4>, y: &mut impl AsSliceMut<f32x4>) -> Outcome<[u64; 2]> {
    Ok([amdil::cuda::address(x)?, amdil::cuda::address_mut(y)?])
}

fn compare_launches(
    label: &str,
    form: Form,
    device: &Device,
    x: &impl AsSlice<f32x4>,
    y: &mut impl AsSliceMut<f32x4>,
    has_context: bool,
) -> Outcome<()> {
    let raw = Raw::new(device, form, addresses(x, y)?)?;
    let context = amdil::cuda::context(device)?;
    let ours = || {
        call!(raw.cuda.0, cuCtxSetCurrent(if has_context { context } else { null_mut() } => Handle));
        for a in factors() {
            saxpy(device, LEN, a, x, y)?;
        }
        device.finish()?;
        call!(raw.cuda.0, cuCtxSetCurrent(context => Handle));
        Ok(())
    };
    let expected =
        raw.race(["launch", label, "cuLaunchKernel"], ours, || raw.launch(BATCH).and_then(|()| raw.finish()))?;
    require(y.as_slice().to_vec()? == expected, "every launch counts")
}

fn through_cuda(device: &Device) -> Outcome<Cuda> {
    amdil::cuda::context(device)?;
    Cuda::new(device)
}

pub fn launches(device: &Device) -> Outcome<()> {
    let Some(cuda) = available("launch", "cuLaunchKernel", through_cuda(device)) else { return Ok(()) };
    for (label, form, has_context) in [
        ("its context current", Form::Same, true),
        ("its context current", Form::Bare, true),
        ("no context current", Form::Same, false),
    ] {
        compare_launches(label, form, device, &device.upload(&ONES)?, &mut device.upload(&ONES)?, has_context)?;
    }
    let (their_x, their_y) = (cuda.upload(&ONES)?, cuda.upload(&ONES)?);
    cuda.finish()?;
    // SAFETY: the stream is never destroyed. The raw launches use the memory only while amdil's do not.
    let (adopted, x, mut y) = unsafe {
        let adopted = amdil::cuda::device(amdil::cuda::context(device)?, cuda.new_stream()?)?;
        let x = amdil::cuda::slice::<f32>(&adopted, their_x.address, 4 * LEN)?;
        let y = amdil::cuda::slice_mut::<f32>(&adopted, their_y.address, 4 * LEN)?;
        (adopted, x, y)
    };
    compare_launches("the program's stream and memory", Form::Same, &adopted, &x.view()?, &mut y.view_mut()?, true)?;
    let second = device.with_route(device.route())?.new_queue()?;
    compare_launches("one of two queues", Form::Same, &second, &second.upload(&ONES)?, &mut second.upload(&ONES)?, true)
}

pub fn replays(device: &Device) -> Outcome<()> {
    if available("graph", "a raw graph", through_cuda(device)).is_none() {
        return Ok(());
    }
    for (count, form) in [(2, Form::Same), (20, Form::Same), (500, Form::Same), (500, Form::Bare)] {
        let (x, mut y) = (device.upload(&ONES)?, device.upload(&ONES)?);
        let raw = Raw::new(device, form, addresses(&x, &mut y)?)?;
        let raw_graph = raw.graph(count)?;
        let mut graph =
            device.record(y, |y| factors().take(count).try_for_each(|a| saxpy(device, LEN, a, &x, y).map(drop)))?;
        // SAFETY: that is its signature.
        let launch_graph =
            *unsafe { raw.cuda.0.get::<unsafe extern "C" fn(Handle, Handle) -> c_int>("cuGraphLaunch") }?;
        let ours = || {
            for _ in 0..BATCH / count {
                graph.replay()?;
            }
            Ok(device.finish()?)
        };
        let theirs = || {
            for _ in 0..BATCH / count {
                // SAFETY: both are live.
                require(unsafe { launch_graph(raw_graph, raw.stream) } == 0, "the raw replay")?;
            }
            raw.finish()
        };
        let expected = raw.race(["graph", &format!("{count} launches"), "a raw graph"], ours, theirs)?;
        require(graph.held().to_vec()? == expected, "every replayed launch counts")?;
    }
    Ok(())
}
