//! `gov export`.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::anyhow;

use super::context::Context;
use super::destination;
use super::which::{Needs, Which};
use crate::exit::{self, BadInput, Exit};
use crate::report::otlp::{Receiver, Tracer};
use crate::report::{csv, json};
use crate::text;

/// Write steps for a warehouse, or traces for a tracing back end
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  gov export --history --format jsonl > steps.jsonl
  gov export --format otlp --endpoint http://localhost:4318")]
pub struct Args {
    #[command(flatten)]
    which: Which,
    /// [default: jsonl, or otlp with --endpoint]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Send the traces to this OTLP/HTTP receiver [default with --format otlp: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", conflicts_with = "output")]
    endpoint: Option<String>,
    /// Write to this file, or to stdout for -, and send nothing
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// One JSON object a step
    Jsonl,
    /// One row a step
    Csv,
    /// OpenTelemetry traces, one JSON request a line
    Otlp,
}

const NEEDS: Needs<'static> =
    Needs { summaries: true, ci_job: false, titles: false, archiver: None };

pub fn run(context: &Context, args: Args) -> anyhow::Result<Exit> {
    let format = match (args.format, &args.endpoint) {
        (None | Some(Format::Otlp), Some(_)) => Format::Otlp,
        (format, None) => format.unwrap_or(Format::Jsonl),
        (Some(_), Some(_)) => {
            return Err(BadInput::wrap(anyhow!("only traces can be sent. Give --format otlp")));
        }
    };
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let tracer = (format == Format::Otlp).then(|| Tracer::new(&variable));
    if let (Some(tracer), None) = (&tracer, &args.output)
        && let Some(receiver) =
            Receiver::find(args.endpoint.as_deref(), &variable).map_err(BadInput::wrap)?
    {
        return send(context, &args.which, tracer, &receiver);
    }

    let aggregator = super::stats::aggregator(context, &args.which)?;
    let selection = args.which.select(context, NEEDS, |session| {
        let (breakdown, mut bytes) =
            (aggregator.breakdown(&session.ledger, session.replayed), Vec::new());
        let written = match &tracer {
            Some(tracer) => json::lines(&mut bytes, tracer.requests(&breakdown)),
            None if format == Format::Csv => csv::steps(&mut bytes, breakdown.rows()),
            None => json::lines(&mut bytes, breakdown.rows()),
        };
        (session.path.clone(), written.map(|()| bytes))
    })?;
    let exit = selection.tell_problems();
    let (sources, parts): (Vec<_>, Vec<_>) = selection.sessions.into_iter().unzip();
    let path = args.output.as_deref().unwrap_or(Path::new("-"));
    destination::write(path, sources.iter().map(PathBuf::as_path), |out| {
        if format == Format::Csv {
            csv::step_header(out)?;
        }
        parts.into_iter().try_for_each(|part: io::Result<Vec<u8>>| out.write_all(&part?))
    })?;
    Ok(exit)
}

fn send(
    context: &Context,
    which: &Which,
    tracer: &Tracer,
    receiver: &Receiver,
) -> anyhow::Result<Exit> {
    let aggregator = super::stats::aggregator(context, which)?;
    let selection = which.select(context, NEEDS, |session| {
        let breakdown = aggregator.breakdown(&session.ledger, session.replayed);
        let encoded = |request| Ok((receiver.encode(&request)?, request.spans()));
        tracer.requests(&breakdown).map(encoded).collect::<io::Result<Vec<_>>>()
    })?;
    let exit = selection.tell_problems();
    let (mut taken, mut rejected) = (0, 0);
    for requests in selection.sessions {
        for (body, spans) in requests? {
            let refused = receiver.send(&body).map_err(|error| match taken {
                0 => error,
                _ => anyhow!("{error}. It took {} before that", text::count(taken, "span")),
            })?;
            taken += spans.saturating_sub(refused);
            rejected += refused;
        }
    }
    let rest = if rejected > 0 { format!(", and rejected {rejected}") } else { String::new() };
    text::tell(format_args!("{receiver} took {}{rest}", text::count(taken, "span")));
    Ok(if rejected > 0 { Exit::Status(exit::FAILED) } else { exit })
}
