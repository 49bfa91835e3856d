//! Which slots of a coroutine matter across its suspensions.

use weir_ir::{Block, Function, SecondaryMap, Slot, Value, op};

#[derive(Clone, Default)]
pub struct Uses {
    /// In the order of the code within each block.
    users: Vec<Value>,
    /// Its address is used for more than loads and stores.
    pub escapes: bool,
    pub has_lifetime: bool,
}

pub fn uses_of_slots(f: &Function) -> SecondaryMap<Slot, Uses> {
    let mut all = SecondaryMap::<Slot, Uses>::new();
    for user in f.placed_values() {
        if let (op::LifetimeStart | op::LifetimeEnd, Some(slot)) = (f[user].op, f[user].reference.slot()) {
            all[slot].users.push(user);
            all[slot].has_lifetime |= f[user].op == op::LifetimeStart;
        }
        for (index, &arg) in f.args(user).iter().enumerate() {
            if let (op::StackAddr, Some(slot)) = (f[arg].op, f[arg].reference.slot()) {
                all[slot].users.push(user);
                all[slot].escapes |= index != 0 || !matches!(f[user].op, op::Load | op::Store);
            }
        }
    }
    all
}

/// Searches of the blocks, each of which costs only what it visits.
pub struct Walk<'a> {
    f: &'a Function,
    /// For the block that follows a suspension, the index of that.
    suspensions: SecondaryMap<Block, Option<usize>>,
    /// The number of the last search that has been in each block, or must not go through it.
    closed: SecondaryMap<Block, u32>,
    search: u32,
}

impl<'a> Walk<'a> {
    pub fn new(f: &'a Function, after_suspensions: impl Iterator<Item = Block>) -> Self {
        let mut suspensions = SecondaryMap::new();
        after_suspensions.enumerate().for_each(|(index, block)| suspensions[block] = Some(index));
        Self { f, suspensions, closed: SecondaryMap::new(), search: 0 }
    }

    /// Whether a suspension can follow the start of the slot's life, or else any use of it, before that life ends.
    pub fn may_be_alive_when_suspended(&mut self, uses: &Uses) -> bool {
        let f = self.f;
        self.search += 1;
        let is_event =
            |&&user: &&Value| !uses.has_lifetime || matches!(f[user].op, op::LifetimeStart | op::LifetimeEnd);
        let events: Vec<Value> = uses.users.iter().filter(is_event).copied().collect();
        let mut waiting = Vec::new();
        for &last in events.chunk_by(|&a, &b| f[a].block() == f[b].block()).filter_map(<[Value]>::last) {
            self.close(f[last].block());
            waiting.extend((f[last].op != op::LifetimeEnd).then_some(f[last].block()));
        }
        while let Some(block) = waiting.pop() {
            for next in f.succs(block).iter().map(|edge| edge.block) {
                if self.suspensions[next].is_some() {
                    return true;
                }
                waiting.extend(self.close(next).then_some(next));
            }
        }
        false
    }

    /// The suspensions after which the slot, of `size` bytes, may be read before all of it is written.
    pub fn suspensions_before_a_read(&mut self, uses: &Uses, size: u64) -> Vec<usize> {
        let f = self.f;
        self.search += 1;
        let overwrites = |user: Value| f[user].op == op::Store && u64::from(f.size_of(f[f.arg(user, 1)].ty)) >= size;
        let mut waiting = Vec::new();
        for in_block in uses.users.chunk_by(|&a, &b| f[a].block() == f[b].block()) {
            if let Some(&first) = in_block.iter().find(|&&user| f[user].op == op::Load || overwrites(user)) {
                self.close(f[first].block());
                waiting.extend((f[first].op == op::Load).then_some(f[first].block()));
            }
        }
        let mut found = Vec::new();
        while let Some(block) = waiting.pop() {
            found.extend(self.suspensions[block]);
            for earlier in f.preds(block).iter().map(|edge| edge.block) {
                waiting.extend(self.close(earlier).then_some(earlier));
            }
        }
        found
    }

    /// Says whether it was open.
    fn close(&mut self, block: Block) -> bool {
        std::mem::replace(&mut self.closed[block], self.search) != self.search
    }
}
