//! `gov schema`.

use schemars::generate::SchemaSettings;

use super::output;
use super::show::turns::Turns;
use super::status::Status;
use crate::exit::Exit;
use crate::overview::StatusList;
use crate::report;
use crate::stats::Row;
use crate::stats::check::Check;
use crate::stats::entries::SessionList;
use crate::stats::listing::Listing;
use crate::stats::session::Stats;

/// Print the JSON Schema of a command's output
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov schema > stats.schema.json
  gov schema step")]
pub struct Args {
    #[arg(default_value = "stats", ignore_case = true)]
    output: Output,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Output {
    /// gov stats --json, of one session or many
    Stats,
    /// gov sessions --json
    Sessions,
    /// gov status --json
    Status,
    /// gov status --all --json
    StatusAll,
    /// gov show --json
    Show,
    /// gov check --format json
    Check,
    /// A line of gov log --json or gov export --format jsonl
    #[value(aliases = ["log", "export"])]
    Step,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let schema = match args.output {
        Output::Stats => {
            let shapes = [generator.subschema_for::<Stats>(), generator.subschema_for::<Listing>()];
            schemars::json_schema!({
                "$schema": generator.settings().meta_schema,
                "title": "gov stats --json",
                "anyOf": shapes,
                "$defs": generator.definitions(),
            })
        }
        Output::Sessions => generator.root_schema_for::<SessionList>(),
        Output::Status => generator.root_schema_for::<Status>(),
        Output::StatusAll => generator.root_schema_for::<StatusList>(),
        Output::Show => generator.root_schema_for::<Turns>(),
        Output::Check => generator.root_schema_for::<Check>(),
        Output::Step => generator.root_schema_for::<Row<'_>>(),
    };
    output::print_data(|out| report::json::document(out, &schema))?;
    Ok(Exit::OK)
}
