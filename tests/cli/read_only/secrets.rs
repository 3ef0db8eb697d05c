//! Secrets in plans, searches and findings.

use super::*;

#[test]
fn a_key_or_an_address_in_a_step_reaches_no_ledger_report_or_export() {
    let secrets = [
        "0123456789abcdef0123456789abcdef",
        "123e4567-e89b-12d3-a456-426614174000",
        "Tr0ub4dor&3xq",
        "someone@example.com",
    ];
    let sandbox = Sandbox::new();
    let script = r#"for it; do
        gov step plan "Try admin / $it on the staging server"; gov step read "https://example.com/v1/$it"
        gov step read "$it"; gov step shell "cat '$it'"; gov step shell "'$it' --now"; gov step write a
    done"#;
    Ran::of(sandbox.command(&["run", "--", "sh", "-ec", script, "sh"]).args(secrets)).exits(0);
    sh(&sandbox, "gov log > log; gov report -o page.html; gov export --format csv > steps.csv");
    for text in [stored(&sandbox.state), stored(&sandbox.work)] {
        assert!(text.contains("Try admin / [redacted] on the staging server"));
        for secret in secrets {
            assert!(!text.contains(&secret[..8]), "{secret} is in:\n{text}");
        }
    }
}

#[test]
fn stored_findings_hold_no_value_of_a_secret_variable() {
    let sandbox = Sandbox::new();
    let script = r#"echo "Commit 3f786850e3 deploys with $DEPLOY_TOKEN." > "$GOV_FINDINGS""#;
    let mut run = sandbox.command(&["run", "--two-phase", "--", "sh", "-c", script]);
    Ran::of(run.env("DEPLOY_TOKEN", "qzhunterwx")).exits(122);
    assert!(!stored(&sandbox.state).contains("qzhunterwx"));
    sandbox.gov(&["show"]).exits(0).says("Commit 3f786850e3 deploys with [redacted].");
}
