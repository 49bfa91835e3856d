//! The relations of a function as a pass leaves it.

use rustc_hash::FxHashMap;
use weir_ir::{Function, Result, Value};

use super::{AFTER, COLUMN, FILE, FUNCTION, LINE, MODULE, SYMBOL, integer, place, row, text};
use crate::answers::{CfgBlock, Dominated, Loop, source::Sources};
use crate::sql::schema::{Cover, Relation, Row, STAGES, Subject};

pub static BLOCKS: Relation = Relation {
    name: "blocks",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("block"), text("dominator"), text("loop"), integer("loop_depth"), SYMBOL, MODULE, AFTER],
    rows: |Subject { inspector, symbol, pass, .. }| {
        let loops = inspector.loops(symbol, *pass)?.loops;
        let around: FxHashMap<_, _> =
            loops.iter().flat_map(|it| it.blocks.iter().map(move |block| (block, it))).collect();
        let describe = |Dominated { block, dominator, .. }| {
            let around = around.get(&block);
            row![block, dominator, around.map(|it| &*it.header), around.map_or(0, |it| it.depth)]
        };
        Ok(inspector.dominators(symbol, *pass)?.blocks.into_iter().map(describe).collect())
    },
};

pub static EDGES: Relation = Relation {
    name: "edges",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("source"), text("target"), integer("position"), SYMBOL, MODULE, AFTER],
    rows: |subject| {
        let edges = |CfgBlock { block, successors, .. }| {
            successors.into_iter().enumerate().map(move |(position, target)| row![&*block, target, position])
        };
        Ok(subject.inspector.cfg(subject.symbol, subject.pass)?.blocks.into_iter().flat_map(edges).collect())
    },
};

pub static SSA_VALUES: Relation = Relation {
    name: "ssa_values",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[
        FUNCTION,
        text("value"),
        text("block"),
        text("op"),
        text("type"),
        text("text"),
        FILE,
        LINE,
        COLUMN,
        SYMBOL,
        MODULE,
        AFTER,
    ],
    rows: |subject| {
        let f = subject.inspector.function(subject.symbol, subject.pass)?;
        let sources = Sources::new(&subject.inspector.db, subject.global, &f.source);
        let describe = |value: Value| {
            let (data, [file, line, column]) = (&f[value], place(sources.place(f[value].pos)));
            let (op, ty) = (f.target.row(data.op).name, data.ty.to_string());
            row![
                value.to_string(),
                data.block().to_string(),
                op,
                ty,
                crate::answers::definition(&f, value),
                file,
                line,
                column
            ]
        };
        Ok(f.placed_values().map(describe).collect())
    },
};

pub static USES: Relation = Relation {
    name: "uses",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("value"), text("operand"), integer("position"), SYMBOL, MODULE, AFTER],
    rows: uses,
};

fn uses(subject: &Subject) -> Result<Vec<Row>> {
    let f: &Function = &subject.inspector.function(subject.symbol, subject.pass)?;
    let operands = |value: Value| {
        let describe =
            move |(position, &arg): (usize, _)| row![value.to_string(), f.display_operand(arg).to_string(), position];
        f.args(value).iter().enumerate().map(describe)
    };
    Ok(f.placed_values().flat_map(operands).collect())
}

pub static LIVENESS: Relation = Relation {
    name: "liveness",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("block"), text("value"), integer("live_in"), integer("live_out"), SYMBOL, MODULE, AFTER],
    rows: |subject| {
        let mut rows = Vec::new();
        for block in subject.inspector.liveness(subject.symbol, subject.pass)?.blocks {
            let [at_start, at_end] = [&block.live_in, &block.live_out].map(rustc_hash::FxHashSet::from_iter);
            let values = block.live_in.iter().chain(block.live_out.iter().filter(|value| !at_start.contains(value)));
            rows.extend(
                values.map(|value| row![&*block.block, &**value, at_start.contains(value), at_end.contains(value)]),
            );
        }
        Ok(rows)
    },
};

pub static LOOPS: Relation = Relation {
    name: "loops",
    covers: Cover::Functions,
    needs: STAGES,
    columns: &[FUNCTION, text("header"), text("parent"), integer("depth"), FILE, LINE, COLUMN, SYMBOL, MODULE, AFTER],
    rows: |subject| {
        let describe = |Loop { header, parent, depth, place: at, .. }| {
            let [file, line, column] = place(at);
            row![header, parent, depth, file, line, column]
        };
        Ok(subject.inspector.loops(subject.symbol, subject.pass)?.loops.into_iter().map(describe).collect())
    },
};
