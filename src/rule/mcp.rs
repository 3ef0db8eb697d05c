//! Default kinds for the tools of well-known MCP servers. `[tools]` overrides them.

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

pub fn kind(tool: &str) -> Option<Kind> {
    let name: String =
        tool.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    let fits = |server: &str, tools: &str| {
        name.contains(server) && tools.split(' ').any(|tool| name.ends_with(tool))
    };
    KNOWN.iter().find(|(server, _, tools)| fits(server, tools)).map(|(_, kind, _)| *kind)
}
