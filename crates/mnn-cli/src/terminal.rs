//! What the user sees: results on standard output, all else on standard error.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::{Context, Result};
use comfy_table::CellAlignment;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tracing::Level;

/// Prints a result and ends its line. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.to_string().trim_end()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Prints a line that is not a result. If that fails, there is nowhere left to say so.
pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

/// Sends the library's warnings to standard error.
pub fn show_warnings(verbose: bool) {
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(if verbose { Level::DEBUG } else { Level::WARN })
        .without_time()
        .with_target(false)
        .log_internal_errors(false)
        .init();
}

/// Whether results are for people or for scripts.
#[derive(clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Format {
    pub fn print(&self, result: &(impl Serialize + Display)) -> Result<()> {
        if self.json { print(serde_json::to_string_pretty(result)?) } else { print(result) }
    }
}

/// A bar that is drawn only on a terminal, and gone once it is dropped.
pub fn progress_bar(activity: &'static str, len: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}");
    ProgressBar::new(len as u64)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_prefix(activity)
        .with_finish(ProgressFinish::AndClear)
}

/// `text` with control characters spelled out, since a name from a file could drive the terminal
/// or reverse the line. Accents and the marks of other scripts stay as they are.
pub fn escape(text: &str) -> String {
    let turns_text = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |c: char| match c.is_control() || turns_text(c) {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(spell).collect()
}

/// Aligned columns of escaped text.
pub struct Table(comfy_table::Table);

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub fn new<const N: usize>(headings: [&str; N]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(comfy_table::presets::NOTHING);
        table.set_header(headings.map(|heading| heading.trim_start_matches('>')));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    pub fn row<const N: usize>(&mut self, cells: [&dyn Display; N]) {
        self.0.add_row(cells.map(|cell| escape(&cell.to_string())));
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.0.trim_fmt())
    }
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn only_what_could_mislead_is_escaped() {
        assert_eq!(escape("a\x1b[2J\r\u{9b}\u{202e}"), r"a\u{1b}[2J\r\u{9b}\u{202e}");
        let harmless = "बिल्ली e\u{308}\u{a0}\"C:\\猫\"";
        assert_eq!(escape(harmless), harmless);
    }
}
