//! What variables hold, and which assignments change what a program runs.

use super::arg::{Arg, Stream};
use super::syntax::name_length;
use super::value::{Scope, Value};
use super::walker::Walker;

// In these lists, `*` stands for any start or end of a name.

/// Names that the shell itself uses, or that are often exported already.
const SHELL: &str = "PATH path IFS ENV BASH_* SHELLOPTS BASHOPTS PS0 PS4 PROMPT_COMMAND HOME \
    ZDOTDIR FPATH SHELL LD_* DYLD_* *PAGER *EDITOR VISUAL BROWSER LESSOPEN LESSCLOSE HISTFILE \
    NULLCMD READNULLCMD EXECIGNORE";
/// Names that choose a program to start, a file to write, or settings that could do either.
const PROGRAMS: &str = "GIT_* *ASKPASS *_COMMAND *_CMD *_PROGRAM *_BROWSER *_WRAPPER *_RUNNER \
    *_DIFF *_RSH LESS* MAN* GROFF_* XDG_CONFIG_* *_CONFIG *_CONFIG_* *RC CURL_HOME SSLKEYLOGFILE \
    QLOGDIR GCONV_PATH RUSTC RUSTDOC CC CXX TAR_OPTIONS TAPE UNZIP* ZIP* GZIP BZIP* XZ_* AWK* \
    *_LOG_FILE *_LOG_PATH *LOGFILE PIP_LOG PIP_PYTHON POSIXLY_CORRECT DOCKER_CLI_* HELM_PLUGINS";
/// Names that make an interpreter or a build load other code. Tests are often run with them.
const LOADERS: &str = "PYTHON* NODE_OPTIONS NODE_PATH NODE_V8_COVERAGE PERL* RUBY* GEM_* BUNDLE_* \
    *FLAGS *_OPTS *_OPTIONS *OPT CLASSPATH CARGO_* RUSTUP_* GOTOOLCHAIN GOROOT GOENV npm_config_* \
    NPM_CONFIG_* YARN_* JAVA_HOME LUA_* PHP*";
const HARMLESS: &str = "GIT_DIR GIT_WORK_TREE GIT_OPTIONAL_LOCKS GIT_TERMINAL_PROMPT GIT_AUTHOR_* \
    GIT_COMMITTER_* GIT_CONFIG_NOSYSTEM GIT_LITERAL_PATHSPECS GIT_CURL_VERBOSE \
    GIT_CEILING_DIRECTORIES GIT_NO_* GIT_ROOT MANWIDTH MANIFEST* PYTHONUNBUFFERED PYTHONUTF8 \
    PYTHONIOENCODING PYTHONDONTWRITEBYTECODE CARGO_TERM_* SRC *_SRC";
/// Variables that hold a path, an address, a revision or a number, going by their names.
const OPERANDS: &str = "*HOME *PWD *DIR *PATH *FILE *FILES *ROOT *URL *URI *HOST *PORT *SHA *REF \
    *BRANCH *REPO *REPOSITORY *COMMIT *TAG *BASE *HEAD *ID *NAME *USER *VERSION *WORKSPACE *PREFIX \
    *TOKEN *KEY *ENDPOINT *NUMBER *LOG *CACHE *HASH *REV *PATTERN *LINE *FOLDER *POD *PKG *TARGET \
    START END PR SRC TMP TEMP SHELL RANDOM VIRTUAL_ENV GOV_* D F I N P # ? $";

fn names_operand(name: &str) -> bool {
    listed(&name.to_ascii_uppercase(), OPERANDS)
}

fn listed(name: &str, list: &str) -> bool {
    let last = name.as_bytes().last();
    list.split_ascii_whitespace().any(|pattern| match pattern.as_bytes() {
        [b'*', .., b'*'] => name.contains(pattern.trim_matches('*')),
        [start @ .., b'*'] => name.as_bytes().starts_with(start),
        // Most patterns fail here, which is far quicker than comparing them.
        bytes if bytes.last() != last => false,
        [b'*', end @ ..] => name.as_bytes().ends_with(end),
        _ => name == pattern,
    })
}

/// What looking a name up in the lists above costs in [`Walker::spend`].
const LOOKUP_BYTES: usize = 500;

