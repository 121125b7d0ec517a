//! Query results in each output format, written as they arrive.

use std::borrow::Cow;
use std::io::Write;

use anyhow::{Result, bail};
use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::json::WriterBuilder;
use arrow::json::writer::{JsonArray, JsonFormat, LineDelimited};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use comfy_table::{CellAlignment, ContentArrangement, presets};
use datafusion::prelude::{DataFrame, Expr};
use futures::TryStreamExt;
use itertools::Itertools;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use serde::de::DeserializeOwned;

use super::functions::json_texts;
use crate::text::printable;

/// A longer result is printed as several tables, so that it need not be held whole.
const TABLE_ROWS: usize = 2000;
/// Text is not wrapped narrower than this, which holds a GHSA id. Each row gets a table instead.
const READABLE_WIDTH: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Ndjson,
    Parquet,
}

/// Runs `frame` into `out`, and returns the number of rows. A table is wrapped to fit `width`.
pub async fn write(
    frame: DataFrame,
    format: Format,
    width: Option<u16>,
    out: impl Write + Send,
) -> Result<usize> {
    let mut batches = without_unions(with_distinct_names(frame)?)?.execute_stream().await?;
    // A query that fails at once prints nothing, not even a header.
    let mut next = batches.try_next().await?;
    let mut sink = sink(format, batches.schema(), width, out)?;
    let mut rows = 0;
    while let Some(batch) = next {
        rows += batch.num_rows();
        sink.write(&batch)?;
        next = batches.try_next().await?;
    }
    sink.finish()?;
    Ok(rows)
}

/// Rows as structs, matched to columns by name.
pub fn deserialize<T: DeserializeOwned>(batches: &[RecordBatch]) -> Result<Vec<T>> {
    let mut json = Vec::new();
    let mut writer = json_writer::<_, JsonArray>(&mut json);
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    writer.finish()?;
    Ok(serde_json::from_slice(&json)?)
}

/// Columns of a join that share a name become `TABLE.COLUMN`: JSON and Parquet hold each name once.
fn with_distinct_names(frame: DataFrame) -> Result<DataFrame> {
    let shared = frame.schema().fields().iter().map(|field| field.name()).duplicates().collect_vec();
    if shared.is_empty() {
        return Ok(frame);
    }
    let columns = frame.schema().columns().into_iter().map(|column| match column.flat_name() {
        name if shared.contains(&&column.name) => Expr::from(column).alias(name),
        _ => column.into(),
    });
    let columns = columns.collect_vec();
    Ok(frame.select(columns)?)
}

/// `json_get` and `->` give an Arrow union, which no output format holds. It becomes JSON text.
pub fn without_unions(frame: DataFrame) -> Result<DataFrame> {
    let is_union = |data_type: &DataType| matches!(data_type, DataType::Union(..));
    let mut frame = frame;
    if frame.schema().fields().iter().any(|field| is_union(field.data_type())) {
        let columns = frame.schema().iter().map(|(table, field)| match Expr::from((table, field)) {
            column if is_union(field.data_type()) => {
                datafusion_functions_json::functions::json_union_to_text(column).alias(field.name())
            }
            column => column,
        });
        let columns: Vec<Expr> = columns.collect();
        frame = frame.select(columns)?;
    }
    if frame.schema().as_arrow().flattened_fields().iter().any(|field| is_union(field.data_type())) {
        bail!("a list or struct cannot hold the result of json_get or ->; use ->> or json_get_str");
    }
    Ok(frame)
}

pub trait Sink: Send {
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}

pub fn sink<'a>(
    format: Format,
    schema: SchemaRef,
    width: Option<u16>,
    out: impl Write + Send + 'a,
) -> Result<Box<dyn Sink + 'a>> {
    let out: Box<dyn Write + Send + 'a> = Box::new(out);
    Ok(match format {
        Format::Table => Box::new(Tables { schema, width, rows: Vec::new(), has_printed: false, out }),
        Format::Csv => {
            let mut csv = csv::Writer::from_writer(out);
            csv.write_record(schema.fields().iter().map(|field| inert(field.name()).into_owned()))?;
            Box::new(csv)
        }
        Format::Json => Box::new(Json(json_writer::<_, JsonArray>(out), "\n")),
        Format::Ndjson => Box::new(Json(json_writer::<_, LineDelimited>(out), "")),
        Format::Parquet => {
            let properties = WriterProperties::builder()
                .set_compression(Compression::ZSTD(Default::default()))
                .set_max_row_group_bytes(Some(64 << 20));
            // Without Arrow's own schema, readers see plain strings and not string views.
            let options =
                ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
            Box::new(ArrowWriter::try_new_with_options(out, schema, options)?)
        }
    })
}

fn json_writer<W: Write, F: JsonFormat>(out: W) -> arrow::json::Writer<W, F> {
    WriterBuilder::new().with_explicit_nulls(true).build(out)
}

