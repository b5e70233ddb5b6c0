//! `--device`: the part of `ONEAPI_DEVICE_SELECTOR`'s grammar that names whole devices.

use std::str::FromStr;

use super::protocol::DeviceSummary;

const BACKENDS: [&str; 7] = ["*", "cuda", "hip", "level_zero", "opencl", "native_cpu", "offload"];
const KINDS: [&str; 4] = ["*", "cpu", "gpu", "fpga"];

#[derive(Clone, Debug)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    discards: bool,
    backend: String,
    devices: Vec<String>,
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text: String = text.to_lowercase().chars().filter(|c| !c.is_whitespace() && !"\"'".contains(*c)).collect();
        let terms: Vec<_> =
            text.split(';').filter(|term| !term.is_empty()).map(Term::parse).collect::<Result<_, _>>()?;
        if terms.is_empty() { Err("write BACKEND:DEVICE, such as cuda:0".to_owned()) } else { Ok(Self(terms)) }
    }
}

impl Selector {
    pub fn matches(&self, device: &DeviceSummary) -> bool {
        let any = |discards| self.0.iter().any(|term| term.discards == discards && term.covers(device));
        (any(false) || self.0.iter().all(|term| term.discards)) && !any(true)
    }
}

impl Term {
    fn parse(text: &str) -> Result<Self, String> {
        let body = text.trim_start_matches('!');
        let (backend, devices) = body.split_once(':').unwrap_or((body, "*"));
        if !BACKENDS.contains(&backend) {
            return Err(format!("'{backend}' is not a backend; use one of {}", BACKENDS.join(", ")));
        }
        let device = |word: &str| match word.parse::<usize>() {
            Ok(index) => Ok(index.to_string()),
            Err(_) if KINDS.contains(&word) => Ok(word.to_owned()),
            Err(_) => Err(format!("'{word}' is not a device; use a number or one of {}", KINDS.join(", "))),
        };
        let devices = devices.split(',').map(device).collect::<Result<_, _>>()?;
        Ok(Self { discards: body != text, backend: backend.to_owned(), devices })
    }

    fn covers(&self, device: &DeviceSummary) -> bool {
        let names = ["*", &device.kind, &device.index.to_string()];
        ["*", &device.backend].contains(&self.backend.as_str())
            && self.devices.iter().any(|word| names.contains(&word.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(selector: &str) -> Vec<usize> {
        let selector: Selector = selector.parse().unwrap();
        let devices = [("cuda", 0, "gpu"), ("cuda", 1, "gpu"), ("opencl", 0, "cpu")].into_iter().enumerate();
        let summaries = devices.map(|(position, (backend, index, kind))| DeviceSummary {
            position,
            backend: backend.into(),
            index,
            kind: kind.into(),
            name: String::new(),
            first_of_platform: index == 0,
        });
        summaries.filter(|device| selector.matches(device)).map(|device| device.position).collect()
    }

    #[test]
    fn chooses_by_backend_kind_and_index() {
        assert_eq!(chosen("cuda"), [0, 1]);
        assert_eq!(chosen("*:cpu"), [2]);
        assert_eq!(chosen("cuda:1;opencl:*"), [1, 2]);
        assert_eq!(chosen("!cuda:0"), [1, 2]);
        assert_eq!(chosen("*:gpu;!cuda:1"), [0]);
        assert_eq!(chosen(" 'CUDA : 0, 1' "), [0, 1]);
    }

    #[test]
    fn names_the_word_that_is_wrong() {
        assert!("cude:0".parse::<Selector>().unwrap_err().contains("'cude'"));
        assert!("cuda:first".parse::<Selector>().unwrap_err().contains("'first'"));
        assert!(";".parse::<Selector>().is_err());
    }
}
