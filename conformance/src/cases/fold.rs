//! Random commands that fold into a small state, beside the host's model of that state.
//!
//! A lost, repeated or reordered command, or a wrong argument, changes the final state.

use fastrand::Rng;

use super::prelude::*;

pub const WORDS: usize = 8;
pub const BYTES: usize = WORDS * 4;

pub type Model = [u32; WORDS];

pub struct Folds {
    plain: Kernel,
    wide: Kernel,
    words: Kernel,
    local: Kernel,
    pub from: Kernel,
}

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub range: Range,
    pub arguments: Vec<Argument>,
}

impl Folds {
    pub fn new(scope: &Scope) -> Checked<Self> {
        Ok(Self {
            plain: scope.kernel(c"fold")?,
            wide: scope.kernel(c"fold_wide")?,
            words: scope.kernel(c"fold_5_words")?,
            local: scope.kernel(c"fold_local")?,
            from: scope.kernel(c"fold_from")?,
        })
    }

    /// Picks a kernel, a range and arguments, and applies them to the model.
    pub fn pick(&self, random: &mut Rng, state: Argument, model: &mut Model) -> Launch<'_> {
        let (items, word) = (random.usize(1..=WORDS), random.u32(..));
        let mut apply =
            |values: &[u32]| model[..items].iter_mut().for_each(|hash| *hash = mix_all(*hash, values.iter().copied()));
        let (kernel, arguments) = match random.u8(..4) {
            0 => {
                apply(&[word]);
                (&self.plain, vec![state, value(word)])
            }
            1 => {
                let (small, wide) = (random.u8(..), random.u64(..));
                apply(&[(wide >> 32) as u32, (wide as u32).wrapping_add(small.into())]);
                (&self.wide, vec![value(small), value(wide), state])
            }
            2 => {
                let block: [u32; 5] = std::array::from_fn(|_| random.u32(..));
                apply(&block);
                (&self.words, vec![state, value(block)])
            }
            _ => {
                let group = 1 << random.u8(..4);
                model.chunks_mut(group).for_each(<[u32]>::reverse);
                *model = model.map(|hash| mix(hash, word));
                let arguments = vec![state, Argument::Local(group * 4), value(word)];
                return Launch { kernel: &self.local, range: Range::of(&[WORDS]).in_groups(&[group]), arguments };
            }
        };
        Launch { kernel, range: items.into(), arguments }
    }
}

impl Launch<'_> {
    #[track_caller]
    pub fn on(&self, queue: &Queue) -> Checked {
        queue.launch(self.kernel, self.range, &self.arguments)
    }

    #[track_caller]
    pub fn after(&self, queue: &Queue, events: &[ur_event_handle_t]) -> Checked<Event> {
        queue.launch_after(events, self.kernel, self.range, &self.arguments)
    }
}

/// A state in device memory, with its model and a source of launches on it.
pub struct Chain<'a> {
    pub folds: Folds,
    pub state: Memory<'a>,
    pub model: Model,
    pub random: Rng,
}

impl<'a> Chain<'a> {
    pub fn new(scope: &'a Scope, seed: u64) -> Checked<Self> {
        Ok(Self {
            folds: Folds::new(scope)?,
            state: scope.zeros(WORDS)?,
            model: [0; WORDS],
            random: Rng::with_seed(seed),
        })
    }

    pub fn next(&mut self) -> Launch<'_> {
        self.folds.pick(&mut self.random, self.state.argument(), &mut self.model)
    }

    /// Launches without events, as fast as the host can.
    #[track_caller]
    pub fn burst(&mut self, queue: &Queue, launches: usize) -> Checked {
        for _ in 0..launches {
            self.next().on(queue)?;
        }
        Ok(())
    }

    /// Folds in eight words of device-visible memory, which hold `values` when the kernel runs.
    pub fn fold_in(&mut self, queue: &Queue, source: &Memory, values: Model) -> Checked {
        self.model = std::array::from_fn(|index| mix(self.model[index], values[index]));
        queue.launch(&self.folds.from, WORDS, &[self.state.argument(), source.argument()])
    }

    #[track_caller]
    pub fn ends_right(&self, queue: &Queue) -> Checked {
        queue.finish()?;
        self.state.holds(&self.model)
    }
}
