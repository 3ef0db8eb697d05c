//! Keeps keys, tokens and passwords out of text before it is stored or shown.
//!
//! Of a command, `commands` keeps only what `harmless` knows. Prose cannot be treated so, and `marked`
//! hides what is marked as a secret in it. Where a password is likely, `words` keeps only ordinary words.
//! Both then pass through `shapes`.

mod commands;
mod harmless;
mod marked;
mod shapes;
mod tokens;
mod variables;
mod words;

use std::borrow::Cow;

use crate::text;

const SUMMARY_CHARS: usize = 200;
/// How much of a long text is looked at. What lies past it is past the end of the summary, too.
const SCANNED_BYTES: usize = 1024;

/// One short line for the ledger, of a shell command.
pub fn command(text: &str) -> String {
    let more = if text.trim().len() > SCANNED_BYTES { " …" } else { "" };
    let kept = commands::keep_harmless(start(text));
    finish(&(kept.trim_end_matches(more).to_owned() + more), false)
}

/// The same, of what is known to name files, a program, a model or a conversation. Such names mix letters and digits.
pub fn names(text: &str) -> String {
    one_line(&marked::hide(start(text), false))
}

/// The same, of prose or a search.
pub fn prose(text: &str) -> String {
    // The items of a plan are joined by this.
    let items = start(text).split_inclusive("; ").map(|item| match speaks_of_a_password(item) {
        true => words::hide_unknown(&marked::hide(item, true), marked::HIDDEN).into(),
        false => Cow::from(item),
    });
    finish(&String::from_iter(items), true)
}

/// Findings as they are stored: whole, but for the values of secret-looking variables.
pub fn findings(text: &str) -> String {
    variables::hide(text)
}

fn speaks_of_a_password(text: &str) -> bool {
    let text = format!(" {}", text.to_lowercase());
    let signs = "password passwords passwd passphrase passcode pwd pw credentials creds secret";
    let mut words = text.split_whitespace().map(|it| it.trim_matches([',', '.', ':', '(', ')']));
    [" log in ", " login as ", " login with ", " sign in "].iter().any(|sign| text.contains(sign))
        || words.any(|word| harmless::among(signs, word))
}

/// The same, of a message of `gov`'s own, such as a reason. It may quote pieces of a command in backquotes.
pub fn summarise(text: &str) -> String {
    let mut shown = String::new();
    for (at, piece) in start(text).split('`').enumerate() {
        let is_file = ["writes to ", "removes ", "moves ", "folder "].map(|it| shown.ends_with(it));
        shown += &match at % 2 {
            0 => piece.to_owned(),
            _ if shown.is_empty() => format!("`{}`", commands::keep_harmless(piece)),
            _ if is_file.contains(&true) && harmless::is_name(piece) => format!("`{piece}`"),
            _ => format!("`{}`", commands::keep_harmless_arguments(piece)),
        };
    }
    finish(&shown, false)
}

fn start(text: &str) -> &str {
    let text = text.trim();
    text[..text.floor_char_boundary(SCANNED_BYTES)].trim_end()
}

fn finish(text: &str, short_flags: bool) -> String {
    one_line(&shapes::hide(&marked::hide(text, short_flags)))
}

fn one_line(text: &str) -> String {
    text::line(&text::shorten(text, SUMMARY_CHARS)).into_owned()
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
            "redis-cli -h db -a @@",
            "npm config set //example.com/:_authToken @@",
            "Log in with password @@; then test",
            "The admin password is @@",
            "Use token: @@",
            "-----BEGIN RSA PRIVATE KEY-----\n@@",
        ];
        for text in texts {
            let shown = prose(&text.replace("@@", "hunter2"));
            assert!(
                !shown.contains("hunter2")
                    && (shown.contains("[redacted]") || shown.contains("/…")),
                "{text} became {shown}"
            );
        }
    }

    #[test]
    fn a_plain_word_is_hidden_in_an_item_that_speaks_of_a_password() {
        for text in [
            "Set the password to @@",
            "Change the password of the admin user to @@.",
            "Log in as admin with @@",
            "Use the credentials admin/@@ in src/db.py",
            "@@ is the secret",
        ] {
            let shown =
                prose(&format!("Mend the flibbertigibbet; {}", text.replace("@@", "qzhunterwx")));
            let hidden = text.replace("admin/@@", "@@").replace("@@", "[redacted]");
            assert_eq!(shown, format!("Mend the flibbertigibbet; {hidden}"));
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
            assert_eq!(prose(&format!("try {key} now")), "try [redacted] now");
        }
    }

    #[test]
    fn keys_mail_addresses_and_the_paths_of_urls_are_known_by_their_shape() {
        for (text, shown) in [
            ("Call it with 0123456789abcdef0123456789abcdef.", "Call it with [redacted]."),
            ("(123e4567-e89b-12d3-a456-426614174000)", "([redacted])"),
            ("Try admin / Tr0ub4dor&3xq, admin/hunter22", "Try admin / [redacted], [redacted]"),
            ("密钥是a1b2c3d4e5。", "密钥是[redacted]。"),
            ("Ask <a.b+c@example.co.uk>, mailto:d@e.rs", "Ask <[redacted]>, mailto:[redacted]"),
            ("See [it](https://example.com/t/qz.html?a=b).", "See [it](https://example.com/…)."),
            ("url=example.com/hook/qzhunterwx", "url=example.com/…"),
            ("https://a1b2c3d4e5.example.com:8443?qz", "https://[redacted].example.com:8443/…"),
        ] {
            assert_eq!(prose(text), shown);
        }
        assert_eq!(
            command("git show 3f786850e3 -- v20240101.py"),
            "git show [redacted] -- v20240101.py"
        );
        assert_eq!(summarise("is a1b2c3d4e5 or a@example.com"), "is [redacted] or [redacted]");
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "Run sha256sum --base64-input on migration_0001.erb, then see app2024.py:120.",
            "Serve backend/v2/handlers at http://localhost:8080/ with vue@3 and icon@2x.png",
            "修复第3个问题并运行全部测试",
            "mkdir -p src/auth",
            "Ground the design in the flibbertigibbet",
            "Validate the password in checkUserLogin, and add tests to tests/test_auth.py.",
            "Fix the password reset; refresh the token when it expires",
            "cat src/components/OAuth2LoginButtonContainer.tsx",
            "grep -rn token src/auth.py",
            "git push -u origin main",
            "ssh git@example.com",
            "cat /tmp/build.Vr9P8Ia/job-i2zUex6_/code/app.py ../x1Y2z3/a4B5c6/d7E8f9/g1H2i3.txt",
            "echo größe → 10",
        ] {
            assert_eq!(prose(text), text);
        }
    }

    #[test]
    fn a_secret_at_the_cut_is_not_half_shown() {
        let shown =
            prose(&format!("{} https://me:{}@example.com", "a ".repeat(90), "hunter2".repeat(9)));
        assert!(!shown.contains("hunt"), "{shown}");
    }
}
