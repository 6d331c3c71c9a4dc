//! Submission to a ring, through one of the kernel's contexts.

use std::io;
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytemuck::Pod;

use crate::error::{Error, Result, failure};
use crate::node::answer;
use crate::uapi::{
    self, BoList, BoListEntry, Chunk, ChunkDep, ChunkIb, Cs, Ctx, FenceToHandle, WaitCs,
};
use crate::user_fence::UserFences;
use crate::{Buffer, Device};

/// How long to wait for other work to finish and leave room for a submission's buffers.
const PATIENCE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(10);

/// The block of the GPU whose ring takes the work.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Engine {
    Graphics = uapi::HW_IP_GFX,
    Compute = uapi::HW_IP_COMPUTE,
    Sdma = uapi::HW_IP_DMA,
}

/// The end of a submission. It goes by the submission's number: unlike a sync object, a number
/// costs no ioctl to make, and waiting for it tells how the job ended.
#[derive(Clone, Copy)]
pub struct Fence {
    engine: Engine,
    context: u32,
    number: u64,
    user_fence_offset: u32,
    submitted: Instant,
}

/// Runs its submissions in order.
pub struct Ring {
    device: Arc<Device>,
    engine: Engine,
    id: u32,
    vram_losses: u32,
    user_fences: Option<UserFences>,
}

impl Ring {
    pub const LOW_PRIORITY: i32 = -512;
    pub const HIGH_PRIORITY: i32 = 512;

    pub fn new(device: &Arc<Device>, engine: Engine, has_user_fences: bool) -> Result<Self> {
        Self::with_priority(device, engine, has_user_fences, 0)
    }

    /// Without `CAP_SYS_NICE` the kernel refuses a priority above 0, and the ring gets that one.
    pub fn with_priority(
        device: &Arc<Device>,
        engine: Engine,
        has_user_fences: bool,
        priority: i32,
    ) -> Result<Self> {
        let user_fences = has_user_fences.then(|| UserFences::new(device)).transpose()?;
        device.look_for_vram_loss();
        let allocate = |priority| {
            request(device, Ctx { op: uapi::CTX_OP_ALLOC_CTX, priority, ..Ctx::default() })
        };
        let id = allocate(priority)
            .or_else(|cause| match cause.kind() {
                io::ErrorKind::PermissionDenied if priority > 0 => allocate(0),
                _ => Err(cause),
            })
            .map_err(|cause| Error::Failed(format!("making a context: {cause}")))?;
        Ok(Self {
            device: device.clone(),
            engine,
            id,
            vram_losses: device.vram_losses(),
            user_fences,
        })
    }

    /// Whether the kernel is known to refuse this ring's work, since VRAM was wiped after it was made.
    pub fn is_outdated(&self) -> bool {
        self.vram_losses != self.device.vram_losses()
    }

