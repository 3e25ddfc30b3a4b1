//! Fills a model's input and reads its output with the application's own OpenCL commands.

use std::ptr;

use mnn_core::op::BinaryOp;
use mnn_core::opencl::Handles;
use mnn_core::opencl::opencl3::command_queue as cl;
use mnn_core::opencl::opencl3::error_codes::ClError;
use mnn_core::opencl::opencl3::event::Event;
use mnn_core::opencl::opencl3::types::CL_BLOCKING;
use mnn_core::{Api, Config, DeviceBuffer, GraphBuilder, Runtime, RuntimeConfig};

/// Squares four numbers.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &[4]);
    let squared = graph.binary(BinaryOp::Mul, x, x);
    let runtime = Runtime::open(&RuntimeConfig { api: Some(Api::OpenCl), ..Default::default() })?;
    let mut session = runtime.session(&graph.build(&[squared])?, &Config::default())?;
    let input = DeviceBuffer::<f32>::new(&runtime, 4)?;
    let handles = Handles::of(runtime.backend())?;

    // SAFETY: the device is the context's.
    let queue = unsafe { cl::create_command_queue(handles.context(), handles.device(), 0) }
        .map_err(ClError)?;
    let mut values = [1f32, 2.0, 3.0, 4.0];
    let (host, size) = (values.as_mut_ptr().cast(), size_of_val(&values));

    let buffer = handles.buffer(input.region())?;
    // SAFETY: both ends hold `size` bytes, and the call blocks.
    let written = unsafe {
        cl::enqueue_write_buffer(queue, buffer, CL_BLOCKING, 0, size, host, 0, ptr::null())
    };
    // The session has a queue of its own, so this work must have finished.
    Event::new(written.map_err(ClError)?).wait()?;

    session.submit(&[input.view(&[4])])?;
    let outputs = session.finish_on_device()?;
    // SAFETY: it is only read, and the session is not used again.
    let output = unsafe { outputs[0].region() }.ok_or("the output is empty")?;
    let (buffer, offset) = (handles.buffer(output)?, output.offset);
    // SAFETY: as above, and nothing uses the queue afterwards.
    unsafe {
        let read =
            cl::enqueue_read_buffer(queue, buffer, CL_BLOCKING, offset, size, host, 0, ptr::null());
        Event::new(read.map_err(ClError)?).wait()?;
        cl::release_command_queue(queue).map_err(ClError)?;
    }
    assert_eq!(values, [1.0, 4.0, 9.0, 16.0]);
    Ok(())
}
