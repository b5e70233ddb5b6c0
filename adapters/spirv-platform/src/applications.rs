//! What particular applications need. Some fail on a true answer, and are given a smaller one that is also true.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use urox_core::loaded;

/// libsycl refuses a kernel that requires a size which is not listed, so all are. GROMACS gets only the last, which is
/// the hardware's: it aborts where a GPU that is not Intel's has several.
pub fn sub_group_sizes(sizes: &[u32]) -> &[u32] {
    static IS_GROMACS: LazyLock<bool> = LazyLock::new(|| {
        let program = std::env::current_exe().unwrap_or_default();
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        name == "gmx" || name.starts_with("gmx_") || loaded::file_named("libgromacs").is_some()
    });
    &sizes[if *IS_GROMACS { sizes.len() - 1 } else { 0 }..]
}

/// dpctl and dpnp have thousands of kernels, each in a module of its own, so a first run waits for them one by one. Most
/// are bound by memory, and lose little as drafts. Their products are not, and size their work by the kernel's registers.
pub fn may_start_as_draft(kernel: &str) -> bool {
    ["N5dpctl", "N4dpnp"].iter().any(|namespace| kernel.contains(namespace)) && !kernel.contains("gemm")
}

/// With work-groups of 1,024, oneDAL 2026 sorts with a kernel that asks for concurrent forward progress. libsycl grants
/// that only on Level Zero, without asking the adapter. With smaller ones, as on Intel's integrated GPUs, it has a sort
/// of its own.
pub fn max_work_group_size(size: usize) -> usize {
    static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
    static HAS_ONEDAL: AtomicBool = AtomicBool::new(false);
    // Python may import it at any time, and dpctl asks for this size in every reduction.
    let loads = loaded::loads();
    if loads != LOADS_SEEN.load(Acquire) {
        let is_loaded = |name| loaded::file_named(name).is_some();
        // The releases of 2025 are version 3.
        HAS_ONEDAL.fetch_or(is_loaded("libonedal_dpc.so") && !is_loaded("libonedal_dpc.so.3"), Relaxed);
        LOADS_SEEN.store(loads, Release);
    }
    if HAS_ONEDAL.load(Relaxed) { size.min(512) } else { size }
}
