//! `urLoaderInit`, `urLoaderTearDown`, and the two functions that answer from what was loaded.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use urox_abi::*;

use super::{OutputList, config, guard, require, second_form, trace};
use crate::discovery::{Discovery, Folders};
use crate::objects::{Adapter, Device, Platform};
use crate::selector::{Selector, SelectorError};
use crate::{LOG, dispatch, explain, inventory};

struct Loaded {
    /// Kept so that every call returns the same sub-device handles. Released before the adapters.
    selections: Mutex<Vec<(Platform, Vec<Device>)>>,
    selector: Result<Selector, SelectorError>,
    is_selector_widened: bool,
    /// The address of an adapter that is loaded against the selector. It lists no platform, so its drivers stay unloaded.
    idle_adapter: Option<usize>,
    discovery: Discovery,
}

impl Loaded {
    fn owner(&self, platform: Platform) -> Option<&Adapter> {
        let mut adapters = self.discovery.adapters.iter().map(|found| &found.adapter);
        adapters.find(|adapter| adapter.platforms().is_ok_and(|all| all.contains(&platform)))
    }
}

/// What is loaded, and how many `urLoaderInit` calls have not been matched by a `urLoaderTearDown`.
static STATE: Mutex<Option<(Arc<Loaded>, usize)>> = Mutex::new(None);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn loaded() -> Result<Arc<Loaded>, ur_result_t> {
    lock(&STATE).as_ref().map(|(loaded, _)| Arc::clone(loaded)).ok_or(UR_RESULT_ERROR_UNINITIALIZED)
}

fn load(release: Result<&'static Release, String>) -> Loaded {
    let selector = Selector::from_environment().inspect_err(|error| LOG.warn(error));
    let folders = Folders::of_this_process();
    let mut discovery = release.inspect_err(|refusal| LOG.warn(refusal)).map_or(Discovery::default(), |release| {
        dispatch::serve(release);
        Discovery::run(&folders, selector.as_ref().ok())
    });
    let libsycl = second_form::loaded_libsycl();
    let idle_adapter = libsycl.as_ref().and_then(|_| discovery.load_opencl_for_spirv(&folders)).map(Adapter::address);
    discovery.log();
    libsycl.inspect(|(file, _)| explain::watch(file));
    Loaded {
        selections: Mutex::default(),
        selector,
        is_selector_widened: Selector::before_widening().is_some(),
        idle_adapter,
        discovery,
    }
}

pub fn is_idle(adapter: ur_adapter_handle_t) -> bool {
    loaded().is_ok_and(|loaded| loaded.idle_adapter == Some(adapter.addr()))
}

/// Whether `urDeviceGet` has to apply the selector, since libsycl would get it wrong for this platform.
pub fn applies_selector_to(platform: Platform) -> bool {
    let Ok(loaded) = loaded() else { return false };
    loaded.selector.as_ref().is_ok_and(|selector| *selector != Selector::default())
        && platform.backend() == UR_BACKEND_OPENCL
        && (loaded.is_selector_widened
            || loaded.owner(platform).is_some_and(|owner| inventory::is_translated(owner, platform)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn urLoaderInit(flags: ur_device_init_flags_t, config: ur_loader_config_handle_t) -> ur_result_t {
    guard(|| {
        require(flags.is_known(), UR_RESULT_ERROR_INVALID_ENUMERATION)?;
        // SAFETY: the API requires a null or live handle.
        unsafe { config::enable_layers(config) };
        let release = second_form::meet_libsycl();
        lock(&STATE).get_or_insert_with(|| (Arc::new(load(release)), 0)).1 += 1;
        Ok(())
    })
}

/// Adapters stay mapped, since static objects and driver threads may still run their code.
#[unsafe(no_mangle)]
extern "C" fn urLoaderTearDown() -> ur_result_t {
    guard(|| {
        let mut state = lock(&STATE);
        let (_, users) = state.as_mut().ok_or(UR_RESULT_ERROR_UNINITIALIZED)?;
        *users -= 1;
        if *users == 0 {
            *state = None;
            trace::set(false);
        }
        Ok(())
    })
}

pub unsafe fn urAdapterGet(capacity: u32, adapters: *mut ur_adapter_handle_t, total: *mut u32) -> ur_result_t {
    guard(|| {
        // SAFETY: the API requires outputs that are null or writable.
        let output = unsafe { OutputList::new(capacity, adapters, total) }?;
        output.send(&loaded()?.discovery.adapters, |found| found.adapter.hand_out());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn urDeviceGetSelected(
    platform: ur_platform_handle_t,
    device_type: ur_device_type_t,
    capacity: u32,
    devices: *mut ur_device_handle_t,
    total: *mut u32,
) -> ur_result_t {
    guard(|| {
        // SAFETY: the API requires outputs that are null or writable.
        let output = unsafe { OutputList::new(capacity, devices, total) };
        // SAFETY: the API requires a null or live handle.
        let platform = unsafe { Platform::from_handle(platform) }?;
        let output = output?;
        require(device_type.is_known(), UR_RESULT_ERROR_INVALID_ENUMERATION)?;
        let loaded = loaded()?;
        let selector = loaded.selector.as_ref().map_err(|_| UR_RESULT_ERROR_INVALID_VALUE)?;

        let mut selections = lock(&loaded.selections);
        let position = selections.iter().position(|(known, _)| *known == platform).unwrap_or(selections.len());
        if position == selections.len() {
            let owner = loaded.owner(platform).ok_or(UR_RESULT_ERROR_INVALID_PLATFORM)?;
            selections.push((platform, inventory::selected_devices(owner, platform, selector)));
        }
        let any_type = [UR_DEVICE_TYPE_ALL, UR_DEVICE_TYPE_DEFAULT].contains(&device_type);
        let wanted = |device: &&Device| any_type || device.info(UR_DEVICE_INFO_TYPE) == Ok(device_type);
        let chosen: Vec<_> = selections[position].1.iter().filter(wanted).collect();
        output.send(&chosen, |device| device.hand_out());
        Ok(())
    })
}
