//! Memory of one kind. A driver allows few allocations and takes long over each, so small buffers share a *block*.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::Mutex;

use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::Outcome;
use super::context::Context;
use crate::sync::lock;

/// The size of a block. A buffer of over a quarter of this has one to itself.
const BLOCK_BYTES: usize = 64 << 20;
/// Each span starts at a multiple of this, and has a whole number of them.
pub(super) const GRANULE: usize = 256;
/// Memory that the host can use as its own.
const LIKE_THE_HOSTS: Flags =
    Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw() | Flags::HOST_CACHED.as_raw());
/// A type with any other flag needs a feature that amdil does not turn on.
const ORDINARY: Flags = Flags::from_raw(LIKE_THE_HOSTS.as_raw() | Flags::DEVICE_LOCAL.as_raw());

pub(super) struct Heap {
    /// The types of memory that will do, best first: the number of each, whether it is mapped, and its heap's size.
    types: Vec<(u32, bool, u64)>,
    blocks: Mutex<Vec<Block>>,
}

/// One allocation of the driver's, and one buffer over all of it.
struct Block {
    memory: vk::DeviceMemory,
    whole: Place,
    bytes: usize,
    /// The length of each free run, by its start. No two touch.
    free: BTreeMap<usize, usize>,
}

/// One byte of a block, as commands, kernels and the host know it.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub address: u64,
    pub mapped: Option<NonNull<u8>>,
}

// SAFETY: it only names memory, which is not tied to a thread.
unsafe impl Send for Place {}
// SAFETY: as above.
unsafe impl Sync for Place {}

impl Place {
    /// The byte that is so many further on, in the same block.
    pub fn further(self, bytes: usize) -> Place {
        Place {
            offset: self.offset + bytes as u64,
            address: self.address + bytes as u64,
            mapped: self.mapped.and_then(|first| NonNull::new(first.as_ptr().wrapping_add(bytes))),
            ..self
        }
    }
}

/// A part of a block, which is free again as soon as this is dropped.
pub(super) struct Span {
    pub start: Place,
    pub bytes: usize,
    heap: &'static Heap,
    context: &'static Context,
}

impl Heap {
    /// If the GPU `is_integrated`, its own memory may be a small part of the host's, and the rest is about as fast.
    pub fn on_device(memory: vk::PhysicalDeviceMemoryProperties, is_integrated: bool) -> Heap {
        let needed = if is_integrated { Flags::empty() } else { Flags::DEVICE_LOCAL };
        // Where the host and the GPU have one memory, copies can go straight to a buffer.
        Heap::of(memory, needed, LIKE_THE_HOSTS, [Flags::DEVICE_LOCAL, LIKE_THE_HOSTS])
    }

    pub fn on_host(memory: vk::PhysicalDeviceMemoryProperties) -> Heap {
        let mappable = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        Heap::of(memory, mappable, mappable, [Flags::HOST_CACHED])
    }

    /// It takes the types that have all the `needed` flags, and maps those that have all of `mapped_with`.
    ///
    /// The `wishes` rank them, and an earlier one counts for more.
    fn of<const N: usize>(
        memory: vk::PhysicalDeviceMemoryProperties,
        needed: Flags,
        mapped_with: Flags,
        wishes: [Flags; N],
    ) -> Heap {
        let is_able = |flags: Flags| flags.contains(needed) && (ORDINARY | flags) == ORDINARY;
        let mut able: Vec<_> =
            (0..).zip(memory.memory_types_as_slice()).filter(|(_, it)| is_able(it.property_flags)).collect();
        able.sort_by_key(|(_, it)| wishes.map(|wish| !it.property_flags.contains(wish)));
        let describe = |(number, it): (u32, &vk::MemoryType)| {
            (number, it.property_flags.contains(mapped_with), memory.memory_heaps[it.heap_index as usize].size)
        };
        Heap { types: able.into_iter().map(describe).collect(), blocks: Mutex::default() }
    }

    pub fn allocate(&'static self, context: &'static Context, bytes: usize) -> Outcome<Span> {
        let bytes = bytes.max(1).next_multiple_of(GRANULE);
        let is_small = bytes <= BLOCK_BYTES / 4;
        let mut blocks = lock(&self.blocks);
        let start = match blocks.iter_mut().filter(|_| is_small).find_map(|block| block.take(bytes)) {
            Some(start) => start,
            None => {
                let mut block = self.new_block(context, if is_small { BLOCK_BYTES } else { bytes })?;
                let start = block.take(bytes).expect("a new block is all free");
                blocks.push(block);
                start
            }
        };
        Ok(Span { start, bytes, heap: self, context })
    }

