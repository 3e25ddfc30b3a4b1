//! Workloads as the rows of a CSV file.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::StringRecord;
use mnn_core::graph::limits::ELEMENTS as MAX_SIZE;
use mnn_core::op::{PoolKind, Window};

use super::{Layer, Workload};
use crate::{shape, text};

const COLUMNS: [&str; 13] = [
    "name",
    "op",
    "batch",
    "channels",
    "height",
    "width",
    "kernel",
    "stride",
    "pad",
    "dilation",
    "out_channels",
    "multiplier",
    "runtime_weights",
];

/// Spreadsheets separate cells with one of these, depending on the country.
const DELIMITERS: [u8; 3] = *b",;\t";

pub fn read(path: &Path) -> Result<Vec<Workload>> {
    let parsed = text::read(path).and_then(|text| parse(&text));
    parsed.with_context(|| format!("cannot read the workloads in {path:?}"))
}

fn parse(text: &str) -> Result<Vec<Workload>> {
    let table = DELIMITERS.iter().find_map(|&delimiter| split_at_header(text, delimiter));
    let (header, records) =
        table.with_context(|| format!("no row names the columns {}", COLUMNS[..10].join(",")))?;
    for (position, column) in header.iter().enumerate().filter(|(_, column)| !column.is_empty()) {
        ensure!(!header[..position].contains(column), "there are two columns {column:?}");
        if !COLUMNS.contains(&column.as_str()) {
            tracing::warn!("the column {column:?} is ignored");
        }
    }
    let mut workloads = Vec::new();
    for record in records.iter().filter(|record| record.iter().any(|cell| !cell.is_empty())) {
        let line = record.position().map_or(0, csv::Position::line);
        let workload = Row { header: &header, record }.workload();
        workloads.push(workload.with_context(|| format!("line {line}"))?);
    }
    ensure!(!workloads.is_empty(), "there is no row below the header");
    Ok(workloads)
}

/// The names of the columns and the rows below them. Whatever is above, such as a title, is left.
fn split_at_header(text: &str, delimiter: u8) -> Option<(Vec<String>, Vec<StringRecord>)> {
    let mut format = csv::ReaderBuilder::new();
    format.delimiter(delimiter).has_headers(false).flexible(true).trim(csv::Trim::All);
    // Reading cannot fail: the text is valid, in memory, and its rows may have any length.
    let mut records = format.from_reader(text.as_bytes()).into_records().flatten();
    let name = |heading: &str| heading.to_lowercase().replace([' ', '-'], "_");
    let names = |record: StringRecord| record.iter().map(name).collect::<Vec<_>>();
    let header = records.by_ref().map(names).find(|names| names.iter().any(|name| name == "op"))?;
    Some((header, records.collect()))
}

struct Row<'a> {
    header: &'a [String],
    record: &'a StringRecord,
}

