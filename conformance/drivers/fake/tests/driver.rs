//! The rules that let the fake catch an adapter's mistakes.
#![allow(unsafe_code)]

mod support;

use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;

use support::{Gpu, HEADER, code, get};
use urox_fake_gpu::api::*;
use urox_fake_gpu::error::Code;

const AWAIT_FLAG: &str = "again: ld.volatile.global.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra again;";
const INCREMENT: &str = "red.global.add.u32 [%out], 1;";

#[test]
fn streams_are_ordered_only_by_events() {
    let first = Gpu::new();
    let [free, waiting] = [(); 2].map(|()| Gpu { stream: get(|out| cuStreamCreate(out, 1)).unwrap() });
    let ((address, words), event) = (first.words(), get(|out| cuEventCreate(out, 2)).unwrap());
    let increment = first.kernel("", INCREMENT);
    first.launch(first.kernel("", AWAIT_FLAG), 1, address).unwrap();
    cuEventRecord(event, first.stream).unwrap();
    cuStreamWaitEvent(waiting.stream, event, 0).unwrap();
    waiting.launch(increment, 1, address + 4).unwrap();
    free.launch(increment, 1, address + 8).unwrap();
    cuStreamSynchronize(free.stream).unwrap();
    assert_eq!([words[1].load(SeqCst), words[2].load(SeqCst)], [0, 1]);
    assert_eq!(code(cuEventQuery(event)), Code::NOT_READY);
    words[0].store(1, SeqCst);
    cuStreamSynchronize(waiting.stream).unwrap();
    assert_eq!(words[1].load(SeqCst), 1);
}

#[test]
fn misuse_is_an_error() {
    let gpu = Gpu::new();
    let (memory, event) = (get(|out| cuMemAlloc_v2(out, 64)).unwrap(), get(|out| cuEventCreate(out, 0)).unwrap());
    let without_context = std::thread::spawn(|| code(get(|out| cuMemAlloc_v2(out, 64))));
    assert_eq!(without_context.join().unwrap(), Code::INVALID_CONTEXT);
    assert_eq!(code(get(|out| cuMemAlloc_v2(out, 64 << 20))), Code::OUT_OF_MEMORY);
    assert_eq!(code(cuMemsetD8Async(memory, 0, 65, gpu.stream)), Code::INVALID_VALUE);
    assert_eq!(code(cuMemsetD32Async(memory + 2, 0, 1, gpu.stream)), Code::INVALID_VALUE);
    assert_eq!(code(cuStreamQuery(event)), Code::INVALID_HANDLE);
    assert_eq!(code(gpu.launch(gpu.kernel("", ""), 1025, 0)), Code::INVALID_VALUE);
    assert_eq!([code(cuEventDestroy_v2(event)), code(cuEventQuery(event))], [Code::SUCCESS, Code::INVALID_HANDLE]);
    assert_eq!([code(cuMemFree_v2(memory)), code(cuMemFree_v2(memory))], [Code::SUCCESS, Code::INVALID_VALUE]);
}

#[test]
fn freeing_waits_and_a_later_use_is_a_sticky_fault() {
    let gpu = Gpu::new();
    let (memory, increment) = (get(|out| cuMemAlloc_v2(out, 4)).unwrap(), gpu.kernel("", INCREMENT));
    (0..500).for_each(|_| gpu.launch(increment, 1024, memory).unwrap());
    cuMemFree_v2(memory).unwrap();
    assert_eq!(code(cuStreamQuery(gpu.stream)), Code::SUCCESS);
    gpu.launch(increment, 1, memory).unwrap();
    assert_eq!(code(cuStreamSynchronize(gpu.stream)), Code::ILLEGAL_ADDRESS);
    assert_eq!(code(get(|out| cuMemAlloc_v2(out, 4))), Code::ILLEGAL_ADDRESS);
}

