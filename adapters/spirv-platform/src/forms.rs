//! A kernel's specialized forms: compiling them, and the record of them in the kernel cache.

use std::sync::Arc;

use urox_core::{Error, Pointer, Result};
use urox_spirv::{Attributes, FloatOptions, Options, Program, Translation};
use urox_stream::{Compiled, Effort, Gpu, Record, Specializer};
use urox_tuning::{Assumptions, Tactic, Tunable};

use crate::load::{compile, load};
use crate::{Toolchain, build_failure, unfinished};

/// What a form is made from. It owns nothing of the driver's, so a thread that is still compiling keeps no module loaded.
pub struct Source<T: Toolchain> {
    pub gpu: &'static Gpu<T::Driver>,
    pub toolchain: &'static T,
    pub program: Arc<Program>,
    pub floats: FloatOptions,
    pub null_pointers: u64,
    pub stated: Attributes,
    pub globals: Option<Pointer>,
}

pub struct Forms<T: Toolchain> {
    source: Source<T>,
    kernel: String,
    tunable: Tunable,
    record: Record,
}

impl<T: Toolchain> Forms<T> {
    /// `None` if the kernel cannot be specialized.
    pub fn of(source: Source<T>, kernel: &str, generic: Translation) -> Option<Self> {
        let tunable = generic.tunable?;
        // A form that has beaten a draft may still lose to the real thing.
        let record = Record::new(source.gpu, &[generic.ir.as_bytes(), &[generic.is_draft.into()]]);
        Some(Self { source, kernel: kernel.to_owned(), tunable, record })
    }

    /// `None` if the tactic does not suit the form.
    fn translate(&self, assumptions: &Assumptions, tactic: Tactic) -> Result<Option<Translation>> {
        let &Source { gpu, floats, null_pointers, .. } = &self.source;
        let options = Options {
            floats,
            null_pointers,
            assumptions: Some(assumptions),
            tactic,
            ..Options::new(T::translates_for(gpu))
        };
        let translation = self.source.program.translate(&self.kernel, options).map_err(build_failure)?;
        Ok(translation.tunable.as_ref().is_some_and(|form| tactic.suits(form)).then_some(translation))
    }
}

impl<T: Toolchain> Specializer for Forms<T> {
    fn tunable(&self, _: Effort) -> Option<&Tunable> {
        Some(&self.tunable)
    }

    fn read_record(&self) -> Option<Vec<u8>> {
        self.record.read()
    }

    fn write_record(&self, record: &[u8]) {
        self.record.write(record);
    }

    fn load_compiler(&self) {
        self.source.toolchain.load();
    }

    fn promise(&self, assumptions: &Assumptions, tactic: Tactic) {
        if let Ok(Some(translation)) = self.translate(assumptions, tactic) {
            unfinished::add(&self.source.gpu.description.name, translation);
        }
    }

    fn compile(&self, assumptions: &Assumptions, tactic: Tactic, effort: Effort) -> Result<Option<Compiled>> {
        let &Source { gpu, toolchain, stated, globals, .. } = &self.source;
        let Some(translation) = self.translate(assumptions, tactic)? else {
            return Ok(Some(Box::new(|| Err(Error::unsupported("its work-groups cannot be woven")))));
        };
        let binary = match effort {
            Effort::LookUp => toolchain.look_up(gpu, &translation),
            Effort::Compile => Some(unfinished::finish(&translation, || compile(gpu, toolchain, &translation))?),
        };
        Ok(binary.map(|binary| Box::new(move || load(gpu, &translation, &binary, stated, globals)) as _))
    }
}
