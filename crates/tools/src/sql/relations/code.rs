//! The relations of a function's machine code, and of why it is as it is.

use weir_object::demangle::demangle_all;

use super::{COLUMN, FILE, FUNCTION, LINE, MODULE, SYMBOL, integer, place, row, text};
use crate::answers::{AllocatedValue, Allocation, Event, Instruction, Remark};
use crate::sql::Cell;
use crate::sql::schema::{Cover, Needs, Relation, SOURCE, STAGES};

pub static REMARKS: Relation = Relation {
    name: "remarks",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[
        FUNCTION,
        text("kind"),
        text("text").needing(SOURCE),
        text("reason"),
        text("callee"),
        FILE,
        LINE,
        COLUMN,
        SYMBOL,
        MODULE,
    ],
    rows: |subject| {
        let describe = |Remark { event, reason, place: at }| {
            let callee = match &event {
                Event::Inlined { callee } | Event::NotInlined { callee } => Some(subject.names.in_source(callee)),
                _ => None,
            };
            let [file, line, column] = place(at);
            row![event.kind(), demangle_all(&event.to_string()), reason, callee, file, line, column]
        };
        Ok(subject.inspector.remarks(subject.symbol)?.remarks.into_iter().map(describe).collect())
    },
};

pub static ALLOCATIONS: Relation = Relation {
    name: "allocations",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[
        FUNCTION,
        integer("spill_slots"),
        integer("spills"),
        integer("reloads"),
        integer("moves"),
        SYMBOL,
        MODULE,
    ],
    rows: |subject| {
        let Allocation { spill_slots, spills, reloads, moves, .. } = subject.inspector.allocation(subject.symbol)?;
        Ok(vec![row![spill_slots, spills, reloads, moves]])
    },
};

pub static RANGES: Relation = Relation {
    name: "ranges",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("value"), text("location"), integer("start"), integer("end"), SYMBOL, MODULE],
    rows: |subject| {
        let ranges = |AllocatedValue { value, ranges, .. }| {
            ranges.into_iter().map(move |it| row![&*value, it.location, it.start, it.end])
        };
        Ok(subject.inspector.allocation(subject.symbol)?.values.into_iter().flat_map(ranges).collect())
    },
};

pub static VARIABLES: Relation = Relation {
    name: "variables",
    covers: Cover::Functions,
    needs: Needs { source: true, ..STAGES },
    columns: &[
        FUNCTION,
        text("variable"),
        text("inlined_from"),
        FILE,
        LINE,
        integer("start"),
        integer("end"),
        integer("offset"),
        integer("size"),
        text("location"),
        SYMBOL,
        MODULE,
    ],
    rows: |subject| {
        let mut rows = Vec::new();
        for variable in subject.inspector.variables(subject.symbol)?.variables {
            let [file, line, _] = place(variable.place);
            let declared =
                row![variable.name, variable.inlined_from.map(|callee| subject.names.in_source(&callee)), file, line];
            let nowhere =
                variable.ranges.is_empty().then(|| row![Cell::Null, Cell::Null, Cell::Null, Cell::Null, Cell::Null]);
            let ranges = variable.ranges.into_iter().map(|it| row![it.start, it.end, it.offset, it.size, it.location]);
            rows.extend(ranges.chain(nowhere).map(|range| [&declared[..], &range].concat()));
        }
        Ok(rows)
    },
};

pub static INSTRUCTIONS: Relation = Relation {
    name: "instructions",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[
        FUNCTION,
        integer("offset"),
        integer("size"),
        text("text"),
        text("bytes"),
        text("relocations"),
        FILE,
        LINE,
        COLUMN,
        SYMBOL,
        MODULE,
    ],
    rows: |subject| {
        let describe = |Instruction { offset, bytes, text, relocations, place: at }| {
            let [file, line, column] = place(at);
            let relocations = (!relocations.is_empty()).then(|| relocations.join(" "));
            row![offset, bytes.len() / 2, text, bytes, relocations, file, line, column]
        };
        Ok(subject.inspector.asm(subject.symbol)?.instructions.into_iter().map(describe).collect())
    },
};
