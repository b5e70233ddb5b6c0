//! Asks one of oneMKL's descriptors what it describes.

use crate::Function;
use crate::array::{Array, Element, Shape};
use crate::cxx::{Shared, Vector};
use crate::release::{Release, Year};

/// The values of `config_param` and `config_value`, most of which changed in 2026.
pub struct Numbers {
    count: i32,
    /// For complex transforms and for real ones, the parameter that says how complex numbers are stored, if any does.
    storage: [Option<i32>; 2],
    placement: i32,
    distances: [i32; 2],
    strides: [i32; 2],
    pub workspace_sizes: [i32; 2],
    pub commit_status: i32,
    pub committed: i32,
    interleaved: i32,
    in_place: i32,
}

const DIMENSION: i32 = 1;
const LENGTHS: i32 = 2;
const SCALES: [i32; 2] = [4, 5];

pub fn numbers(year: Year) -> &'static Numbers {
    match year {
        Year::Y2025 => &Numbers {
            count: 7,
            storage: [Some(8), Some(10)],
            placement: 11,
            distances: [58, 59],
            strides: [31, 32],
            workspace_sizes: [30, 34],
            commit_status: 22,
            committed: 30,
            interleaved: 39,
            in_place: 43,
        },
        Year::Y2026 => &Numbers {
            count: 6,
            storage: [Some(7), None],
            placement: 8,
            distances: [9, 10],
            strides: [17, 18],
            workspace_sizes: [16, 20],
            commit_status: 12,
            committed: 0,
            interleaved: 2,
            in_place: 4,
        },
    }
}

/// The data on one side of a transform. The last of its four dimensions is the batch.
#[derive(Clone, Copy)]
pub struct Side {
    /// As if the caller's address were zero.
    pub array: Array,
    pub shape: Shape,
    /// Of the transform that starts here.
    pub scale: f64,
}

pub struct Settings {
    /// The forward domain, then the backward one.
    pub sides: [Side; 2],
    pub is_in_place: bool,
}

pub struct Descriptor {
    release: &'static Release,
    address: usize,
    is_double: bool,
    is_real: bool,
}

impl Descriptor {
    /// # Safety
    /// There is a live descriptor at the address, of the class that the function is for.
    pub unsafe fn new(function: &Function, address: usize) -> Self {
        let has = |argument| function.signature.head.contains(argument);
        Self { release: function.release, address, is_double: has("precision)36"), is_real: has("domain)33") }
    }

    /// The mangled name of one of its methods.
    fn method(&self, qualifier: &str, rest: &str) -> String {
        let (precision, domain) = (35 + u8::from(self.is_double), 32 + u8::from(self.is_real));
        format!("_ZN{qualifier}6oneapi3mkl3dft10descriptorILNS1_9precisionE{precision}ELNS1_6domainE{domain}EE{rest}")
    }

    pub fn commit(&self, queue: &Shared) {
        // SAFETY: this is the method's type.
        unsafe {
            let name = self.method("", "6commitERN4sycl3_V15queueE");
            let commit = self.release.symbol::<unsafe extern "C-unwind" fn(usize, *const Shared)>(&name);
            commit.inspect(|commit| commit(self.address, queue));
        }
    }

    /// `kind` is the mangled name of `T`.
    fn get<T>(&self, parameter: i32, kind: &str, mut value: T) -> Option<T> {
        let name = self.method("K", &format!("9get_valueENS1_12config_paramEP{kind}"));
        // SAFETY: this is the method's type.
        unsafe {
            self.release.symbol::<unsafe extern "C-unwind" fn(usize, i32, *mut T)>(&name)?(
                self.address,
                parameter,
                &mut value,
            )
        };
        Some(value)
    }

    fn integer(&self, parameter: i32) -> Option<i64> {
        self.get(parameter, "l", 0)
    }

    fn choice(&self, parameter: i32) -> Option<i32> {
        self.get(parameter, "NS1_12config_valueE", 0)
    }

    /// oneMKL fills a vector that has the right length, and throws at any other.
    fn list(&self, parameter: i32, length: usize) -> Option<Vec<i64>> {
        let mut values = vec![0; length];
        self.get(parameter, "St6vectorIlSaIlEE", Vector::over(&mut values))?;
        Some(values)
    }

    fn scale(&self, parameter: i32) -> Option<f64> {
        if self.is_double { self.get(parameter, "d", 0.0) } else { self.get(parameter, "f", 0_f32).map(f64::from) }
    }

    /// `None` for those that are not served, or that oneMKL may refuse.
    pub fn settings(&self) -> Option<Settings> {
        let numbers = numbers(self.release.year);
        let rank = self.integer(DIMENSION).filter(|rank| (1..=3).contains(rank))? as usize;
        if let Some(storage) = numbers.storage[usize::from(self.is_real)] {
            self.choice(storage).filter(|storage| *storage == numbers.interleaved)?;
        }
        let mut lengths = [1, 1, 1, self.integer(numbers.count)?];
        self.list(LENGTHS, rank)?.into_iter().rev().zip(&mut lengths).for_each(|(length, place)| *place = length);
        let complex = if self.is_double { Element::ComplexF64 } else { Element::ComplexF32 };
        let side = |index: usize| {
            let (mut shape, mut element) = (lengths, complex);
            match (self.is_real, index) {
                (true, 0) => element = complex.real(),
                (true, _) => shape[0] = shape[0] / 2 + 1,
                (false, _) => {}
            }
            let listed = self.list(numbers.strides[index], rank + 1)?;
            let mut strides = [0, 0, 0, self.integer(numbers.distances[index])?];
            listed[1..].iter().rev().zip(&mut strides).for_each(|(stride, place)| *place = *stride);
            // The older `INPUT_STRIDES` leave these all zero.
            let is_plain = listed[1..].iter().any(|stride| *stride != 0)
                && shape.iter().zip(strides).all(|(&extent, stride)| extent == 1 || (extent > 1 && stride > 0));
            let array = Array::at(0, element, strides).offset(listed[0]);
            is_plain.then_some(Side { array, shape, scale: self.scale(SCALES[index])? })
        };
        Some(Settings { sides: [side(0)?, side(1)?], is_in_place: self.choice(numbers.placement)? == numbers.in_place })
    }
}
