//! Reads a call's arguments in order, from where the System V ABI puts them, and checks them as oneMKL would.

use std::slice;

use cudarc::cublas::sys::cublasOperation_t::{self, *};
use cudarc::cublas::sys::{cublasFillMode_t, cublasFillMode_t::*};

use crate::array::{Array, Element};
use crate::frame::Frame;
use crate::signature::{Parameter, Signature};

const INTEGER_REGISTERS: usize = 6;

#[derive(Clone)]
pub struct Arguments<'a> {
    pub signature: &'a Signature,
    parameters: slice::Iter<'a, Parameter>,
    integers: slice::Iter<'a, u64>,
    floats: slice::Iter<'a, u64>,
    stack: *const usize,
}

/// A factor such as `alpha`.
#[derive(Clone, Copy)]
pub struct Scalar([f64; 2]);

/// A number as the libraries take it by address.
#[repr(C, align(16))]
pub struct Encoded([u64; 2]);

impl<'a> Arguments<'a> {
    /// # Safety
    /// The frame is that of a call with this signature, whose addresses are what oneMKL asks them to be.
    pub unsafe fn new(frame: &'a Frame, signature: &'a Signature) -> Self {
        let (integers, floats) = (frame.integers[..INTEGER_REGISTERS].iter(), frame.floats.iter());
        Self { signature, parameters: signature.parameters.iter(), integers, floats, stack: frame.stack }
    }

    fn pop(&mut self) -> u64 {
        // SAFETY: the signature has put an argument there.
        unsafe {
            self.stack = self.stack.add(1);
            self.stack.sub(1).read() as u64
        }
    }

    /// What the signature does not list: where to put the result, or `this`.
    pub fn hidden(&mut self) -> usize {
        self.integers.next().copied().unwrap_or_else(|| self.pop()) as usize
    }

    pub fn result(&mut self) -> *mut crate::cxx::Shared {
        self.hidden() as _
    }

    pub fn next_parameter(&self) -> Option<&'a Parameter> {
        self.parameters.as_slice().first()
    }

    pub fn word(&mut self) -> usize {
        self.parameters.next();
        self.hidden()
    }

    pub fn last_word(&self) -> usize {
        let (mut rest, mut last) = (self.clone(), 0);
        while let Some(parameter) = rest.next_parameter() {
            last = if parameter.is_scalar { rest.scalar().map_or(0, |_| 0) } else { rest.word() };
        }
        last
    }

    /// One of oneMKL's enumerations of one byte.
    pub fn flag(&mut self) -> u8 {
        self.word() as u8
    }

    pub fn size(&mut self) -> Option<i64> {
        size(self.word() as i64)
    }

    /// The number of problems, which only a batch routine is given.
    pub fn count(&mut self) -> Option<i64> {
        if self.signature.is_batch() { self.size() } else { Some(1) }
    }

    pub fn operation(&mut self) -> Option<cublasOperation_t> {
        operation(self.flag())
    }

    pub fn triangle(&mut self) -> Option<cublasFillMode_t> {
        triangle(self.flag())
    }

    /// A `value_or_pointer` that holds a value. It goes whole in registers or whole on the stack.
    pub fn scalar(&mut self) -> Option<Scalar> {
        let element = self.parameters.next()?.element?;
        let ([first, second], pointer) = match (element, self.integers.len()) {
            (Element::ComplexF64, _) => ([self.pop(), self.pop()], self.pop()),
            (Element::Half, 0 | 1) | (_, 0) => ([self.pop(), 0], self.pop()),
            (Element::Half, _) => ([self.hidden() as u64, 0], self.hidden() as u64),
            _ => ([*self.floats.next()?, 0], self.hidden() as u64),
        };
        Scalar::decode(element, [first, second]).filter(|_| pointer == 0)
    }

    /// An address, whose alignment in C++ may be only half of what the GPU needs for a complex number.
    pub fn address(&mut self) -> Option<Array> {
        let element = self.next_parameter()?.element?;
        let start = self.word();
        start.is_multiple_of(element.size() as usize).then(|| Array::at(start, element, [1, 0, 0, 0]))
    }

    fn batch_stride(&mut self) -> Option<i64> {
        if self.signature.is_batch() { Some(self.word() as i64).filter(|stride| *stride >= 0) } else { Some(0) }
    }

    /// An address and a leading dimension, and in a batch a stride.
    pub fn matrix(&mut self) -> Option<Array> {
        let array = self.address()?;
        Some(Array { strides: [1, self.size()?, self.batch_stride()?, 0], ..array })
    }

    /// An address, and in a batch a stride.
    pub fn list(&mut self) -> Option<Array> {
        let array = self.address()?;
        Some(Array { strides: [1, 0, self.batch_stride()?, 0], ..array })
    }

    /// An address and an increment.
    pub fn vector(&mut self) -> Option<Array> {
        let array = self.address()?;
        Some(Array { strides: [i32::try_from(self.word() as i64).ok()?.into(), 0, 0, 0], ..array })
    }
}

