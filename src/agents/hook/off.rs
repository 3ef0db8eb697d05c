//! The ways of turning hooks off that several agents share. Each reason says how to undo it.

use std::path::PathBuf;

use crate::agents::Args;
use crate::agents::files::{parse_settings, read_text};

/// By one of these flags, or one of these variables.
pub fn switched_off(args: &Args, flags: &[&str], variables: &[&str]) -> Option<String> {
    if let Some(flag) = flags.iter().find(|flag| args.has(flag)) {
        return Some(format!("{flag} turns hooks off. Run it without {flag}"));
    }
    let variable = variables.iter().find(|name| super::is_switched_on(name))?;
    Some(format!("{variable} turns hooks off. Unset it"))
}

/// By `--sandbox`, or the variable that chooses a kind of sandbox.
pub fn in_container(args: &Args, variable: &str) -> Option<String> {
    let by_variable = std::env::var(variable)
        .is_ok_and(|kind| !["", "0", "false", "sandbox-exec"].contains(&kind.as_str()));
    let by_flag = cfg!(target_os = "linux")
        && args.has("-s --sandbox")
        && args.value("-s --sandbox").is_none_or(|value| value == "true");
    let reason = "its sandbox is a container, which the hooks are not in. Run gov inside the container instead";
    (by_variable || by_flag).then(|| reason.into())
}

/// By `disableAllHooks`, in sources that are in order of precedence.
pub fn disabled_in(sources: impl Iterator<Item = (String, String)>) -> Option<String> {
    let source = switched_on_in(sources, "disableAllHooks")?;
    Some(format!("disableAllHooks in {source} turns hooks off. Remove that setting"))
}

/// The first of these sources, each a name and a text, that sets `key`, if it sets it to true.
fn switched_on_in(
    mut sources: impl Iterator<Item = (String, String)>,
    key: &str,
) -> Option<String> {
    let value = |text: &str| parse_settings(text)[key].as_bool();
    let (is_on, source) = sources.find_map(|(source, text)| Some((value(&text)?, source)))?;
    is_on.then_some(source)
}

/// A file of the machine's administrator. Tests put those under `GOV_TEST_ROOT`.
pub fn system_path(path: &str) -> PathBuf {
    let root = crate::config::path_variable("GOV_TEST_ROOT").unwrap_or("/".into());
    root.join(path.trim_start_matches('/'))
}

pub fn settings_source(path: PathBuf) -> (String, String) {
    (path.display().to_string(), read_text(&path))
}
