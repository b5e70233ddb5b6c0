//! A shared library laid out as DPC++ and lld make it: every pointer is zero, with its value in a relocation.

pub struct Image<'a> {
    pub triple: &'a str,
    pub bytes: &'a [u8],
    pub kernel: &'a str,
    /// The value of the image's one SYCL property.
    pub property: &'a [u8],
}

#[derive(Clone, Copy)]
enum Field {
    Number(usize),
    Pointer(usize),
}

use Field::{Number, Pointer};

#[derive(Default)]
struct File {
    bytes: Vec<u8>,
    relocations: Vec<usize>,
}

impl File {
    fn add(&mut self, bytes: &[u8]) -> usize {
        let at = self.bytes.len();
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize((self.bytes.len() + 1).next_multiple_of(8), 0);
        at
    }

    fn record(&mut self, fields: impl IntoIterator<Item = Field>) -> usize {
        let start = self.bytes.len();
        for field in fields {
            let stored = match field {
                Number(value) => value,
                Pointer(to) => {
                    self.relocations.extend([self.bytes.len(), 8, to]);
                    0
                }
            };
            self.bytes.extend(stored.to_le_bytes());
        }
        start
    }
}

/// `version` is the descriptors': 2 for DPC++ 2025, or 3 for 2026 with its larger entries and no manifest.
pub fn library(images: &[Image], version: usize) -> Vec<u8> {
    let range = |at, size| [Pointer(at), Pointer(at + size)];
    let mut file = File { bytes: vec![0; 64 + 2 * 56], ..File::default() };
    let codes: Vec<_> = images.iter().map(|image| file.add(image.bytes)).collect();
    let texts: Vec<_> = (images.iter())
        .map(|image| [image.triple.as_bytes(), image.kernel.as_bytes(), image.property].map(|text| file.add(text)))
        .collect();
    let set_name = Pointer(file.add(b"SYCL/kernel param opt"));

    let index =
        file.record(images.iter().zip(&codes).flat_map(|(image, &at)| [Pointer(at), Number(image.bytes.len())]));
    let data = file.bytes.len();
    let mut descriptors = Vec::new();
    for ((image, code), [triple, kernel, value]) in images.iter().zip(codes).zip(texts) {
        let (words, name_at, manifest) = if version < 3 { (4, 1, 2) } else { (7, 3, 0) };
        let entry = file.record((0..words).map(|at| if at == name_at { Pointer(kernel) } else { Number(0) }));
        let property = file.record([Pointer(kernel), Pointer(value), Number(2), Number(image.property.len())]);
        let set = file.record([set_name].into_iter().chain(range(property, 32)));
        descriptors
            .extend([Number(version | 4 << 16), Pointer(triple)].into_iter().chain(vec![Number(0); 2 + manifest]));
        descriptors.extend([range(code, image.bytes.len()), range(entry, words * 8), range(set, 24)].concat());
    }

    file.record(descriptors);

    let relocations = std::mem::take(&mut file.relocations);
    let table = file.record(relocations.iter().copied().map(Number));
    let dynamic = file.record([7, table, 8, relocations.len() * 8, 0, 0].map(Number));
    let names = file.add(b"\0.tgtimg\0");
    let section =
        |name: usize, kind: usize, flags, at, size| [name | kind << 32, flags, at, at, size, 0, 8, 0].map(Number);
    let sections = [
        section(0, 0, 0, 0, 0),
        section(0, 3, 0, names, 9),
        section(1, 1, 3, index, data - index),
        section(0, 1, 3, data, table - data),
    ];
    let sections = file.record(sections.concat());

    let segment = |kind, at, size| [kind, at, at, at, size, size, 8];
    let header = [0x0001_0102_464c_457f, 0, 0x1_003e_0003, 0, 64, sections, 0x0038_0040 << 32, 0x0001_0004_0040_0002];
    let start = [&header[..], &segment(1, 0, file.bytes.len()), &segment(2, dynamic, 48)].concat();
    file.bytes.splice(..start.len() * 8, start.into_iter().flat_map(usize::to_le_bytes));
    file.bytes
}
