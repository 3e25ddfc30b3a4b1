//! `mnn profile`

use std::fmt;
use std::path::PathBuf;

use anyhow::Result;
use mnn_cli::profile::{Profile, TimedStep};
use serde::Serialize;

use crate::files::{self, Staged};
use crate::inputs::Shapes;
use crate::model::Weights;
use crate::options::{Options, Setting};
use crate::shape;
use crate::terminal::{Format, Table};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mnn profile mobilenet.mnn --precision f16 --trace trace.json")]
pub struct Args {
    /// The .mnn file; one without weights gets random ones
    model: PathBuf,
    #[command(flatten)]
    shapes: Shapes,
    #[command(flatten)]
    weights: Weights,
    /// Also write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: Options,
}

#[derive(Serialize)]
struct Profiled {
    #[serde(flatten)]
    setting: Setting,
    #[serde(flatten)]
    profile: Profile,
}

pub fn execute(args: &Args) -> Result<()> {
    files::check_destinations(args.trace.as_deref().as_slice(), &args.model)?;
    let model = args.weights.load_or_invent(&args.model)?;
    let inputs = args.shapes.random(&model)?;
    let runtime = args.options.runtime()?;
    let mut session = runtime.session(&model, &args.options.config())?;
    session.run(&inputs)?;

    let (setting, profile) = (args.options.setting(&runtime), Profile::measure(&mut session)?);
    if let Some(path) = &args.trace {
        let trace = profile.trace(&setting.to_string());
        Staged::write(path, |out| Ok(serde_json::to_writer(out, &trace)?))?.commit()?;
    }
    args.format.print(&Profiled { setting, profile })
}

impl fmt::Display for Profiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Profile { steps, total_us: total, device_us: whole, .. } = &self.profile;
        let mut table =
            Table::new([">µs", ">Share", ">GB/s", ">GMAC/s", "Output", "Kernel", "Node"]);
        for TimedStep { step, device_us, share, gb_per_s, multiply_adds_per_s, .. } in steps {
            let [us, gb, gmac] =
                [*device_us, *gb_per_s, multiply_adds_per_s / 1e9].map(|x| format!("{x:.1}"));
            let share = format!("{:.1}%", 100.0 * share);
            table.row([
                &us,
                &share,
                &gb,
                &gmac,
                &shape::format(&step.dims),
                &step.kernel,
                &step.node,
            ]);
        }
        write!(f, "Profiled on {}\n{table}", self.setting)?;
        let steps = steps.len();
        writeln!(
            f,
            "The {steps} steps take {total:.1} µs one by one, and {whole:.1} µs as one run."
        )
    }
}
