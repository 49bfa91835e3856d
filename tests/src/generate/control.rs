//! Branches and loops.

use super::{BOOL, Generator, I64, Operand, Ty, joined};

/// A block with phis. Their operands are written once all edges into it are known.
struct Join {
    label: String,
    types: Vec<Ty>,
    /// For each phi, its `block: value` pairs.
    pairs: Vec<Vec<String>>,
    /// The line of its first phi, once it is entered.
    line: usize,
}

impl Generator {
    fn join(&mut self, types: &[Ty]) -> Join {
        Join { label: self.fresh("b"), types: types.to_vec(), pairs: vec![Vec::new(); types.len()], line: 0 }
    }

    fn some_types(&mut self) -> Vec<Ty> {
        (0..self.rng.u32(..4)).map(|_| if self.chance(15) { BOOL } else { self.any_type() }).collect()
    }

    /// Operands for the phis of `join`: `first`, then random ones.
    fn carry(&mut self, join: &Join, first: &[Operand]) -> Vec<Operand> {
        first.iter().cloned().chain(join.types[first.len()..].iter().map(|ty| self.pick(ty))).collect()
    }

    /// Notes an edge from the current block, and returns its label.
    fn edge(&mut self, join: &mut Join, operands: Vec<Operand>) -> String {
        for (pairs, operand) in join.pairs.iter_mut().zip(operands) {
            pairs.push(format!("{}: {operand}", self.body.block));
        }
        join.label.clone()
    }

    fn random_edge(&mut self, join: &mut Join, first: &[Operand]) -> String {
        let operands = self.carry(join, first);
        self.edge(join, operands)
    }

    fn jump(&mut self, join: &mut Join, first: &[Operand]) {
        let label = self.random_edge(join, first);
        self.emit(format!("Jump {label}"));
    }

    /// Starts the block, with only the first `scope` values still in sight, and returns its phis.
    fn enter(&mut self, join: &mut Join, scope: usize) -> Vec<Operand> {
        self.label(&join.label);
        self.body.scope.truncate(scope);
        join.line = self.lines.len();
        let phis: Vec<_> = join.types.iter().map(|_| self.fresh("v")).collect();
        self.lines.extend(phis.iter().zip(&join.types).map(|(phi, ty)| format!("    {phi} = Phi <{ty}> ")));
        self.body.scope.extend(phis.iter().cloned().zip(join.types.iter().cloned()));
        phis
    }

    fn seal(&mut self, join: Join) {
        self.lines[join.line..].iter_mut().zip(join.pairs).for_each(|(line, pairs)| *line += &pairs.join(", "));
    }

    fn meet(&mut self, mut join: Join, scope: usize) -> Vec<Operand> {
        let phis = self.enter(&mut join, scope);
        self.seal(join);
        phis
    }

    fn branch_on(&mut self, condition: &str, yes: &str, no: &str) {
        let hint = self.choose(&["", "", "", "", "[likely] ", "[unlikely] "]);
        self.emit(format!("If {hint}{condition} -> {yes} {no}"));
    }

    /// What `compute` gives if `condition` holds, and else some other value.
    pub(super) fn guarded(&mut self, condition: &str, ty: &Ty, compute: impl FnOnce(&mut Self) -> Operand) -> Operand {
        let (mut end, yes, scope) = (self.join(std::slice::from_ref(ty)), self.fresh("b"), self.body.scope.len());
        let no = self.random_edge(&mut end, &[]);
        self.branch_on(condition, &yes, &no);
        self.label(&yes);
        let result = compute(self);
        self.jump(&mut end, &[result]);
        self.meet(end, scope).remove(0)
    }

    pub(super) fn branch(&mut self) {
        let (condition, types) = (self.condition(), self.some_types());
        self.fan_out(&types, 2, |g, labels| g.branch_on(&condition, &labels[0], &labels[1]));
    }

    pub(super) fn switch(&mut self) {
        let (count, types) = (self.choose(&[1, 2, 3, 5, 8, 14]), self.some_types());
        let (terminator, count) = self.multiway(count);
        self.fan_out(&types, count, |g, labels| g.emit(format!("{terminator} -> {}", labels.join(" "))));
    }

