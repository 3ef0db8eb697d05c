use proptest::prelude::*;

use super::*;
use crate::playbook::planner::tests::seeded;

fn nowhere() -> &'static Path {
    Path::new("/no/such/folder")
}

fn values(line: &str, arity: usize, folder: &Path) -> Vec<String> {
    reported(line, arity, folder).unwrap().args
}

#[test]
fn a_lone_reported_value_is_taken_as_it_stands() {
    for name in ["a b", "a, b", "a(1).py", "a).py", "it's", "\"a\".py", "$HOME", "?x", "a\\n"] {
        assert_eq!(values(&format!("file({name})"), 1, nowhere()), [name]);
    }
}

#[test]
fn quotes_and_outer_spaces_are_dropped_unless_a_file_has_them() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["\"a\"", " a "] {
        assert_eq!(values(&format!("file({name})"), 1, folder.path()), ["a"]);
        std::fs::write(folder.path().join(name), "").unwrap();
        assert_eq!(values(&format!("file({name})"), 1, folder.path()), [name]);
    }
}

#[test]
fn real_files_decide_which_comma_separates_values() {
    let folder = tempfile::tempdir().unwrap();
    let line = "calls(a, b.py, login)";
    assert!(reported(line, 2, folder.path()).unwrap_err().what.contains("should have 2 values"));
    std::fs::write(folder.path().join("a, b.py"), "").unwrap();
    assert_eq!(values(line, 2, folder.path()), ["a, b.py", "login"]);
    assert_eq!(values("calls(f(x, y), g)", 2, folder.path()), ["f(x, y)", "g"]);
}

#[test]
fn a_goal_splits_at_for_and_at_its_conditions_only() {
    let goal = goal("moved(?a, \"x for y\") for calls(?a, b and c) and old(?a), ready", nowhere());
    let goal = goal.unwrap();
    assert_eq!(goal.fact.to_string(), "moved(?a, x for y)");
    let each: Vec<_> = goal.each.iter().map(Pattern::to_string).collect();
    assert_eq!(each, ["calls(?a, b and c)", "old(?a)", "ready"]);
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn a_fact_reads_back_as_it_is_shown(
        args in proptest::collection::vec("[a ,()\"'\\\\?$é\n\t]{0,6}", 0..4),
    ) {
        let fact = Fact { name: "f".into(), args };
        prop_assert_eq!(reported(&fact.to_string(), fact.args.len(), nowhere()), Ok(fact));
    }

    #[test]
    fn no_text_makes_a_panic(text in "(f\\(|[a ,()\"'\\\\?é\u{a0}]| for | and ){0,14}", n in 0..4_usize) {
        for error in [goal(&text, nowhere()).err(), reported(&text, n, nowhere()).err()] {
            prop_assert!(error.is_none_or(|error| !error.hint.is_empty()));
        }
    }
}