/// NVIDIA's libraries count in `int`.
pub fn size(value: i64) -> Option<i64> {
    (0..=i32::MAX.into()).contains(&value).then_some(value)
}

pub fn operation(flag: u8) -> Option<cublasOperation_t> {
    [Some(CUBLAS_OP_N), Some(CUBLAS_OP_T), None, Some(CUBLAS_OP_C)].get(usize::from(flag)).copied()?
}

pub fn triangle(flag: u8) -> Option<cublasFillMode_t> {
    [CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_LOWER].get(usize::from(flag)).copied()
}

/// Whether a column-major matrix of this size is all that its arguments say.
pub fn holds(matrix: Array, rows: i64, columns: i64) -> bool {
    matrix.leading() >= rows.max(1) && (matrix.start != 0 || rows == 0 || columns == 0)
}

/// The same for the matrices of a batch that are written, and so must not overlap.
pub fn holds_each(matrix: Array, rows: i64, columns: i64, count: i64) -> bool {
    let extent = if rows == 0 || columns == 0 { 0 } else { matrix.leading() * (columns - 1) + rows };
    holds(matrix, rows, columns * count) && (count < 2 || matrix.batch_stride() >= extent)
}

impl Scalar {
    pub fn decode(element: Element, [first, second]: [u64; 2]) -> Option<Self> {
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        Some(Self(match element {
            // Shifted into a float's place, a finite half lacks only the difference of their exponents' biases.
            Element::Half if first & 0x7c00 != 0x7c00 => {
                [single((first & 0x8000) << 16 | (first & 0x7fff) << 13) * 2_f64.powi(127 - 15), 0.0]
            }
            Element::F32 => [single(first), 0.0],
            Element::ComplexF32 => [single(first), single(first >> 32)],
            Element::F64 => [f64::from_bits(first), 0.0],
            Element::ComplexF64 => [first, second].map(f64::from_bits),
            _ => return None,
        }))
    }

    pub fn encode(self, element: Element) -> Encoded {
        let [real, imaginary] = self.0.map(|part| u64::from((part as f32).to_bits()));
        Encoded(if element.real() == Element::F64 { self.0.map(f64::to_bits) } else { [real | imaginary << 32, 0] })
    }

    pub fn is_zero(self) -> bool {
        self.0 == [0.0; 2]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_widened_exactly() {
        let widened = |bits| Scalar::decode(Element::Half, [bits, 0]).map(|scalar| scalar.0[0]);
        assert_eq!(widened(0x3c00), Some(1.0));
        assert_eq!(widened(0xdead_0000_c100), Some(-2.5));
        assert_eq!(widened(0x0001), Some(2_f64.powi(-24)));
        assert_eq!(widened(0x7bff), Some(65504.0));
        assert_eq!(widened(0x7c00), None);
    }
}
