//! A run whose transcript shows calls that no hook told of.

use crate::sandbox::Sandbox;

/// Acts as Claude Code: it makes two calls, and runs the hook for the first `$1`.
const AGENT: &str = r#"file=$HOME/c.jsonl
line() { echo "{\"type\": \"$1\", \"sessionId\": \"c\", \"uuid\": \"$1$n\", \"timestamp\": \"$(python3 -c 'import datetime as d; print(d.datetime.now(d.timezone.utc).isoformat())')\", \"message\": $2}" >> "$file"; }
for n in 1 2; do
    input="{\"command\": \"touch $n\"}"
    line assistant "{\"id\": \"m$n\", \"model\": \"m\", \"usage\": {\"input_tokens\": 1}, \"content\": [{\"type\": \"tool_use\", \"id\": \"t$n\", \"name\": \"Bash\", \"input\": $input}]}"
    [ $n -gt $1 ] || echo "{\"hook_event_name\": \"PreToolUse\", \"session_id\": \"c\", \"transcript_path\": \"$file\", \"tool_use_id\": \"t$n\", \"tool_name\": \"Bash\", \"tool_input\": $input}" | gov hook claude
    line user "{\"content\": [{\"type\": \"tool_result\", \"tool_use_id\": \"t$n\", \"content\": \"\"}]}"
done"#;

#[test]
fn a_call_that_only_the_transcript_shows_keeps_the_run_from_passing() {
    for (heard, status, said) in
        [("2", 0, "Passed"), ("1", 2, "2 calls that ran, and its hooks told gov of 1")]
    {
        let sandbox = Sandbox::new();
        sandbox.gov(&["run", "--", "sh", "-c", AGENT, "agent", heard]).exits(0);
        sandbox.gov(&["check"]).exits(status).says(said);
    }
}
