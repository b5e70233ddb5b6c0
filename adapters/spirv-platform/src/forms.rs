//! A kernel's specialized forms: compiling them, and the record of them in the kernel cache.

use std::sync::Arc;

use urox_core::{Pointer, Result};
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

    fn translate(&self, assumptions: &Assumptions, tactic: Tactic) -> Result<Translation> {
        let &Source { gpu, floats, null_pointers, .. } = &self.source;
        let options = Options {
            floats,
            null_pointers,
            assumptions: Some(assumptions),
            tactic,
            ..Options::new(T::translates_for(gpu))
        };
        self.source.program.translate(&self.kernel, options).map_err(build_failure)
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
        _ = self.translate(assumptions, tactic).map(|it| unfinished::add(&self.source.gpu.description.name, it));
    }

    fn compile(&self, assumptions: &Assumptions, tactic: Tactic, effort: Effort) -> Result<Option<Compiled>> {
        let &Source { gpu, toolchain, stated, globals, .. } = &self.source;
        let translation = self.translate(assumptions, tactic)?;
        let binary = match effort {
            Effort::LookUp => toolchain.look_up(gpu, &translation),
            Effort::Compile => Some(unfinished::finish(&translation, || compile(gpu, toolchain, &translation))?),
        };
        Ok(binary.map(|binary| Box::new(move || load(gpu, &translation, &binary, stated, globals)) as _))
    }
}
