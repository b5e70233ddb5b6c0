//! What a mangled name says about a function.

use std::ffi::CString;

use crate::array::Element;

pub struct Signature {
    /// The namespace under `oneapi::mkl`.
    pub domain: &'static str,
    /// With no scope or template arguments.
    pub name: String,
    /// Such as `oneMKL dgemm`, for traces.
    pub label: CString,
    /// All that comes before the parameters.
    pub head: String,
    pub parameters: Vec<Parameter>,
}

pub struct Parameter {
    pub text: String,
    /// The type of number that it is, holds or points to.
    pub element: Option<Element>,
    /// Whether it is a `value_or_pointer`. Other parameters are integers, enumerations or addresses.
    pub is_scalar: bool,
}

impl Signature {
    pub fn of(symbol: &str) -> Option<Self> {
        let text = cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok()?;
        let (head, list) = text.split_at(top_level(&text, '(').next()?);
        let list = &list[1..list.rfind(')')?];
        let ends = top_level(list, ',').chain((!list.is_empty()).then_some(list.len()));
        let texts = ends.scan(0, |start, end| Some(list[std::mem::replace(start, end + 1)..end].trim()));
        let parameters: Vec<_> = texts.map(Parameter::new).collect();

        let last = &head[top_level(head, ':').last()? + 1..];
        let name = last.split('<').next()?.to_owned();
        let domain = ["blas", "lapack", "dft"].into_iter().find(|it| head.contains(&format!("oneapi::mkl::{it}::")))?;
        let mut numbers = parameters.iter().filter(|it| it.text.ends_with('*')).filter_map(|it| it.element);
        let element = numbers.find(|element| ![Element::I32, Element::I64].contains(element));
        let label =
            format!("oneMKL {domain}::{name}{}", element.map_or(String::new(), |it| format!("<{}>", it.name())));
        Some(Self { domain, name, label: CString::new(label).ok()?, head: head.to_owned(), parameters })
    }

    pub fn is_row_major(&self) -> bool {
        self.head.contains("row_major")
    }

    pub fn is_batch(&self) -> bool {
        self.name.ends_with("_batch")
    }
}

impl Parameter {
    fn new(text: &str) -> Self {
        let held = text.strip_prefix("oneapi::mkl::value_or_pointer<").and_then(|rest| rest.strip_suffix('>'));
        let bare = held.unwrap_or(text).trim_end_matches(['*', ' ']).trim_end_matches(" const");
        Self { text: text.to_owned(), element: Element::named(bare), is_scalar: held.is_some() }
    }
}

/// The places of a character outside all template arguments.
fn top_level(text: &str, wanted: char) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    text.char_indices().filter_map(move |(index, character)| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        (depth == 0 && character == wanted).then_some(index)
    })
}
