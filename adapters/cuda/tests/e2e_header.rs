//! Checks what the adapter does not take from cudarc against NVIDIA's `cuda.h`: its calls, and the structures and numbers
//! that it shares with HIP.

use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::Command;

use cudarc::driver::sys::{
    CUDA_BATCH_MEM_OP_NODE_PARAMS, CUDA_MEMCPY2D, CUDA_MEMSET_NODE_PARAMS, CUgraphEdgeData, CUlaunchConfig,
};
use urox_stream::driver::memory::{self, Grant, IpcBytes, Location, PhysicalProperties};
use urox_stream::driver::pool::{self, PoolCalls, PoolProperties};
use urox_stream::driver::{Calls, KernelCall, arrays};

type Memcpy3d = arrays::Memcpy3d<usize>;

/// The adapter is a `cdylib`, so its own table of calls is read from the source.
const DRIVER: &str = include_str!("../src/driver.rs");

/// `fits(f, {8, 4}, {4, 0})` says that `f` takes 8 bytes that point to 4, and then 4 bytes. Zero matches any target.
const PRELUDE: &str = "
#include <cstddef>
#include <initializer_list>
#include <type_traits>
#include <cuda.h>
using Sizes = std::initializer_list<size_t>;
template <class T, class = void> constexpr size_t target = 0;
template <class T>
constexpr size_t target<T *, std::enable_if_t<!std::is_void_v<T>, decltype(void(sizeof(T)))>> = sizeof(T);
template <class... P> constexpr bool fits(CUresult (*)(P...), Sizes sizes, Sizes targets) {
  auto size = sizes.begin(), wanted = targets.begin();
  bool all = sizes.size() == sizeof...(P);
  ((all = all && *size == sizeof(P) && (*wanted == 0 || *wanted == target<P>), ++size, ++wanted), ...);
  return all;
}
";

fn header_folder() -> PathBuf {
    Path::new(&std::env::var_os("UROX_TOOLCHAIN").expect("UROX_TOOLCHAIN is unset; use `cargo xtask test`"))
        .join("include")
}

#[track_caller]
fn header_agrees(topic: &str, claims: impl IntoIterator<Item = String>) {
    let assertions: String = claims.into_iter().map(|claim| format!("static_assert({claim}, {claim:?});\n")).collect();
    let source = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("cuda-{topic}.cpp"));
    std::fs::write(&source, format!("{PRELUDE}{assertions}")).unwrap();
    let mut compiler = Command::new("c++");
    let output =
        compiler.args(["-std=c++17", "-fsyntax-only", "-I"]).arg(header_folder()).arg(source).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).unwrap_or_else(|| panic!("no `{start}`")).0
}

fn size(rust: &str) -> usize {
    match rust {
        "c_void" | "KernelCall" => 0,
        "CUDA_MEMCPY2D" => size_of::<CUDA_MEMCPY2D>(),
        "Memcpy3d" => size_of::<Memcpy3d>(),
        "ArrayShape" => size_of::<arrays::ArrayShape>(),
        "Resource" => size_of::<arrays::Resource>(),
        "Filtering" => size_of::<arrays::Filtering>(),
        "CUDA_MEMSET_NODE_PARAMS" => size_of::<CUDA_MEMSET_NODE_PARAMS>(),
        "CUDA_BATCH_MEM_OP_NODE_PARAMS" => size_of::<CUDA_BATCH_MEM_OP_NODE_PARAMS>(),
        "CUgraphEdgeData" => size_of::<CUgraphEdgeData>(),
        "CUlaunchConfig" => size_of::<CUlaunchConfig>(),
        "PhysicalProperties" => size_of::<PhysicalProperties>(),
        "PoolProperties" => size_of::<PoolProperties>(),
        "Grant" => size_of::<Grant>(),
        "Location" => size_of::<Location>(),
        "IpcBytes" => size_of::<IpcBytes>(),
        "u8" | "c_char" => 1,
        "i32" | "u32" | "f32" | "CUfunction_attribute" | "CUpointer_attribute" | "CUjit_option" | "CUjitInputType" => 4,
        "CUlimit" => 4,
        "[u8;16]" => 16,
        "usize" | "u64" | "Handle" | "Arguments" => 8,
        pointer if pointer.starts_with('*') || pointer.starts_with("extern") => 8,
        other => panic!("this test does not know the size of {other}"),
    }
}

fn calls() -> Vec<(&'static str, Vec<&'static str>)> {
    let own = between(DRIVER, "driver_table! {", "\n}")
        .lines()
        .filter_map(|line| line.trim().strip_suffix(");")?.split_once('('));
    let own = own.map(|(name, parameters)| (name, parameters.split(", ").collect()));
    let shared = Calls::SIGNATURES.iter().chain(PoolCalls::SIGNATURES);
    let all: Vec<_> = shared.map(|(name, parameters)| (*name, parameters.to_vec())).chain(own).collect();
    assert!(all.iter().any(|(name, _)| *name == "CtxSetCurrent"), "the adapter's own table was not found");
    all
}

