//! Having the CUDA driver build a kernel from PTX, and launching it.
#![expect(unsafe_code, reason = "this is the driver layer")]

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use amdil_core::lower::{Argument, Lowered, RESIDENT_GROUPS};
use amdil_core::targets::Payload;

use super::context::Context;
use super::library::{Handle, Library, Outcome, Status, call};
use super::map::Map;
use super::memory::{Memory, Place};
use super::stream::Stream;
use crate::driver::{Bound, Build, Grid, Residency, Value};
use crate::error::Result;

/// Arguments of up to this size are put together on the stack.
const FEW_ARGUMENT_BYTES: usize = 256;
/// The size of a [`Value::Short`], for which there is room after the last argument.
const SLACK: usize = 16;
const LOG_BYTES: usize = 16 << 10;

/// `cuLaunchKernelEx`.
pub(super) type LaunchWithAttributes =
    unsafe extern "system" fn(*const LaunchConfig, Handle, *mut *mut c_void, *mut *mut c_void) -> Status;

/// A `CUlaunchConfig`.
#[repr(C)]
pub(super) struct LaunchConfig {
    groups: [u32; 3],
    group: [u32; 3],
    lds_bytes: u32,
    stream: Handle,
    attributes: *const LaunchAttribute,
    attribute_count: u32,
}

/// A `CUlaunchAttribute`.
#[repr(C, align(8))]
struct LaunchAttribute {
    id: c_int,
    padding: c_int,
    value: [c_int; 16],
}

/// Lets a kernel start while the writes of the one before it are still on their way. NVIDIA calls that programmatic
/// dependent launch.
static START_EARLY: LaunchAttribute =
    LaunchAttribute { id: 6, padding: 0, value: [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] };

pub(crate) struct Function {
    pub(super) name: String,
    /// Set if it is resident, and the device has cooperative launches.
    pub(super) residency: Option<Residency>,
    handle: Handle,
    /// The shared memory that each launch asks for.
    lds_bytes: u32,
    parameters: Vec<Parameter>,
    argument_bytes: usize,
    has_maps: bool,
    /// Whether its code waits for the kernel before it.
    starts_early: bool,
    module: Module,
}

struct Parameter {
    /// Where it starts in the block of all arguments.
    offset: usize,
    is_written_image: bool,
}

struct Module {
    context: Arc<Context>,
    handle: Handle,
}

impl Module {
    /// The module, and what the assembler said.
    fn load(context: &Arc<Context>, ptx: &str, is_verbose: bool) -> (Outcome<Module>, String) {
        const INFO_LOG: c_int = 3;
        const INFO_LOG_BYTES: c_int = 4;
        const ERROR_LOG: c_int = 5;
        const ERROR_LOG_BYTES: c_int = 6;
        const VERBOSE: c_int = 12;
        /// Without it the assembler ignores `.loc`.
        const LINE_INFO: c_int = 13;
        let mut info = vec![0u8; LOG_BYTES];
        let mut errors = vec![0u8; LOG_BYTES];
        // An option that is a number is passed in place of a pointer. The last byte of each log stays 0.
        let number = without_provenance_mut::<c_void>;
        let settings = [
            (INFO_LOG, info.as_mut_ptr().cast()),
            (INFO_LOG_BYTES, number(LOG_BYTES - 1)),
            (ERROR_LOG, errors.as_mut_ptr().cast()),
            (ERROR_LOG_BYTES, number(LOG_BYTES - 1)),
            (VERBOSE, number(is_verbose.into())),
            (LINE_INFO, number(1)),
        ];
        let options = settings.map(|(option, _)| option);
        let mut values = settings.map(|(_, value)| value);
        let text = format!("{ptx}\0");
        let mut handle = Handle::NULL;
        // SAFETY: the text ends in a 0, each option has its value, and each log is as long as it is said to be.
        let loaded = context.calling(|cuda| unsafe {
            let count = options.len() as u32;
            call!(cuda.cuModuleLoadDataEx(&mut handle, text.as_ptr(), count, options.as_ptr(), values.as_mut_ptr()))
        });
        let logs = [errors, info]
            .map(|log| CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned());
        (loaded.map(|()| Module { context: context.clone(), handle }), logs.join("\n").trim().into())
    }

