//! The entries of functions, inlined calls, blocks, variables and call sites.
//!
//! A function that is inlined anywhere gets an abstract entry with its names and types, and each copy of its code
//! refers to that. Any other function has them in the entry of its code.

use gimli::write::{AttributeValue, Expression, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weir_ir::{
    CallSite, Callee, EntityRef, PrimaryMap, Step, VarLocs, Variable,
    debug_info::{FunctionSource, LocalVariable, Node, NodeFlags, NodeId, Position, ScopeId, SourceLabel, dw},
};

use super::{
    Source, Writer,
    locations::{Encoder, Whereabouts, register},
    scopes::{Instance, Scope, Scopes},
};

/// The entries that name the parts of a function.
pub struct Home {
    is_abstract: bool,
    /// A scope that is left out has its parent's entry.
    pub scopes: PrimaryMap<ScopeId, UnitEntryId>,
    pub variables: PrimaryMap<Variable, UnitEntryId>,
    labels: Vec<UnitEntryId>,
}

impl<'a> Writer<'a> {
    pub(super) fn add_functions(&mut self, all: &[(Encoder<'a>, Scopes<'a>)], locations: Vec<Vec<Whereabouts>>) {
        for (_, scopes) in all {
            for (instance, source) in with_code(scopes).skip(1) {
                self.add_home(source, instance, scopes, true);
            }
        }
        for (encoder, scopes) in all {
            let own = encoder.function.own;
            self.add_home(own, &scopes.instances[0], scopes, false);
            let (home, root) = (&self.homes[own.symbol], self.dwarf.unit.root());
            let entry = home.scopes[ScopeId::FUNCTION];
            let entry = if home.is_abstract { self.add_copy(root, dw::DW_TAG_subprogram, entry) } else { entry };
            self.callees.insert(own.symbol, entry);
        }
        let needs = all.iter().map(|(encoder, _)| (encoder.function.own.symbol, Needs::of(encoder.function.var_locs)));
        let needs: FxHashMap<_, _> = needs.collect();
        // The homes stay as they are from here on.
        let homes = std::mem::take(&mut self.homes);
        for ((encoder, scopes), mut locations) in all.iter().zip(locations) {
            let entry = self.callees[encoder.function.own.symbol];
            let mut frame_base = Expression::new();
            frame_base.op(dw::DW_OP_call_frame_cfa);
            self.set(entry, dw::DW_AT_frame_base, AttributeValue::Exprloc(frame_base));
            let mut code = Code { encoder, scopes, entries: vec![entry; scopes.all.len()] };
            for (instance, source) in with_code(scopes) {
                self.add_scopes(&mut code, instance, source.source, &homes[source.symbol]);
                self.add_variables(&code, instance, source.source, &homes[source.symbol], &mut locations);
            }
            if self.info.unit.is_optimized && !self.info.unit.line_tables_only {
                // Calls that tell a debugger nothing have no entry, but every tail call has one.
                let claim = self.by_version(dw::DW_AT_call_all_tail_calls, dw::DW_AT_GNU_all_tail_call_sites);
                self.set_flag(entry, claim);
                encoder.function.var_locs.call_sites.iter().for_each(|site| self.add_call_site(&code, site, &needs));
            }
        }
        self.homes = homes;
    }

    fn add_home(&mut self, Source { symbol, source }: Source<'a>, of: &Instance, scopes: &Scopes, is_abstract: bool) {
        if self.homes.contains_key(symbol) {
            return;
        }
        let function = self.add_subprogram(&source.subprogram);
        if is_abstract {
            self.set(function, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
        }
        let first = of.scope(ScopeId::FUNCTION);
        let mut entries: PrimaryMap<ScopeId, _> = [function].into_iter().collect();
        for scope in scopes.all[first..].iter().take(source.scopes.len()).skip(1) {
            let parent = entries[ScopeId::new(scope.parent - first)];
            entries.push(if scope.is_kept && !scope.is_inlined_early {
                self.add(parent, dw::DW_TAG_lexical_block)
            } else {
                parent
            });
        }
        let scope_entry = |scope| entries.get(scope).copied().unwrap_or(function);
        let mut variables: PrimaryMap<Variable, _> = source.variables.keys().map(|_| function).collect();
        for (id, variable) in in_order(source).filter(|(_, it)| !scopes.all[of.scope(it.scope)].is_inlined_early) {
            let entry = self.declare(scope_entry(variable.scope), variable);
            variables[id] = entry;
            if variable.flags.contains(NodeFlags::OBJECT_POINTER) {
                self.set_reference(function, dw::DW_AT_object_pointer, entry);
            }
        }
        self.end_parameters(function, &source.subprogram);
        let add_label = |label: &SourceLabel| {
            let entry = self.add(scope_entry(label.scope), dw::DW_TAG_label);
            self.set_string(entry, dw::DW_AT_name, &label.name);
            self.set_declared_at(entry, label.file, label.line);
            entry
        };
        let labels = source.labels.iter().map(add_label).collect();
        self.homes.insert(symbol, Home { is_abstract, scopes: entries, variables, labels });
    }

    fn declare(&mut self, scope: UnitEntryId, variable: &LocalVariable) -> UnitEntryId {
        let entry = self.add(scope, tag_of(variable));
        self.set_string(entry, dw::DW_AT_name, variable.name.as_deref().unwrap_or_default());
        self.set_declared_at(entry, variable.file, variable.line);
        self.set_type(entry, variable.ty);
        self.set_flags(entry, variable.flags);
        entry
    }

    /// The abstract entry of a function that the front end has inlined.
    fn early_origin(&mut self, callee: NodeId) -> Option<UnitEntryId> {
        let node = self.info.nodes.get(callee)?;
        if !self.early_origins.contains_key(&callee) {
            let entry = self.add_subprogram(&Node { flags: node.flags - NodeFlags::DECLARATION, ..node.clone() });
            self.set(entry, dw::DW_AT_inline, AttributeValue::Inline(dw::DW_INL_inlined));
            self.early_origins.insert(callee, entry);
        }
        Some(self.early_origins[&callee])
    }

    fn add_copy(&mut self, parent: UnitEntryId, tag: dw::DwTag, origin: UnitEntryId) -> UnitEntryId {
        let entry = self.add(parent, tag);
        self.set_reference(entry, dw::DW_AT_abstract_origin, origin);
        entry
    }

    fn add_scopes(&mut self, code: &mut Code, instance: &Instance, source: &FunctionSource, home: &Home) {
        for (id, &origin) in &home.scopes {
            let index = instance.scope(id);
            let scope = &code.scopes.all[index];
            let parent = code.entries[scope.parent];
            let early_call = source.inlined_as(id);
            // A block without code is listed too, or gdb would put its variables into the scope around it.
            code.entries[index] = match id {
                _ if index == 0 => parent,
                _ if !scope.is_kept => continue,
                _ if scope.is_inlined_early && scope.spans.is_empty() => continue,
                _ if let Some(early) = early_call
                    && let Some(origin) = self.early_origin(early.callee) =>
                {
                    self.add_inlined_call(parent, origin, Some(early.call))
                }
                _ if scope.is_inlined_early => self.add(parent, dw::DW_TAG_lexical_block),
                _ if !home.is_abstract => origin,
                _ if code.scopes.all[scope.parent].spans.is_empty() => continue,
                ScopeId::FUNCTION => {
                    self.add_inlined_call(parent, origin, code.scopes.resolve(instance.call).map(|it| it.1))
                }
                _ => self.add_copy(parent, dw::DW_TAG_lexical_block, origin),
            };
            self.set_extent(code.entries[index], code.encoder, scope, id == ScopeId::FUNCTION || early_call.is_some());
        }
    }

    fn add_inlined_call(&mut self, parent: UnitEntryId, origin: UnitEntryId, call: Option<Position>) -> UnitEntryId {
        let entry = self.add_copy(parent, dw::DW_TAG_inlined_subroutine, origin);
        if let Some(call) = call {
            self.set_file(entry, dw::DW_AT_call_file, call.file);
            self.set_number(entry, dw::DW_AT_call_line, call.line);
            self.set_number(entry, dw::DW_AT_call_column, call.column);
        }
        entry
    }

    fn set_extent(&mut self, entry: UnitEntryId, encoder: &Encoder, scope: &Scope, is_function: bool) {
        match scope.spans[..] {
            [] => self.set_ranges(entry, RangeList(Vec::new())),
            [(start, end)] => {
                self.set(entry, dw::DW_AT_low_pc, AttributeValue::Address(encoder.function.address(start)));
                self.set_number(entry, dw::DW_AT_high_pc, end - start);
            }
            ref spans => {
                // A breakpoint on an inlined function goes to its first range, which should not be hoisted code.
                let entered = scope.entry.filter(|_| is_function).unwrap_or(0);
                let (earlier, rest) = spans.split_at(spans.partition_point(|span| span.1 <= entered));
                self.set_ranges(entry, encoder.ranges(rest.iter().chain(earlier).copied()));
            }
        }
    }

    fn add_variables(
        &mut self,
        code: &Code,
        instance: &Instance,
        source: &FunctionSource,
        home: &Home,
        locations: &mut [Whereabouts],
    ) {
        let entry_for = |writer: &mut Self, scope, tag, origin| match instance.scope(scope) {
            index if code.scopes.all[index].spans.is_empty() => None,
            index if home.is_abstract => Some(writer.add_copy(code.entries[index], tag, origin)),
            _ => Some(origin),
        };
        for (id, variable) in in_order(source) {
            let index = instance.scope(variable.scope);
            let entry = match &code.scopes.all[index] {
                Scope { is_inlined_early: true, spans, .. } => {
                    (!spans.is_empty()).then(|| self.declare(code.entries[index], variable))
                }
                _ => entry_for(self, variable.scope, tag_of(variable), home.variables[id]),
            };
            let Some(entry) = entry else { continue };
            let location = match locations.get_mut(instance.variable(id)).map(std::mem::take).unwrap_or_default() {
                Whereabouts::Unknown => continue,
                Whereabouts::Single(expression) => AttributeValue::Exprloc(expression),
                Whereabouts::List(list) => AttributeValue::LocationListRef(self.dwarf.unit.locations.add(list)),
            };
            self.set(entry, dw::DW_AT_location, location);
        }
        for (label, &origin) in source.labels.iter().zip(&home.labels) {
            if let Some(offset) = code.scopes.label_offset(instance, label.pos)
                && let Some(entry) = entry_for(self, label.scope, dw::DW_TAG_label, origin)
            {
                self.set(entry, dw::DW_AT_low_pc, AttributeValue::Address(code.encoder.function.address(offset)));
            }
        }
    }

    fn add_call_site(&mut self, code: &Code<'_, 'a>, site: &CallSite, needs: &FxHashMap<&str, Needs>) {
        let Code { encoder, entries, .. } = code;
        let needs = match site.callee {
            Callee::Symbol(index) => needs.get(encoder.function.symbols[index as usize].0),
            _ => None,
        };
        let is_needed = |argument: &&(u16, _)| needs.is_none_or(|needs| needs.entry_values.contains(&argument.0));
        let is_inlined =
            || code.scopes.resolve(site.pos).is_some_and(|(scope, _)| code.scopes.all[scope].is_inlined_early);
        let is_misread = |&&(_, steps): &&(_, _)| encoder.needs_entry_value(steps) && is_inlined();
        let mut arguments = site.arguments.iter().filter(|it| is_needed(it) && !is_misread(it)).peekable();
        if !site.is_tail && arguments.peek().is_none() && needs.is_some_and(|needs| !needs.makes_tail_calls) {
            return;
        }
        let tag = self.by_version(dw::DW_TAG_call_site, dw::DW_TAG_GNU_call_site);
        // LLVM's verifier never finishes if a call site is in a block or an inlined call.
        let entry = self.add(entries[0], tag);
        let return_address = AttributeValue::Address(encoder.function.address(site.return_offset));
        self.set(entry, self.by_version(dw::DW_AT_call_return_pc, dw::DW_AT_low_pc), return_address);
        if site.is_tail {
            self.set_flag(entry, self.by_version(dw::DW_AT_call_tail_call, dw::DW_AT_GNU_tail_call));
        }
        match site.callee {
            Callee::Symbol(index) => {
                let callee = self.callee(encoder.function.symbols[index as usize].0);
                self.set_reference(entry, self.by_version(dw::DW_AT_call_origin, dw::DW_AT_abstract_origin), callee);
            }
            Callee::Computed(steps) => {
                let name = self.by_version(dw::DW_AT_call_target, dw::DW_AT_GNU_call_site_target);
                encoder.expression(steps).into_iter().for_each(|to| self.set(entry, name, AttributeValue::Exprloc(to)));
            }
            Callee::Unknown => {}
        }
        let tag = self.by_version(dw::DW_TAG_call_site_parameter, dw::DW_TAG_GNU_call_site_parameter);
        let name = self.by_version(dw::DW_AT_call_value, dw::DW_AT_GNU_call_site_value);
        for &(number, steps) in arguments {
            if let Some(value) = encoder.expression(steps) {
                let parameter = self.add(entry, tag);
                self.set(parameter, dw::DW_AT_location, AttributeValue::Exprloc(register(number)));
                self.set(parameter, name, AttributeValue::Exprloc(value));
            }
        }
    }

    /// Version 4 has call sites only as an extension.
    fn by_version<T>(&self, standard: T, extension: T) -> T {
        if self.dwarf.unit.version() >= 5 { standard } else { extension }
    }
}

/// What a debugger asks of the calls of a function that is defined here.
struct Needs {
    entry_values: SmallVec<[u16; 8]>,
    makes_tail_calls: bool,
}

impl Needs {
    fn of(var_locs: &VarLocs) -> Self {
        let mut entry_values = SmallVec::new();
        for step in &var_locs.steps {
            match step {
                Step::EntryValue(register) if !entry_values.contains(register) => entry_values.push(*register),
                _ => {}
            }
        }
        Self { entry_values, makes_tail_calls: var_locs.call_sites.iter().any(|site| site.is_tail) }
    }
}

/// One function's code, and the entry of each of its scopes.
struct Code<'c, 'a> {
    encoder: &'c Encoder<'a>,
    scopes: &'c Scopes<'a>,
    entries: Vec<UnitEntryId>,
}

/// The function itself, and the inlined calls of which some code is left.
fn with_code<'s, 'a>(scopes: &'s Scopes<'a>) -> impl Iterator<Item = (&'s Instance<'a>, Source<'a>)> {
    let described = scopes.instances.iter().filter_map(|instance| Some((instance, instance.source?)));
    described.filter(|(instance, _)| !scopes.all[instance.scope(ScopeId::FUNCTION)].spans.is_empty())
}

/// Parameters by their number, then the other variables.
fn in_order(source: &FunctionSource) -> impl Iterator<Item = (Variable, &LocalVariable)> {
    let mut variables: SmallVec<[_; 16]> = source.variables.iter().collect();
    variables.sort_by_key(|(_, variable)| variable.argument.wrapping_sub(1));
    variables.into_iter()
}

fn tag_of(variable: &LocalVariable) -> dw::DwTag {
    if variable.argument == 0 { dw::DW_TAG_variable } else { dw::DW_TAG_formal_parameter }
}
