//! Calls of later releases that are restated as calls of the first, so that `api` has each job once.
//!
//! A function here takes the place of the entry of its name. Every one has the safety contract of that entry.
#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::c_void;

use smallvec::SmallVec;
use urox_abi::*;

use super::entry_points as first;
use super::{clear, guard};
use crate::arguments::{Chained, FromC, Link};
use crate::base::host::borrow_array;
use crate::base::release::release;
use crate::objects::Kernel;
use crate::{Error, Object, Result, WithBuffers, ensure};

type Properties = SmallVec<[ur_kernel_launch_property_t; 4]>;

fn listed_properties(chain: Chained<ur_kernel_launch_ext_properties_t>, list: &mut Properties) -> Result<()> {
    let Some(head) = chain.head() else { return Ok(()) };
    head.flags.in_release(release).ok_or_else(|| Error::unknown_value("launchPropList->flags", head.flags.0))?;
    let mut add = |id, value| list.push(ur_kernel_launch_property_t { id, value });
    if head.flags.has(UR_KERNEL_LAUNCH_FLAG_COOPERATIVE) {
        add(UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, ur_kernel_launch_property_value_t { cooperative: 1 });
    }
    if head.flags.has(UR_KERNEL_LAUNCH_FLAG_OPPORTUNISTIC_QUEUE_SERIALIZE) {
        let value = ur_kernel_launch_property_value_t { opportunistic_queue_serialize: 1 };
        add(UR_KERNEL_LAUNCH_PROPERTY_ID_OPPORTUNISTIC_QUEUE_SERIALIZE, value);
    }
    chain.for_each_link(|link| {
        match link {
            Link::Cluster(&ur_kernel_launch_cluster_property_t { clusterDim, .. }) => {
                add(UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, ur_kernel_launch_property_value_t { clusterDim });
            }
            Link::WorkGroupMemory(&ur_kernel_launch_workgroup_property_t { workgroup_mem_size, .. }) => {
                let value = ur_kernel_launch_property_value_t { workgroup_mem_size };
                add(UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, value);
            }
            other => return Err(Error::unknown_value("launchPropList->pNext->stype", other.stype().0)),
        }
        Ok(())
    })
}

/// Sets the arguments and makes a call that reads them, while no other thread can do likewise with this kernel.
unsafe fn with_arguments<B: WithBuffers>(
    function: &'static str,
    kernel: ur_kernel_handle_t,
    (count, arguments): (u32, *const ur_exp_kernel_arg_properties_t),
    call: impl FnOnce() -> ur_result_t,
    not_reached: impl FnOnce(),
) -> ur_result_t {
    let mut checked = None;
    let mut result = guard(function, || {
        // SAFETY: the handle is null or live, and the array has `count` items.
        let (object, list) = unsafe {
            (Object::<Kernel<B>>::from_handle(kernel, "hKernel")?, borrow_array(arguments, count as usize, "pArgs")?)
        };
        if let Some(unknown) = list.iter().find(|argument| !argument.r#type.is_known()) {
            return Err(Error::unknown_value("pArgs->type", unknown.r#type.0));
        }
        checked = Some((object, list));
        Ok(())
    });
    if let Some((object, list)) = checked {
        let _setting = (!list.is_empty()).then(|| object.argument_setting.lock());
        // SAFETY: each argument is what its type says.
        let mut results = list.iter().map(|argument| unsafe { set_argument::<B>(kernel, argument) });
        match results.find(|result| *result != UR_RESULT_SUCCESS) {
            None => return call(),
            Some(failure) => result = failure,
        }
    }
    not_reached();
    result
}

unsafe fn set_argument<B: WithBuffers>(
    kernel: ur_kernel_handle_t,
    given: &ur_exp_kernel_arg_properties_t,
) -> ur_result_t {
    use std::ptr::null;
    let ur_exp_kernel_arg_properties_t { index, size, value, .. } = *given;
    // SAFETY: the type says which member of the union is set.
    unsafe {
        match given.r#type {
            UR_EXP_KERNEL_ARG_TYPE_VALUE => first::urKernelSetArgValue::<B>(kernel, index, size, null(), value.value),
            UR_EXP_KERNEL_ARG_TYPE_POINTER => first::urKernelSetArgPointer::<B>(kernel, index, null(), value.pointer),
            UR_EXP_KERNEL_ARG_TYPE_LOCAL => first::urKernelSetArgLocal::<B>(kernel, index, size, null()),
            UR_EXP_KERNEL_ARG_TYPE_SAMPLER => first::urKernelSetArgSampler::<B>(kernel, index, null(), value.sampler),
            _ => {
                let access = ur_kernel_arg_mem_obj_properties_t {
                    stype: UR_STRUCTURE_TYPE_KERNEL_ARG_MEM_OBJ_PROPERTIES,
                    memoryAccess: value.memObjTuple.flags,
                    ..Default::default()
                };
                first::urKernelSetArgMemObj::<B>(kernel, index, &access, value.memObjTuple.hMem)
            }
        }
    }
}

pub unsafe extern "C" fn urEnqueueKernelLaunch_2026_0<B: WithBuffers>(
    queue: ur_queue_handle_t,
    kernel: ur_kernel_handle_t,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    chain: *const ur_kernel_launch_ext_properties_t,
    wait_count: u32,
    waits: *const ur_event_handle_t,
    event: *mut ur_event_handle_t,
) -> ur_result_t {
    let mut list = Properties::new();
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        let read = || listed_properties(Chained::from_c(chain, "launchPropList")?, &mut list);
        let result = guard("urEnqueueKernelLaunch", read);
        if result != UR_RESULT_SUCCESS {
            clear(event);
            return result;
        }
        let (count, list) = (list.len() as u32, list.as_ptr());
        first::urEnqueueKernelLaunch::<B>(
            queue, kernel, dimensions, offset, global, local, count, list, wait_count, waits, event,
        )
    }
}

