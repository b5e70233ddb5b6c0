//! The selector's grammar: `[!]backend:device[,device...]`, joined by `;`.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use urox_abi::ur_backend_t;

use super::{BACKENDS, DEVICE_TYPES, Pattern, Selector, VARIABLE};
use urox_settings::bare;

const LONGEST_VALUE: usize = 4096;
const DEEPEST_PATH: usize = 3;

/// A malformed selector. It prints as the value, with the faulty term underlined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectorError {
    value: String,
    term: Range<usize>,
    problem: String,
}

impl fmt::Display for SelectorError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{VARIABLE} is malformed: {}", self.problem)?;
        if self.term.is_empty() {
            return Ok(());
        }
        let shown: String = self.value.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        let indent = " ".repeat(self.value[..self.term.start].chars().count());
        let underline = "^".repeat(self.value[self.term.clone()].chars().count());
        write!(f, "\n    {}\n    {indent}{underline}", shown.trim_end())
    }
}

impl std::error::Error for SelectorError {}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(value: &str) -> Result<Self, SelectorError> {
        if value.len() > LONGEST_VALUE {
            let problem = format!("it is {} bytes long, and the limit is {LONGEST_VALUE}", value.len());
            return Err(SelectorError { value: String::new(), term: 0..0, problem });
        }
        let mut selector = Self { accepted: Vec::new(), discarded: Vec::new() };
        for term in pieces(value, ';') {
            selector.add_term(term).map_err(|problem| {
                let start = term.as_ptr().addr() - value.as_ptr().addr();
                SelectorError { value: value.to_owned(), term: start..start + term.len(), problem }
            })?;
        }
        if selector.accepted.is_empty() {
            selector.accepted.push(Pattern::every_root_device());
        }
        // `urox run` passes on these forms, which are parsed again.
        let forms = [selector.with_every_opencl_device(), selector.with_opencl_gpus()];
        let length = forms.iter().map(|form| form.to_string().len()).max().unwrap_or(0);
        if length > LONGEST_VALUE {
            let problem =
                format!("with a term for each device it is {length} bytes long, and the limit is {LONGEST_VALUE}");
            return Err(SelectorError { value: String::new(), term: 0..0, problem });
        }
        Ok(selector)
    }
}

impl Selector {
    fn add_term(&mut self, term: &str) -> Result<(), String> {
        let term = term.to_ascii_lowercase();
        match term.strip_prefix('!') {
            Some(term) => self.discarded.extend(patterns(bare(term))?),
            None if self.discarded.is_empty() => self.accepted.extend(patterns(&term)?),
            None => return Err("terms that start with `!` must come last; move this one before them".to_owned()),
        }
        Ok(())
    }
}

fn pieces(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).map(bare).filter(|piece| !piece.is_empty())
}

fn patterns(term: &str) -> Result<Vec<Pattern>, String> {
    let Some((name, devices)) = term.split_once(':') else {
        return Err(match (backend(term), device(None, term)) {
            (Ok(_), _) => format!("`{term}` names no device; write `{term}:*` for all of them"),
            (_, Ok(_)) => format!("`{term}` names no backend; write `*:{term}` for any backend"),
            _ => "a term has the form backend:devices, as in `cuda:0` or `*:gpu`".to_owned(),
        });
    };
    let backend = backend(bare(name))?;
    if devices.contains(':') {
        return Err("a term has one `:`; put `;` between terms and `,` between devices".to_owned());
    }
    let patterns = pieces(devices, ',').map(|text| device(backend, text)).collect::<Result<Vec<_>, _>>()?;
    if patterns.is_empty() {
        return Err(format!("no device follows the `:`; write `{}:*` for all of them", bare(name)));
    }
    Ok(patterns)
}

fn backend(name: &str) -> Result<Option<ur_backend_t>, String> {
    match BACKENDS.iter().find(|(_, known)| *known == name) {
        Some((backend, _)) => Ok(Some(*backend)),
        None if name == "*" => Ok(None),
        None => Err(format!("`{name}` is not a backend; use {} or *", BACKENDS.map(|(_, name)| name).join(", "))),
    }
}

fn device(backend: Option<ur_backend_t>, text: &str) -> Result<Pattern, String> {
    let steps: Vec<_> = text.split('.').map(bare).collect();
    if let Some((device_type, name)) = DEVICE_TYPES.iter().find(|(_, name)| *name == steps[0]) {
        if steps.len() > 1 {
            return Err(format!("`{name}` has no sub-devices; name the parent by number or `*`, as in `0.*`"));
        }
        return Ok(Pattern { backend, device_type: Some(*device_type), path: vec![None] });
    }
    if steps.len() > DEEPEST_PATH {
        return Err(format!("`{text}` goes below sub-sub-devices, the deepest level"));
    }
    let path = steps.into_iter().map(|step| index(step, text)).collect::<Result<Vec<_>, _>>()?;
    if path.iter().skip_while(|index| index.is_some()).any(Option::is_some) {
        return Err(format!("in `{text}` a number follows `*`; below a `*` only `*` is allowed"));
    }
    Ok(Pattern { backend, device_type: None, path })
}

fn index(step: &str, device: &str) -> Result<Option<u32>, String> {
    // libsycl reads an index as an `int`.
    match step.parse::<i32>().map(u32::try_from) {
        Ok(Ok(index)) => Ok(Some(index)),
        _ if step == "*" => Ok(None),
        _ => Err(format!("`{device}` is not a device; use cpu, gpu, fpga, *, an index such as 0, or 0.1 for a part")),
    }
}
