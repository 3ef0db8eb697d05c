//! The flags that every command which starts a session shares.

use std::ffi::OsString;

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::context::Context;
use crate::agents;
use crate::config::Settings;
use crate::ledger::Ledger;
use crate::rule::record::Entry;
use crate::rule::step::OnLoop;
use crate::run::Setup;
use crate::text;

#[derive(Debug, clap::Args)]
pub struct BudgetFlags {
    /// How many plan updates may stand without an execution [default: 2]
    #[arg(long, value_name = "N")]
    max_plan_updates: Option<u32>,
    /// What to do with one more [default: refuse]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    on_loop: Option<OnLoop>,
    /// What to do about calls or turns that go on with nothing new [default: as --on-loop]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    on_stall: Option<OnLoop>,
    /// Treat the command as this agent, whatever its name
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = agent_names())]
    agent: Option<String>,
    /// Print no summary; warnings stay
    #[arg(long, short)]
    pub quiet: bool,
}

fn agent_names() -> impl TypedValueParser<Value = String> {
    PossibleValuesParser::new(agents::ALL.map(|agent| agent.info().name))
}

impl BudgetFlags {
    /// These flags over the settings files.
    pub fn setup(&self, context: &Context, command: Vec<OsString>) -> anyhow::Result<Setup> {
        let workspace = context.workspace()?;
        let mut settings = context.settings()?.clone();
        settings.max_plan_updates = self.max_plan_updates.unwrap_or(settings.max_plan_updates);
        settings.on_loop = self.on_loop.unwrap_or(settings.on_loop);
        settings.on_stall = self.on_stall.or(settings.on_stall);
        Ok(Setup {
            store: context.store().ok().cloned(),
            workspace,
            settings,
            allow: Vec::new(),
            command,
            agent: self.agent.as_deref().and_then(agents::named),
        })
    }
}

/// The lines on stderr that end a session.
pub fn summarise(ledger: &Ledger, settings: &Settings, quiet: bool) {
    if !quiet {
        return text::tell(crate::report::summary(ledger, settings));
    }
    for record in &ledger.records {
        if let Entry::Gap { reason } = &record.entry {
            text::tell(reason);
        }
    }
}
