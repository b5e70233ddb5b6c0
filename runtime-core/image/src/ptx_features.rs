//! Finds the PTX instruction that needs newer hardware than retargeted code has.

use std::fmt;

use crate::{
    Device,
    read::ptx::Tokens,
    refusal::fix,
    target::cuda::{Reach, SmArch},
};

const MAX_QUOTED_CHARACTERS: usize = 120;

/// An instruction or register, a modifier that it must carry ("" for none), and the first architecture that has it.
/// An `a` means that no plain target does. The list names what compilers commonly emit; the driver finds the rest.
const FEATURES: &[(&str, &str, &str)] = &[
    ("add", "f16", "53"),
    ("mul", "f16", "53"),
    ("fma", "f16", "53"),
    ("atom", "sys", "60"),
    ("atom", "cta", "60"),
    ("dp4a", "", "61"),
    ("dp2a", "", "61"),
    ("wmma", "s8", "72"),
    ("wmma", "u8", "72"),
    ("ldmatrix", "", "75"),
    ("movmatrix", "", "75"),
    ("tanh", "", "75"),
    ("redux", "", "80"),
    ("mbarrier", "", "80"),
    ("createpolicy", "", "80"),
    ("cp", "async", "80"),
    ("cvt", "tf32", "80"),
    ("cvt", "bf16", "80"),
    ("cvt", "bf16x2", "80"),
    ("fma", "bf16", "80"),
    ("fma", "bf16x2", "80"),
    ("wmma", "bf16", "80"),
    ("wmma", "tf32", "80"),
    ("wmma", "f64", "80"),
    ("mma", "m16n8k16", "80"),
    ("cvt", "e4m3x2", "89"),
    ("cvt", "e5m2x2", "89"),
    ("add", "bf16", "90"),
    ("add", "bf16x2", "90"),
    ("sub", "bf16", "90"),
    ("sub", "bf16x2", "90"),
    ("mul", "bf16", "90"),
    ("mul", "bf16x2", "90"),
    ("barrier", "cluster", "90"),
    ("fence", "cluster", "90"),
    ("cp", "bulk", "90"),
    ("elect", "", "90"),
    ("getctarank", "", "90"),
    ("griddepcontrol", "", "90"),
    ("mapa", "", "90"),
    ("multimem", "", "90"),
    ("stmatrix", "", "90"),
    ("%clusterid", "", "90"),
    ("%nclusterid", "", "90"),
    ("%cluster_ctaid", "", "90"),
    ("%cluster_nctaid", "", "90"),
    ("%cluster_ctarank", "", "90"),
    ("%cluster_nctarank", "", "90"),
    ("setmaxnreg", "", "90a"),
    ("wgmma", "", "90a"),
    ("clusterlaunchcontrol", "", "100"),
    ("tcgen05", "", "100a"),
];

/// A line of PTX that the device cannot run.
pub struct TooNew {
    line: usize,
    text: String,
    /// "sm_90 or higher", where known.
    needs: Option<String>,
}

impl TooNew {
    fn at(ptx: &[u8], line: usize, needs: Option<String>) -> Option<Self> {
        let text = String::from_utf8_lossy(ptx.split(|&byte| byte == b'\n').nth(line.checked_sub(1)?)?);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        Some(Self { line, text: text.chars().filter(|c| !c.is_control()).take(MAX_QUOTED_CHARACTERS).collect(), needs })
    }

    pub fn fix(&self, device: &Device) -> String {
        format!("{} If the source asks for that instruction itself, it needs other hardware.", fix(device, None))
    }
}

impl fmt::Display for TooNew {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let needs = self.needs.as_deref().unwrap_or("other hardware");
        write!(f, "Its PTX cannot be retargeted: `{}` (line {}) needs {needs}.", self.text, self.line)
    }
}

/// Reads lines such as "ptxas input, line 7; error : Feature 'elect' requires .target sm_90 or higher".
pub fn from_log(driver_log: &str, ptx: &[u8]) -> Option<TooNew> {
    let (line, needs) = driver_log.lines().find_map(|message| {
        let (line, complaint) = message.rsplit_once(", line ")?.1.split_once("; error")?;
        let needs = complaint.split_once("requires .target ").map(|(_, needs)| needs.trim().to_owned());
        (needs.is_some() || complaint.contains("not supported on .target")).then_some((line.parse().ok()?, needs))
    })?;
    TooNew::at(ptx, line, needs)
}

/// The first use of a listed feature that plain `sm` does not have.
pub fn first_beyond(ptx: &[u8], sm: u32) -> Option<TooNew> {
    let missing: Vec<_> = (FEATURES.iter())
        .filter_map(|&(name, modifier, since)| {
            Some((name.as_bytes(), modifier.as_bytes(), SmArch::from_number(since)?))
        })
        .filter(|&(.., since)| since.sm > sm || since.reach != Reach::Plain)
        .collect();
    let mut tokens = Tokens::new(ptx);
    let since = tokens.find_map(|token| {
        // A word without a dot is a name that the program chose, unless it is a special register.
        let name = match token.iter().position(|&byte| byte == b'.') {
            Some(dot) => &token[..dot],
            None if token.starts_with(b"%cluster") => token,
            None => return None,
        };
        let carries =
            |modifier: &[u8]| modifier.is_empty() || token.split(|&byte| byte == b'.').any(|part| part == modifier);
        missing.iter().filter(|feature| feature.0 == name && carries(feature.1)).map(|feature| feature.2).max()
    })?;
    let line = memchr::memchr_iter(b'\n', &ptx[..tokens.offset()]).count() + 1;
    TooNew::at(
        ptx,
        line,
        Some(if since.reach == Reach::Plain { format!("{since} or higher") } else { since.to_string() }),
    )
}
