//! Streams and events.

use urox_fake_gpu::api::{Handle, HostFunction, Out, answer};
use urox_fake_gpu::error::Code;

use crate::GPU;
use crate::devices::bound;

/// The GPU, ready for a call about `stream`: only the null stream depends on the current device.
fn ready_for(stream: Handle) -> urox_fake_gpu::error::Result<&'static crate::Gpu> {
    if stream == 0 { bound() } else { Ok(&GPU) }
}

export! {
    hipDeviceGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) => {
        let _ = (answer(least, || Ok(1)), answer(greatest, || Ok(-1)));
        Ok(())
    };
    hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) => bound()?.cuStreamCreate(stream, flags);
    hipStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) =>
        bound()?.cuStreamCreateWithPriority(stream, flags, priority.clamp(-1, 0));
    hipStreamDestroy(stream: Handle) => GPU.cuStreamDestroy_v2(stream);
    hipStreamGetFlags(stream: Handle, flags: Out<u32>) => ready_for(stream)?.cuStreamGetFlags(stream, flags);
    hipStreamQuery(stream: Handle) => ready_for(stream)?.cuStreamQuery(stream);
    hipStreamSynchronize(stream: Handle) => ready_for(stream)?.cuStreamSynchronize(stream);
    hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) =>
        ready_for(stream)?.cuStreamWaitEvent(stream, event, flags);
    hipLaunchHostFunc(stream: Handle, function: HostFunction, data: usize) =>
        bound()?.cuLaunchHostFunc(stream, function, data);
    hipThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) => GPU.cuThreadExchangeStreamCaptureMode(mode);
    hipEventCreateWithFlags(event: Out<Handle>, flags: u32) => bound()?.cuEventCreate(event, flags);
    hipEventDestroy(event: Handle) => GPU.cuEventDestroy_v2(event);
    hipEventRecord(event: Handle, stream: Handle) => ready_for(stream)?.cuEventRecord(event, stream);
    hipEventQuery(event: Handle) => GPU.cuEventQuery(event);
    hipEventSynchronize(event: Handle) => GPU.cuEventSynchronize(event);
    hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) =>
        GPU.cuEventElapsedTime(milliseconds, start, end);
}
