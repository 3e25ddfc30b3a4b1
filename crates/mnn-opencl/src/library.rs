//! The catalogue's kernels as OpenCL C.

use mnn_core_api::{Code, DeviceInfo, Fingerprint, Kernel, Result};
use mnn_gpu::Library;
use mnn_kernels::{Language, OPENCL_PRELUDE, Variant};
use opencl3::device::Device;

use crate::device::is_nvidia;
use crate::error::Check;

#[derive(Clone, Copy, Hash)]
pub(crate) struct Sources {
    /// Whether the compiler takes the inline PTX of sm_80.
    ptx: bool,
    /// Slow, but it lets machines without a GPU test the kernels around the matrix instruction.
    emulated_matrix_units: bool,
}

impl Sources {
    pub fn new(info: &DeviceInfo, device: Device) -> Result<Self> {
        let extensions = device.extensions().check("clGetDeviceInfo")?;
        // PoCL's CUDA devices have the query too, but another compiler.
        let ptx = is_nvidia(info)
            && extensions.contains("cl_nv_device_attribute_query")
            && device.compute_capability_major_nv().check("clGetDeviceInfo")? >= 8;
        Ok(Self { ptx, emulated_matrix_units: info.software })
    }
}

impl Library for Sources {
    fn emulates_matrix_units(&self) -> bool {
        self.emulated_matrix_units
    }

    fn kernel(&self, variant: &Variant) -> Option<Kernel> {
        if variant.matrix_units && !self.ptx && !self.emulated_matrix_units {
            return None;
        }
        let features = [
            ("ptx", usize::from(self.ptx)),
            ("emulated_matrix_units", usize::from(self.emulated_matrix_units)),
        ];
        let fingerprint = Fingerprint::of((variant, OPENCL_PRELUDE, self));
        let owned = variant.clone();
        let code = move || Code::OpenCl(owned.source(Language::OpenCl, OPENCL_PRELUDE, &features));
        Some(Kernel::new(variant.name(), fingerprint, code))
    }
}
