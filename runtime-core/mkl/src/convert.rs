//! One kernel for all that lies between oneMKL's conventions and NVIDIA's: strides, scales, widths and tables of addresses.
//!
//! Values pass through a double, which holds each exactly.

use cudarc::cublas::sys::cublasFillMode_t::{self, *};

use crate::array::{Array, Element, Shape, matrices};
use crate::kernels::Form;
use crate::work::{Outcome, Stream};

const BLOCK: i64 = 256;

#[derive(Clone, Copy)]
enum Source {
    Value(Element),
    Address,
}

fn read(source: Source) -> &'static str {
    use Element::*;
    match source {
        Source::Address => "cvt.rn.f64.u64 %real, %from;",
        Source::Value(I8) => "ld.s8 %word, [%from]; cvt.rn.f64.s32 %real, %word;",
        Source::Value(I32) => "ld.s32 %word, [%from]; cvt.rn.f64.s32 %real, %word;",
        Source::Value(I64) => "ld.s64 %value, [%from]; cvt.rn.f64.s64 %real, %value;",
        Source::Value(F32) => "ld.f32 %single, [%from]; cvt.f64.f32 %real, %single;",
        Source::Value(F64) => "ld.f64 %real, [%from];",
        Source::Value(ComplexF32) => {
            "ld.f32 %single, [%from]; cvt.f64.f32 %real, %single;
             ld.f32 %single, [%from+4]; cvt.f64.f32 %imaginary, %single;"
        }
        Source::Value(ComplexF64) => "ld.f64 %real, [%from]; ld.f64 %imaginary, [%from+8];",
        Source::Value(Half | BFloat16) => unreachable!("cuBLAS takes these as they are"),
    }
}

fn write(target: Element) -> &'static str {
    use Element::*;
    match target {
        I32 => "cvt.rni.s32.f64 %word, %real; st.s32 [%to], %word;",
        I64 => "cvt.rni.s64.f64 %value, %real; st.s64 [%to], %value;",
        F32 => "cvt.rn.f32.f64 %single, %real; st.f32 [%to], %single;",
        F64 => "st.f64 [%to], %real;",
        ComplexF32 => {
            "cvt.rn.f32.f64 %single, %real; st.f32 [%to], %single;
             cvt.rn.f32.f64 %single, %imaginary; st.f32 [%to+4], %single;"
        }
        ComplexF64 => "st.f64 [%to], %real; st.f64 [%to+8], %imaginary;",
        I8 | Half | BFloat16 => unreachable!("no result is converted to these"),
    }
}

impl Stream {
    pub fn copy(&self, to: Array, from: Array, shape: Shape) -> Outcome {
        self.copy_scaled(to, from, shape, 1.0)
    }

    pub fn copy_scaled(&self, to: Array, from: Array, shape: Shape, scale: f64) -> Outcome {
        self.convert(to, (from, Source::Value(from.element)), shape, 0, scale)
    }

    pub fn copy_triangle(&self, to: Array, from: Array, shape: Shape, triangle: cublasFillMode_t) -> Outcome {
        let sign = if triangle == CUBLAS_FILL_MODE_LOWER { 1 } else { -1 };
        self.convert(to, (from, Source::Value(from.element)), shape, sign, 1.0)
    }

    /// Fills a list of `long` with the address of each matrix of a batch, and gives the list's own.
    pub fn tabulate(&self, table: Array, batch: Array, count: i64) -> Result<usize, crate::work::Failure> {
        let to = Array { strides: [0, 0, 1, 0], ..table };
        self.convert(to, (batch, Source::Address), matrices(1, 1, count), 0, 1.0).map(|()| self.at(table))
    }

    fn convert(&self, to: Array, (from, source): (Array, Source), shape: Shape, triangle: i64, scale: f64) -> Outcome {
        let count: i64 = shape.iter().product();
        if count == 0 {
            return Ok(());
        }
        let [to, from] = [to, from].map(|array| {
            let [a, b, c, d] = array.strides.map(|stride| stride.wrapping_mul(array.element.size()));
            (array.element, [self.at(array) as i64, a, b, c, d])
        });
        let rest = [shape[0], shape[1], shape[2], count, triangle, scale.to_bits() as i64];
        let blanks = [("READ", read(source)), ("WRITE", write(to.0))];
        let form = Form { name: c"urox_mkl_convert", text: include_str!("convert.ptx"), blanks };
        self.launch(form, (count + BLOCK - 1) / BLOCK, [BLOCK, 1], &[&to.1[..], &from.1, &rest].concat())
    }
}