/// The usual launch has plain arguments in order and no properties. That one needs no lock and no copy.
pub unsafe extern "C" fn urEnqueueKernelLaunchWithArgsExp<B: WithBuffers>(
    queue: ur_queue_handle_t,
    kernel: ur_kernel_handle_t,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    arguments: *const ur_exp_kernel_arg_properties_t,
    chain: *const ur_kernel_launch_ext_properties_t,
    wait_count: u32,
    waits: *const ur_event_handle_t,
    event: *mut ur_event_handle_t,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        let is_plain = |index: u32| {
            let argument = &*arguments.add(index as usize);
            argument.index == index && argument.r#type < UR_EXP_KERNEL_ARG_TYPE_SAMPLER
        };
        let has_no_properties = chain.as_ref().is_none_or(|head| head.flags.0 == 0 && head.pNext.is_null());
        if has_no_properties && count > 0 && !arguments.is_null() && (0..count).all(is_plain) {
            return first::urEnqueueKernelLaunchWithArgsExp::<B>(
                queue, kernel, dimensions, offset, global, local, count, arguments, chain, wait_count, waits, event,
            );
        }
        let launch = || {
            urEnqueueKernelLaunch_2026_0::<B>(
                queue, kernel, dimensions, offset, global, local, chain, wait_count, waits, event,
            )
        };
        with_arguments::<B>("urEnqueueKernelLaunchWithArgsExp", kernel, (count, arguments), launch, || clear(event))
    }
}

pub unsafe extern "C" fn urCommandBufferAppendKernelLaunchWithArgsExp<B: WithBuffers>(
    buffer: ur_exp_command_buffer_handle_t,
    kernel: ur_kernel_handle_t,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: u32,
    arguments: *const ur_exp_kernel_arg_properties_t,
    other_count: u32,
    others: *mut ur_kernel_handle_t,
    point_count: u32,
    points: *const ur_exp_command_buffer_sync_point_t,
    wait_count: u32,
    waits: *const ur_event_handle_t,
    point: *mut ur_exp_command_buffer_sync_point_t,
    event: *mut ur_event_handle_t,
    command: *mut ur_exp_command_buffer_command_handle_t,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        #[rustfmt::skip]
        let append = || first::urCommandBufferAppendKernelLaunchExp_2026_0::<B>(
            buffer, kernel, dimensions, offset, global, local, other_count, others, point_count, points, wait_count,
            waits, point, event, command,
        );
        let clear_outputs = || {
            clear(point);
            clear(event);
            clear(command);
        };
        let name = "urCommandBufferAppendKernelLaunchWithArgsExp";
        with_arguments::<B>(name, kernel, (count, arguments), append, clear_outputs)
    }
}

pub unsafe extern "C" fn urKernelGetSuggestedLocalWorkSizeWithArgs<B: WithBuffers>(
    kernel: ur_kernel_handle_t,
    queue: ur_queue_handle_t,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    count: u32,
    arguments: *const ur_exp_kernel_arg_properties_t,
    local: *mut usize,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        let ask = || first::urKernelGetSuggestedLocalWorkSize::<B>(kernel, queue, dimensions, offset, global, local);
        let name = "urKernelGetSuggestedLocalWorkSizeWithArgs";
        with_arguments::<B>(name, kernel, (count, arguments), ask, || clear(local))
    }
}

/// From 2026.0 libsycl counts the region's first axis in bytes, where it counted pixels.
pub unsafe extern "C" fn urBindlessImagesImageCopyExp_2026_0<B: WithBuffers>(
    queue: ur_queue_handle_t,
    from: *const c_void,
    to: *mut c_void,
    from_description: *const ur_image_desc_t,
    to_description: *const ur_image_desc_t,
    from_format: *const ur_image_format_t,
    to_format: *const ur_image_format_t,
    region: *mut ur_exp_image_copy_region_t,
    direction: ur_exp_image_copy_flags_t,
    _: ur_exp_image_copy_input_types_t,
    wait_count: u32,
    waits: *const ur_event_handle_t,
    event: *mut ur_event_handle_t,
) -> ur_result_t {
    // SAFETY: the arguments are the caller's, under the same contract.
    unsafe {
        let mut pixels = region.as_ref().copied();
        // The first form refuses what is null, and formats whose pixels differ in size.
        let convert = || pixels.as_mut().zip(from_format.as_ref()).map_or(Ok(()), |(it, format)| to_pixels(it, format));
        let result = guard("urBindlessImagesImageCopyExp", convert);
        if result != UR_RESULT_SUCCESS {
            clear(event);
            return result;
        }
        let region = pixels.as_mut().map_or(region, std::ptr::from_mut);
        first::urBindlessImagesImageCopyExp::<B>(
            queue,
            from,
            to,
            from_description,
            to_description,
            from_format,
            to_format,
            region,
            direction,
            wait_count,
            waits,
            event,
        )
    }
}

fn to_pixels(region: &mut ur_exp_image_copy_region_t, format: &ur_image_format_t) -> Result<()> {
    let pixel = crate::backend::pixel_bytes(format)? as u64;
    for bytes in [&mut region.srcOffset.x, &mut region.dstOffset.x, &mut region.copyExtent.width] {
        ensure!(
            bytes.is_multiple_of(pixel),
            UR_RESULT_ERROR_INVALID_SIZE,
            "{bytes} bytes are not whole pixels of {pixel}"
        );
        *bytes /= pixel;
    }
    Ok(())
}
