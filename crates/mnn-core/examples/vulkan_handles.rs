//! Fills a model's input with the application's own Vulkan commands.

use mnn_core::op::BinaryOp;
use mnn_core::vulkan::Handles;
use mnn_core::vulkan::ash::vk;
use mnn_core::{Api, Config, DeviceBuffer, GraphBuilder, Runtime, RuntimeConfig};

/// Squares four threes.
pub fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut graph = GraphBuilder::new();
    let x = graph.input("x", &[4]);
    let squared = graph.binary(BinaryOp::Mul, x, x);
    let runtime = Runtime::open(&RuntimeConfig { api: Some(Api::Vulkan), ..Default::default() })?;
    let mut session = runtime.session(&graph.build(&[squared])?, &Config::default())?;
    let input = DeviceBuffer::<f32>::new(&runtime, 4)?;
    let handles = Handles::of(runtime.backend())?;

    let (device, buffer) = (handles.device(), handles.buffer(input.region())?);
    // SAFETY: every handle is this device's, and the work has finished before any is destroyed.
    unsafe {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(handles.queue_family());
        let pool = device.create_command_pool(&info, None)?;
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        device.cmd_fill_buffer(commands[0], buffer, 0, 16, 3f32.to_bits());
        device.end_command_buffer(commands[0])?;

        let fence = device.create_fence(&Default::default(), None)?;
        let work = [vk::SubmitInfo::default().command_buffers(&commands)];
        handles.with_queue(|queue| device.queue_submit(queue, &work, fence))?;
        // The session may use another queue, so this work must have finished.
        device.wait_for_fences(&[fence], true, u64::MAX)?;
        device.destroy_fence(fence, None);
        device.destroy_command_pool(pool, None);
    }

    session.submit(&[input.view(&[4])])?;
    assert_eq!(session.finish()?[0].as_f32(), Some(&[9.0; 4][..]));
    Ok(())
}
