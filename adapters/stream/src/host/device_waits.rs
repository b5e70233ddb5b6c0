//! Telling whether anything in the process could wait for the whole device.
//!
//! Such a call cannot wait for a command that the driver has not been given yet, so that process gets no deferral. A
//! file is cleared only if its own contents show that it cannot reach such a call, or if it is a known runtime. So a
//! file that is misjudged costs speed and never a result.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use object::{File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use parking_lot::Mutex;
use urox_core::loaded;

#[rustfmt::skip]
const DEVICE_WAITS: &[&str] = &[
    "cudaDeviceSynchronize", "cudaThreadSynchronize", "cuCtxSynchronize", "cuCtxSynchronize_v2", "cuCtxRecordEvent",
    "hipDeviceSynchronize", "hipCtxSynchronize",
    // A free waits for the device too, and programs lean on that.
    "cudaFree", "cudaFreeHost", "cuMemFree_v2", "cuMemFreeHost", "hipFree", "hipHostFree",
];

/// The calls that find a function by its name, and the drivers' own.
const LOOK_UPS: &[&str] = &["dlsym", "dlvsym"];
const DRIVER_LOOK_UPS: &[&str] = &["cuGetProcAddress", "cudaGetDriverEntryPoint", "hipGetProcAddress"];

/// How the names start of libraries that wait only for their own work, and look up only what they call themselves.
#[rustfmt::skip]
const KNOWN_RUNTIMES: &[&str] = &[
    "libcuda.", "libcudart.", "libnvidia-", "libcublas.", "libcublasLt.", "libcudnn", "libcufft.", "libcufftw.",
    "libcufile.", "libcupti.", "libcurand.", "libcusolver.", "libcusolverMg.", "libcusparse.", "libcusparseLt.",
    "libcutensor.", "libnccl.", "libnvblas.", "libnvJitLink.", "libnvrtc.", "libnvrtc-builtins.", "libnvvm.",
    "libamdhip64.", "libhipblas.", "libhipblaslt.", "libhipfft.", "libhiprand.", "libhipsolver.", "libhipsparse.",
    "librocblas.", "librocfft.", "librocrand.", "librocsolver.", "librocsparse.", "librccl.", "libMIOpen.",
    "libhsa-runtime", "libhsakmt.", "libamd_comgr.", "librocprofiler-register.",
    "libmpi.", "libmpich.", "libmpi_gtl_", "libopen-pal.", "mca_", "libpmix.", "libfabric.", "libucc_", "libucm",
    "libucs.", "libuct", "libhwloc.",
    "libsycl.", "libsycl-", "libur_", "liburox", "libumf.", "libxptifw.", "libtbb", "libtcm.", "libiomp5.", "libomp.",
    "libgomp.", "libmkl_", "libdnnl.", "libonedal", "libOpenCL.", "libintelocl.", "libcommon_clang.", "libpocl",
    "libLLVM", "libze_", "libigdrcl.", "libigc.", "libigdfcl.", "linux-vdso.",
];

struct Survey {
    loads: u64,
    seen: BTreeSet<PathBuf>,
    found: bool,
}

/// `loads` is a fresh [`loaded::loads`]. The files are looked at only if that has risen, and each only once.
pub fn are_possible(loads: u64) -> bool {
    static SURVEY: Mutex<Survey> = Mutex::new(Survey { loads: 0, seen: BTreeSet::new(), found: false });
    let survey = &mut *SURVEY.lock();
    if !survey.found && loads > survey.loads {
        let culprit = loaded::files().into_iter().find(|file| survey.seen.insert(file.clone()) && may_wait(file));
        if let Some(file) = &culprit {
            tracing::debug!("no command will be deferred, since {} may wait for the whole device", file.display());
        }
        (survey.loads, survey.found) = (loads, culprit.is_some());
    }
    survey.found
}

fn may_wait(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    if KNOWN_RUNTIMES.iter().any(|start| name.as_bytes().starts_with(start.as_bytes())) {
        return false;
    }
    // Nothing is known of a file that has been deleted since it was loaded.
    loaded::map(path).and_then(|binary| Some(reaches_a_wait(&File::parse(&*binary).ok()?))).unwrap_or(true)
}

fn reaches_a_wait(file: &File) -> bool {
    let imports = || file.dynamic_symbols().filter(ObjectSymbol::is_undefined).filter_map(|symbol| symbol.name().ok());
    let asks_the_driver = |name: &str| DRIVER_LOOK_UPS.iter().any(|start| name.starts_with(start));
    imports().any(|name| DEVICE_WAITS.contains(&name) || asks_the_driver(name))
        || imports().any(|name| LOOK_UPS.contains(&name))
            && (spells_a_wait(file) || looks_up_only_constants(file) != Some(true))
}

/// As the static CUDA runtime does, which nvcc links by default.
fn spells_a_wait(file: &File) -> bool {
    let text = file.section_by_name(".rodata").and_then(|section| section.data().ok()).unwrap_or_default();
    let spells = |name: &&str| memmem::find(text, format!("{name}\0").as_bytes()).is_some();
    DEVICE_WAITS.iter().any(spells)
        || DRIVER_LOOK_UPS.iter().any(|start| memmem::find(text, start.as_bytes()).is_some())
}