    fn function(&self, entry: &str, lds_bytes: u32) -> Outcome<Handle> {
        const MOST_LAUNCH_LDS_BYTES: c_int = 8;
        let entry = CString::new(entry).expect("an entry's name is an identifier");
        let mut function = Handle::NULL;
        // SAFETY: the module is live, and the first call writes one handle.
        self.context.calling(|cuda| unsafe {
            call!(cuda.cuModuleGetFunction(&mut function, self.handle, entry.as_ptr()))?;
            if lds_bytes > 0 {
                call!(cuda.cuFuncSetAttribute(function, MOST_LAUNCH_LDS_BYTES, lds_bytes.cast_signed()))?;
            }
            Ok(function)
        })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the family that had it has waited for its queues, and no graph holds it.
        _ = self.context.calling(|cuda| unsafe { call!(cuda.cuModuleUnload(self.handle)) });
    }
}

fn parameters(lowered: &Lowered) -> (Vec<Parameter>, usize) {
    let (offsets, bytes) = lowered.argument_offsets();
    let describe = |(argument, offset): (&Argument, usize)| {
        let is_written_image =
            matches!(argument, Argument::Image(slot) if !lowered.program.slots[slot.0].is_read_only());
        Parameter { offset, is_written_image }
    };
    (lowered.arguments.iter().zip(offsets).map(describe).collect(), bytes)
}

impl Function {
    /// The function, and the log of its build.
    pub(super) fn build(context: &Arc<Context>, request: Build) -> Result<(Function, String)> {
        let program = &request.lowered.program;
        let (Payload::Text(mut ptx), Some(options)) = (request.payload, request.target.ptx_options()) else {
            unreachable!("CUDA is given only PTX")
        };
        if request.wants_report {
            // A build that the driver finds in its cache has no log, so the text is made new.
            ptx += &format!("// {:?}\n", std::time::SystemTime::now());
        }
        let (module, log) = Module::load(context, &ptx, request.wants_report);
        let failed = |status| context.device.error(&format!("build kernel `{}`", program.name), status).with_log(&log);
        let module = module.map_err(failed)?;
        let lds_bytes = options.launch_lds_bytes(request.lowered) as u32;
        let handle = module.function(request.entry, lds_bytes).map_err(failed)?;
        let (parameters, argument_bytes) = parameters(request.lowered);
        let name = program.name.clone();
        let has_maps = request.lowered.arguments.iter().any(|argument| matches!(argument, Argument::Map(..)));
        let starts_early = options.starts_early(program);
        let mut function = Function {
            name,
            residency: None,
            handle,
            lds_bytes,
            parameters,
            argument_bytes,
            has_maps,
            starts_early,
            module,
        };
        if program.is_resident && context.device.has_cooperative_launch {
            function.residency = Some(function.most_groups_at_once(program.group_size()).map_err(failed)?);
        }
        Ok((function, log))
    }