    /// A terminator without its successors, of which it wants about `count`, and their number.
    fn multiway(&mut self, count: usize) -> (String, usize) {
        let index = |g: &mut Self| {
            let any = g.pick(&I64);
            g.temporary("RemU", I64, format!("{any} {count}"))
        };
        if !self.body.has_indirect_jump && self.chance(20) {
            self.body.has_indirect_jump = true;
            let (index, table) = (index(self), self.fresh("s"));
            let labels: Vec<_> = (0..count).map(|label| format!("(LabelAddr [{label}])")).collect();
            self.lines.push(format!("    slot {table} size={} align=8", count * 8));
            for (at, label) in labels.iter().enumerate() {
                self.emit(format!("Store [{}] &{table} {label}", at * 8));
            }
            let offset = self.temporary("Shl", I64, format!("{index} 3"));
            let offset = self.pointer_wide(&offset);
            let entry = self.temporary("PtrAdd", "ptr", format!("&{table} {offset}"));
            return (format!("IndirectJump {} {}", self.temporary("Load", "ptr", entry), labels.join(" ")), count);
        }
        let (width, is_dense) = (self.any_width(), self.chance(70));
        let ty = Ty::Int(width);
        let first = if self.chance(50) { 0 } else { self.interesting_bits(width.min(64)) };
        let mut case = |index| match is_dense {
            true => (first + index as i128 + self.rng.i128(0..2)) as i64,
            false => self.interesting_bits(64) as i64,
        };
        let unused = 64u32.saturating_sub(width);
        let mut cases: Vec<i64> = (1..count).map(|index| case(index) << unused >> unused).collect();
        cases.sort();
        cases.dedup();
        self.rng.shuffle(&mut cases);
        let value = if is_dense && self.chance(70) {
            let index = index(self);
            let (index, first) = (self.resize("Zext", &index, 64, width), self.integer(width, first));
            self.temporary("Add", &ty, format!("{index} {first}"))
        } else {
            self.pick(&ty)
        };
        (format!("Switch {value} {}", joined(&cases, " ")), cases.len() + 1)
    }

    /// `count` edges, each to an arm or to the block after the arms. An arm may fall into a later one.
    fn fan_out(&mut self, types: &[Ty], count: usize, terminate: impl FnOnce(&mut Self, &[String])) {
        let arms = self.rng.usize(count.min(2) - 1..=count.min(4));
        let mut joins: Vec<_> =
            (0..=arms).map(|arm| self.join(if arm == arms || arm % 2 == 1 { types } else { &[] })).collect();
        let mut targets: Vec<_> =
            (0..count).map(|edge| if edge < arms { edge } else { self.rng.usize(..=arms) }).collect();
        self.rng.shuffle(&mut targets);
        let labels: Vec<_> = targets.iter().map(|&target| self.random_edge(&mut joins[target], &[])).collect();
        terminate(self, &labels);
        let scope = self.body.scope.len();
        while joins.len() > 1 {
            self.meet(joins.remove(0), scope);
            self.statements();
            let next = if self.chance(20) { 0 } else { joins.len() - 1 };
            self.jump(&mut joins[next], &[]);
        }
        self.meet(joins.remove(0), scope);
    }

    pub(super) fn early_return(&mut self) {
        let (condition, yes, no, scope) = (self.condition(), self.fresh("b"), self.fresh("b"), self.body.scope.len());
        let rare = self.pick(&Ty::Int(1));
        let both = self.temporary("And", BOOL, format!("{condition} {rare}"));
        self.branch_on(&both, &yes, &no);
        self.label(&yes);
        self.leave();
        self.label(&no);
        self.body.scope.truncate(scope);
    }

