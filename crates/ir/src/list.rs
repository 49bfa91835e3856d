//! Growable lists that share one array, so that a function clones and drops in a few steps.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct List {
    pub start: u32,
    pub len: u32,
    pub capacity: u32,
}

impl List {
    pub fn from_iter<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len() as u32;
        pool.extend(items);
        let len = pool.len() as u32 - start;
        Self { start, len, capacity: len }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    #[inline]
    pub fn push<T: Copy>(&mut self, pool: &mut Vec<T>, item: T) {
        if self.len == self.capacity {
            let start = pool.len();
            self.capacity = (self.len * 2).max(2);
            pool.extend_from_within(self.range());
            pool.resize(start + self.capacity as usize, item);
            self.start = start as u32;
        }
        pool[self.range().end] = item;
        self.len += 1;
    }
}
