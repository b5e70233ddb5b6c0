//! The bindless textures and views that are live.
//!
//! Their UR handles are the driver's own, since kernels take them as data and a copy takes them in place of addresses.
//! Callers free them without waiting, so each is dropped only after the work that was enqueued before that.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use urox_abi::*;

use super::Context;
use crate::backend::{Backend, Texture, TextureShape};
use crate::base::{self, PerBackend};
use crate::{Error, Object, Result, Shared, ensure};

pub(crate) struct Stored<B: Backend> {
    pub inner: B::Texture,
    pub shape: TextureShape,
    /// As [`crate::backend::Device::native`] gives it.
    pub device: usize,
    /// For a level, its mipmap.
    pub parent: Option<Arc<Self>>,
}

struct Entry<B: Backend> {
    texture: Arc<Stored<B>>,
    /// The handles of the levels that have been asked for.
    levels: HashMap<u32, usize>,
    context: Shared<Context<B>>,
}

/// A view's device, its handle, and whether it is sampled. Drivers number each kind from one on each device.
pub(crate) type ViewKey = (usize, usize, bool);

/// A view, and the texture that must outlast it.
type View<B> = (<<B as Backend>::Texture as Texture<B>>::View, Option<Arc<Stored<B>>>);

pub(crate) struct Bindless<B: Backend> {
    textures: Mutex<HashMap<usize, Entry<B>>>,
    #[allow(clippy::type_complexity)]
    views: Mutex<HashMap<ViewKey, (View<B>, Shared<Context<B>>)>>,
}

fn not_live(handle: usize, what: &str) -> Error {
    Error::new(UR_RESULT_ERROR_INVALID_VALUE, format!("{handle:#x} is not {what}; was it freed already?"))
}

impl<B: Backend> Bindless<B> {
    pub fn live() -> &'static Self {
        static LIVE: PerBackend = PerBackend::new();
        base::get_or_init(&LIVE, || Self { textures: Mutex::default(), views: Mutex::default() })
    }

    pub fn add(&self, context: &Object<Context<B>>, texture: Stored<B>) -> usize {
        let handle = texture.inner.native();
        let entry = Entry { texture: Arc::new(texture), levels: HashMap::new(), context: context.share() };
        self.textures.lock().insert(handle, entry);
        handle
    }

    pub fn find(&self, handle: usize) -> Option<Arc<Stored<B>>> {
        self.textures.lock().get(&handle).map(|entry| entry.texture.clone())
    }

    pub fn get(&self, handle: usize) -> Result<Arc<Stored<B>>> {
        self.find(handle).ok_or_else(|| not_live(handle, "image memory"))
    }

    pub fn level(&self, handle: usize, level: u32) -> Result<usize> {
        let mut textures = self.textures.lock();
        let entry = textures.get_mut(&handle).ok_or_else(|| not_live(handle, "image memory"))?;
        let (mipmap, code) = (entry.texture.clone(), UR_RESULT_ERROR_INVALID_VALUE);
        let levels = mipmap.shape.levels;
        ensure!(levels > 1, code, "{} is not a mipmap, so it has no levels", mipmap.shape);
        ensure!(level < levels, code, "{} has {levels} levels, and so no level {level}", mipmap.shape);
        if let Some(&known) = entry.levels.get(&level) {
            return Ok(known);
        }
        let shape = mipmap.shape.level(level);
        let (inner, context) = (mipmap.inner.level(level, &shape)?, entry.context.clone());
        let handle = inner.native();
        entry.levels.insert(level, handle);
        let texture = Arc::new(Stored { inner, shape, device: mipmap.device, parent: Some(mipmap) });
        textures.insert(handle, Entry { texture, levels: HashMap::new(), context });
        Ok(handle)
    }

    /// A level goes with its mipmap, and not before.
    pub fn free(&self, handle: usize) -> Result<()> {
        let mut textures = self.textures.lock();
        let Some(entry) = textures.remove(&handle) else { return Err(not_live(handle, "image memory")) };
        if entry.texture.parent.is_some() {
            textures.insert(handle, entry);
            return Ok(());
        }
        let levels: Vec<_> = entry.levels.values().filter_map(|level| Some(textures.remove(level)?.texture)).collect();
        drop(textures);
        entry.context.work.keep_until_done((levels, entry.texture));
        Ok(())
    }

    pub fn add_view(&self, context: &Object<Context<B>>, key: ViewKey, view: View<B>) {
        self.views.lock().insert(key, (view, context.share()));
    }

    pub fn destroy_view(&self, key: ViewKey) -> Result<()> {
        let what = if key.2 { "a sampled image on this device" } else { "an unsampled image on this device" };
        let (view, context) = self.views.lock().remove(&key).ok_or_else(|| not_live(key.1, what))?;
        context.work.keep_until_done(view);
        Ok(())
    }
}
