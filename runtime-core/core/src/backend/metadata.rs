//! What DPC++ says about an image's kernels and globals, in properties named `<symbol>@<tag>`.

use std::collections::HashMap;
use std::ffi::CString;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelAttributes {
    pub required_local: Option<[usize; 3]>,
    pub max_local: Option<[usize; 3]>,
    pub max_items: Option<usize>,
    pub required_sub_group: Option<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    kernels: HashMap<String, KernelAttributes>,
    globals: HashMap<String, CString>,
}

pub(crate) enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

impl Metadata {
    pub fn kernel(&self, name: &str) -> KernelAttributes {
        self.kernels.get(name).copied().unwrap_or_default()
    }

    /// The symbol in the image for the device global that libsycl calls `name`.
    pub fn global_symbol(&self, name: &str) -> Option<&CString> {
        self.globals.get(name)
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.kernels.extend(other.kernels.clone());
        self.globals.extend(other.globals.clone());
    }

    /// Returns `None` for a known property whose value is malformed. Unknown properties are passed over.
    pub(crate) fn add(&mut self, name: &str, value: Value) -> Option<()> {
        let Some((symbol, tag)) = name.rsplit_once('@') else { return Some(()) };
        match tag {
            "reqd_work_group_size" => self.entry(symbol).required_local = Some(value.sizes()?),
            "max_work_group_size" => self.entry(symbol).max_local = Some(value.sizes()?),
            "max_linear_work_group_size" => self.entry(symbol).max_items = Some(value.number()? as usize),
            "reqd_sub_group_size" => self.entry(symbol).required_sub_group = Some(value.number()? as u32),
            "global_id_mapping" => {
                let name = value.payload()?.split(|&byte| byte == 0).next()?;
                self.globals.insert(symbol.to_owned(), CString::new(name).ok()?);
            }
            _ => {}
        }
        Some(())
    }

    fn entry(&mut self, kernel: &str) -> &mut KernelAttributes {
        self.kernels.entry(kernel.to_owned()).or_default()
    }
}

impl Value<'_> {
    /// A byte array starts with its own length, in eight bytes.
    fn payload(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => bytes.get(8..),
            Self::Number(_) => None,
        }
    }

    fn number(&self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Bytes(_) => self.payload()?.first_chunk().copied().map(u64::from_le_bytes),
        }
    }

    fn sizes(&self) -> Option<[usize; 3]> {
        let (words @ ([_] | [_, _] | [_, _, _]), []) = self.payload()?.as_chunks() else { return None };
        let sizes = std::array::from_fn(|axis| words.get(axis).map_or(1, |&word| u32::from_le_bytes(word) as usize));
        (!sizes.contains(&0)).then_some(sizes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn array(payload: &[u8]) -> Vec<u8> {
        [&(payload.len() as u64 * 8).to_le_bytes(), payload].concat()
    }

    #[test]
    fn reads_what_the_compiler_writes() {
        let mut metadata = Metadata::default();
        metadata.add("k@reqd_work_group_size", Value::Bytes(&array(&[8, 0, 0, 0, 4, 0, 0, 0]))).unwrap();
        metadata.add("k@max_linear_work_group_size", Value::Bytes(&array(&64u64.to_le_bytes()))).unwrap();
        metadata.add("_Z2dg@global_id_mapping", Value::Bytes(&array(b"dg"))).unwrap();
        metadata.add("Requires finalization", Value::Number(1)).unwrap();
        assert_eq!(metadata.kernel("k").required_local, Some([8, 4, 1]));
        assert_eq!(metadata.kernel("k").max_items, Some(64));
        assert_eq!(metadata.global_symbol("_Z2dg").unwrap().as_c_str(), c"dg");
    }

    #[test]
    fn refuses_malformed_sizes() {
        for bytes in [vec![], array(&[]), array(&[1; 5]), array(&[1; 16]), array(&[0; 4])] {
            assert!(Metadata::default().add("k@reqd_work_group_size", Value::Bytes(&bytes)).is_none());
        }
    }
}
