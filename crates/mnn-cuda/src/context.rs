//! A device's context, and handles that destroy themselves in it.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUcontext, CUdevice, CUresult};
use mnn_core_api::Result;

use crate::error::Check;

/// The primary context, which the application's other CUDA libraries share.
pub(crate) struct Context {
    device: CUdevice,
    pub handle: CUcontext,
}

// SAFETY: a context may be current in any number of threads.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(device: CUdevice) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the driver checks the device, and writes one handle.
        unsafe { sys::cuDevicePrimaryCtxRetain(&mut handle, device) }
            .check("cuDevicePrimaryCtxRetain")?;
        Ok(Self { device, handle })
    }

    /// Makes this the thread's context, until the guard restores the application's.
    pub fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the context is retained.
        unsafe { sys::cuCtxPushCurrent_v2(self.handle) }.check("cuCtxPushCurrent")?;
        Ok(Current(PhantomData))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes `retain`, and every handle keeps the context alive, so none is left.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Stays in its thread.
#[must_use]
pub(crate) struct Current<'a>(PhantomData<(&'a Context, *const ())>);

impl Drop for Current<'_> {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: this undoes the push in `enter`.
        unsafe { sys::cuCtxPopCurrent_v2(&mut popped) };
    }
}

/// A handle that keeps its context alive.
pub(crate) struct Owned<H: Copy> {
    handle: H,
    destroy: unsafe fn(H) -> CUresult,
    pub context: Arc<Context>,
}

// SAFETY: handles belong to a context, not to a thread. Only graphs need their calls kept apart,
// and a recording is used by one thread at a time.
unsafe impl<H: Copy> Send for Owned<H> {}
// SAFETY: as above.
unsafe impl<H: Copy> Sync for Owned<H> {}

impl<H: Copy + Default> Owned<H> {
    /// Calls `create` in `context`, with a place for the handle.
    ///
    /// # Safety
    ///
    /// If `create` succeeds it stores a new handle, which `destroy` frees. The handle is out of use
    /// when this is dropped.
    pub unsafe fn create(
        context: &Arc<Context>,
        create: impl FnOnce(&mut H) -> Result<()>,
        destroy: unsafe fn(H) -> CUresult,
    ) -> Result<Self> {
        let _current = context.enter()?;
        let mut handle = H::default();
        create(&mut handle)?;
        Ok(Self { handle, destroy, context: Arc::clone(context) })
    }
}

impl<H: Copy> Deref for Owned<H> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.handle
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // These calls fail only in a lost context, whose release frees everything.
        if let Ok(_current) = self.context.enter() {
            // SAFETY: whoever called `create` vouched for it.
            unsafe { (self.destroy)(self.handle) };
        }
    }
}
