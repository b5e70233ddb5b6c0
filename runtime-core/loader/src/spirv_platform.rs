//! Whether an adapter has a SPIR-V platform. Its file says so, since that decides whether it is loaded at all.

use std::fs::File;
use std::path::Path;

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use object::{NativeEndian, ReadCache};
use urox_abi::ur_backend_t;

/// `urox_spirv_platform::declare!` fills it with the two numbers of a [`SpirvPlatform`].
const SECTION: &[u8] = b".urox.spirv";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpirvPlatform {
    /// That of the adapter. The platform itself reports OpenCL.
    pub backend: ur_backend_t,
    pub vendor_id: u32,
}

impl SpirvPlatform {
    pub fn declared_in(adapter: &Path) -> Option<Self> {
        // Opening a pipe would wait for a writer.
        let file = ReadCache::new(adapter.is_file().then(|| File::open(adapter).ok())??);
        let sections = FileHeader64::<NativeEndian>::parse(&file).ok()?.sections(NativeEndian, &file).ok()?;
        let (_, section) = sections.section_by_name(NativeEndian, SECTION)?;
        let &[backend, vendor_id] = section.data(NativeEndian, &file).ok()?.as_chunks().0 else { return None };
        Some(Self { backend: ur_backend_t(u32::from_ne_bytes(backend)), vendor_id: u32::from_ne_bytes(vendor_id) })
    }
}
