//! `--two-phase=auto`: decides from a task's wording whether it needs a gathering phase.

const CHANGE: [&str; 6] = ["fix", "add", "modify", "update", "refactor", "delete"];
const UNCERTAINTY: [&str; 5] = ["bug", "error", "issue", "find", "search"];
/// The forms that no regular ending gives.
const IRREGULAR: [&str; 11] = [
    "found",
    "modification",
    "modifications",
    "deletion",
    "deletions",
    "addition",
    "additions",
    "buggy",
    "bugged",
    "bugfix",
    "bugfixes",
];

/// The first word of `task` that suggests a change or an investigation.
pub fn trigger_word(task: &str) -> Option<&str> {
    task.split(|c: char| !c.is_alphanumeric()).find(|word| {
        let word = word.to_lowercase();
        IRREGULAR.contains(&word.as_str())
            || CHANGE.iter().chain(&UNCERTAINTY).any(|stem| is_form_of(&word, stem))
    })
}

fn is_form_of(word: &str, stem: &str) -> bool {
    let (root, endings): (_, &[&str]) = match stem.split_at(stem.len() - 1) {
        (root, "e") => (root, &["e", "es", "ed", "ing"]),
        (root, "y") => (root, &["y", "ies", "ied", "ying"]),
        _ => (stem, &["", "s", "es", "ed", "ing", "ings"]),
    };
    word.strip_prefix(root).is_some_and(|ending| endings.contains(&ending))
}

#[cfg(test)]
mod tests {
    use super::trigger_word;

    #[test]
    fn words_count_with_their_endings_and_not_inside_others() {
        for word in
            ["Fix", "fixes", "ADDED", "modifies", "updating", "refactorings", "deletion", "issues"]
        {
            assert_eq!(trigger_word(&format!("the ({word}), please")), Some(word));
        }
        assert_eq!(
            trigger_word("Explain the prefix, address, fixture, terror, tissue and research"),
            None
        );
    }
}