#[test]
fn calls_take_the_headers_parameters() {
    let claim = |(name, parameters): (&str, Vec<&str>)| {
        let parameters: Vec<_> = parameters.iter().map(|parameter| parameter.replace(' ', "")).collect();
        let target = |it: &str| it.strip_prefix("*mut").or(it.strip_prefix("*const")).map_or(0, size);
        let list = |measure: &dyn Fn(&str) -> usize| {
            parameters.iter().map(|it| format!("{},", measure(it))).collect::<String>()
        };
        format!("fits(cu{name}, {{{}}}, {{{}}})", list(&size), list(&target))
    };
    header_agrees("calls", calls().into_iter().map(claim));
}

#[test]
fn calls_are_loaded_in_the_version_that_the_header_picks() {
    let header = std::fs::read_to_string(header_folder().join("cuda.h")).unwrap();
    let second_versions = between(DRIVER, "const SECOND_VERSIONS", "];");
    // `KernelCall` is the first version of a graph node, and only the second UUID call tells MIG instances apart.
    for (name, _) in calls().iter().filter(|(name, _)| !name.contains("KernelNode") && *name != "DeviceGetUuid") {
        let renames =
            |line: &str| line.split_whitespace().take(2).eq(["#define", &format!("cu{name}")]) && line.contains("_v");
        assert_eq!(second_versions.contains(&format!("\"{name}\"")), header.lines().any(renames), "cu{name}");
    }
}

#[test]
fn a_launch_is_laid_out_as_a_kernel_node() {
    let fields = [
        ("func", offset_of!(KernelCall, function)),
        ("gridDimX", offset_of!(KernelCall, groups)),
        ("blockDimX", offset_of!(KernelCall, local)),
        ("sharedMemBytes", offset_of!(KernelCall, local_memory)),
        ("kernelParams", KernelCall::POINTER_OFFSETS[0]),
        ("extra", KernelCall::POINTER_OFFSETS[1]),
    ];
    let offsets = fields.map(|(field, offset)| format!("offsetof(CUDA_KERNEL_NODE_PARAMS_v1, {field}) == {offset}"));
    let whole = format!("sizeof(CUDA_KERNEL_NODE_PARAMS_v1) == {}", size_of::<KernelCall>());
    header_agrees("layout", offsets.into_iter().chain([whole]));
}

#[test]
fn a_copy_is_laid_out_as_a_node() {
    let copy = [
        ("srcMemoryType", offset_of!(Memcpy3d, from.memory_type)),
        ("srcDevice", offset_of!(Memcpy3d, from.address)),
        ("srcPitch", offset_of!(Memcpy3d, from.pitch)),
        ("dstXInBytes", offset_of!(Memcpy3d, to)),
        ("srcHost", offset_of!(Memcpy3d, from.host)),
        ("srcArray", offset_of!(Memcpy3d, from.array)),
        ("srcHeight", offset_of!(Memcpy3d, from.rows)),
        ("WidthInBytes", offset_of!(Memcpy3d, size)),
    ];
    header_agrees("nodes", copy.map(|(field, offset)| format!("offsetof(CUDA_MEMCPY3D, {field}) == {offset}")));
}

#[test]
fn mappings_and_pools_are_as_in_the_header() {
    let facts = [
        ("offsetof(CUmemAllocationProp, requestedHandleTypes)", offset_of!(PhysicalProperties, handle_types)),
        ("offsetof(CUmemAllocationProp, location.id)", offset_of!(PhysicalProperties, location.device)),
        ("offsetof(CUmemAccessDesc, flags)", offset_of!(Grant, access)),
        ("CU_MEM_ALLOCATION_TYPE_PINNED", memory::ALLOCATION_PINNED as usize),
        ("CU_MEM_LOCATION_TYPE_DEVICE", memory::LOCATION_DEVICE as usize),
        ("CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR", memory::HANDLE_FILE_DESCRIPTOR as usize),
        ("CU_MEM_ALLOC_GRANULARITY_RECOMMENDED", memory::GRANULARITY_RECOMMENDED as usize),
        ("CU_MEM_ACCESS_FLAGS_PROT_READ", memory::ACCESS_READ as usize),
        ("CU_MEM_ACCESS_FLAGS_PROT_READWRITE", memory::ACCESS_READ_WRITE as usize),
        ("CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS", memory::IPC_ENABLE_PEER_ACCESS as usize),
        ("offsetof(CUmemPoolProps, location.id)", offset_of!(PoolProperties, location.device)),
        ("CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES", pool::ALLOW_INTERNAL_DEPENDENCIES as usize),
        ("CU_MEMPOOL_ATTR_RELEASE_THRESHOLD", pool::RELEASE_THRESHOLD as usize),
        ("CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT", pool::RESERVED_NOW as usize),
        ("CU_MEMPOOL_ATTR_USED_MEM_CURRENT", pool::USED_NOW as usize),
    ];
    header_agrees("mappings", facts.map(|(theirs, ours)| format!("{theirs} == {ours}")));
}

#[test]
fn arrays_and_their_views_are_as_in_the_header() {
    let layouts =
        arrays::LAYOUTS.iter().map(|(record, field, offset)| format!("offsetof(CUDA_{record}, {field}) == {offset}"));
    header_agrees("arrays", arrays::NUMBERS.iter().map(|(value, name, _)| format!("{name} == {value}")).chain(layouts));
}
