//! The pieces of variables that a function binds, numbered densely, and how long each is worth following.

use weir_ir::{Block, Bound, EntityRef, Function, Piece, Value, op};

pub struct Pieces {
    /// Sorted. A piece is known by its index.
    pub all: Vec<Piece>,
    /// For each piece, the address of its home if it never has another location.
    pub homes: Vec<Value>,
    /// For each variable, and one more, the index of its first piece.
    firsts: Vec<u32>,
    /// Each value's place in reverse postorder.
    ranks: Vec<u32>,
    /// For each piece, the rank after which no code is in its scope.
    expiry: Vec<u32>,
}

impl Pieces {
    pub fn new(f: &Function, order: &[Block]) -> Self {
        let mut ranks = vec![0; f.value_count()];
        let mut bindings = Vec::new();
        let mut always_has_frame = true;
        let mut has_lifetime = vec![false; f.slots.len()];
        // By inlined call, plus one: the rank of its last code, or of the end of its last loop.
        let mut last_code = vec![0; f.source.inlined.len() + 1];
        let call_of = |pos: weir_ir::Pos| f.source.inlined.partition_point(|call| call.first_pos <= pos.as_u32());
        for (rank, value) in (0..).zip(order.iter().flat_map(|&block| f.values(block))) {
            ranks[value.index()] = rank;
            always_has_frame &= f[value].op != op::Prologue;
            if let Some(pos) = f[value].pos.some() {
                last_code[call_of(pos)] = rank;
            }
            if let (op::LifetimeStart | op::LifetimeEnd, Some(slot)) = (f[value].op, f[value].reference.slot()) {
                has_lifetime[slot.index()] = true;
            }
            for binding in f.bindings_before(value) {
                match binding.bound {
                    Bound::Statement(pos) => last_code[call_of(pos)] = rank,
                    _ if binding.piece == Piece::TRUTH => {}
                    _ => bindings.push(binding),
                }
            }
        }
        // A variable must survive the way back to the start of its call's loop, though no code on that way is the call's.
        for &header in order {
            let ends = f.preds(header).iter().map(|pred| ranks[f.terminator(pred.block).index()]);
            let Some(end) = ends.max().filter(|&end| end >= ranks[f.head(header).index()]) else { continue };
            for call in f.values(header).filter_map(|value| f[value].pos.some()).map(call_of) {
                last_code[call] = last_code[call].max(end);
            }
        }
        for (index, call) in f.source.inlined.iter().enumerate().rev() {
            let outer = call.call.some().map_or(0, call_of);
            last_code[outer] = last_code[outer].max(last_code[index + 1]);
        }
        last_code[0] = u32::MAX;

        bindings.sort_unstable_by_key(|binding| binding.piece);
        let mut pieces = Self { all: Vec::new(), homes: Vec::new(), firsts: Vec::new(), ranks, expiry: Vec::new() };
        for of_variable in bindings.chunk_by(|a, b| a.piece.variable == b.piece.variable) {
            let first = of_variable[0];
            pieces.firsts.resize(first.piece.variable.index() + 1, pieces.all.len() as u32);
            let call = f.source.inlined.partition_point(|call| call.first_variable <= first.piece.variable.as_u32());
            let is_permanent = |address: Value| {
                f[address].reference.slot().is_some_and(|slot| always_has_frame && !has_lifetime[slot.index()])
            };
            let home = match first.bound {
                Bound::At(address)
                    if of_variable.len() == 1 && f[address].op == op::StackAddr && is_permanent(address) =>
                {
                    address
                }
                _ => Value::NONE,
            };
            for same in of_variable.chunk_by(|a, b| a.piece == b.piece) {
                pieces.all.push(same[0].piece);
                pieces.homes.push(home);
                pieces.expiry.push(last_code[call]);
            }
        }
        pieces.firsts.push(pieces.all.len() as u32);
        pieces
    }

    pub fn index(&self, piece: Piece) -> Option<u32> {
        let &[start, end, ..] = self.firsts.get(piece.variable.some()?.index()..)? else { return None };
        self.all[start as usize..end as usize].binary_search(&piece).ok().map(|index| start + index as u32)
    }

    /// The pieces of the same variable.
    pub fn siblings(&self, piece: u32) -> std::ops::Range<u32> {
        let variable = self.all[piece as usize].variable.index();
        self.firsts[variable]..self.firsts[variable + 1]
    }

    pub fn overlap(&self, a: u32, b: u32) -> bool {
        let (a, b) = (self.all[a as usize], self.all[b as usize]);
        a.variable == b.variable && (a == b || a.offset < b.offset + b.size && b.offset < a.offset + a.size)
    }

    /// Whether the code from `value` on is outside the scope of `piece`.
    pub fn has_expired(&self, piece: u32, value: Value) -> bool {
        self.ranks[value.index()] > self.expiry[piece as usize]
    }
}