/// A JSON writer, and the text that ends its output.
struct Json<W: Write, F: JsonFormat>(arrow::json::Writer<W, F>, &'static str);

impl<W: Write + Send, F: JsonFormat + Send> Sink for Json<W, F> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.0.write(batch)?)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.0.finish()?;
        let mut out = self.0.into_inner();
        out.write_all(self.1.as_bytes())?;
        Ok(out.flush()?)
    }
}

impl<W: Write + Send> Sink for ArrowWriter<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(ArrowWriter::write(self, batch)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(self.into_inner()?.flush()?)
    }
}

/// Text that a spreadsheet would run as a formula gets a leading apostrophe.
fn inert(text: &str) -> Cow<'_, str> {
    let start = text.trim_start_matches(['\t', '\r']);
    let is_formula =
        start.starts_with('=') || (start.starts_with(['+', '-', '@']) && text.contains(['(', '|', '!']));
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// Calls `row` with each row's cells as text. NULL is empty.
fn each_row(columns: &[ArrayRef], rows: usize, mut row: impl FnMut(&[String]) -> Result<()>) -> Result<()> {
    let options = FormatOptions::default().with_display_error(false);
    let formatters = columns.iter().map(|column| ArrayFormatter::try_new(column, &options));
    let formatters = formatters.collect::<Result<Vec<_>, _>>()?;
    let mut cells = vec![String::new(); columns.len()];
    for index in 0..rows {
        for (cell, formatter) in cells.iter_mut().zip(&formatters) {
            cell.clear();
            formatter.value(index).write(cell)?;
        }
        row(&cells)?;
    }
    Ok(())
}

impl<W: Write + Send> Sink for csv::Writer<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let flat = |column: &ArrayRef| {
            if column.data_type().is_nested() { json_texts(column) } else { Ok(column.clone()) }
        };
        let columns = batch.columns().iter().map(flat).collect::<Result<Vec<_>, _>>()?;
        each_row(&columns, batch.num_rows(), |cells| {
            cells.iter().try_for_each(|cell| self.write_field(inert(cell).as_bytes()))?;
            Ok(self.write_record(None::<&[u8]>)?)
        })
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        Ok(self.flush()?)
    }
}

struct Tables<W> {
    schema: SchemaRef,
    width: Option<u16>,
    rows: Vec<Vec<String>>,
    has_printed: bool,
    out: W,
}

/// A column's type, for people.
pub fn type_name(data_type: &DataType) -> String {
    match data_type {
        DataType::List(item) => format!("list of {}", type_name(item.data_type())),
        DataType::Timestamp(..) => "time".into(),
        DataType::Date32 => "date".into(),
        DataType::Binary | DataType::BinaryView => "bytes".into(),
        DataType::Struct(_) => "struct".into(),
        other if other.is_string() => "text".into(),
        other if other.is_integer() => "integer".into(),
        other if other.is_numeric() => "number".into(),
        other => other.to_string().to_lowercase(),
    }
}

/// An empty table in the product's style, wrapped to fit `width`.
pub fn table(width: Option<u16>) -> comfy_table::Table {
    let mut table = comfy_table::Table::new();
    table.load_preset(presets::UTF8_FULL_CONDENSED);
    if let Some(width) = width {
        table.set_width(width).set_content_arrangement(ContentArrangement::Dynamic);
    }
    table
}

impl<W: Write> Tables<W> {
    /// Whether the columns, side by side, would have to be too narrow to read.
    fn is_too_wide(&self) -> bool {
        let need = |(index, field): (usize, &FieldRef)| {
            let cells = self.rows.iter().map(|row| &row[index]).chain([field.name()]);
            cells.map(|cell| cell.chars().take(READABLE_WIDTH).count()).max().unwrap_or(0) + " | ".len()
        };
        let is_past =
            |width: u16| self.schema.fields().iter().enumerate().map(need).sum::<usize>() >= width.into();
        !self.rows.is_empty() && self.width.is_some_and(is_past)
    }

    fn print(&mut self) -> Result<()> {
        self.has_printed = true;
        if self.is_too_wide() {
            for row in self.rows.drain(..) {
                let lines = self.schema.fields().iter().zip(row);
                let lines = lines.map(|(field, cell)| [printable(field.name()).into_owned(), cell]);
                writeln!(self.out, "{}", table(self.width).add_rows(lines))?;
            }
            return Ok(());
        }
        let Schema { fields, .. } = &*self.schema;
        let mut table = table(self.width);
        table.set_header(fields.iter().map(|field| printable(field.name()))).add_rows(self.rows.drain(..));
        for (column, _) in
            table.column_iter_mut().zip(fields).filter(|(_, field)| field.data_type().is_numeric())
        {
            column.set_cell_alignment(CellAlignment::Right);
        }
        Ok(writeln!(self.out, "{table}")?)
    }
}

impl<W: Write + Send> Sink for Tables<W> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        each_row(batch.columns(), batch.num_rows(), |cells| {
            self.rows.push(cells.iter().map(|cell| printable(cell).replace('\t', " ")).collect());
            if self.rows.len() == TABLE_ROWS { self.print() } else { Ok(()) }
        })
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        if !self.rows.is_empty() || !self.has_printed {
            self.print()?;
        }
        Ok(self.out.flush()?)
    }
}
