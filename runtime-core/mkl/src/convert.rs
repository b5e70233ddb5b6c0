//! One kernel for all that lies between oneMKL's conventions and NVIDIA's: strides, scales, widths and tables of addresses.
//!
//! Values pass through a double, which holds each exactly.

use std::collections::BTreeMap;

use cudarc::cublas::sys::cublasFillMode_t::{self, *};
use parking_lot::Mutex;

use crate::array::{Array, Element, Shape, matrices};
use crate::library::{Library, Status, words};
use crate::work::{Outcome, Stream};

const BLOCK: i64 = 256;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Value(Element),
    Address,
}

/// Each form is compiled when it is first needed.
#[derive(Default)]
pub struct Kernels(Mutex<BTreeMap<(Source, Element), usize>>);

impl Kernels {
    fn get(&self, driver: &Library, source: Source, target: Element) -> Result<usize, Status> {
        let mut kernels = self.0.lock();
        if let Some(&kernel) = kernels.get(&(source, target)) {
            return Ok(kernel);
        }
        let text = include_str!("convert.ptx").replace("READ", read(source)).replace("WRITE", write(target)) + "\0";
        let (mut module, mut kernel) = (0_usize, 0_usize);
        // SAFETY: these are the driver's signatures.
        unsafe {
            driver.call("cuModuleLoadData", words![&raw mut module, text.as_ptr()])?;
            driver.call("cuModuleGetFunction", words![&raw mut kernel, module, c"urox_mkl_convert".as_ptr()])?;
        }
        Ok(*kernels.entry((source, target)).or_insert(kernel))
    }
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
        let values = [&to.1[..], &from.1, &rest].concat();
        let parameters: Vec<*const i64> = values.iter().map(std::ptr::from_ref).collect();
        let driver = &self.gpu.driver;
        self.prepared(self.gpu.kernels.get(driver, source, to.0).and_then(|kernel| {
            let blocks = (count + BLOCK - 1) / BLOCK;
            let launch = words![kernel, blocks, 1, 1, BLOCK, 1, 1, 0, self.raw, parameters.as_ptr(), 0];
            // SAFETY: this is the driver's signature, and these are the kernel's parameters.
            unsafe { driver.call("cuLaunchKernel", launch) }
        }))
    }
}
