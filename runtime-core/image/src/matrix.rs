//! The shapes and types that `joint_matrix` supports on each target.

use std::fmt;

use MatrixType::{Bf16, Fp16, Fp32, Fp64, Sint8, Sint32, Tf32, Uint8};

use crate::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MatrixType {
    Bf16,
    Fp16,
    Tf32,
    Fp32,
    Fp64,
    Sint8,
    Sint32,
    Uint8,
}

impl fmt::Display for MatrixType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// `D = A × B + C`, as in SYCL's `combination`: each dimension has either a fixed size or a largest one, and the other
/// field is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MatrixCombination {
    pub max_m: u32,
    pub max_n: u32,
    pub max_k: u32,
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub a: MatrixType,
    pub b: MatrixType,
    pub c: MatrixType,
    pub d: MatrixType,
}

/// The largest and the fixed M, N and K.
type Shape = ([u32; 3], [u32; 3]);
/// Every one of the shapes goes with every one of the A, B, C, D types.
type Block = (&'static [Shape], &'static [[MatrixType; 4]]);

const fn fixed(m: u32, n: u32, k: u32) -> Shape {
    ([0; 3], [m, n, k])
}

const fn up_to_8_rows(n: u32, k: u32) -> Shape {
    ([8, 0, 0], [0, n, k])
}

const fn amx_tile(k: u32) -> Shape {
    ([16, 16, k], [0; 3])
}

/// Inputs of one type, with C and D each of that type or fp32.
const fn either_accumulator(input: MatrixType) -> [[MatrixType; 4]; 4] {
    [[input, input, Fp32, Fp32], [input; 4], [input, input, Fp32, input], [input, input, input, Fp32]]
}

const FP16: [MatrixType; 4] = [Fp16, Fp16, Fp32, Fp32];
const BF16: [MatrixType; 4] = [Bf16, Bf16, Fp32, Fp32];
const TF32: [MatrixType; 4] = [Tf32, Tf32, Fp32, Fp32];
const SINT8: [MatrixType; 4] = [Sint8, Sint8, Sint32, Sint32];
const UINT8: [MatrixType; 4] = [Uint8, Uint8, Sint32, Sint32];
const ANY_INT8: &[[MatrixType; 4]] = &[UINT8, [Uint8, Sint8, Sint32, Sint32], [Sint8, Uint8, Sint32, Sint32], SINT8];

const WMMA: &[Shape] = &[fixed(16, 16, 16), fixed(8, 32, 16), fixed(32, 8, 16)];
/// Each with the first architecture that has it.
const NVIDIA: &[(u32, Block)] = &[
    (70, (WMMA, &either_accumulator(Fp16))),
    (72, (WMMA, &[SINT8, UINT8])),
    (80, (WMMA, &[BF16])),
    (80, (&[fixed(16, 16, 8)], &[TF32])),
    (80, (&[fixed(8, 8, 4)], &[[Fp64; 4]])),
];

const GFX90A: &[Block] =
    &[(&[fixed(32, 32, 8), fixed(16, 16, 16)], &[FP16, SINT8, BF16]), (&[fixed(16, 16, 4)], &[[Fp64; 4]])];

const XMX16: &[Shape] = &[
    up_to_8_rows(16, 16),
    fixed(16, 16, 16),
    fixed(1, 64, 16),
    fixed(32, 64, 16),
    fixed(1, 64, 32),
    fixed(32, 64, 32),
];
const XE_HPC: &[Block] = &[
    (&[up_to_8_rows(16, 32)], ANY_INT8),
    (XMX16, &either_accumulator(Fp16)),
    (XMX16, &either_accumulator(Bf16)),
    (&[up_to_8_rows(16, 8)], &[TF32]),
];
const XE_HPG: &[Block] =
    &[(&[up_to_8_rows(8, 32)], ANY_INT8), (&[up_to_8_rows(8, 16)], &[FP16, BF16]), (&[fixed(32, 32, 16)], &[BF16])];

/// Each generation of Xeon adds one block.
const AMX: &[Block] =
    &[(&[amx_tile(64)], ANY_INT8), (&[amx_tile(32)], &[BF16]), (&[amx_tile(32)], &[FP16]), (&[amx_tile(16)], &[TF32])];

impl Target {
    /// Empty for hardware that is too old or that we do not know; [`Self::matrix_note`] says which.
    pub fn matrix_combinations(&self) -> Vec<MatrixCombination> {
        let mut combinations = Vec::new();
        for (shapes, types) in self.matrix_blocks() {
            for &[a, b, c, d] in types {
                let with = |&([max_m, max_n, max_k], [m, n, k]): &Shape| MatrixCombination {
                    max_m,
                    max_n,
                    max_k,
                    m,
                    n,
                    k,
                    a,
                    b,
                    c,
                    d,
                };
                combinations.extend(shapes.iter().map(with));
            }
        }
        combinations
    }

    /// Why the list is empty, or why it differs from libsycl's own.
    pub fn matrix_note(&self) -> Option<String> {
        let architecture = self.architecture();
        Some(match self {
            Self::Cuda(target) if target.sm < 70 => {
                format!("{architecture} has no tensor cores; joint_matrix needs sm_70 or newer")
            }
            Self::Cuda(target) if !target.is_known() => format!(
                "{architecture} is newer than Urox knows, so nothing is listed; joint_matrix code built as PTX for \
                 sm_80 should still run"
            ),
            Self::Cuda(target) if target.sm > 90 || target.sm == 88 => {
                format!(
                    "libsycl does not know {architecture}, so its own matrix_combinations query lists none of these"
                )
            }
            Self::Cuda(target) if target.sm == 72 => "libsycl's own query leaves out the integer types here".to_owned(),
            _ if !self.matrix_blocks().is_empty() => return None,
            Self::Spirv(target) if target.translated_for.is_some() => {
                "joint_matrix on this GPU needs the CUDA backend".to_owned()
            }
            Self::Amd(_) => format!("DPC++ implements joint_matrix on gfx90a only, not on {architecture}"),
            _ => "no matrix hardware is known for this device".to_owned(),
        })
    }

    fn matrix_blocks(&self) -> Vec<Block> {
        match self {
            Self::Cuda(target) if target.is_known() => {
                NVIDIA.iter().filter(|&&(since, _)| since <= target.sm).map(|&(_, block)| block).collect()
            }
            Self::Amd(target) if target.gfx == "gfx90a" => GFX90A.to_vec(),
            Self::Spirv(target) => match target.intel_name().map(|name| &name["intel_gpu_".len()..]) {
                Some("pvc" | "bmg_g21" | "lnl_m" | "ptl_h" | "ptl_u") => XE_HPC,
                Some("acm_g10" | "acm_g11" | "acm_g12" | "arl_h") => XE_HPG,
                Some("spr") => &AMX[..2],
                Some("gnr") => &AMX[..3],
                Some("dmr") => AMX,
                _ => &[],
            }
            .to_vec(),
            _ => Vec::new(),
        }
    }
}
