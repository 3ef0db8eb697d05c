//! Reads a query of the `sql` tool. Copilot keeps its plan in the tables `todos` and `todo_deps` of a database
//! that belongs to the conversation, and the model may make other tables there.

use crate::rule::event::{Action, Item};
use crate::rule::step::Status;

const PLAN_TABLES: [&str; 2] = ["todos", "todo_deps"];
const WRITES: [&str; 4] = ["insert", "replace", "update", "delete"];

#[derive(Debug, PartialEq)]
enum Token {
    /// A keyword, name or number, in lower case.
    Word(String),
    Text(String),
    Mark(char),
}

impl Token {
    fn is(&self, words: &[&str]) -> bool {
        matches!(self, Self::Word(word) if words.contains(&word.as_str()))
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn status(&self) -> Option<Status> {
        match self.text()? {
            "pending" => Some(Status::Pending),
            "in_progress" | "blocked" => Some(Status::InProgress),
            "done" => Some(Status::Done),
            _ => None,
        }
    }
}

/// What one statement does to the plan.
#[derive(PartialEq)]
enum Change {
    Clear,
    Add(Vec<Item>),
    /// Sets the status, and nothing else, of the tasks that this text picks.
    Move(String, Status),
    Other,
}

/// `None` if the query may reach a file outside that database.
pub fn action(query: &str) -> Option<Action> {
    let tokens = tokens(query);
    let statements = Vec::from_iter(tokens.split(|token| *token == Token::Mark(';')));
    let starts =
        |words| statements.iter().any(|it| it.first().is_some_and(|first| first.is(words)));
    if starts(&["attach", "vacuum"]) {
        return None;
    }
    let changes = Vec::from_iter(statements.iter().filter_map(|statement| change(statement)));
    let added =
        |change: &Change| if let Change::Add(items) = change { items.clone() } else { vec![] };
    let items = Vec::from_iter(changes.iter().flat_map(added));
    let moves = changes.iter().map(|change| match change {
        Change::Move(tasks, status) => Some((tasks.as_str(), *status)),
        _ => None,
    });
    Some(match (items.first(), moves.collect::<Option<Vec<_>>>()) {
        (Some(_), _) if changes.contains(&Change::Clear) => Action::Plan(items),
        (Some(first), _) => Action::NewTask(first.text.clone()),
        (None, None) => {
            Action::EditTask { id: "todos".into(), text: Some("changes".into()), status: None }
        }
        (None, Some(moves)) if !moves.is_empty() => Action::EditTask {
            id: Vec::from_iter(moves.iter().map(|it| it.0)).join(" "),
            text: None,
            status: moves.iter().map(|it| it.1).max(),
        },
        _ if starts(&WRITES) || starts(&["create", "drop", "alter"]) => {
            Action::Aside("keeps notes in its own database")
        }
        _ if tokens.iter().any(|token| token.is(&PLAN_TABLES)) => Action::ReadPlan,
        _ => Action::Look { what: "its own database".into(), path: None },
    })
}

fn change(statement: &[Token]) -> Option<Change> {
    // `replace` is a function too.
    let is_verb = |pair: &[Token]| pair[0].is(&WRITES) && pair[1] != Token::Mark('(');
    let [verb, rest @ ..] = &statement[statement.windows(2).position(is_verb)?..] else {
        return None;
    };
    let fillers = ["or", "replace", "ignore", "abort", "fail", "rollback", "into", "from", "main"];
    let table = rest.iter().position(|it| !it.is(&fillers) && *it != Token::Mark('.'))?;
    let [table, rest @ ..] = &rest[table..] else { return None };
    Some(match () {
        _ if !table.is(&PLAN_TABLES) => return None,
        _ if !table.is(&["todos"]) => Change::Other,
        _ if verb.is(&["update"]) => moved(rest).unwrap_or(Change::Other),
        _ if verb.is(&["delete"]) && rest.is_empty() => Change::Clear,
        _ if verb.is(&["delete"]) => Change::Other,
        _ => Change::Add(rows(rest)).nonempty(),
    })
}

impl Change {
    fn nonempty(self) -> Self {
        if self == Self::Add(Vec::new()) { Self::Other } else { self }
    }
}

/// `rest` is what follows `UPDATE todos`.
fn moved(rest: &[Token]) -> Option<Change> {
    let end = rest.iter().position(|token| token.is(&["where"])).unwrap_or(rest.len());
    let (set, picked) = rest.split_at(end);
    let rewords = set.iter().any(|token| token.is(&["title", "description"]));
    let status = set.iter().filter_map(Token::status).max().filter(|_| !rewords)?;
    let tasks = Vec::from_iter(picked.iter().filter_map(Token::text)).join(" ");
    Some(Change::Move(tasks, status))
}

/// `rest` is what follows `INSERT INTO todos`. An item's text is its row's, less the id that comes first.
fn rows(rest: &[Token]) -> Vec<Item> {
    let values = rest.iter().position(|token| token.is(&["values"])).unwrap_or(rest.len());
    let item = |row: &[Token]| {
        let texts = row.iter().filter(|token| token.status().is_none()).filter_map(Token::text);
        let texts = Vec::from_iter(texts);
        let status = row.iter().find_map(Token::status).unwrap_or_default();
        let wording = texts.get(usize::from(texts.len() > 1)..).filter(|it| !it.is_empty())?;
        Some(Item { text: wording.join(": "), status })
    };
    rest[values..].split(|token| *token == Token::Mark(')')).filter_map(item).collect()
}

fn tokens(mut query: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    while let Some(first) = query.chars().next() {
        let rest = &query[first.len_utf8()..];
        let up_to = |end: &str| rest.split_once(end).unwrap_or((rest, ""));
        query = match first {
            '-' if rest.starts_with('-') => up_to("\n").1,
            '/' if rest.starts_with('*') => up_to("*/").1,
            '\'' => {
                let (text, after) = up_to("'");
                // Two quotes stand for one.
                match tokens.last_mut() {
                    Some(Token::Text(start)) => start.extend(["'", text]),
                    _ => tokens.push(Token::Text(text.into())),
                }
                after
            }
            '"' | '`' | '[' => {
                let (name, after) = up_to(if first == '[' { "]" } else { &query[..1] });
                tokens.push(Token::Word(name.to_lowercase()));
                after
            }
            _ if is_in_word(first) => {
                let (word, after) =
                    query.split_at(query.find(|c| !is_in_word(c)).unwrap_or(query.len()));
                tokens.push(Token::Word(word.to_lowercase()));
                after
            }
            _ => {
                tokens.extend((!first.is_whitespace()).then_some(Token::Mark(first)));
                rest
            }
        };
    }
    tokens
}
