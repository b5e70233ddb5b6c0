//! An adapter that forwards to the Urox adapter named by `UROX_FAULTY_ADAPTER`, with the one fault that
//! `UROX_FAULTY_FAULT` names. It is never shipped.
#![allow(unsafe_code, non_snake_case)]

mod faults;

use std::env;
use std::sync::LazyLock;

use libloading::Library;
use urox_abi::*;

pub use faults::{FAULTS, Fault};

struct Wrapped {
    library: Library,
    real: ur_dditable_t,
    faulty: ur_dditable_t,
}

static WRAPPED: LazyLock<Option<Wrapped>> =
    LazyLock::new(|| wrap().inspect_err(|error| eprintln!("faulty adapter: {error}")).ok());

fn wrap() -> Result<Wrapped, Box<dyn std::error::Error>> {
    let path = env::var("UROX_FAULTY_ADAPTER").map_err(|_| "set UROX_FAULTY_ADAPTER to the adapter to wrap")?;
    // SAFETY: the test names one of our own adapters.
    let library = unsafe { Library::new(path) }?;
    type Getter<Table> = unsafe extern "C" fn(ur_api_version_t, *mut Table) -> ur_result_t;
    let mut real = ur_dditable_t::default();
    macro_rules! fill {
        ($field:ident, $type:ident, $getter:ident) => {
            // SAFETY: every table getter has this signature.
            unsafe { library.get::<Getter<$type>>(stringify!($getter))?(UR_API_VERSION_CURRENT, &mut real.$field) };
        };
    }
    for_each_table!(fill);
    let mut faulty = real;
    if let Ok(name) = env::var("UROX_FAULTY_FAULT") {
        let fault = FAULTS.iter().find(|fault| fault.name == name).ok_or(format!("there is no fault named {name}"))?;
        (fault.seed)(&mut faulty);
    }
    Ok(Wrapped { library, real, faulty })
}

/// The wrapped adapter's own entry points.
fn real() -> &'static ur_dditable_t {
    &WRAPPED.as_ref().expect("a fault is reached only through a filled table").real
}

macro_rules! export {
    ($field:ident, $type:ident, $getter:ident) => {
        /// # Safety
        /// The table must be writable.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $getter(_: ur_api_version_t, table: *mut $type) -> ur_result_t {
            let Some(wrapped) = &*WRAPPED else { return UR_RESULT_ERROR_UNINITIALIZED };
            // SAFETY: the caller's duty.
            unsafe { table.write(wrapped.faulty.$field) };
            UR_RESULT_SUCCESS
        }
    };
}
for_each_table!(export);

/// # Safety
/// `size` bytes of the table must be writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uroxGetExtensionTable(size: usize, table: *mut urox_extension_table_t) -> ur_result_t {
    type Getter = unsafe extern "C" fn(usize, *mut urox_extension_table_t) -> ur_result_t;
    // SAFETY: the wrapped function has this one's signature and contract.
    let forward =
        |wrapped: &Wrapped| unsafe { Some(wrapped.library.get::<Getter>("uroxGetExtensionTable").ok()?(size, table)) };
    WRAPPED.as_ref().and_then(forward).unwrap_or(UR_RESULT_ERROR_UNINITIALIZED)
}