    fn most_groups_at_once(&self, group_size: u32) -> Outcome<Residency> {
        /// A cooperative launch starts every group, so the first stops looking long before this. It matters only when
        /// the launch must be an ordinary one.
        const IDLE_POLLS: u32 = 1024;
        let context = &self.module.context;
        let mut per_unit = 0;
        // SAFETY: it writes one `int`.
        context.calling(|cuda| unsafe {
            let (size, lds_bytes) = (group_size.cast_signed(), self.lds_bytes as usize);
            call!(cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut per_unit, self.handle, size, lds_bytes))
        })?;
        let groups = per_unit.cast_unsigned() * context.device.limits.compute_units;
        Ok(Residency { groups: groups.clamp(1, RESIDENT_GROUPS), idle_polls: IDLE_POLLS })
    }

    /// Queues it in `stream`, which is of its context.
    #[inline]
    pub(super) fn launch<'a>(
        &self,
        stream: &Stream,
        grid: Grid,
        arguments: impl Iterator<Item = Bound<'a, Memory>>,
    ) -> Outcome<()> {
        let mut few = [0; FEW_ARGUMENT_BYTES];
        let mut many;
        let block = match few.get_mut(..self.argument_bytes + SLACK) {
            Some(few) => few,
            None => {
                many = vec![0; self.argument_bytes + SLACK];
                &mut many[..]
            }
        };
        for (parameter, argument) in self.parameters.iter().zip(arguments) {
            let place = &mut block[parameter.offset..];
            match argument {
                Bound::Memory(memory) => place[..8].copy_from_slice(&parameter.number_for(memory).to_ne_bytes()),
                // A copy of a known length needs no call. The next argument overwrites what is too much.
                Bound::Value(Value::Short(bytes, _)) => place[..SLACK].copy_from_slice(bytemuck::bytes_of(&bytes)),
                Bound::Value(value) => put(value, place),
                Bound::Map(memory, view, rows) => {
                    let Map(bytes) = self.module.context.calling(|cuda| Map::of(cuda, memory.address(), view, rows))?;
                    place[..bytes.len()].copy_from_slice(&bytes);
                }
            }
        }
        let block = &mut block[..self.argument_bytes];
        self.module.context.queueing(|cuda| {
            if self.residency.is_some() {
                // Under MPS a process may have fewer multiprocessors than the device reports.
                match self.launch_together(cuda, stream.handle()?, grid, block) {
                    Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE) => {}
                    outcome => return outcome,
                }
            }
            self.launch_plainly(cuda, stream, grid, block)
        })
    }

    #[inline(always)]
    pub(super) fn launch_plainly(&self, cuda: &Library, stream: &Stream, grid: Grid, block: &mut [u8]) -> Outcome<()> {
        const BLOCK: *mut c_void = without_provenance_mut(1);
        const BLOCK_BYTES: *mut c_void = without_provenance_mut(2);
        let mut bytes = block.len();
        let mut extra = [BLOCK, block.as_mut_ptr().cast(), BLOCK_BYTES, (&raw mut bytes).cast(), null_mut()];
        // The assembler may have put a map elsewhere than the block has it.
        let mut pointers = if self.has_maps { self.pointers_into(block) } else { Vec::new() };
        let (pointers, extra) =
            if self.has_maps { (pointers.as_mut_ptr(), null_mut()) } else { (null_mut(), extra.as_mut_ptr()) };
        // Another library's kernel may let the next one start long before it ends. That one's groups then crowd onto the
        // first units that are free, which has made a product 1.7 times slower.
        let starts_early = self.starts_early && !stream.is_exposed.load(Ordering::Acquire);
        let stream = stream.handle()?;
        if let Some(launch) = cuda.launch_with_attributes.filter(|_| starts_early) {
            let (groups, group, lds_bytes) = (grid.groups, grid.group, self.lds_bytes);
            let config =
                LaunchConfig { groups, group, lds_bytes, stream, attributes: &START_EARLY, attribute_count: 1 };
            // SAFETY: as below. The kernel touches no memory until the one before it has ended.
            return unsafe { launch(&config, self.handle, pointers, extra) }.outcome();
        }
        let ([x, y, z], [width, height, depth]) = (grid.groups, grid.group);
        // SAFETY: the block has every argument, and the driver copies it. The kernel stays within its buffers: see the
        // head of the `driver` module.
        unsafe {
            call!(cuda.cuLaunchKernel(
                self.handle,
                x,
                y,
                z,
                width,
                height,
                depth,
                self.lds_bytes,
                stream,
                pointers,
                extra
            ))
        }
    }

    fn pointers_into(&self, block: &mut [u8]) -> Vec<*mut c_void> {
        let first = block.as_mut_ptr();
        self.parameters.iter().map(|parameter| first.wrapping_add(parameter.offset).cast()).collect()
    }

    /// A cooperative launch, which takes a pointer to each argument.
    fn launch_together(&self, cuda: &Library, stream: Handle, grid: Grid, block: &mut [u8]) -> Outcome<()> {
        let mut pointers = self.pointers_into(block);
        let ([x, y, z], [width, height, depth]) = (grid.groups, grid.group);
        // SAFETY: as for a plain launch.
        unsafe {
            let pointers = pointers.as_mut_ptr();
            call!(cuda.cuLaunchCooperativeKernel(
                self.handle,
                x,
                y,
                z,
                width,
                height,
                depth,
                self.lds_bytes,
                stream,
                pointers
            ))
        }
    }
}

impl Parameter {
    /// What a kernel is given for `memory`.
    fn number_for(&self, memory: &Memory) -> u64 {
        match &memory.place {
            Place::Image(image) if self.is_written_image => image.surface,
            Place::Image(image) => image.texture,
            _ => memory.address(),
        }
    }
}

/// Copies `value` to the start of `place`.
#[cold]
fn put(value: Value, place: &mut [u8]) {
    let bytes = value.bytes();
    place[..bytes.len()].copy_from_slice(&bytes);
}
