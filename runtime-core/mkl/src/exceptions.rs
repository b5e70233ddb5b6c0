//! Throws oneMKL's exceptions. Their constructors are inline, so the objects are laid out here as its headers do.

use std::ffi::c_void;

use crate::cxx::{Text, Vector};
use crate::release::Release;

pub enum Exception {
    Plain,
    DeviceBadAlloc,
    /// With LAPACK's `info`.
    Computation(i64),
    /// With the index and `info` of each problem that failed.
    Batch(Vec<(i64, i64)>),
}

/// `oneapi::mkl::lapack::batch_error`. Each of the other classes is a leading part of it.
#[repr(C)]
struct Object {
    methods: *const Destructor,
    message: Text,
    info: i64,
    detail: i64,
    this: *const Object,
    ids: Vector<i64>,
    exceptions: Vector<*mut Object>,
}

type Destructor = unsafe extern "C" fn(*mut Object);
type Parts = (*mut Object, *const c_void, Destructor);

/// Returns only if the process lacks a symbol that this takes.
pub fn throw(release: &Release, exception: &Exception, message: &str) -> Option<std::convert::Infallible> {
    // SAFETY: these are the Itanium ABI's steps of a `throw`.
    unsafe {
        let throw: unsafe extern "C-unwind" fn(*mut Object, *const c_void, Destructor) -> ! =
            release.symbol("__cxa_throw")?;
        let (object, class, destructor) = make(release, exception, message)?;
        throw(object, class, destructor)
    }
}

unsafe fn make(release: &Release, exception: &Exception, message: &str) -> Option<Parts> {
    const PLAIN: &str = "9exception";
    let (class, info, members) = match exception {
        Exception::Plain => (PLAIN, 0, &[][..]),
        Exception::DeviceBadAlloc => ("16device_bad_alloc", 0, &[][..]),
        Exception::Computation(info) => ("6lapack17computation_error", *info, &[][..]),
        Exception::Batch(members) => ("6lapack11batch_error", members.len() as i64, &members[..]),
    };
    // SAFETY: the types are libstdc++'s, and the layout is that of oneMKL's headers.
    unsafe {
        let table_of = |class| release.symbol::<*const Destructor>(&format!("_ZTVN6oneapi3mkl{class}E"));
        // Not each library has the table of `device_bad_alloc`, which overrides nothing. Two words precede the methods.
        let methods = table_of(class).or_else(|| table_of(PLAIN))?.add(2);
        let class = release.symbol(&format!("_ZTIN6oneapi3mkl{class}E"))?;
        let allocate: unsafe extern "C" fn(usize) -> *mut Object = release.symbol("__cxa_allocate_exception")?;

        let ids: Vec<_> = members.iter().map(|&(id, _)| id).collect();
        let held =
            members.iter().map(|&(_, info)| hold(release, make(release, &Exception::Computation(info), message)?));
        let exceptions = Vector::over(copied(release, &held.collect::<Option<Vec<_>>>()?)?);
        let (ids, length) = (Vector::over(copied(release, &ids)?), message.len());
        let start = copied(release, &[message.as_bytes(), &[0]].concat())?.as_mut_ptr();
        let message = Text { start, length, capacity: length, unused: 0 };
        let object = allocate(size_of::<Object>());
        object.write(Object { methods, message, info, detail: 0, this: object, ids, exceptions });
        Some((object, class, *methods))
    }
}

/// `std::make_exception_ptr`, whose result is the object's address.
unsafe fn hold(release: &Release, (object, class, destructor): Parts) -> Option<*mut Object> {
    // SAFETY: the types are libstdc++'s, and the object is whole.
    unsafe {
        let adopt: unsafe extern "C" fn(*mut Object, *const c_void, Destructor) -> *mut c_void =
            release.symbol("__cxa_init_primary_exception")?;
        let point: unsafe extern "C" fn(*mut *mut Object, *mut Object) =
            release.symbol("_ZNSt15__exception_ptr13exception_ptrC1EPv")?;
        adopt(object, class, destructor);
        let mut pointer = std::ptr::null_mut();
        point(&mut pointer, object);
        Some(pointer)
    }
}

/// A copy that a container's destructor can free.
unsafe fn copied<T: Copy>(release: &Release, items: &[T]) -> Option<&'static mut [T]> {
    if items.is_empty() {
        return Some(&mut []);
    }
    // SAFETY: this is `operator new`, which gives that much room or throws.
    unsafe {
        let new: unsafe extern "C-unwind" fn(usize) -> *mut T = release.symbol("_Znwm")?;
        let start = new(size_of_val(items));
        start.copy_from_nonoverlapping(items.as_ptr(), items.len());
        Some(std::slice::from_raw_parts_mut(start, items.len()))
    }
}
