//! Specialized forms of an nvptx64 image's kernels, made by rewriting its PTX.
//!
//! | Module | Job |
//! |---|---|
//! | This one | Reads a kernel once it is hot, and keeps its forms and their record in the kernel cache |
//! | `kernel` | The text as instructions, if all of it is understood |
//! | `exactness` | Whether constants can change a result's bits |
//! | `inputs` | The integers and pointers among the parameters |
//! | `rewrite`, `division` | The text of a form |

mod division;
mod exactness;
mod inputs;
mod kernel;
mod rewrite;
#[cfg(test)]
mod tests;

use std::ffi::{CStr, CString};
use std::sync::{Arc, Once, OnceLock};

use urox_cache::Key;
use urox_core::abi::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE;
use urox_core::image::{self, Format};
use urox_core::{Error, Result};
use urox_stream::{Code, Compiled, Effort, Gpu, Loaded, Module, Origin, Record, Specializer, Specializers};
use urox_tuning::{Assumptions, Tactic, Tunable};

use self::kernel::Kernel;
use crate::driver::Cuda;
use crate::{excerpt, jit};

/// So many bytes at each end of an image tell it from most others.
const SAMPLED_BYTES: usize = 1024;

/// What an image's kernels share.
struct Image {
    gpu: &'static Gpu<Cuda>,
    origin: Arc<Origin>,
    /// Of all of it, which only an image with a hot kernel pays for.
    hash: OnceLock<Key>,
    had_mark: OnceLock<bool>,
    marked: Once,
}

impl Image {
    /// An empty record, which says that some kernel of an image like this one has a record of its own.
    fn mark(&self) -> Record {
        let bytes = self.origin.image();
        let count = bytes.len().min(SAMPLED_BYTES);
        Record::new(self.gpu, &[&bytes.len().to_le_bytes(), &bytes[..count], &bytes[bytes.len() - count..]])
    }

    fn hash(&self) -> &[u8] {
        self.hash.get_or_init(|| Key::new([self.origin.image(), self.origin.options.to_bytes()])).as_bytes()
    }

    /// The PTX that the loaded code was made of.
    fn ptx(&self) -> Option<Vec<u8>> {
        let device = self.gpu.description.image_device();
        let mut choice = image::choose(self.origin.image(), &device).ok()?;
        if choice.format != Format::Ptx {
            choice = choice.fallback(&device).filter(|it| jit::is_source_of_cubin(self.gpu, it))?;
        }
        Some(choice.code.into_owned())
    }
}

struct Forms {
    image: Arc<Image>,
    symbol: CString,
    /// A module with only this kernel. `None` if it cannot be specialized.
    source: OnceLock<Option<(String, Tunable)>>,
}

pub fn specializers(gpu: &'static Gpu<Cuda>, origin: &Arc<Origin>) -> Specializers {
    let (hash, had_mark) = Default::default();
    let image = Arc::new(Image { gpu, origin: origin.clone(), hash, had_mark, marked: Once::new() });
    Box::new(move |symbol: &CStr| {
        Arc::new(Forms { image: image.clone(), symbol: symbol.into(), source: OnceLock::new() })
    })
}

/// An error says why the kernel is left as it is.
fn read(ptx: &[u8], symbol: &[u8]) -> std::result::Result<(String, Tunable), &'static str> {
    let (text, freedom) = excerpt::cut(ptx, symbol).ok_or("it uses its module's variables or a function's address")?;
    let text = String::from_utf8(text).map_err(|_| "its text is not UTF-8")?;
    let kernel = Kernel::parse(&text).ok_or("some of it is not understood")?;
    let tunable = inputs::of(&kernel);
    exactness::check(&kernel, &tunable.inputs, &freedom)?;
    Ok((text, tunable))
}

impl Forms {
    fn source(&self) -> Option<&(String, Tunable)> {
        let read = || {
            let ptx = self.image.ptx().ok_or("its image has no PTX for this GPU");
            let source = ptx.and_then(|ptx| read(&ptx, self.symbol.to_bytes()));
            source.inspect_err(|why| tracing::debug!(kernel = ?self.symbol, "not specialized, as {why}")).ok()
        };
        self.source.get_or_init(read).as_ref()
    }

    fn record(&self) -> Record {
        Record::new(self.image.gpu, &[self.image.hash(), self.symbol.to_bytes()])
    }

    fn failure(&self, what: &str) -> Error {
        Error::new(UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE, format!("{:?} {what}", self.symbol))
    }

    fn assemble(&self, assumptions: &Assumptions) -> Result<Vec<u8>> {
        let kernel = self.source().and_then(|(text, _)| Kernel::parse(text));
        let text = rewrite::form(&kernel.ok_or_else(|| self.failure("cannot be specialized"))?, assumptions);
        let (inputs, mut log) = ([(Format::Ptx, text.as_bytes())], String::new());
        let linked = jit::link_stoppably(self.image.gpu, &inputs, &self.image.origin.options, &mut log);
        linked.map_err(|error| Error::new(error.code(), format!("{error}\n{log}")))
    }
}

impl Specializer for Forms {
    fn tunable(&self, effort: Effort) -> Option<&Tunable> {
        let source = if effort == Effort::LookUp { self.source.get()?.as_ref() } else { self.source() };
        source.map(|(_, tunable)| tunable)
    }

    fn read_record(&self) -> Option<Vec<u8>> {
        self.image.had_mark.get_or_init(|| self.image.mark().read().is_some()).then(|| self.record().read())?
    }

    fn write_record(&self, record: &[u8]) {
        self.image.marked.call_once(|| self.image.mark().write(&[]));
        self.record().write(record);
    }

    fn compile(&self, assumptions: &Assumptions, _: Tactic, effort: Effort) -> Result<Option<Compiled>> {
        // The key is not the form's text, so that a later run finds the form without unpacking any PTX.
        let (gpu, spelled) = (self.image.gpu, format!("{assumptions:?}"));
        let parts = [self.image.hash(), self.symbol.to_bytes(), spelled.as_bytes()];
        let binary = match effort {
            Effort::LookUp => jit::look_up(gpu, parts),
            Effort::Compile => Some(jit::cached(gpu, parts, || self.assemble(assumptions))?),
        };
        let (symbol, lost) = (self.symbol.clone(), self.failure("is not in its form's code"));
        let load = move |binary: Vec<u8>| {
            let module = Box::new(Module::from_binary(gpu, &binary)?);
            Ok(Loaded { entry: module.entry(&symbol, Default::default())?.ok_or(lost)?, module })
        };
        Ok(binary.map(|binary| Box::new(move || load(binary)) as _))
    }
}