#[test]
fn ordinary_memory_is_done_with_when_a_copy_returns() {
    let gpu = Gpu::new();
    for size in [8, 1 << 20] {
        let (memory, mut host) = (get(|out| cuMemAlloc_v2(out, size)).unwrap(), vec![7_u8; size as usize]);
        // SAFETY: both sides have `size` bytes.
        unsafe {
            cuMemcpyAsync(memory, host.as_ptr() as u64, size, gpu.stream).unwrap();
            host.fill(0);
            cuMemcpyAsync(host.as_mut_ptr() as u64, memory, size, gpu.stream).unwrap();
        }
        assert!(host.iter().all(|byte| *byte == 7));
    }
}

#[test]
fn a_graph_update_affects_only_later_launches() {
    let gpu = Gpu::new();
    let ((address, words), graph) = (gpu.words(), get(|out| cuGraphCreate(out, 0)).unwrap());
    let (function, targets) = (gpu.kernel("", INCREMENT), [address + 4, address + 8]);
    let pointers = targets.each_ref().map(|target| std::ptr::from_ref(target).cast());
    let [before, after] = pointers.each_ref().map(|arguments| KernelNode {
        function,
        blocks: [1; 3],
        threads: [1; 3],
        dynamic_shared: 0,
        arguments,
        extra: null(),
    });
    // SAFETY: each node has its one argument.
    let node = get(|out| unsafe { cuGraphAddKernelNode(out, graph, null(), 0, Some(&before)) }).unwrap();
    let executable = get(|out| cuGraphInstantiateWithFlags(out, graph, 0)).unwrap();
    gpu.launch(gpu.kernel("", AWAIT_FLAG), 1, address).unwrap();
    cuGraphLaunch(executable, gpu.stream).unwrap();
    // SAFETY: as above.
    unsafe { cuGraphExecKernelNodeSetParams(executable, node, Some(&after)) }.unwrap();
    cuGraphLaunch(executable, gpu.stream).unwrap();
    words[0].store(1, SeqCst);
    cuStreamSynchronize(gpu.stream).unwrap();
    assert_eq!([words[1].load(SeqCst), words[2].load(SeqCst)], [1, 1]);
}

#[test]
fn linked_code_reloads_from_a_copy() {
    let gpu = Gpu::new();
    let caller = format!(
        "{HEADER}.extern .func set(.reg .b64 at);
        .visible .entry k(.param .u64 out) {{ .reg .b64 %d; ld.param.u64 %d, [out]; call set, (%d); }}"
    );
    let callee = format!("{HEADER}.visible .func set(.reg .b64 at) {{ st.u32 [at], 42; ret; }}");
    assert_eq!(code(gpu.load(&caller)), Code::INVALID_PTX);
    // SAFETY: sizes go with their pointers, and the cubin is copied before its link is destroyed.
    let module = unsafe {
        let link = get(|out| cuLinkCreate_v2(0, null(), null_mut(), out)).unwrap();
        for unit in [caller, callee] {
            cuLinkAddData_v2(link, 1, unit.as_ptr(), unit.len(), c"".into(), 0, null(), null_mut()).unwrap();
        }
        let cubin = get(|out| cuLinkComplete(link, out, None)).unwrap();
        let copy = urox_fake_gpu::image::at(cubin).unwrap().to_vec();
        cuLinkDestroy(link).unwrap();
        let device = urox_image::Target::cuda(8, 6, None).into();
        let kernels = urox_image::choose(&copy, &device).unwrap().kernels(&device).unwrap();
        assert!(kernels.iter().map(|kernel| &kernel.name).eq(["k"]));
        get(|out| cuModuleLoadData(out, copy.as_ptr())).unwrap()
    };
    let (address, words) = gpu.words();
    gpu.launch(get(|out| cuModuleGetFunction(out, module, c"k".into())).unwrap(), 1, address).unwrap();
    cuModuleUnload(module).unwrap();
    assert_eq!(words[0].load(SeqCst), 42);
}
