//! What a translation depends on, besides the program.

use urox_tuning::{Assumptions, Grouping, Tactic};

use crate::target::Gpu;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Options<'a> {
    pub gpu: Gpu,
    pub floats: FloatOptions,
    pub geometry: Geometry,
    /// Makes the kernel use few enough registers for work-groups of this many items.
    pub max_items: Option<u32>,
    /// A bit for each parameter that is known to be a null pointer.
    pub null_pointers: u64,
    /// What a specialized form counts on, about the inputs that the plain kernel's translation has listed.
    pub assumptions: Option<&'a Assumptions>,
    /// One of the rivals for those assumptions.
    pub tactic: Tactic,
}

impl Options<'_> {
    pub fn new(gpu: Gpu) -> Self {
        Self {
            gpu,
            floats: FloatOptions::default(),
            geometry: Geometry::Plain,
            max_items: None,
            null_pointers: 0,
            assumptions: None,
            tactic: Tactic::default(),
        }
    }

    /// The work-items of a work-group, if it shares one of the hardware's with others.
    pub(crate) fn layer_items(&self) -> Option<u32> {
        let size = self.assumptions.filter(|_| matches!(self.tactic.grouping, Grouping::Layers(_)))?.local_size()?;
        Some(size.iter().product())
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.geometry == Geometry::Plain && self.max_items.is_none()
    }
}

/// How a kernel learns of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Geometry {
    /// It is launched with that range, and the offset is zero.
    Plain,
    /// A last parameter of three `u32` is the global offset.
    Offset,
    /// For a range that the hardware does not take. A last parameter of nine `u64` has the offset, the number of
    /// work-groups and their size. The launch has flat work-groups, and at least enough of them in any shape.
    Folded,
}

/// What a program's build options say about floating point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatOptions {
    /// Quotients of floats are correctly rounded, whatever the instruction allows. Square roots always are.
    pub precise_division: bool,
    /// Every quotient of floats may be 2 ulp off.
    pub relaxed: bool,
    pub flushes_denormals: bool,
}

impl FloatOptions {
    /// Reads the options of OpenCL, of Level Zero and of DPC++. The others change nothing here.
    pub fn parse(build_options: &str) -> Self {
        let mut options = Self::default();
        for word in build_options.split(|c: char| c.is_whitespace() || c == '"' || c == '\'') {
            match word {
                "-foffload-fp32-prec-div"
                | "-cl-fp32-correctly-rounded-divide-sqrt"
                | "-ze-fp32-correctly-rounded-divide-sqrt" => options.precise_division = true,
                "-cl-fast-relaxed-math" | "-cl-unsafe-math-optimizations" | "-ze-fast-relaxed-math" => {
                    options.relaxed = true;
                }
                "-cl-denorms-are-zero" | "-ze-denorms-are-zero" => options.flushes_denormals = true,
                _ => {}
            }
        }
        options
    }
}