    /// Counts up or down, at most eight times, and tests at its top or at its bottom.
    pub(super) fn counted_loop(&mut self) {
        let ty = Ty::Int(self.any_width().max(8));
        let any = self.pick(&ty);
        let limit = if self.chance(40) {
            format!("{}:{ty}", self.rng.u32(..8))
        } else {
            self.temporary("And", &ty, format!("{any} 7"))
        };
        let zero = format!("0:{ty}");
        let (start, step, cond, end) = match self.rng.u32(..4) {
            0 => (limit, "Sub.nsw", "gt", zero),
            1 => (zero, "Add.nuw", "ltu", limit),
            2 => (zero, "Add", "lt", limit),
            _ => (zero, "Add.nsw", "lt", limit),
        };
        let types = [vec![ty.clone()], self.some_types()].concat();
        let (mut head, mut exit, tests_first) = (self.join(&types), self.join(&types), self.chance(60));
        self.jump(&mut head, &[start]);
        let scope = self.body.scope.len();
        let counter = self.enter(&mut head, scope).remove(0);
        let scope = self.body.scope.len();
        self.body.loop_depth += 1;
        self.body.counters.push((counter.clone(), ty.clone()));
        if tests_first {
            let goes_on = self.temporary("Cmp", BOOL, format!("[{cond}] {counter} {end}"));
            self.leave_unless(&goes_on, &mut exit);
        }
        if self.chance(25) {
            self.fill_element(&counter, &ty);
        } else {
            self.statements();
        }
        if self.chance(20) {
            let goes_on = self.condition();
            self.leave_unless(&goes_on, &mut exit);
            self.statements();
        }
        types[1..].iter().for_each(|ty| drop(self.expression(ty)));
        let next = self.value(step, &ty, format!("{counter} 1"));
        if tests_first {
            self.jump(&mut head, &[next]);
        } else {
            let goes_on = self.temporary("Cmp", BOOL, format!("[{cond}] {next} {end}"));
            let (again, out) = (self.random_edge(&mut head, &[next]), self.random_edge(&mut exit, &[]));
            self.branch_on(&goes_on, &again, &out);
        }
        self.body.loop_depth -= 1;
        self.body.counters.pop();
        self.seal(head);
        self.meet(exit, scope);
    }

    fn leave_unless(&mut self, condition: &str, exit: &mut Join) {
        let (out, next) = (self.random_edge(exit, &[]), self.fresh("b"));
        self.branch_on(condition, &next, &out);
        self.label(&next);
    }

    /// Blocks with any edges between them, which makes loops with several entries. A counter limits the steps.
    pub(super) fn tangle(&mut self) {
        let types = [vec![Ty::Int(32)], self.some_types()].concat();
        let mut joins: Vec<_> = (0..self.rng.usize(2..5)).map(|_| self.join(&types)).collect();
        let (mut exit, steps) = (self.join(&types), self.rng.u32(2..9));
        self.scatter(&mut joins, 0, &steps.to_string());
        let scope = self.body.scope.len();
        self.body.loop_depth += 1;
        for index in 0..joins.len() {
            let steps = self.enter(&mut joins[index], scope).remove(0);
            self.statements();
            let left = self.temporary("Sub", "i32", format!("{steps} 1"));
            let goes_on = self.temporary("Cmp", BOOL, format!("[ne] {left} 0"));
            self.leave_unless(&goes_on, &mut exit);
            let next = (index + 1) % joins.len();
            self.scatter(&mut joins, next, &left);
        }
        self.body.loop_depth -= 1;
        joins.into_iter().for_each(|join| self.seal(join));
        self.meet(exit, scope);
    }

    /// Ends the block with an edge to `joins[next]`, so that all are reached, and with edges to any others.
    fn scatter(&mut self, joins: &mut [Join], next: usize, steps: &str) {
        let (terminator, count) = match self.rng.usize(1..6) {
            1 => ("Jump".into(), 1),
            2 | 3 => (format!("If {}", self.condition()), 2),
            count => self.multiway(count),
        };
        let mut label = |edge| {
            let target = if edge == 0 { next } else { self.rng.usize(..joins.len()) };
            self.random_edge(&mut joins[target], &[steps.into()])
        };
        let labels = joined((0..count).map(&mut label), " ");
        self.emit(format!("{terminator} -> {labels}"));
    }
}
