//! A kernel, loaded from machine code or compiled by the driver.

use std::ffi::{CStr, c_void};
use std::ptr;

use cudarc::driver::DriverError;
use cudarc::driver::sys::{
    self, CUfunction, CUfunction_attribute as Attribute, CUjit_option, CUlibrary, CUmodule,
    CUresult,
};
use mnn_core_api::{Api, Code, Error, Kernel, Result};
use mnn_gpu::driver::Driver;

use crate::context::Owned;
use crate::device::Cuda;
use crate::error::{Check, describe};
use crate::{library, ptx};

const LOG_BYTES: usize = 16 << 10;

pub(crate) struct Module {
    pub function: CUfunction,
    /// Whether it may start while its predecessor still runs.
    pub starts_early: bool,
    _library: Library,
}

// SAFETY: a function belongs to its module, which any thread may use.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Module {
    pub fn load(device: &Cuda, kernel: &Kernel) -> Result<Self> {
        let Code::Ptx(portable) = kernel.code() else {
            return Err(device.foreign("a kernel that is not PTX"));
        };
        let architecture = device.adapter.architecture;
        let code = ptx::specialise(&portable, architecture, device.dependent_launch);
        // Machine code for an earlier architecture lacks the wait, but is never chosen across
        // generations.
        let starts_early = device.dependent_launch && ptx::awaits_inputs(&code);

        // A driver refuses machine code from a much newer toolkit, and may still take the PTX.
        let built = library::machine_code(kernel, architecture);
        let (library, module) =
            match built.and_then(|image| load_image(device, kernel, &image).ok()) {
                Some(loaded) => loaded,
                None => load_image(device, kernel, (code + "\0").as_bytes())?,
            };

        let _current = device.context.enter()?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is loaded in the current context.
        unsafe { sys::cuModuleGetFunction(&mut function, module, c"entry".as_ptr()) }
            .check("cuModuleGetFunction")?;
        Ok(Self { function, starts_early, _library: library })
    }

    /// Lifts the limit of 48 KiB. It is always lifted as far as it goes, so that launches with
    /// different needs cannot undo each other's. The context must be current.
    pub fn allow_dynamic_shared_memory(&self, device: &Cuda) -> Result<()> {
        let (declared, dynamic) = (
            Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
            Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
        );
        let mut taken = 0;
        // SAFETY: the function's module is loaded.
        unsafe {
            sys::cuFuncGetAttribute(&mut taken, declared, self.function)
                .check("cuFuncGetAttribute")?;
            let rest = device.limits().max_shared_bytes as i32 - taken;
            sys::cuFuncSetAttribute(self.function, dynamic, rest).check("cuFuncSetAttribute")
        }
    }
}

/// Code that the driver has loaded. Unlike modules, libraries compile in parallel.
///
/// The driver keeps what it compiles in a cache of its own. Its linker would give us the machine
/// code, but compiles it as relocatable, which takes up to half as many registers again.
struct Library {
    _handle: Owned<CUlibrary>,
    /// The driver may compile again for another context of the process, with the same options.
    _options: (Vec<CUjit_option>, Vec<*mut c_void>, Vec<u8>),
}

/// `image` is the build's machine code, or text that ends in a zero.
fn load_image(device: &Cuda, kernel: &Kernel, image: &[u8]) -> Result<(Library, CUmodule)> {
    let mut log = vec![0u8; LOG_BYTES];
    let mut options = vec![
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
    ];
    // A number is passed in place of the pointer. The log's last byte stays zero.
    let mut values = vec![log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES - 1)];
    let refused = |error| {
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        let log = format!("{}\n{log}", explain(device, error, image)).trim_end().to_owned();
        Error::Compile { api: Api::Cuda, kernel: kernel.name().into(), log }
    };
    let mut module = ptr::null_mut();
    let _current = device.context.enter()?;
    // SAFETY: the image is complete and the driver copies it, the options outlive the library, and
    // recordings keep their modules.
    let handle = unsafe {
        let load = |library: &mut _| {
            let (code, options, values) =
                (image.as_ptr().cast(), options.as_mut_ptr(), values.as_mut_ptr());
            sys::cuLibraryLoadData(
                library,
                code,
                options,
                values,
                2,
                ptr::null_mut(),
                ptr::null_mut(),
                0,
            )
            .result()
            .map_err(refused)
        };
        let handle = Owned::create(&device.context, load, sys::cuLibraryUnload)?;
        sys::cuLibraryGetModule(&mut module, *handle).result().map_err(refused)?;
        handle
    };
    Ok((Library { _handle: handle, _options: (options, values, log) }, module))
}

fn explain(device: &Cuda, error: DriverError, image: &[u8]) -> String {
    if error.0 != CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION {
        return describe(error);
    }
    let (text, driver) = (String::from_utf8_lossy(image), &device.device().driver);
    format!(
        "it is PTX {}, from an nvcc that is newer than the driver, which has {driver}; update the \
         driver, or build with the nvcc of {driver} or earlier",
        ptx::version(&text).unwrap_or("of an unknown version"),
    )
}
