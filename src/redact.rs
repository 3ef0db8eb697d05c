//! Takes keys, tokens and passwords out of text before it is stored or shown.
//!
//! A secret is known by its surroundings, by its issuer's prefix, by looking random, or by being the
//! value of a variable with a telling name. In doubt, text is hidden.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};

use crate::text;

const HIDDEN: &str = "[redacted]";
const SUMMARY_CHARS: usize = 200;
/// How much of a long text is looked at. What lies past it is past the end of the summary, too.
const SCANNED_BYTES: usize = 1024;

const NAME: &str = r"(?:pass(?:word|wd|phrase|code)|[_.-]pass|\bpass|[_-]pwd?|secret|token|credentials?|(?:api|access|private|license|signing|account|encryption)[ _-]?key|[_-]key|[_-]pat|[_-]auth|\bauth|signature|[_-]dsn)";
const VALUE: &str = r#"(\\?"[^"]*"?|'[^']*'?|[^\s"'&;|]+)"#;

/// Each pattern's one group is the secret.
fn patterns() -> [String; 17] {
    [
        r"(-----BEGIN [A-Z ]*PRIVATE KEY(?s:.)*)".into(),
        r#"://[^\s/:@"']*:([^\s"']+)@"#.into(),
        r#"https?://([^\s/:@"']{16,})@"#.into(),
        r#"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([^\s"']+)"#.into(),
        r#"(?i:authorization|cookie)\\?["']?\s*[:=]\s*\\?["']?([^"'\n]+)"#.into(),
        r"(?i:\bbearer)\s+([\w.~+/=-]{8,})".into(),
        r#"[?&](?i:key|sig|code|pwd|jwt|session)=([^\s"'&#]+)"#.into(),
        format!(r#"(?i:{NAME})(?:[_-][\w-]*|\d+)?\\?["']?\s*(?:=>|[:=])\s*{VALUE}"#),
        format!(r"\s--?(?i:[\w-]*?(?:{NAME}|key|bearer))\s+{VALUE}"),
        format!(r"(?i:\b(?:set|add|put)\s+\S*{NAME}\S*)\s+(?:(?:-b|--body|--value)\s+)?{VALUE}"),
        // In prose, a word after "password" is taken for one if it has a digit or a sign.
        r#"(?i:password|passphrase|secret|token|api key|identified by)(?: is| to| of| was)?\s+('[^']*'|"[^"]*"|`[^`]*`|[^\s"']*[0-9!@#$%^*][^\s"';]*)"#.into(),
        r#"\s(?:-u|-U|--user|--proxy-user|--auth|-a)[ =]?["']?[^\s:"']*:([^\s"']+)"#.into(),
        format!(r"\b(?:mysql\w*|mariadb\S*|7z\w?)\s(?:[^|;&\n]*?\s)?-p{VALUE}"),
        format!(r"\b(?:sshpass|login|mongo\w*)\s(?:[^|;&\n]*?\s)?-p\s*{VALUE}"),
        format!(r"\b(?:redis-cli|sqlcmd|zip|unzip|ldap\w+)\s(?:[^|;&\n]*?\s)?-[aPw]\s+{VALUE}"),
        format!(r"\b(?:echo|printf)\s+(?:-n\s+)?{VALUE}\s*\|[^|;&\n]*(?:--password-stdin|--with-token|sudo -S|passwd|secret)"),
        concat!(
            r"\b((?:[sr]k[-_]|gh[pousr]_|github_pat_|gl[a-z]{2,4}-|xox[a-z]-|xapp-|npm_|pypi-|hf_|dop_v1_|shp[a-z]{2}_|whsec_",
            r"|ya29\.|AIza|SG\.|hvs\.|gsk_|xai-)[\w.-]{12,}|(?:AKIA|ASIA)[0-9A-Z]{12,}|eyJ[\w-]{8,}\.[\w.-]+)"
        )
        .into(),
    ]
}

/// Text with none of these words or signs matches no pattern, and is spared their compilation.
const CUES: &[&str] = &[
    "pass",
    "pw",
    "secret",
    "token",
    "credential",
    "key",
    "pat",
    "auth",
    "sig",
    "dsn",
    "://",
    "hooks",
    "cookie",
    "bearer",
    "code=",
    "jwt=",
    "session=",
    "identified",
    " -u",
    " --user",
    " --proxy",
    " -a",
    " -p",
    " -w",
    "sudo",
];

#[expect(clippy::expect_used, reason = "the patterns are constants, and the tests compile them")]
static SECRETS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?-u){}", patterns().join("|"))).expect("a valid pattern")
});

static SECRET_VARIABLES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let telling = |name: &str| {
        name.split('_').any(|word| {
            ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASS", "PAT"].contains(&word)
        })
    };
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let secrets = variables
        .filter(|(name, value)| telling(name) && value.len() >= 8 && !value.starts_with('/'));
    secrets.map(|(_, value)| value).collect()
});

fn redact(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for value in SECRET_VARIABLES.iter() {
        if text.contains(value) {
            text = text.replace(value, HIDDEN).into();
        }
    }
    let lower = text.to_ascii_lowercase();
    let has_long_word = text.split(|c| !is_token_char(c) && c != '.').any(|word| word.len() >= 15);
    if has_long_word || CUES.iter().any(|cue| lower.contains(cue)) {
        let hidden = SECRETS.replace_all(text.as_bytes(), hide_group);
        text = hide_random_words(&String::from_utf8_lossy(&hidden)).into();
    }
    text
}