impl Walker<'_> {
    pub fn variable(&mut self, name: &str) -> Value {
        let positional = name == "*" || name.starts_with(|c: char| c.is_ascii_digit());
        let name = if positional { "@" } else { name };
        let cost = match self.variables.get(name) {
            Some(Value::Known(text)) => text.len(),
            Some(other) => return other.clone(),
            None => LOOKUP_BYTES,
        };
        if !self.spend(cost) {
            return Value::MaybeFlag;
        }
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None if name == "HOME" => Value::Known("~".to_owned()),
            None => Value::unknown(!names_operand(name)),
        }
    }

    /// Visits a script or function with `$1` and the rest set to `args`, if they are known.
    pub fn with_parameters(
        &mut self,
        args: Option<&[Arg]>,
        visit: impl FnOnce(&mut Self) -> Stream,
    ) -> Stream {
        let value = args.map_or(Value::HasFlag, Value::one_of);
        let outer = self.variables.insert("@".to_owned(), value);
        let output = self.subshell(visit);
        self.variables.insert("@".to_owned(), outer.unwrap_or(Value::MaybeFlag));
        output
    }

    /// Records `name=value` or `name+=value`.
    pub fn assignment(&mut self, word: &Arg, scope: Scope) {
        let (name, rest) = word.text.split_at(name_length(&word.text));
        let Some(operator) = ["=", "+="].into_iter().find(|it| rest.starts_with(it)) else {
            return self.found.run(word.shown(), "sets a variable whose name is not plain");
        };
        let value = word.after(name.len() + operator.len());
        self.check_subscript(&value.text);
        let value = match value.known() {
            Some(text) if operator == "=" => Value::Known(text.to_owned()),
            _ => Value::one_of(&[value]),
        };
        self.assign(name, value, scope);
    }

    pub fn assign(&mut self, name: &str, value: Value, scope: Scope) {
        let text = if let Value::Known(text) = &value { Some(text.as_str()) } else { None };
        self.check_name(name, text, scope);
        let before = self.variables.remove(name);
        if before.is_none() && text.is_some() && scope != Scope::Command {
            self.variables.insert(name.to_owned(), value);
            return;
        }
        let shows_flag =
            |value: &Value| !matches!(value, Value::MaybeFlag) && value.may_have_flag();
        // A loop or a function may repeat commands that were classified with the earlier value.
        let may_repeat = self.loops > 0 || !self.functions.is_empty();
        if let (true, Some(Value::Known(before))) = (may_repeat, &before)
            && (shows_flag(&value) || before.starts_with("/dev/"))
        {
            self.found.run(&format!("{name}="), "changes a word of a command that may run again");
        }
        // Which of two assignments holds depends on which branch runs.
        let mut either = before.iter().chain([&value]);
        let value = match either.clone().any(shows_flag) {
            true => Value::HasFlag,
            false => Value::unknown(either.any(Value::may_have_flag) && !names_operand(name)),
        };
        self.variables.insert(name.to_owned(), value);
    }

    pub fn check_name(&mut self, name: &str, value: Option<&str>, scope: Scope) {
        let switches_off = match value {
            Some("" | "cat" | "less" | "more") if name.ends_with("PAGER") => true,
            Some("true" | ":") if name.ends_with("EDITOR") => true,
            Some("/dev/null") => name.contains("CONFIG"),
            Some("0" | "1" | "true") if name.starts_with("GIT_TRACE") => true,
            // `IFS=, read a b` only chooses where lines are cut.
            _ => name == "IFS" && (scope == Scope::Command || value == Some("\n")),
        };
        if switches_off || !self.spend(LOOKUP_BYTES) {
            return;
        }
        // `path` is the search path in zsh alone, and in Bash a common name for a file.
        let by_shell = listed(name, SHELL) && (name != "path" || scope != Scope::Shell);
        let exported = scope != Scope::Shell && !listed(name, HARMLESS);
        if by_shell || exported && listed(name, PROGRAMS) {
            self.found.run(&format!("{name}="), "can change what a program runs");
        } else if exported && listed(name, LOADERS) {
            self.found.preparation(&format!("{name}="), "can change what a program runs");
        }
    }

    /// Bash runs the substitution in a quoted `a[$(cmd)]` once the text is used as a number or name.
    pub fn check_subscript(&mut self, text: &str) {
        let mut pieces = text.split('[');
        let mut before = pieces.next().unwrap_or_default();
        let holds_command = pieces.any(|piece| {
            let is_subscript = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
            before = piece;
            let inside = piece.split(']').next().unwrap_or_default();
            is_subscript && (inside.contains("$(") || inside.contains('`'))
        });
        if holds_command {
            self.found.run("", "an array subscript holds a command, which Bash may run");
        }
    }

    /// Records the variable that arithmetic such as `i = 0; i < n; i++` begins by setting.
    pub fn note_counters(&mut self, expression: &str) {
        let expression = expression.trim_start();
        let (name, rest) = expression.split_at(name_length(expression));
        let rest = rest.trim_start();
        if !name.is_empty() && rest.starts_with('=') && !rest.starts_with("==") {
            self.assign(name, Value::Operand, Scope::Shell);
        }
    }
}