    fn new_block(&self, context: &Context, bytes: usize) -> Outcome<Block> {
        use vk::BufferUsageFlags as Usage;
        if bytes as u64 > context.device.abilities.limits.buffer_bytes {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        let usage = Usage::STORAGE_BUFFER | Usage::TRANSFER_SRC | Usage::TRANSFER_DST | Usage::SHADER_DEVICE_ADDRESS;
        let request = vk::BufferCreateInfo::default().size(bytes as u64).usage(usage);
        // SAFETY: the size is within the device's limit.
        let buffer = unsafe { context.functions.create_buffer(&request, None) }?;
        let whole = Place { buffer, offset: 0, address: 0, mapped: None };
        let mut block = Block { memory: vk::DeviceMemory::null(), whole, bytes, free: [(0, bytes)].into() };
        match self.back(context, &mut block) {
            Ok(()) => Ok(block),
            Err(status) => {
                block.destroy(context);
                Err(status)
            }
        }
    }

    /// Gives the buffer of a new `block` its memory.
    fn back(&self, context: &Context, block: &mut Block) -> Outcome<()> {
        let (functions, buffer) = (&context.functions, block.whole.buffer);
        // SAFETY: the buffer is live.
        let needs = unsafe { functions.get_buffer_memory_requirements(buffer) };
        let suits =
            |&&(number, _, size): &&(u32, bool, u64)| needs.memory_type_bits >> number & 1 == 1 && needs.size <= size;
        let mut allocated = Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        for &(number, is_mapped, _) in self.types.iter().filter(suits) {
            let mut has_address = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
            let request = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(number);
            // SAFETY: the type is the device's, and its heap is that large.
            let memory = unsafe { functions.allocate_memory(&request.push_next(&mut has_address), None) };
            allocated = memory.map(|memory| (memory, is_mapped));
            if allocated.is_ok() {
                break;
            }
        }
        let (memory, is_mapped) = allocated?;
        block.memory = memory;
        // SAFETY: the memory is as the buffer needs it, and is mapped only if its type allows that.
        unsafe {
            functions.bind_buffer_memory(buffer, block.memory, 0)?;
            block.whole.address =
                functions.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer));
            if is_mapped {
                let first = functions.map_memory(block.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
                block.whole.mapped = NonNull::new(first.cast());
            }
        }
        Ok(())
    }

    /// The place that the host sees at `pointer`, if it is in this heap.
    pub fn place_of(&self, pointer: NonNull<u8>) -> Option<Place> {
        lock(&self.blocks).iter().find_map(|block| {
            let offset = pointer.addr().get().checked_sub(block.whole.mapped?.addr().get())?;
            (offset < block.bytes).then(|| block.whole.further(offset))
        })
    }

    /// Gives back the empty block that it keeps.
    pub fn release(&self, context: &Context) {
        lock(&self.blocks).extract_if(.., |block| block.is_empty()).for_each(|block| block.destroy(context));
    }
}

impl Block {
    fn is_empty(&self) -> bool {
        self.free.get(&0) == Some(&self.bytes)
    }

    /// Takes the first run that is long enough.
    fn take(&mut self, bytes: usize) -> Option<Place> {
        let (&start, &len) = self.free.iter().find(|&(_, &len)| len >= bytes)?;
        self.free.remove(&start);
        if len > bytes {
            self.free.insert(start + bytes, len - bytes);
        }
        Some(self.whole.further(start))
    }

    fn give_back(&mut self, start: usize, bytes: usize) {
        let len = bytes + self.free.remove(&(start + bytes)).unwrap_or(0);
        match self.free.range_mut(..start).next_back() {
            Some((before, its_len)) if before + *its_len == start => *its_len += len,
            _ => _ = self.free.insert(start, len),
        }
    }

    fn destroy(self, context: &Context) {
        // SAFETY: it has no span, so nothing uses it.
        unsafe {
            context.functions.destroy_buffer(self.whole.buffer, None);
            context.functions.free_memory(self.memory, None);
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let mut blocks = lock(&self.heap.blocks);
        let own = blocks.iter().position(|block| block.whole.buffer == self.start.buffer).expect("it keeps its block");
        blocks[own].give_back(self.start.offset as usize, self.bytes);
        // One empty block is kept, so that making and dropping a small buffer never reaches the driver.
        let is_spare =
            || blocks[own].bytes != BLOCK_BYTES || blocks.iter().filter(|block| block.is_empty()).count() > 1;
        if blocks[own].is_empty() && is_spare() {
            blocks.remove(own).destroy(self.context);
        }
    }
}
