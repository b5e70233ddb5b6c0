//! A context on a device that no other test uses, since faults are sticky.
#![allow(unsafe_code, dead_code)]

use std::ffi::CString;
use std::mem::MaybeUninit;
use std::sync::Once;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};

use urox_fake_gpu::api::*;
use urox_fake_gpu::error::{Code, Result};

pub const HEADER: &str = ".version 8.0\n.target sm_80\n.address_size 64\n";

pub fn get<T>(call: impl FnOnce(Out<T>) -> Result) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    call(Some(&mut value))?;
    // SAFETY: a call that succeeds has written its output.
    Ok(unsafe { value.assume_init() })
}

pub fn code<T>(outcome: Result<T>) -> Code {
    outcome.map_or_else(|error| error.code, |_| Code::SUCCESS)
}

pub struct Gpu {
    pub stream: Handle,
}

impl Gpu {
    pub fn new() -> Self {
        static SETUP: Once = Once::new();
        static NEXT: AtomicI32 = AtomicI32::new(0);
        // SAFETY: every test passes through here before anything reads the environment.
        SETUP.call_once(|| unsafe { std::env::set_var("UROX_FAKE_DEVICES", "sm_86/64MiB,".repeat(64)) });
        cuInit(0).unwrap();
        cuCtxSetCurrent(get(|out| cuDevicePrimaryCtxRetain(out, NEXT.fetch_add(1, SeqCst))).unwrap()).unwrap();
        Self { stream: get(|out| cuStreamCreate(out, 1)).unwrap() }
    }

    pub fn load(&self, text: &str) -> Result<Handle> {
        let text = CString::new(text).unwrap();
        // SAFETY: the image is a C string.
        get(|out| unsafe { cuModuleLoadData(out, text.as_ptr().cast()) })
    }

    /// A kernel whose `%out` is its one parameter and `%t` its thread, with `%r<16>`, `%d<8>` and `%p<4>` to use.
    pub fn kernel(&self, declarations: &str, body: &str) -> Handle {
        let registers = ".reg .b64 %out, %d<8>; .reg .b32 %t, %r<16>; .reg .pred %p<4>;";
        let start = "ld.param.u64 %out, [out]; mov.u32 %t, %tid.x;";
        let text = format!("{HEADER}{declarations}\n.entry k(.param .u64 out) {{ {registers} {start}\n{body}\nret; }}");
        let module = self.load(&text).unwrap();
        get(|out| cuModuleGetFunction(out, module, c"k".into())).unwrap()
    }

    pub fn launch(&self, kernel: Handle, threads: u32, address: u64) -> Result {
        let (arguments, extra) = ([(&raw const address).cast()], std::ptr::null());
        // SAFETY: the kernel has one parameter of eight bytes.
        unsafe { cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, self.stream, arguments.as_ptr(), extra) }
    }

    /// Sixty-four zeroed words of pinned memory.
    pub fn words(&self) -> (u64, &'static [AtomicU32; 64]) {
        let address = get(|out| cuMemHostAlloc(out, 256, 0)).unwrap();
        // SAFETY: the allocation is that large, and is never freed.
        let words = unsafe { &*(address as *const [AtomicU32; 64]) };
        words.iter().for_each(|word| word.store(0, SeqCst));
        (address, words)
    }

    pub fn run(&self, threads: u32, declarations: &str, body: &str) -> Result<Vec<u32>> {
        let (address, words) = self.words();
        self.launch(self.kernel(declarations, body), threads, address)?;
        cuStreamSynchronize(self.stream)?;
        Ok(words.iter().map(|word| word.load(SeqCst)).collect())
    }
}