/// One short, redacted line for the ledger.
pub fn summarise(text: &str) -> String {
    let scanned = text[..text.floor_char_boundary(SCANNED_BYTES)].trim();
    text::line(&text::shorten(&redact(scanned), SUMMARY_CHARS)).into_owned()
}

fn hide_group(found: &Captures<'_>) -> Vec<u8> {
    let whole = found.get_match();
    let Some(secret) = found.iter().skip(1).flatten().next() else { return HIDDEN.into() };
    let (start, end) = (secret.start() - whole.start(), secret.end() - whole.start());
    [&whole.as_bytes()[..start], HIDDEN.as_bytes(), &whole.as_bytes()[end..]].concat()
}

fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '+' | '/')
}

fn hide_random_words(text: &str) -> String {
    let runs = text.split_inclusive(|c| !is_token_char(c) && !matches!(c, '.' | '~'));
    let pieces = runs.flat_map(|run| {
        // A key may have slashes in it, but in a path each name stands alone.
        let is_path = run.starts_with(['/', '~'])
            || run.trim_end_matches(|c| !is_token_char(c)).contains('.');
        let parts = move |c| !is_token_char(c) || is_path && c == '/';
        run.split_inclusive(parts).flat_map(move |piece| {
            let (word, rest) = piece.split_at(piece.trim_end_matches(parts).len());
            [if looks_random(word) { HIDDEN } else { word }, rest]
        })
    });
    pieces.collect()
}

/// A long word with capitals, small letters and digits that alternate as names and paths do not.
fn looks_random(word: &str) -> bool {
    let class =
        |byte: u8| [byte.is_ascii_lowercase(), byte.is_ascii_uppercase(), byte.is_ascii_digit()];
    let classes = || word.bytes().filter(u8::is_ascii_alphanumeric).map(class);
    let has_all = (0..3).all(|wanted| classes().any(|class| class[wanted]));
    // A capital before a small letter is how words begin, so it is no sign of chance.
    let turns = classes().zip(classes().skip(1)).filter(|(a, b)| a != b && !(a[1] && b[0])).count();
    word.len() >= 24 && has_all && turns * 4 >= word.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_wherever_commands_and_plans_put_them() {
        let texts = [
            "export OPENAI_API_KEY=@@ && run",
            "PGPASSWORD='a @@' psql",
            "DB_PASS=@@ make",
            "AWS_SECRET_ACCESS_KEY=\"@@\" aws s3 ls",
            "aws configure set aws_secret_access_key @@",
            "git clone https://me:@@@example.com/a.git",
            "psql postgres://app:p@x@@@db/app",
            "redis-cli -u redis://:@@@host",
            "curl -H 'Authorization: Basic @@' x",
            "curl -H \"X-Api-Key: @@\" x",
            "curl -H 'Cookie: a=b; id=@@' x",
            "curl -u me:@@ x",
            "curl 'https://example.com/?a=1&access_token=@@&b=2'",
            "curl https://example.com/v1?key=@@",
            r#"curl -d "{\"password\": \"@@\"}" x"#,
            r#"curl -d '{"client_secret":"@@"}' x"#,
            "deploy --token @@",
            "deploy --api-key=@@",
            "mysql -u root -p@@ app",
            "sshpass -p @@ ssh host",
            "docker login -u me -p @@",
            "echo @@ | docker login --password-stdin",
            "redis-cli -h db -a @@",
            "npm config set //example.com/:_authToken @@",
            "gh secret set DEPLOY_KEY --body @@",
            "Log in with password @@; then test",
            "The admin password is @@",
            "Use token: @@",
            "-----BEGIN RSA PRIVATE KEY-----\n@@",
        ];
        for text in texts {
            let shown = summarise(&text.replace("@@", "hunter2"));
            assert!(!shown.contains("hunter2") && shown.contains(HIDDEN), "{text} became {shown}");
        }
    }

    #[test]
    fn keys_are_known_by_prefix_or_by_looking_random() {
        let filler = "A1".repeat(9);
        let prefixed = [
            "sk-ant-api03-",
            "ghp_",
            "github_pat_",
            "glpat-",
            "xoxb-",
            "AKIA",
            "AIza",
            "eyJhbGciOiJI.",
        ];
        let keys = prefixed.map(|prefix| format!("{prefix}{filler}"));
        for key in keys.iter().map(String::as_str).chain(["q7Zk2Lw9Xv4Bn8Rt/1Yc6Hs3Jd5Mf0Pa"]) {
            assert_eq!(summarise(&format!("try {key} now")), "try [redacted] now");
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "git show 3f786850e387550fdab836ed7e6dc881de23001b",
            "mkdir -p src/auth && cargo test -p tokenizer",
            "Fix the password reset; refresh the token when it expires",
            "cat src/components/OAuth2LoginButtonContainer.tsx",
            "grep -rn token src/auth.py",
            "git push -u origin main",
            "ssh git@example.com",
            "cat /tmp/build.Vr9P8Ia/job-i2zUex6_/code/app.py ../x1Y2z3/a4B5c6/d7E8f9/g1H2i3.txt",
            "echo größe → 10",
        ] {
            assert_eq!(summarise(text), text);
        }
    }

    #[test]
    fn a_secret_at_the_cut_is_not_half_shown() {
        let shown = summarise(&format!(
            "{} https://me:{}@example.com",
            "a ".repeat(90),
            "hunter2".repeat(9)
        ));
        assert!(!shown.contains("hunt"), "{shown}");
    }
}
