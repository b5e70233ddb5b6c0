//! The `pNext` chains by which a caller adds to a description.

use std::ffi::c_void;

use urox_abi::*;

use super::FromC;
use crate::{Result, ensure};

/// Longer than any chain without a loop.
const MAX_LINKS: usize = 64;

macro_rules! links {
    ($($stype:ident => $variant:ident($structure:ty),)*) => {
        /// A structure in a chain.
        pub enum Link<'a> {
            $($variant(&'a $structure),)*
            Other(ur_structure_type_t),
        }

        impl Link<'_> {
            /// # Safety
            /// `link` is the structure that `stype` names.
            unsafe fn new(stype: ur_structure_type_t, link: *const c_void) -> Self {
                match stype {
                    // SAFETY: the caller's promise.
                    $($stype => Self::$variant(unsafe { &*link.cast() }),)*
                    _ => Self::Other(stype),
                }
            }

            pub fn stype(&self) -> ur_structure_type_t {
                match self {
                    $(Self::$variant(_) => $stype,)*
                    Self::Other(stype) => *stype,
                }
            }
        }
    };
}

links! {
    UR_STRUCTURE_TYPE_QUEUE_PROPERTIES => QueueProperties(ur_queue_properties_t),
    UR_STRUCTURE_TYPE_QUEUE_NATIVE_DESC => NativeQueue(ur_queue_native_desc_t),
    UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC => PoolLimits(ur_usm_pool_limits_desc_t),
    UR_STRUCTURE_TYPE_EXP_SAMPLER_ADDR_MODES => Addressing(ur_exp_sampler_addr_modes_t),
    UR_STRUCTURE_TYPE_EXP_SAMPLER_MIP_PROPERTIES => Mipmap(ur_exp_sampler_mip_properties_t),
    UR_STRUCTURE_TYPE_EXP_SAMPLER_CUBEMAP_PROPERTIES => Cubemap(ur_exp_sampler_cubemap_properties_t),
    UR_STRUCTURE_TYPE_KERNEL_LAUNCH_CLUSTER_PROPERTY => Cluster(ur_kernel_launch_cluster_property_t),
    UR_STRUCTURE_TYPE_KERNEL_LAUNCH_WORKGROUP_PROPERTY => WorkGroupMemory(ur_kernel_launch_workgroup_property_t),
}

/// A description, and the chain that hangs on it. `T` starts as `ur_base_desc_t` does.
pub struct Chained<'a, T> {
    head: Option<&'a T>,
    next: *const c_void,
    name: &'static str,
}

impl<T> FromC<*const T> for Chained<'_, T> {
    #[inline]
    unsafe fn from_c(raw: *const T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (head, base) = unsafe { (raw.as_ref(), raw.cast::<ur_base_desc_t>().as_ref()) };
        Ok(Self { head, next: base.map_or(std::ptr::null(), |base| base.pNext), name })
    }
}

impl<T> FromC<*mut T> for Chained<'_, T> {
    unsafe fn from_c(raw: *mut T, name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(raw.cast_const(), name) }
    }
}

impl<'a, T> Chained<'a, T> {
    /// `None` if the caller passed null.
    pub fn head(&self) -> Option<&'a T> {
        self.head
    }

    #[inline]
    pub fn for_each_link(&self, mut take: impl FnMut(Link<'a>) -> Result<()>) -> Result<()> {
        let (mut next, mut links) = (self.next, 0);
        // SAFETY: UR requires each link to start as a base does, and to be the structure that its `stype` names.
        unsafe {
            while let Some(base) = next.cast::<ur_base_desc_t>().as_ref() {
                links += 1;
                ensure!(
                    links <= MAX_LINKS,
                    UR_RESULT_ERROR_INVALID_VALUE,
                    "the pNext chain of {} does not end",
                    self.name
                );
                take(Link::new(base.stype, next))?;
                next = base.pNext;
            }
        }
        Ok(())
    }
}
