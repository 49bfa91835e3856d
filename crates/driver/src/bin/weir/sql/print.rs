//! Prints rows as they come, so that a long or endless result takes no memory.

use std::io::{self, BufWriter, StdoutLock, Write};

use anyhow::Result;
use weir_driver::sql::{Cell, Object, Sink};

/// The widths of a table's columns are those of its first rows.
const ROWS_MEASURED: usize = 10_000;
/// A longer text pushes the rest of its row aside.
const MAX_WIDTH: usize = 100;

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Json,
    Csv,
}

pub struct Printer {
    format: Format,
    out: BufWriter<StdoutLock<'static>>,
    columns: Vec<String>,
    printed: usize,
    /// The rows of a table that wait for its widths.
    held: Vec<Vec<Cell>>,
    widths: Vec<usize>,
}

impl Printer {
    pub fn new(format: Format) -> Self {
        let (columns, printed, held, widths) = Default::default();
        Self { format, out: BufWriter::new(io::stdout().lock()), columns, printed, held, widths }
    }

    fn csv_record(&mut self, fields: Vec<String>) -> Result<()> {
        let mut record = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
        record.write_record(fields)?;
        Ok(self.out.write_all(&record.into_inner()?)?)
    }

    fn print_held(&mut self) -> io::Result<()> {
        if self.widths.is_empty() {
            let width = |(index, name): (usize, &String)| {
                let texts = self.held.iter().map(|row| shown(&row[index])).chain([name.clone()]);
                texts.map(|text| text.chars().count()).max().unwrap_or(0).min(MAX_WIDTH)
            };
            self.widths = self.columns.iter().enumerate().map(width).collect();
            let header = self.columns.iter().map(|name| Cell::from(&**name)).collect();
            let rule = self.widths.iter().map(|&width| Cell::from("-".repeat(width))).collect();
            self.held.splice(..0, [header, rule]);
        }
        for row in self.held.drain(..) {
            let padded = |(cell, &width): (&Cell, &usize)| match cell {
                Cell::Text(_) => format!("{:width$}", shown(cell)),
                _ => format!("{:>width$}", shown(cell)),
            };
            writeln!(self.out, "{}", Vec::from_iter(row.iter().zip(&self.widths).map(padded)).join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// A name must not move the terminal's cursor.
fn shown(cell: &Cell) -> String {
    let escape = |it: char| if it.is_control() { it.escape_default().collect() } else { String::from(it) };
    cell.to_string().chars().map(escape).collect()
}

impl Sink for Printer {
    type Error = anyhow::Error;

    fn begin(&mut self, columns: &[String]) -> Result<()> {
        (self.columns, self.printed, self.widths) = (columns.into(), 0, Vec::new());
        match self.format {
            Format::Table => {}
            Format::Json => self.columns = Object::keys(columns),
            Format::Csv => self.csv_record(columns.into())?,
        }
        Ok(())
    }

    fn row(&mut self, cells: Vec<Cell>) -> Result<()> {
        match self.format {
            Format::Table => self.held.push(cells),
            Format::Json => {
                let object = serde_json::to_string(&Object { keys: &self.columns, cells: &cells })?;
                write!(self.out, "{}\n  {object}", if self.printed == 0 { "[" } else { "," })?;
            }
            Format::Csv => self.csv_record(cells.iter().map(Cell::to_string).collect())?,
        }
        self.printed += 1;
        if self.held.len() == ROWS_MEASURED {
            self.print_held()?;
        }
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        match self.format {
            Format::Table => self.print_held()?,
            Format::Json => writeln!(self.out, "{}]", if self.printed == 0 { "[" } else { "\n" })?,
            Format::Csv => {}
        }
        Ok(self.out.flush()?)
    }
}
