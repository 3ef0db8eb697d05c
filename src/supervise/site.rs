//! Makes and removes the private folder of one run: its socket, its `bin`, and each agent's hooks.

use std::ffi::OsString;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::shim;
use crate::agents::{self, Site};
use crate::{config, text};

const PREFIX: &str = "gov-run-";
/// A socket's path may have 104 bytes on macOS and 108 on Linux.
const LONGEST_SOCKET_PATH: usize = 100;

/// The site whose `bin` this is.
pub fn owning(bin: &Path) -> Option<Site> {
    let site = Site { folder: bin.parent()?.to_owned() };
    (site.folder.file_name()?.as_encoded_bytes().starts_with(PREFIX.as_bytes())
        && site.bin() == bin)
        .then_some(site)
}

/// Returns the site and the variables that a governed child needs.
///
/// It is not under `GOV_DIR`, which may be too long for a socket, full or deleted, nor in the workspace.
pub fn create(
    name: &str,
    workspace: &Path,
    for_script: bool,
) -> io::Result<(Site, Vec<(&'static str, OsString)>)> {
    let places = [
        config::path_variable("XDG_RUNTIME_DIR"),
        Some(env::temp_dir()),
        Some("/tmp".into()),
        Some("/var/tmp".into()),
        // In memory, for when the disk is full.
        Some("/dev/shm".into()),
    ];
    let mut sites: Vec<Site> = places
        .into_iter()
        .flatten()
        .map(|place| Site { folder: place.join(format!("{PREFIX}{name}")) })
        .collect();
    // Agents put these paths in shell commands and lists, and expand variables in them.
    let is_plain = |path: &str| {
        path.starts_with('/')
            && path.len() <= LONGEST_SOCKET_PATH
            && !path.contains([':', '$', '\n'])
    };
    sites.retain(|site| site.socket().to_str().is_some_and(is_plain));
    sites.sort_by_key(|site| site.folder.starts_with(workspace));
    let mut failure = io::Error::from(io::ErrorKind::NotFound);
    for site in sites {
        let made = fs::DirBuilder::new().mode(0o700).create(&site.folder);
        match made.and_then(|()| {
            fill(&site, for_script).inspect_err(|_| drop(fs::remove_dir_all(&site.folder)))
        }) {
            Ok(variables) => return Ok((site, variables)),
            Err(error) => failure = error,
        }
    }
    Err(io::Error::new(
        failure.kind(),
        format!("cannot make a temporary folder: {failure}. Set TMPDIR to a writable one"),
    ))
}

fn fill(site: &Site, for_script: bool) -> io::Result<Vec<(&'static str, OsString)>> {
    let (bin, gov) = (site.bin(), env::current_exe()?);
    fs::create_dir(&bin)?;
    // A hard link keeps this very binary at hand if the installed one is replaced or removed during the run.
    fs::hard_link(&gov, bin.join("gov")).or_else(|_| symlink(&gov, bin.join("gov")))?;
    let ours = env::join_paths(shim::install(site, for_script)?).map_err(io::Error::other)?;
    let theirs = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let mut variables = vec![
        ("PATH", [ours, theirs].join(":".as_ref())),
        (super::client::SOCKET_VARIABLE, site.socket().into()),
    ];
    for agent in agents::ALL {
        variables.extend(agent.install(site)?);
    }
    Ok(variables)
}

/// The folder for `$GOV_FINDINGS` and `$GOV_FACTS`.
pub fn notes(site: &Site) -> PathBuf {
    site.folder.join("notes")
}

/// What shows that hooks went unheard during the run.
pub fn trouble(site: &Site) -> Vec<String> {
    let missed = fs::read(site.missed_log()).unwrap_or_default();
    let mut reasons: Vec<String> =
        String::from_utf8_lossy(&missed).lines().map(String::from).collect();
    if !site.socket().exists() {
        reasons.push(format!(
            "{} was deleted during the run, so hooks could not reach gov",
            site.folder.display()
        ));
    } else if !site.bin().join("gov").exists() {
        reasons.push("the gov binary was removed during the run, so hooks could not start".into());
    }
    reasons
}

pub fn remove(site: &Site) {
    for agent in agents::ALL {
        if let Err(error) = agent.uninstall(site) {
            let (title, folder) = (agent.facts().title, site.folder.display());
            return text::tell(format_args!(
                "cannot put back the files that {title} wrote: {error}. They are kept in {folder}"
            ));
        }
    }
    let _ = fs::remove_dir_all(&site.folder);
}