/// Whether every use of `dlsym` is a call with a constant name. An interpreter's is not, and so a script can name anything.
fn looks_up_only_constants(file: &File) -> Option<bool> {
    let symbols = file.dynamic_symbol_table()?;
    let is_look_up =
        |index| symbols.symbol_by_index(index).and_then(|it| it.name()).is_ok_and(|it| LOOK_UPS.contains(&it));
    let slots: Vec<u64> = (file.dynamic_relocations()?)
        .filter(|(_, relocation)| matches!(relocation.target(), RelocationTarget::Symbol(index) if is_look_up(index)))
        .map(|(slot, _)| slot)
        .collect();
    let sections =
        |start: &'static str| file.sections().filter(move |it| it.name().is_ok_and(|it| it.starts_with(start)));
    let holds = |start, at: u64| sections(start).any(|it| (it.address()..it.address() + it.size()).contains(&at));
    // Elsewhere it is a pointer in the file's own data, whose uses cannot be followed.
    if !slots.iter().all(|&slot| holds(".got", slot)) {
        return Some(false);
    }
    // A stub starts at a multiple of 8, at most 7 bytes before the operand of its jump through the slot.
    let mut targets = slots.clone();
    for stubs in sections(".plt") {
        targets.extend(
            references(stubs.data().ok()?, stubs.address(), &slots).map(|at| (stubs.address() + at as u64) & !7),
        );
    }
    let text = file.section_by_name(".text")?;
    let code = text.data().ok()?;
    let mut uses = references(code, text.address(), &targets).peekable();
    let is_seen = uses.peek().is_some();
    Some(is_seen && uses.all(|at| calls_with_constant(&code[..at], |address| holds(".rodata", address))))
}

/// The offsets in `code`, which starts at `address`, of each relative operand that leads to one of `targets`.
fn references<'a>(code: &'a [u8], address: u64, targets: &'a [u64]) -> impl Iterator<Item = usize> + 'a {
    let target =
        move |at: usize, operand| (address + at as u64 + 4).wrapping_add_signed(i32::from_le_bytes(operand).into());
    code.array_windows()
        .enumerate()
        .filter(move |&(at, &operand)| targets.contains(&target(at, operand)))
        .map(|(at, _)| at)
}

/// Whether x86-64 code ends with the opcode of a call or a jump, shortly after a constant became its second argument.
fn calls_with_constant(code: &[u8], is_constant: impl Fn(u64) -> bool) -> bool {
    const MOST_BETWEEN: usize = 20;
    let ([before @ .., 0xff, 0x15 | 0x25] | [before @ .., 0xe8 | 0xe9]) = code else { return false };
    let sets_the_name = |code: &[u8]| match *code {
        // lea rsi, [rip + offset], and mov esi, address
        [.., 0x48, 0x8d, 0x35, _, _, _, _] => true,
        [.., 0xbe, a, b, c, d] => is_constant(u32::from_le_bytes([a, b, c, d]).into()),
        _ => false,
    };
    // A call, a return, or a move to rsi.
    let ends_the_search = |code: &[u8]| match *code {
        [.., 0xe8 | 0xc3] | [.., 0xff, 0x15 | 0xd0..=0xd7] => true,
        [.., 0x48 | 0x4c, 0x89, operands] => operands & 0xc7 == 0xc6,
        [.., 0x48 | 0x49, 0x8b | 0x8d, operands] => operands & 0x38 == 0x30,
        _ => false,
    };
    let mut prefixes = (0..=MOST_BETWEEN.min(before.len())).map(|between| &before[..before.len() - between]);
    prefixes.find(|code| sets_the_name(code) || ends_the_search(code)).is_some_and(sets_the_name)
}

#[cfg(test)]
mod tests {
    use super::calls_with_constant;

    #[test]
    fn a_name_is_constant_only_if_nothing_replaces_it_before_the_call() {
        const LEA: &[u8] = &[0x48, 0x8d, 0x35, 1, 2, 3, 4];
        let is_constant = |parts: &[&[u8]]| calls_with_constant(&parts.concat(), |address| address == 0x40_0000);
        // mov rdi, rax, and then a call or a jump through the table.
        assert!(is_constant(&[LEA, &[0x48, 0x89, 0xc7, 0xe8]]));
        assert!(is_constant(&[LEA, &[0xff, 0x25]]));
        assert!(is_constant(&[&[0xbe, 0, 0, 0x40, 0, 0xe8]]));
        assert!(!is_constant(&[&[0xbe, 1, 0, 0, 0, 0xe8]]));
        // mov rsi, rbx; mov rsi, [rbp - 8]; another call; and only taking the function's address.
        assert!(!is_constant(&[LEA, &[0x48, 0x89, 0xde, 0xe8]]));
        assert!(!is_constant(&[LEA, &[0x48, 0x8b, 0x75, 0xf8, 0xe8]]));
        assert!(!is_constant(&[LEA, &[0xe8, 0, 0, 0, 0, 0xe8]]));
        assert!(!is_constant(&[LEA, &[0x48, 0x8b, 0x05]]));
    }
}
