//! Default kinds for the tools of MCP servers, by their names. `[tools]` overrides them.

use crate::kind::Kind;

/// A word in the server's name, the kind, and its tools. Agents join the two names in different ways, and
/// users name servers as they like, so names are compared by their letters and digits alone.
const KNOWN: &[(&str, Kind, &str)] = &[
    ("", Kind::Plan, "sequentialthinking"),
    ("planning", Kind::Plan, "startplanning saveplan addtodo removetodo"),
    ("planning", Kind::Progress, "updatetodostatus"),
    ("planning", Kind::Read, "gettodos"),
    (
        "taskmaster",
        Kind::Plan,
        "addtask addsubtask updatetask updatesubtask expandtask expandall parseprd removetask",
    ),
    ("taskmaster", Kind::Progress, "settaskstatus"),
    ("taskmaster", Kind::Read, "gettask gettasks nexttask complexityreport"),
    ("shrimp", Kind::Plan, "plantask analyzetask reflecttask splittasks updatetask processthought"),
    ("shrimp", Kind::Read, "listtasks querytask gettaskdetail"),
    ("context7", Kind::Read, "resolvelibraryid getlibrarydocs querydocs"),
    ("deepwiki", Kind::Read, "readwikistructure readwikicontents askquestion"),
    ("", Kind::Read, "microsoftdocssearch microsoftdocsfetch microsoftcodesamplesearch"),
    (
        "",
        Kind::Read,
        "searchopenaidocs fetchopenaidoc listopenaidocs searchcloudflaredocumentation",
    ),
    ("aws", Kind::Read, "readdocumentation searchdocumentation"),
    ("ref", Kind::Read, "refsearchdocumentation refreadurl"),
    ("mcpide", Kind::Read, "getdiagnostics"),
];

const THINKING_TOOLS: &str = "sequentialthinking processthought analyzetask reflecttask";
const WAIT_VERBS: &str = "wait await sleep poll watch";
const READ_VERBS: &str = "get list search read find view";
const CHANGE_VERBS: &str = "add append approve assign cancel clear click create delete destroy drop edit \
    exec execute insert install mark modify move publish purge put rebuild refresh remove rename replace \
    reset restart restore save send set start stop submit subscribe toggle trigger unsubscribe update upload \
    upsert write";
/// Verbs of change that are nouns after a verb of reading, as in `get_commit` and `list_open_issues`.
const CHANGE_VERBS_OR_NOUNS: &str = "apply archive build change close comment commit copy deploy import link \
    lock merge open patch post push release reply run schedule share star sync tag";

/// The kind, and the reason for it.
pub fn kind(tool: &str) -> Option<(Kind, &'static str)> {
    let name = letters(tool);
    let fits = |server: &str, tools: &str| {
        name.contains(server) && tools.split(' ').any(|tool| name.ends_with(tool))
    };
    match KNOWN.iter().find(|(server, _, tools)| fits(server, tools)) {
        Some((_, kind, _)) => Some((*kind, "belongs to a well-known server")),
        None => only_reads(tool)
            .then_some((Kind::Read, "its name has a verb of reading, and none of change")),
    }
}

/// Whether a tool of the kind `plan` takes a thought, and no task.
pub fn thinks(tool: &str) -> bool {
    let name = letters(tool);
    THINKING_TOOLS.split(' ').any(|known| name.ends_with(known))
}

/// Whether a tool's name says that it blocks until something happens.
pub fn waits(tool: &str) -> bool {
    let name = heck::AsSnakeCase(tool.rsplit("__").next().unwrap_or(tool)).to_string();
    let is_noun = |before: &str| is_in(READ_VERBS, before) || is_in(CHANGE_VERBS, before);
    let mut before = "";
    name.split('_').any(|word| {
        // As in `create_poll`, and unlike in `create_and_wait`.
        !is_noun(std::mem::replace(&mut before, word)) && is_in(WAIT_VERBS, word)
    })
}

fn letters(tool: &str) -> String {
    tool.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn only_reads(tool: &str) -> bool {
    // The server's name says nothing of the tool. Where one underscore joins them, it is taken for one word.
    let split = || tool.strip_prefix("mcp_").unwrap_or(tool).split_once('_');
    let Some((_, own_name)) = tool.rsplit_once("__").or_else(split) else { return false };
    let name = heck::AsSnakeCase(own_name).to_string();
    let words: Vec<&str> = name.split('_').collect();
    let Some(verb) = words.iter().position(|word| is_in(READ_VERBS, word)) else { return false };
    let has_second_verb =
        words.windows(2).any(|pair| is_in("and or then", pair[0]) && !is_in(READ_VERBS, pair[1]));
    !has_second_verb
        && !words.iter().any(|word| is_in(CHANGE_VERBS, word))
        && !words[..verb].iter().any(|word| is_in(CHANGE_VERBS_OR_NOUNS, word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_waits_by_a_verb_of_its_own_name() {
        let waiting = "mcp__ci__wait_for_build playwright-browser_wait_for wait_for_job mcp__x__pollJob \
            mcp__x__deploy_and_wait";
        let others =
            "mcp__watch__get_time mcp__chat__create_poll mcp__x__list_waiters mcp__x__stop_watch";
        for (tools, expected) in [(waiting, true), (others, false)] {
            tools.split(' ').for_each(|tool| assert_eq!(waits(tool), expected, "{tool}"));
        }
    }

    #[test]
    fn a_tool_is_a_read_by_the_verbs_of_its_own_name() {
        let reads = "mcp__tracker__get_issue mcp__github__search_code mcp__github__get_commit \
            mcp__github__list_workflow_runs mcp__github__issue_read mcp__jira__getJiraIssue \
            mcp__brave__brave_web_search mcp_tracker_get_issue tracker_list-open-issues mcp__deploy__get_status";
        let others = "mcp__tracker__create_issue mcp__code__search_and_replace mcp__db__get_or_create \
            mcp__code__find_replace mcp__mail__mark_as_read mcp__search__index_page mcp_search_index \
            mcp__x__find_and_frobnicate mcp__ci__run_search mcp__x__forget mcp__x__addToList ListThings";
        for (tools, expected) in [(reads, Some(Kind::Read)), (others, None)] {
            for tool in tools.split(' ') {
                assert_eq!(kind(tool).map(|(kind, _)| kind), expected, "{tool}");
            }
        }
    }
}
