//! Adapters and platforms.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;
use crate::base::report::{self, LOGGER};

pub fn urAdapterGet<B: Backend>(list: OutList<ur_adapter_handle_t>, count: Out<u32>) -> Result<()> {
    let retained = |adapter: &Object<Adapter<B>>| {
        adapter.references.fetch_add(1, Relaxed);
        adapter.handle()
    };
    list.put([Adapter::get()].into_iter().map(retained), count)
}

pub fn urAdapterRetain<B: Backend>(adapter: &Object<Adapter<B>>) -> Result<()> {
    adapter.references.fetch_add(1, Relaxed);
    Ok(())
}

pub fn urAdapterRelease<B: Backend>(adapter: &Object<Adapter<B>>) -> Result<()> {
    _ = adapter.references.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    Ok(())
}

pub fn urAdapterGetLastError<B: Backend>(
    _: &Object<Adapter<B>>,
    message: Out<*const c_char>,
    native: Out<i32>,
) -> Result<()> {
    let (text, number) = report::last_error();
    message.put(text).and(native.put(number))
}

pub fn urAdapterGetInfo<B: Backend>(adapter: &Object<Adapter<B>>, query: AdapterQuery) -> Result<Answered> {
    match query {
        AdapterQuery::Backend(reply) => reply.send(B::KIND),
        AdapterQuery::ReferenceCount(reply) => reply.send(adapter.references.load(Relaxed)),
        AdapterQuery::Version(reply) => reply.send(1),
        AdapterQuery::Diagnosis(reply) => reply.send(&adapter.found().problems.join("\n")),
    }
}

pub unsafe fn urAdapterSetLoggerCallback<B: Backend>(
    _: &Object<Adapter<B>>,
    callback: unsafe extern "C" fn(ur_logger_level_t, *const c_char, *mut c_void),
    data: Pointer,
    level: ur_logger_level_t,
) -> Result<()> {
    // SAFETY: the caller keeps its callback and data valid.
    let write = move |level, text: &CStr| unsafe { callback(level, text.as_ptr(), data.raw()) };
    *LOGGER.lock() = report::Logger { level, write: Some(Arc::new(write)) };
    Ok(())
}

pub fn urAdapterSetLoggerCallbackLevel<B: Backend>(_: &Object<Adapter<B>>, level: ur_logger_level_t) -> Result<()> {
    LOGGER.lock().level = level;
    Ok(())
}

pub fn urPlatformGet<B: Backend>(
    adapter: &Object<Adapter<B>>,
    list: OutList<ur_platform_handle_t>,
    count: Out<u32>,
) -> Result<()> {
    list.put(adapter.found().platforms.iter().map(|platform| platform.handle()), count)
}

pub fn urPlatformGetInfo<B: Backend>(platform: &Object<Platform<B>>, query: PlatformQuery) -> Result<Answered> {
    match query {
        PlatformQuery::Backend(reply) => reply.send(platform.inner.poses_as().unwrap_or(B::KIND)),
        PlatformQuery::Adapter(reply) => reply.send(Adapter::<B>::get().handle()),
        other => platform.inner.info(other),
    }
}

pub fn urPlatformGetApiVersion<B: Backend>(_: &Object<Platform<B>>, version: Out<ur_api_version_t>) -> Result<()> {
    version.put(UR_API_VERSION_CURRENT)
}

pub fn urPlatformGetNativeHandle<B: Backend>(platform: &Object<Platform<B>>, native: Out<usize>) -> Result<()> {
    native.put(platform.inner.native()?)
}

pub fn urPlatformCreateWithNativeHandle<B: Backend>(
    native: usize,
    adapter: &Object<Adapter<B>>,
    _: Ignored,
    out: Out<ur_platform_handle_t>,
) -> Result<()> {
    for platform in &adapter.found().platforms {
        if platform.inner.native()? == native {
            return out.put(platform.handle());
        }
    }
    Err(Error::new(UR_RESULT_ERROR_INVALID_PLATFORM, format!("{native:#x} is none of this adapter's native platforms")))
}

pub fn urPlatformGetBackendOption<B: Backend>(
    platform: &Object<Platform<B>>,
    option: &CStr,
    out: Out<*const c_char>,
) -> Result<()> {
    const KNOWN: [&str; 8] = [
        "",
        "-O0",
        "-O1",
        "-O2",
        "-O3",
        "-ftarget-compile-fast",
        "-foffload-fp32-prec-div",
        "-foffload-fp32-prec-sqrt",
    ];
    let option = option.to_string_lossy();
    ensure!(KNOWN.contains(&&*option), UR_RESULT_ERROR_INVALID_VALUE, "the compiler option {option} is not known");
    out.put(platform.inner.build_option(&option).as_ptr())
}
