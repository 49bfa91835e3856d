//! Items sorted into numbered groups, in one array.

pub struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy> Groups<T> {
    /// Sorts `pairs` of (group below `count`, item). Each group keeps the order of its items.
    pub fn new(count: usize, pairs: &[(u32, T)]) -> Self {
        let mut starts = vec![0; count + 1];
        pairs.iter().for_each(|&(group, _)| starts[group as usize] += 1);
        for group in 0..count {
            starts[group + 1] += starts[group];
        }
        let mut items: Vec<T> = pairs.iter().map(|&(_, item)| item).collect();
        for &(group, item) in pairs.iter().rev() {
            starts[group as usize] -= 1;
            items[starts[group as usize] as usize] = item;
        }
        Self { starts, items }
    }

    #[inline]
    pub fn get(&self, group: usize) -> &[T] {
        self.range(group..group + 1)
    }

    /// The items of several consecutive groups.
    #[inline]
    pub fn range(&self, groups: std::ops::Range<usize>) -> &[T] {
        &self.items[self.starts[groups.start] as usize..self.starts[groups.end] as usize]
    }
}