impl Row<'_> {
    fn workload(&self) -> Result<Workload> {
        let surplus = self.record.iter().skip(self.header.len()).find(|cell| !cell.is_empty());
        ensure!(surplus.is_none(), "it has more cells than the header");
        let size = |column| self.size(column);
        let input = [size("batch")?, size("channels")?, size("height")?, size("width")?];
        Ok(Workload { name: self.text("name")?.into(), input, layer: self.layer(input[1])? })
    }

    fn layer(&self, channels: usize) -> Result<Layer> {
        let conv = |out_channels, groups, transposed| {
            let runtime = self.flag("runtime_weights")?;
            Ok(Layer::Conv { window: self.window()?, out_channels, groups, transposed, runtime })
        };
        let depthwise = |transposed| {
            let multiplier = self.cell("multiplier").map_or(Ok(1), |_| self.size("multiplier"))?;
            conv(channels.saturating_mul(multiplier), channels, transposed)
        };
        let pool = |kind| {
            let window = self.window()?;
            ensure!(window.dilation == [1, 1], "a pool's dilation must be 1");
            Ok(Layer::Pool(kind, window))
        };
        match self.text("op")?.to_lowercase().as_str() {
            "conv" => conv(self.size("out_channels")?, 1, false),
            "depthwise" => depthwise(false),
            "depthwise_deconv" => depthwise(true),
            "max_pool" => pool(PoolKind::Max),
            "avg_pool" => pool(PoolKind::Average),
            "global_max_pool" => Ok(Layer::GlobalPool(PoolKind::Max)),
            "global_avg_pool" => Ok(Layer::GlobalPool(PoolKind::Average)),
            other => bail!(
                "the op {other:?} is not conv, depthwise, depthwise_deconv, max_pool, avg_pool, \
                 global_max_pool or global_avg_pool"
            ),
        }
    }

    fn window(&self) -> Result<Window> {
        Ok(Window {
            size: self.pair("kernel", 1)?,
            stride: self.pair("stride", 1)?,
            pad: self.pair("pad", 0)?,
            dilation: self.pair("dilation", 1)?,
        })
    }

    fn cell(&self, column: &str) -> Option<&str> {
        let position = self.header.iter().position(|name| name == column)?;
        self.record.get(position).filter(|cell| !cell.is_empty())
    }

    fn text(&self, column: &str) -> Result<&str> {
        self.cell(column).with_context(|| format!("it has no {column}"))
    }

    /// Exports write whole numbers as `8.0` or `8.00`. More zeros could mean thousands.
    fn number(&self, column: &str) -> Result<&str> {
        let text = self.text(column)?;
        Ok(text.strip_suffix(".0").or(text.strip_suffix(".00")).unwrap_or(text))
    }

    fn size(&self, column: &str) -> Result<usize> {
        let text = self.number(column)?;
        let size = text.parse().ok().filter(|size| (1..=MAX_SIZE).contains(size));
        size.with_context(|| format!("{column} is {text:?}; write digits alone, 1 to {MAX_SIZE}"))
    }

    fn pair(&self, column: &str, least: usize) -> Result<[usize; 2]> {
        let pair =
            shape::parse_pair(self.number(column)?).map_err(|why| anyhow!("{column} {why}"))?;
        let in_range = pair.iter().all(|size| (least..=MAX_SIZE).contains(size));
        ensure!(in_range, "{column} is {}, not {least} to {MAX_SIZE}", shape::format(&pair));
        Ok(pair)
    }

    fn flag(&self, column: &str) -> Result<bool> {
        match self.cell(column).map(str::to_lowercase).as_deref() {
            None | Some("false" | "no" | "0") => Ok(false),
            Some("true" | "yes" | "1") => Ok(true),
            Some(other) => bail!("{column} is {other:?}, not true or false"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "name,op,batch,channels,height,width,kernel,stride,pad,dilation,multiplier\n\
                         wide,depthwise,2,8,9,10,1x7,2,0x3,1,3\n\
                         mean,global_avg_pool,1,4,7,7,0,0,0,1,\n";

    #[test]
    fn rows_become_layers() {
        let window = Window { size: [1, 7], stride: [2, 2], pad: [0, 3], dilation: [1, 1] };
        let conv =
            Layer::Conv { window, out_channels: 24, groups: 8, transposed: false, runtime: false };
        let mean = Layer::GlobalPool(PoolKind::Average);
        let expected = [
            Workload { name: "wide".into(), input: [2, 8, 9, 10], layer: conv },
            Workload { name: "mean".into(), input: [1, 4, 7, 7], layer: mean },
        ];
        assert_eq!(parse(CLEAN).unwrap(), expected);
    }

    #[test]
    fn a_spreadsheet_s_ways_of_saving_change_nothing() {
        let variants = [
            format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
            format!("sep=;\n{}", CLEAN.replace(',', ";")),
            CLEAN.replace(',', "\t"),
            CLEAN.replace(",2,", ",2.0,").replace(",8,", ",8.00,"),
            format!("Layers, by size\n\n{CLEAN},,,,\n"),
            CLEAN.replace('\n', ",,\n").replace(',', ", ").replace("op", "Op"),
        ];
        for variant in variants {
            assert_eq!(parse(&variant).unwrap(), parse(CLEAN).unwrap(), "{variant:?}");
        }
    }

    #[test]
    fn a_heading_in_words_names_its_column() {
        let with =
            |heading| parse(&CLEAN.replace("multiplier", heading).replace(",1,3\n", ",1,1\n"));
        assert_eq!(with("Runtime weights").unwrap(), with("runtime_weights").unwrap());
        assert_ne!(with("Runtime weights").unwrap(), with("multiplier").unwrap());
    }

    #[test]
    fn a_bad_cell_is_named_with_its_line() {
        let edits = [
            (",8,9,", ",\"1,000\",9,", "line 2: channels is \"1,000\""),
            (",8,9,", ",1.000,9,", "line 2: channels is \"1.000\""),
            ("1x7,2", "1x7,0", "line 2: stride is 0x0"),
            ("global_avg", "median", "line 3: the op \"median_pool\""),
            (",1,3\n", ",1,3,5\n", "line 2: it has more cells"),
        ];
        for (from, to, expected) in edits {
            let message = format!("{:#}", parse(&CLEAN.replace(from, to)).unwrap_err());
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
