//! What confinement can do on this machine, and how to get more.

use std::fs;
use std::path::Path;

use super::{Confinement, Method, has_namespaces, try_works};

const UBUNTU: &str = "`sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`";
const DOCKER: &str =
    "`docker run --security-opt seccomp=unconfined --security-opt apparmor=unconfined …`";
/// Each setting under `/proc/sys`, the value with which it forbids user namespaces, and the cure.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel/apparmor_restrict_unprivileged_userns", "1", UBUNTU),
    (
        "kernel/unprivileged_userns_clone",
        "0",
        "`sudo sysctl -w kernel.unprivileged_userns_clone=1`",
    ),
    ("user/max_user_namespaces", "0", "`sudo sysctl -w user.max_user_namespaces=15000`"),
];

/// If there are no user namespaces here, a sentence that says so, with the line that would allow them.
pub fn missing_namespaces() -> Option<String> {
    let is_missing = has_namespaces() == Some(false);
    is_missing.then(|| format!("user namespaces are not allowed here. {}", cure(Path::new("/"))))
}

fn cure(root: &Path) -> String {
    let has = |name: &str, value: &str| {
        fs::read_to_string(root.join("proc/sys").join(name)).is_ok_and(|it| it.trim() == value)
    };
    let forbidding = SETTINGS.into_iter().filter(|(name, value, _)| has(name, value));
    let mut lines = Vec::from_iter(forbidding.map(|(_, _, line)| line));
    lines.extend(root.join(".dockerenv").exists().then_some(DOCKER));
    match lines.is_empty() {
        false => format!("To allow them: {}", lines.join(" and ")),
        true => format!(
            "A sandbox around this process may forbid them. To allow them on Ubuntu: {UBUNTU}. In Docker: {DOCKER}"
        ),
    }
}

/// For `gov doctor`: whether all is as good as it can be, and the lines that say how it is.
pub fn describe(workspace: &Path) -> anyhow::Result<(bool, String)> {
    let (is_best, guard) = match Confinement::find(workspace, &[], |_| None)? {
        Ok(found) if found.method() == Method::Overlay => {
            (true, "overlay sends writes to a throwaway layer while gathering".to_owned())
        }
        Ok(found) => {
            let guard =
                format!("{} keeps the workspace read-only while gathering", found.method().name());
            match found.passed_over.as_str() {
                "" => (true, guard),
                why => (false, format!("{guard} ({why})")),
            }
        }
        Err(why) => (
            false,
            format!(
                "none ({why})\nWhile gathering, hooks and a comparison still guard the workspace"
            ),
        ),
    };
    let missing = missing_namespaces();
    let sealing = match (try_works(workspace, None), &missing) {
        (true, None) => "`gov try` works",
        (true, Some(_)) => "`gov try` works with no throwaway layer, so a test that writes fails",
        (false, _) => {
            "`gov try` does not work here, so tests cannot run while read-only. `gov try -- true` says why"
        }
    };
    let cause = missing.as_ref().map(|why| format!("\nThe cause: {why}")).unwrap_or_default();
    Ok((is_best && missing.is_none(), format!("{guard}\n{sealing}{cause}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cure_is_that_of_the_cause() {
        let root = tempfile::tempdir().unwrap();
        let setting = root.path().join("proc/sys/kernel/apparmor_restrict_unprivileged_userns");
        fs::create_dir_all(setting.parent().unwrap()).unwrap();
        fs::write(&setting, "1\n").unwrap();
        assert_eq!(cure(root.path()), format!("To allow them: {UBUNTU}"));
        fs::write(root.path().join(".dockerenv"), "").unwrap();
        assert_eq!(cure(root.path()), format!("To allow them: {UBUNTU} and {DOCKER}"));
        fs::write(&setting, "0\n").unwrap();
        assert_eq!(cure(root.path()), format!("To allow them: {DOCKER}"));
    }
}
