//! Calls, parameters and returns.

use super::{Callee, Generator, I64, Operand, Ty, joined};

/// How an array is passed. Its type in a [`Callee`] does not count.
const ARRAY: &str = "ptr";
const ARRAY_COPY: &str = "ptr byval(64, 16)";

impl Callee {
    pub(super) fn signature(&self, with_names: bool) -> String {
        let param = |(ty, passing): &(Ty, &str)| {
            if passing.starts_with(ARRAY) { passing.to_string() } else { format!("{ty} {passing}") }
        };
        let name = |index| if with_names { format!("a{index}: ") } else { String::new() };
        let params = joined(self.params.iter().enumerate().map(|(index, it)| name(index) + &param(it)), ", ");
        format!("({params}) -> ({}) {}", joined(self.results.iter().map(param), ", "), self.convention)
    }
}

impl Generator {
    pub(super) fn random_callee(&mut self, index: usize) -> Callee {
        let name = self.symbol(&format!("f{index}"));
        if let Some(last) = self.callees.last().cloned()
            && self.chance(25)
        {
            return Callee { name, ..last };
        }
        let (count, convention) = (self.choose(&[0, 1, 2, 2, 3, 4, 8, 20]), self.choose(&["c", "llvm", "weir"]));
        let param = |g: &mut Self| match g.any_type() {
            ty @ Ty::Int(..32) => (ty, g.choose(&["", "signext", "zeroext"])),
            ty => (ty, ""),
        };
        let mut params: Vec<_> = (0..count).map(|_| param(self)).collect();
        if self.chance(35) {
            let array = (I64, self.choose(&[ARRAY, ARRAY, ARRAY_COPY]));
            params.insert(self.rng.usize(..=count), array);
        }
        let mut results: Vec<_> =
            (0..self.choose(&[0, 1, 1, 1, 2, if convention == "weir" { 9 } else { 2 }])).map(|_| param(self)).collect();
        if convention != "weir" && results.iter().any(|(ty, _)| matches!(ty, Ty::Struct(_) | Ty::Int(65..))) {
            results.truncate(1);
        }
        Callee { name, params, results, convention }
    }

    pub(super) fn receive(&mut self, callee: &Callee) {
        for (index, (ty, passing)) in callee.params.iter().enumerate() {
            match passing.starts_with(ARRAY) {
                true => self.body.arrays.push(format!("a{index}")),
                false => self.body.scope.push((format!("a{index}"), ty.clone())),
            }
        }
    }

    pub(super) fn leave(&mut self) {
        let gives_results = |callee: &&Callee| callee.results.iter().map(|result| &result.0).eq(&self.body.results);
        if let Some(callee) = self.callees.iter().rfind(gives_results).cloned().filter(|_| self.chance(25)) {
            let results = self.call_with_any_arguments(&callee, &format!("@{}", callee.name));
            return self.emit(format!("Return {}", results.join(" ")));
        }
        let count = self.choose(&[1, 4, 12]);
        let (digest, types) = (self.digest(count), self.body.results.clone());
        let result =
            |(index, ty)| if index == 0 && self.chance(80) { self.convert(&digest, &I64, ty) } else { self.pick(ty) };
        let results = joined(types.iter().enumerate().map(result), " ");
        self.emit(format!("Return {results}"));
    }

    pub(super) fn call(&mut self) {
        if self.callees.is_empty() || self.body.loop_depth > 1 {
            return self.observe();
        }
        let [callee, other] = [(); 2].map(|()| self.choose(&self.callees.clone()));
        let mut address = format!("@{}", callee.name);
        if callee.signature(false) == other.signature(false) && self.chance(25) {
            let condition = self.condition();
            address = self.temporary("Select", "ptr", format!("{condition} {address} @{}", other.name));
        }
        let results = self.call_with_any_arguments(&callee, &address);
        self.body.scope.extend(results.into_iter().zip(callee.results.into_iter().map(|result| result.0)));
    }

    fn call_with_any_arguments(&mut self, callee: &Callee, address: &str) -> Vec<Operand> {
        let arg = |(ty, passing): &(Ty, &str)| match passing.starts_with(ARRAY) {
            true => self.choose(&self.body.arrays.clone()),
            false => self.pick(ty),
        };
        let args = joined(callee.params.iter().map(arg), " ");
        let names: Vec<_> = callee.results.iter().map(|_| self.fresh("v")).collect();
        let assigns = if names.is_empty() { String::new() } else { names.join(", ") + " = " };
        self.emit(format!("{assigns}Call {{{}}} {address} {args}", callee.signature(false)));
        names
    }

    pub(super) fn observe(&mut self) {
        let count = self.rng.usize(1..4);
        let digest = self.digest(count);
        self.value("Call", &I64, format!("@observe {digest}"));
    }

    /// Lets `observe` change part of an array for a while.
    pub(super) fn escape(&mut self) {
        let address = self.element_address(8, 8);
        self.emit(format!("NilCheck {address}"));
        self.emit(format!("Call @watch {address}"));
        for _ in 0..2 {
            self.access_array();
            self.observe();
        }
        self.emit("Call @watch null");
    }

    /// More values are live at once than there are registers.
    pub(super) fn pressure(&mut self) {
        let (types, count) = ([self.any_type(), self.any_type()], self.rng.usize(10..30));
        let values: Vec<_> = types.iter().cycle().take(count).map(|ty| (self.expression(ty), ty.clone())).collect();
        self.statements();
        self.body.scope.extend(values);
        let digest = self.digest(count);
        self.value("Call", &I64, format!("@observe {digest}"));
    }
}
