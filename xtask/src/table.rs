//! Markdown tables whose columns line up, so that they also read well in a terminal.

use std::fmt;

use comfy_table::presets::ASCII_MARKDOWN;

pub struct Table(comfy_table::Table);

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(header);
        Self(table)
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl ToString>) {
        self.0.add_row(cells);
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.0)
    }
}
