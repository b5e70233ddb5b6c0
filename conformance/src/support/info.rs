//! Reads info queries.

use std::ffi::c_void;
use std::fmt::Debug;
use std::ptr::null_mut;

use bytemuck::Pod;
use urox_abi::*;

use super::api::*;
use crate::case::{Checked, During, equal, failure};

/// A type that a query answers with.
pub trait Answer: Sized {
    type Bits: Pod;

    fn from_bits(bits: Self::Bits) -> Self;
}

macro_rules! answers {
    ($($type:ty = $bits:ty, $convert:expr;)*) => {$(
        impl Answer for $type {
            type Bits = $bits;

            fn from_bits(bits: $bits) -> Self {
                $convert(bits)
            }
        }
    )*};
}

answers! {
    bool = u8, |byte| byte != 0;
    u8 = u8, Self::from;
    u32 = u32, Self::from;
    u64 = u64, Self::from;
    usize = usize, Self::from;
    [usize; 3] = [usize; 3], Self::from;
    ur_backend_t = u32, Self;
    ur_command_t = u32, Self;
    ur_device_type_t = u32, Self;
    ur_event_status_t = u32, Self;
    ur_program_binary_type_t = u32, Self;
    ur_program_build_status_t = u32, Self;
    ur_queue_flags_t = u32, Self;
    ur_usm_type_t = u32, Self;
}

impl<T> Answer for *mut T {
    type Bits = usize;

    fn from_bits(address: usize) -> Self {
        std::ptr::with_exposed_provenance_mut(address)
    }
}

/// Something that answers one family of queries.
pub trait Queried<Id: Copy + Debug> {
    fn query(&self, id: Id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call;

    /// Skips the case if the adapter does not answer this query.
    fn offers(&self, id: Id) -> Checked {
        self.query(id, 0, null_mut(), &mut 0).optional().map(drop)
    }

    #[track_caller]
    fn get<T: Answer>(&self, id: Id) -> Checked<T> {
        let mut bits: T::Bits = bytemuck::Zeroable::zeroed();
        self.query(id, size_of_val(&bits), (&raw mut bits).cast(), null_mut()).ok().during(format_args!("{id:?}"))?;
        Ok(T::from_bits(bits))
    }

    #[track_caller]
    fn has<T: Answer + PartialEq + Debug>(&self, id: Id, expected: T) -> Checked {
        equal(&format!("{id:?}"), self.get(id)?, expected)
    }

    #[track_caller]
    fn list<T: Answer>(&self, id: Id) -> Checked<Vec<T>> {
        let mut size = 0;
        self.query(id, 0, null_mut(), &mut size).ok().during(format_args!("{id:?}"))?;
        let mut items: Vec<T::Bits> = bytemuck::zeroed_vec(size.div_ceil(size_of::<T::Bits>()));
        if size > 0 {
            self.query(id, size, items.as_mut_ptr().cast(), null_mut()).ok().during(format_args!("{id:?}"))?;
        }
        Ok(items.into_iter().map(T::from_bits).collect())
    }

    #[track_caller]
    fn text(&self, id: Id) -> Checked<String> {
        valid_text(&self.list(id)?).during(format_args!("{id:?}"))
    }
}

/// The text in an answer, which must be UTF-8 without stray control characters, and end at its only NUL.
#[track_caller]
pub fn valid_text(bytes: &[u8]) -> Checked<String> {
    let text = bytes.strip_suffix(&[0]).and_then(|body| str::from_utf8(body).ok());
    match text.filter(|text| text.chars().all(|c| !c.is_control() || c.is_ascii_whitespace())) {
        Some(text) => Ok(text.to_owned()),
        None => Err(failure(format!(
            "not valid text ending in a NUL: \"{}\"",
            bytes[..bytes.len().min(300)].escape_ascii()
        ))),
    }
}

macro_rules! queried {
    ($($id:ty => $object:ty, $function:ident;)*) => {$(
        impl Queried<$id> for $object {
            fn query(&self, id: $id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call {
                $function(*self, id, size, value, size_out)
            }
        }
    )*};
}

queried! {
    ur_adapter_info_t => ur_adapter_handle_t, urAdapterGetInfo;
    ur_platform_info_t => ur_platform_handle_t, urPlatformGetInfo;
    ur_device_info_t => ur_device_handle_t, urDeviceGetInfo;
    ur_context_info_t => ur_context_handle_t, urContextGetInfo;
    ur_queue_info_t => ur_queue_handle_t, urQueueGetInfo;
    ur_event_info_t => ur_event_handle_t, urEventGetInfo;
    ur_profiling_info_t => ur_event_handle_t, urEventGetProfilingInfo;
    ur_mem_info_t => ur_mem_handle_t, urMemGetInfo;
    ur_image_info_t => ur_mem_handle_t, urMemImageGetInfo;
    ur_sampler_info_t => ur_sampler_handle_t, urSamplerGetInfo;
    ur_program_info_t => ur_program_handle_t, urProgramGetInfo;
    ur_kernel_info_t => ur_kernel_handle_t, urKernelGetInfo;
    ur_usm_pool_info_t => ur_usm_pool_handle_t, urUSMPoolGetInfo;
    ur_physical_mem_info_t => ur_physical_mem_handle_t, urPhysicalMemGetInfo;
    ur_exp_command_buffer_info_t => ur_exp_command_buffer_handle_t, urCommandBufferGetInfoExp;
}

macro_rules! queried_in_pairs {
    ($($id:ty => $first:ty, $second:ty, $function:ident;)*) => {$(
        impl Queried<$id> for ($first, $second) {
            fn query(&self, id: $id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call {
                $function(self.0, self.1, id, size, value, size_out)
            }
        }
    )*};
}

queried_in_pairs! {
    ur_program_build_info_t => ur_program_handle_t, ur_device_handle_t, urProgramGetBuildInfo;
    ur_kernel_group_info_t => ur_kernel_handle_t, ur_device_handle_t, urKernelGetGroupInfo;
    ur_kernel_sub_group_info_t => ur_kernel_handle_t, ur_device_handle_t, urKernelGetSubGroupInfo;
    ur_usm_alloc_info_t => ur_context_handle_t, *mut c_void, urUSMGetMemAllocInfo;
    ur_exp_peer_info_t => ur_device_handle_t, ur_device_handle_t, urUsmP2PPeerAccessGetInfoExp;
}

/// Any other query, given as a function of its last four parameters.
pub struct QueryWith<F>(pub F);

impl<Id: Copy + Debug, F: Fn(Id, usize, *mut c_void, *mut usize) -> Call> Queried<Id> for QueryWith<F> {
    fn query(&self, id: Id, size: usize, value: *mut c_void, size_out: *mut usize) -> Call {
        self.0(id, size, value, size_out)
    }
}

/// `UR_BACKEND_CUDA` without the prefix `UR_BACKEND_` is `cuda`.
pub fn short_name(constant: impl Debug, prefix: &str) -> String {
    format!("{constant:?}").trim_start_matches(prefix).to_lowercase()
}
