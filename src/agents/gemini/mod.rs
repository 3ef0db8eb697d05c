//! Gemini CLI. The hooks come as an extension, in a stand-in for the user's home folder.

mod home;
mod hooks;
pub mod phases;
pub mod tools;
pub mod transcript;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::json;

use super::{Agent, Arguments, Facts, Fields, Listener, Reply, hook, settings_text};
use crate::run_dir::RunDir;
use home::StandIn;

pub struct Gemini;

impl Agent for Gemini {
    fn facts(&self) -> &'static Facts {
        &Facts {
            name: "gemini",
            title: "Gemini CLI",
            npm_package: "@google/gemini-cli",
            tested_version: "0.72.0",
            hooks_off_flags: "a container --sandbox",
            needs_flags: false,
            marks_replies: false,
            ends_turn: true,
        }
    }

    fn phases(&self) -> &'static super::phases::Phases {
        &phases::PHASES
    }

    fn install(&self, run_dir: &RunDir) -> io::Result<Vec<(&'static str, OsString)>> {
        let home = StandIn::new(run_dir);
        let extension = home.build()?;
        hook::write_hooks(run_dir, &extension, "gemini", hooks::EVENTS)?;
        fs::write(extension.join("gemini-extension.json"), r#"{"name":"gov","version":"1"}"#)?;
        Ok(vec![(home::VARIABLE, home.folder.into())])
    }

    fn uninstall(&self, run_dir: &RunDir) -> io::Result<()> {
        StandIn::new(run_dir).carry_back()
    }

    /// A list of extensions turns off all that it leaves out.
    fn add_flags(&self, args: &mut Vec<OsString>, _run_dir: &RunDir) {
        let chosen: Vec<&str> = Arguments(args).values(&["-e", "--extensions"]).collect();
        if !chosen.is_empty() && !chosen.contains(&"gov") {
            args.insert(0, "--extensions=gov".into());
        }
    }

    fn hooks_off(&self, args: Arguments<'_>, workspace: &Path) -> Option<String> {
        let sandbox = std::env::var("GEMINI_SANDBOX")
            .is_ok_and(|kind| !["", "0", "false", "sandbox-exec"].contains(&kind.as_str()));
        if sandbox
            || cfg!(target_os = "linux")
                && args.words().any(|word| word == "-s" || word == "--sandbox")
        {
            return Some("its sandbox is a container, which the hooks are not in. Run gov inside the container instead".into());
        }
        let enabled = |file: &PathBuf| {
            Fields::of(Fields::of(&settings_text(file)).raw("hooksConfig"))
                .raw("enabled")
                .parse::<bool>()
                .ok()
        };
        let mut files = [Some(workspace.to_owned()), home::real()]
            .into_iter()
            .flatten()
            .map(|folder| folder.join(".gemini/settings.json"));
        let (on, file) = files.find_map(|file| Some((enabled(&file)?, file)))?;
        (!on).then(|| {
            format!(
                "hooksConfig.enabled is false in {}, which turns hooks off. Set it to true",
                file.display()
            )
        })
    }

    fn is_headless(&self, args: Arguments<'_>) -> bool {
        args.has(&["-p", "--prompt", "--acp", "--experimental-acp"])
    }

    fn plan_folders(&self) -> Vec<String> {
        vec![".gemini/tmp/**/plans/**".into()]
    }

    fn listener(&self, run_dir: &RunDir) -> Box<dyn Listener> {
        Box::new(hooks::Hooks::new(StandIn::new(run_dir)))
    }

    fn render(&self, reply: Reply<'_>) -> serde_json::Value {
        let denied = |message| json!({"decision": "deny", "reason": message});
        match reply {
            Reply::Refuse(message) => denied(message),
            Reply::Stop(message) => hook::ending_the_turn(denied(message)),
            Reply::Brief { hook, text } => hook::additional_context(hook, text),
        }
    }
}
