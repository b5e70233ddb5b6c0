//! Small images in each format.

pub fn put(bytes: &mut [u8], at: usize, width: usize, value: usize) {
    bytes[at..at + width].copy_from_slice(&value.to_le_bytes()[..width]);
}

/// An ELF file with one note section, and its section table last.
fn elf(kind: usize, machine: usize, abi: u8, flags: usize, note: (&str, usize, &[u8])) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01".to_vec();
    file.resize(64 + 12, 0);
    file[8] = abi;
    let (owner, note_type, content) = note;
    for (at, value) in [(64, owner.len() + 1), (68, content.len()), (72, note_type)] {
        put(&mut file, at, 4, value);
    }
    for part in [format!("{owner}\0").as_bytes(), content] {
        file.extend(part);
        file.resize(file.len().next_multiple_of(4), 0);
    }
    let note_size = file.len() - 64;
    let table = file.len().next_multiple_of(8);
    file.resize(table + 128, 0);
    let header = [(16, 2, kind), (18, 2, machine), (40, 8, table), (48, 4, flags), (58, 2, 64), (60, 2, 2)];
    let section = [(table + 68, 4, 7), (table + 88, 8, 64), (table + 96, 8, note_size)];
    for (at, width, value) in header.into_iter().chain(section) {
        put(&mut file, at, width, value);
    }
    file
}

fn split(arch: &str) -> (usize, &str) {
    let digits = arch.trim_end_matches(['a', 'f']);
    (digits.parse().unwrap(), &arch[digits.len()..])
}

/// `arch` is "86" or "90a".
pub fn cubin(arch: &str) -> Vec<u8> {
    let (sm, suffix) = split(arch);
    let exact = usize::from(suffix == "a");
    let (abi, flags) = if sm < 100 { (7, sm | exact << 11) } else { (8, sm << 8 | exact << 3) };
    elf(2, 190, abi, flags, ("NVIDIA", 1, b""))
}

/// The instruction stands on line 6.
pub fn ptx_with(arch: &str, instruction: &str) -> Vec<u8> {
    format!("// .target sm_35 {{\n.version 8.7\n.target sm_{arch}, debug\n.address_size 64\n.visible .entry k() {{\n\t{instruction}\n}}\n").into()
}

pub fn ptx(arch: &str) -> Vec<u8> {
    ptx_with(arch, "ret;")
}

#[derive(Clone, Copy)]
pub enum Packed {
    No,
    Lz4,
    Zstd,
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::bulk::compress(bytes, 1).unwrap()
}

/// `entries` is like "cubin80 ptx80".
pub fn fatbin(entries: &str, packed: Packed) -> Vec<u8> {
    let mut file = b"\x50\xed\x55\xba\x01\0\x10\0\0\0\0\0\0\0\0\0".to_vec();
    for entry in entries.split_whitespace() {
        let (kind, arch, plain) = match entry.strip_prefix("ptx") {
            Some(arch) => (1, arch, [ptx(arch), vec![0]].concat()),
            None => (2, &entry[5..], cubin(&entry[5..])),
        };
        let (mut payload, packing) = match packed {
            Packed::No => (plain.clone(), 0),
            Packed::Lz4 => (lz4_flex::block::compress(&plain), 0x2000),
            Packed::Zstd => (zstd(&plain), 0x8000),
        };
        let (sm, suffix) = split(arch);
        let flags = packing | usize::from(suffix == "a") << 20 | usize::from(suffix == "f") << 21;
        let stored = payload.len();
        payload.resize(stored.next_multiple_of(8), 0);
        let mut header = [0; 64];
        let sizes = [(4, 4, 64), (8, 8, payload.len()), (16, 4, stored), (56, 8, plain.len())];
        for (at, width, value) in
            [(0, 2, kind), (24, 2, 7), (26, 2, 8), (28, 4, sm), (40, 8, flags)].into_iter().chain(sizes)
        {
            put(&mut header, at, width, value);
        }
        file.extend(header.iter().chain(&payload));
    }
    let size = file.len() - 16;
    put(&mut file, 8, 8, size);
    file
}

pub const GFX90A: usize = 0x3f;
pub const GFX1031: usize = 0x37;
pub const GFX1034: usize = 0x3e;
pub const GFX10_3_GENERIC: usize = 0x53;
pub const XNACK_OFF: usize = 0x200;
pub const XNACK_ON: usize = 0x300;
pub const SRAMECC_ON: usize = 0xc00;

/// Its metadata calls it gfx1399, and lists a kernel `k` with one explicit and one hidden argument.
pub fn code_object(flags: usize) -> Vec<u8> {
    let metadata =
        b"\x82\xadamdhsa.target\xbaamdgcn-amd-amdhsa--gfx1399\xaeamdhsa.kernels\x91\x82\xa5.name\xa1k\xa5.args\x92\
        \x83\xa7.offset\x00\xa5.size\x0c\xab.value_kind\xa8by_value\
        \x83\xa7.offset\x10\xa5.size\x04\xab.value_kind\xb4hidden_block_count_x";
    elf(3, 224, 4, flags, ("AMDGPU", 32, metadata))
}

pub fn bundle(code_objects: &[Vec<u8>]) -> Vec<u8> {
    let mut file = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &code_objects.len().to_le_bytes()].concat();
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx";
    let mut offset = file.len() + code_objects.len() * (24 + id.len());
    for object in code_objects {
        file.extend([offset, object.len(), id.len()].map(usize::to_le_bytes).as_flattened().iter().chain(id));
        offset += object.len();
    }
    [file, code_objects.concat()].concat()
}

/// Method 0 is zlib and 1 is zstd.
pub fn compressed_bundle(bundle: &[u8], version: u8, method: u8) -> Vec<u8> {
    let packed = if method == 0 { miniz_oxide::deflate::compress_to_vec_zlib(bundle, 1) } else { zstd(bundle) };
    let (width, header) = [(4, 20), (4, 24), (8, 32)][usize::from(version) - 1];
    let mut file = [b"CCOB", &[version, 0, method, 0][..], &vec![0; header - 8], &packed].concat();
    put(&mut file, 8, width, header + packed.len());
    put(&mut file, header - 8 - width, width, bundle.len());
    file
}

pub const FLOAT64: u32 = 10;

/// A module with one kernel, `add`.
pub fn spirv(minor: u32, capability: u32) -> Vec<u8> {
    let instructions: [(u32, &[u32]); 5] = [
        (17, &[capability]),
        (14, &[2, 2]),
        (15, &[6, 1, u32::from_le_bytes(*b"add\0")]),
        (54, &[2, 1, 0, 3]),
        (56, &[]),
    ];
    module(minor, &instructions)
}

pub fn module(minor: u32, instructions: &[(u32, &[u32])]) -> Vec<u8> {
    let mut words = vec![0x0723_0203, 1 << 16 | minor << 8, 0, 4, 0];
    for &(opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

pub const PVC: u32 = 0x030f_0007;
pub const BMG: u32 = 0x0500_4004;

pub fn zebin(ip: u32) -> Vec<u8> {
    elf(1, 205, 1, 0, ("IntelGT", 6, &ip.to_le_bytes()))
}

pub fn archive(members: &[Vec<u8>]) -> Vec<u8> {
    let member = |bytes: &Vec<u8>| [format!("{:48}{:<10}`\n", "64.gpu/", bytes.len()).as_bytes(), bytes].concat();
    b"!<arch>\n".iter().copied().chain(members.iter().flat_map(member)).collect()
}
