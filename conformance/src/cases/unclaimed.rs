//! A feature that the device does not claim must answer `UR_RESULT_ERROR_UNSUPPORTED_FEATURE`.

use super::prelude::*;
use super::samples::Samples;
use super::{device, launch};

const UNSUPPORTED: ur_result_t = UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
const CLAIMED: &str = "the device claims the feature";

/// Each feature, the query that claims it, and how the names of its entry points start.
#[rustfmt::skip]
const FEATURES: [(&str, ur_device_info_t, &str); 17] = [
    ("images", UR_DEVICE_INFO_IMAGE_SUPPORT, "urMemImageCreate urEnqueueMemImage"),
    ("usm_pools", UR_DEVICE_INFO_USM_POOL_SUPPORT, "urUSMPoolCreate("),
    ("virtual_memory", UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT, "urVirtualMem urPhysicalMem"),
    ("program_specialization", UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS, "urProgramSetSpecializationConstants"),
    ("kernel_specialization", UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS, "urKernelSetSpecializationConstants"),
    ("device_globals", UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT, "urEnqueueDeviceGlobalVariable urProgramGetGlobalVariablePointer"),
    ("host_pipes", UR_DEVICE_INFO_HOST_PIPE_READ_WRITE_SUPPORT, "urEnqueueReadHostPipe urEnqueueWriteHostPipe"),
    ("async_allocation", UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP,
        "urEnqueueUSMDeviceAlloc urEnqueueUSMSharedAlloc urEnqueueUSMHostAlloc urEnqueueUSMFree urUSMPoolCreateExp \
         urUSMPoolGetDefaultDevicePool urUSMPoolGetDevicePool"),
    ("bindless_images", UR_DEVICE_INFO_BINDLESS_IMAGES_SUPPORT_EXP,
        "urBindlessImagesImage urBindlessImagesUnsampled urBindlessImagesSampled urBindlessImagesMipmap"),
    ("external_memory", UR_DEVICE_INFO_EXTERNAL_MEMORY_IMPORT_SUPPORT_EXP,
        "urBindlessImagesImportExternalMemory urBindlessImagesFreeMappedLinearMemory"),
    ("external_semaphores", UR_DEVICE_INFO_EXTERNAL_SEMAPHORE_IMPORT_SUPPORT_EXP, "urBindlessImagesImportExternalSemaphore"),
    ("command_buffers", UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP, "urCommandBufferCreate"),
    ("timestamp_recording", UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP, "urEnqueueTimestampRecording"),
    ("memory_export", UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP, "urMemoryExport"),
    ("copies_without_a_queue", UR_DEVICE_INFO_USM_CONTEXT_MEMCPY_SUPPORT_EXP, "urUSMContextMemcpy"),
    ("peer_access", UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP, "urUsmP2PEnable urUsmP2PDisable"),
    ("native_commands", UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP, "urEnqueueNativeCommand"),
];

/// Calls each entry point whose name, with its opening bracket, starts with one of these words.
fn all_refuse(t: &Session, starts: &str) -> Checked {
    let named =
        |entry: &EntryPoint| starts.split_whitespace().any(|start| format!("{}(", entry.name).starts_with(start));
    let entries: Vec<_> = entry_points().into_iter().filter(named).collect();
    ensure!(!entries.is_empty(), "no entry point is named like {starts}")?;
    let mut made_a_call = false;
    for entry in entries {
        let samples = Samples::new(t, entry)?;
        // A call on an object that cannot exist is out of anyone's reach.
        let Some(arguments) = samples.arguments(entry) else { continue };
        (entry.call)(&arguments).gives(UNSUPPORTED)?;
        made_a_call = true;
    }
    require(made_a_call, "each of its calls needs an object that this device cannot make")
}

pub fn cases(cases: &mut Group) {
    for (name, claim, starts) in FEATURES {
        cases.add(name, move |t| require(!t.claims(claim), CLAIMED).and_then(|()| all_refuse(t, starts)));
    }
    for kind in Kind::USM {
        cases.add(format_args!("{kind}_usm"), move |t| {
            require(t.needs_usm(kind).is_err(), CLAIMED)?;
            t.usm_alloc(kind, null(), null_mut(), 64, &mut null_mut())
                .gives_one_of(&[UR_RESULT_ERROR_INVALID_OPERATION, UNSUPPORTED])
        });
    }
    for (name, capability, property) in launch::properties() {
        cases.add(format_args!("{name}_launches"), move |t| {
            require(t.needs_flag(UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES, capability.0).is_err(), CLAIMED)?;
            launch::launch_with(t, property)?.gives(UNSUPPORTED)
        });
    }
    cases.add("equal_partitions", |t| {
        require(!device::can_partition_equally(t)?, CLAIMED)?;
        device::partition_equally(t, 1, 0, null_mut(), &mut 0).fails()
    });
}