    /// Starts `commands`, which reach nothing but `buffers`, once a fence of any ring has signalled.
    pub fn submit<'a>(
        &self,
        commands: &'a Buffer,
        buffers: impl Iterator<Item = &'a Buffer>,
        after: Option<Fence>,
    ) -> Result<Fence> {
        let mut entries = Vec::new();
        for buffer in buffers.chain([commands]) {
            if buffer.was_wiped() {
                return Err(Error::DeviceLost("a reset has wiped a buffer or a program".into()));
            }
            entries.push(BoListEntry { bo_handle: buffer.handle(), bo_priority: 0 });
        }
        entries.sort_unstable_by_key(|entry| entry.bo_handle);
        entries.dedup_by_key(|entry| entry.bo_handle);

        let list = BoList {
            operation: !0,
            list_handle: !0,
            bo_number: entries.len() as u32,
            bo_info_size: size_of::<BoListEntry>() as u32,
            bo_info_ptr: entries.as_ptr() as u64,
        };
        let indirect_buffer = ChunkIb {
            va_start: commands.address(),
            ib_bytes: commands.size() as u32,
            ip_type: self.engine as u32,
            // From GFX10 on SDMA may find old lines in L2. Linux asks the same for its own copies.
            flags: if self.engine == Engine::Sdma { uapi::IB_FLAG_EMIT_MEM_SYNC } else { 0 },
            ..ChunkIb::default()
        };
        let user_fence = self.user_fences.as_ref().map(UserFences::next);
        let dependency = after.map(|Fence { engine, context, number, .. }| ChunkDep {
            ip_type: engine as u32,
            ctx_id: context,
            handle: number,
            ..ChunkDep::default()
        });
        let chunks = [
            Some(chunk(uapi::CHUNK_ID_BO_HANDLES, &list)),
            Some(chunk(uapi::CHUNK_ID_IB, &indirect_buffer)),
            user_fence.as_ref().map(|data| chunk(uapi::CHUNK_ID_FENCE, data)),
            dependency.as_ref().map(|data| chunk(uapi::CHUNK_ID_DEPENDENCIES, data)),
        ];
        let pointers =
            Vec::from_iter(chunks.iter().flatten().map(|chunk| std::ptr::from_ref(chunk) as u64));
        let request = Cs {
            ctx_id: self.id,
            num_chunks: pointers.len() as u32,
            chunks: pointers.as_ptr() as u64,
            ..Cs::default()
        };
        let start = Instant::now();
        loop {
            // SAFETY: the kernel only reads the chunks and the entries, which outlive the call.
            match unsafe { self.device.node().call(request) } {
                Ok(reply) => {
                    return Ok(Fence {
                        engine: self.engine,
                        context: self.id,
                        number: answer(reply),
                        user_fence_offset: user_fence.map_or(0, |place| place.offset),
                        submitted: start,
                    });
                }
                Err(e) if e.kind() == io::ErrorKind::OutOfMemory && start.elapsed() < PATIENCE => {
                    self.device.allocator.lock().trim();
                    std::thread::sleep(PAUSE);
                }
                Err(cause) => return Err(self.failure("submitting work", cause)),
            }
        }
    }

    /// Blocks until one of its submissions has ended, and fails unless that ran to its end.
    /// The earlier ones must have been waited for.
    pub fn wait(&self, Fence { number, user_fence_offset, submitted, .. }: Fence) -> Result<()> {
        if !self
            .user_fences
            .as_ref()
            .is_some_and(|it| it.poll(user_fence_offset, number, submitted))
        {
            while !self.wait_once(number)? {}
        }
        Ok(())
    }

    /// A file that signals when one of its submissions ends.
    pub fn sync_file(&self, Fence { number: seq_no, .. }: Fence) -> Result<OwnedFd> {
        let request = FenceToHandle {
            fence: uapi::Fence {
                ctx_id: self.id,
                ip_type: self.engine as u32,
                seq_no,
                ..uapi::Fence::default()
            },
            what: uapi::FENCE_TO_HANDLE_GET_SYNC_FILE_FD,
            pad: 0,
        };
        // SAFETY: the request holds no address, and the descriptor that it gives is new.
        unsafe { self.device.node().call(request).map(|reply| OwnedFd::from_raw_fd(answer(reply))) }
            .map_err(|cause| self.failure("making a sync file", cause))
    }

    /// Returns whether the submission has ended.
    fn wait_once(&self, handle: u64) -> Result<bool> {
        let request = WaitCs {
            handle,
            timeout: u64::MAX,
            ip_type: self.engine as u32,
            ctx_id: self.id,
            ..WaitCs::default()
        };
        // SAFETY: the request holds no address.
        match unsafe { self.device.node().call(request) } {
            Ok(reply) => Ok(answer::<u64>(reply) == 0),
            Err(cause) => Err(self.failure("waiting for work", cause)),
        }
    }

    fn failure(&self, action: &str, cause: io::Error) -> Error {
        self.device.look_for_vram_loss();
        let state: u64 = control(&self.device, uapi::CTX_OP_QUERY_STATE2, self.id).unwrap_or(0);
        if state & uapi::CTX_QUERY2_FLAGS_GUILTY != 0 {
            Error::DeviceLost("a kernel faulted or ran too long, and the GPU was reset".into())
        } else if state & uapi::CTX_QUERY2_FLAGS_RESET != 0 {
            Error::DeviceLost("the GPU was reset".into())
        } else {
            failure(action, cause)
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // It fails only if the device has gone, and the context with it.
        let _ = control::<()>(&self.device, uapi::CTX_OP_FREE_CTX, self.id);
    }
}

fn control<T: Pod>(device: &Device, op: u32, ctx_id: u32) -> io::Result<T> {
    request(device, Ctx { op, ctx_id, ..Ctx::default() })
}

fn request<T: Pod>(device: &Device, request: Ctx) -> io::Result<T> {
    // SAFETY: the request holds no address.
    unsafe { device.node().call(request) }.map(answer)
}

fn chunk<T: Pod>(chunk_id: u32, data: &T) -> Chunk {
    let length_dw = (size_of::<T>() / 4) as u32;
    Chunk { chunk_id, length_dw, chunk_data: std::ptr::from_ref(data) as u64 }
}
