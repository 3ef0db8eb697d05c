//! What variables hold, and which assignments change what a program runs.

use super::arg::{Arg, Stream, holds_option};
use super::syntax::name_length;
use super::walk::Walker;

#[derive(Clone, Debug)]
pub enum Value {
    Known(String),
    /// Unknown, but a name or a number by where it comes from.
    Operand,
    /// Unknown, and perhaps an option.
    Doubtful,
}

impl Value {
    pub fn unknown(doubtful: bool) -> Self {
        if doubtful { Self::Doubtful } else { Self::Operand }
    }

    pub fn may_hold_option(&self) -> bool {
        match self {
            Self::Known(text) => holds_option(text),
            Self::Operand => false,
            Self::Doubtful => true,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// `name=value` alone. Programs see it only if the name was exported before.
    Shell,
    Exported,
    /// `name=value program`.
    Command,
}

// In these lists, `*` stands for any start or end of a name.

/// Names that the shell heeds itself, or that are often exported already.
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
/// Inherited variables that hold a path, an address or a revision, going by their names.
const OPERANDS: &str = "*HOME *PWD *DIR *PATH *FILE *FILES *ROOT *URL *URI *HOST *PORT *SHA *REF \
    *BRANCH *REPO *REPOSITORY *COMMIT *TAG *BASE *HEAD *ID *NAME *USER *VERSION *WORKSPACE *PREFIX \
    *TOKEN *KEY *ENDPOINT *NUMBER *LOG *CACHE PR TMP TEMP SHELL RANDOM VIRTUAL_ENV GOV_* F # ? $";

fn listed(name: &str, list: &str) -> bool {
    list.split(' ').any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => name.contains(pattern.trim_matches('*')),
        (Some(end), None) => name.ends_with(end),
        (None, Some(start)) => name.starts_with(start),
        (None, None) => name == pattern,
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
            return Value::Doubtful;
        }
        match self.variables.get(name) {
            Some(value) => value.clone(),
            None if name == "HOME" => Value::Known("~".to_owned()),
            None => Value::unknown(!listed(&name.to_ascii_uppercase(), OPERANDS)),
        }
    }

    /// Visits a script or function with `$1` and the rest set to `args`, if they are known.
    pub fn with_parameters(
        &mut self,
        args: Option<&[Arg]>,
        visit: impl FnOnce(&mut Self) -> Stream,
    ) -> Stream {
        let doubtful = args.is_none_or(|args| args.iter().any(Arg::may_hold_option));
        let outer = self.variables.insert("@".to_owned(), Value::unknown(doubtful));
        let output = self.subshell(visit);
        self.variables.insert("@".to_owned(), outer.unwrap_or(Value::Doubtful));
        output
    }

    /// Takes in `name=value` or `name+=value`.
    pub fn assignment(&mut self, word: &Arg, scope: Scope) {
        let (name, rest) = word.text.split_at(name_length(&word.text));
        if rest.starts_with('=') {
            self.assign(name, &word.after(name.len() + 1), scope);
        } else if let Some(added) = rest.strip_prefix("+=") {
            self.assign(name, &Arg::unknown(name, word.doubtful || holds_option(added)), scope);
        } else {
            self.found.run(word.shown(), "sets a variable whose name is not plain");
        }
    }

    pub fn assign(&mut self, name: &str, value: &Arg, scope: Scope) {
        self.check_subscript(&value.text);
        self.check_name(name, value.known(), scope);
        // Which of two assignments holds depends on the way that the command takes.
        let value = match (self.variables.get(name), value.known()) {
            (None, Some(text)) if scope != Scope::Command => Value::Known(text.to_owned()),
            (Some(Value::Known(before)), _) if before.len() > LOOKUP_BYTES => Value::Doubtful,
            (before, _) => Value::unknown(
                value.may_hold_option() || before.is_some_and(Value::may_hold_option),
            ),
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
        if by_shell || exported && listed(name, PROGRAMS) && !listed(name, LOADERS) {
            self.found.run(&format!("{name}="), "can change what a program runs");
        } else if exported && listed(name, LOADERS) {
            self.found.preparation(&format!("{name}="), "can change what a program runs");
        }
    }

    /// Bash runs the substitution in a quoted `a[$(cmd)]` once the text is used as a number or name.
    pub fn check_subscript(&mut self, text: &str) {
        let subscript = text.split_once('[').map_or("", |(_, subscript)| subscript);
        if subscript.contains("$(") || subscript.contains('`') {
            self.found.run("", "an array subscript holds a command, which Bash may run");
        }
    }

    /// Takes in the variable that arithmetic such as `i = 0; i < n; i++` begins by setting.
    pub fn note_counters(&mut self, expression: &str) {
        let expression = expression.trim_start();
        let (name, rest) = expression.split_at(name_length(expression));
        let rest = rest.trim_start();
        if !name.is_empty() && rest.starts_with('=') && !rest.starts_with("==") {
            self.assign(name, &Arg::unknown(name, false), Scope::Shell);
        }
    }
}
