//! The events that a command waits for.

use super::Backend;

/// A caller's wait list, whose items are core's objects.
pub(crate) trait EventList<E> {
    fn at(&self, index: usize) -> &E;
}

/// The events that a command waits for. They may be of any queue of any context, and are borrowed for the call only.
pub struct Waits<'a, B: Backend> {
    list: Option<&'a dyn EventList<B::Event>>,
    count: usize,
    previous: Option<&'a B::Event>,
}

impl<B: Backend> Clone for Waits<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B: Backend> Copy for Waits<'_, B> {}

impl<'a, B: Backend> Waits<'a, B> {
    pub const NONE: Self = Self { list: None, count: 0, previous: None };

    #[inline]
    pub(crate) fn new(list: &'a dyn EventList<B::Event>, count: usize, previous: Option<&'a B::Event>) -> Self {
        Self { list: Some(list), count, previous }
    }

    pub fn after(event: &'a B::Event) -> Self {
        Self { previous: Some(event), ..Self::NONE }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.previous.is_none()
    }

    /// An event may come more than once.
    pub fn iter(&self) -> impl Iterator<Item = &'a B::Event> + Clone + use<'a, B> {
        let list = self.list;
        (0..self.count).filter_map(move |index| Some(list?.at(index))).chain(self.previous)
    }
}
