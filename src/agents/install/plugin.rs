//! An installed JavaScript plugin. Its last line has a checksum, which shows whether the user has changed it.

use std::path::Path;

use anyhow::bail;
use serde::Deserialize;
use serde_json::json;

use super::{Edits, Invocation, Target};
use crate::agents::hook::plugin::source;

const CHECKSUM: &str =
    "// Written by `gov install`, which leaves this file alone once it is changed. BLAKE3: ";
const SETTINGS: &str = "const SETTINGS = ";
/// The first release wrote no checksum. These are of its two plugins, less their line of settings.
const FIRST_RELEASE: [&str; 2] = [
    "3d7c76a835d4fa43e7f9f305dbfa9f4fcd0a41fbf9336636ec40469a0cd695ad",
    "77d2f61b4d5d9fdf69d8d08d5e11c865b287de62d2230280da66f0ac91ab76af",
];

impl Edits {
    pub fn plugin(
        &mut self,
        path: &Path,
        agent: &str,
        plugin: &str,
        target: &Target<'_>,
    ) -> anyhow::Result<()> {
        // Git may have changed the line ends of a project's copy.
        if let Some(old) = self.read(path)?.map(|text| text.replace("\r\n", "\n")) {
            let Some(gov) = invocation(&old) else {
                match target.gov {
                    Some(_) => bail!("{} is not gov's. Move it away", path.display()),
                    None => return Ok(()),
                }
            };
            let is_dead = !gov.can_start();
            self.found.push((path.into(), gov));
            if !is_exact(&old) {
                self.note_changed(&path.display().to_string(), is_dead, target);
                return Ok(());
            }
        }
        self.set(path, target.gov.map(|gov| installed_source(plugin, agent, gov)))
    }
}

fn installed_source(plugin: &str, agent: &str, gov: &Invocation) -> String {
    let command = gov.words(&["hook", agent]);
    let code =
        source(plugin, &json!({"agent": agent, "command": command, "fallback": gov.fallback}));
    format!("{code}{CHECKSUM}{}\n", checksum(&code))
}

fn checksum(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex().to_string()
}

fn invocation(text: &str) -> Option<Invocation> {
    #[derive(Deserialize)]
    struct Settings {
        command: Vec<String>,
    }
    let settings = text.split_once(SETTINGS)?.1.split_once(";\n")?.0;
    let Settings { command } =
        serde_json::from_value(crate::agents::files::parse_jsonc(settings)?).ok()?;
    Invocation::from_words(&command)
}

fn is_exact(text: &str) -> bool {
    if let Some((code, sum)) = text.rsplit_once(CHECKSUM) {
        return sum.trim_end() == checksum(code);
    }
    let code: String =
        text.split_inclusive('\n').filter(|line| !line.starts_with(SETTINGS)).collect();
    FIRST_RELEASE.contains(&checksum(&code).as_str())
}
