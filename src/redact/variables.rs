//! Hides the secrets that this process has in its environment.

use std::sync::LazyLock;

use super::harmless::among;
use super::marked::HIDDEN;

/// A shorter value would match ordinary text.
const SHORTEST: usize = 8;

/// The longest first, since one may hold another.
static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let secret = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        secret_in(name.to_str()?, value.to_str()?).map(String::from)
    };
    let mut secrets = Vec::from_iter(std::env::vars_os().filter_map(secret));
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
});

pub fn hide(text: &str) -> String {
    SECRETS.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
}

/// The value of a variable with a telling name, or the password in any variable's URL.
fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let (name, value) = (name.to_ascii_uppercase(), value.trim());
    let endings = ["APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIALS"];
    let is_telling = |word: &str| {
        among("KEY PASS PAT PWD DSN WEBHOOK COOKIE", word)
            || endings.iter().any(|ending| word.ends_with(ending))
    };
    // A key in base64 may start with a slash, but a path has more of them, or a dot.
    let is_path = value.starts_with('/')
        && !value.contains(['+', '='])
        && (value.len() < 24 || value.contains('.') || value.matches('/').count() > 2);
    let is_secret = name != "PWD" && name.split('_').any(is_telling) && !is_path;
    let password = || Some(value.split_once("://")?.1.rsplit_once('@')?.0.split_once(':')?.1);
    is_secret.then_some(value).or_else(password).filter(|secret| secret.len() >= SHORTEST)
}

#[cfg(test)]
mod tests {
    use super::secret_in;

    #[test]
    fn a_variable_is_secret_by_its_name_or_by_a_login_in_it() {
        for (name, value, secret) in [
            ("DEPLOY_TOKEN", "qzhunterwx\n", Some("qzhunterwx")),
            ("PGPASSWORD", "qzhunterwx", Some("qzhunterwx")),
            ("npm_config__authToken", "qzhunterwx", Some("qzhunterwx")),
            ("API_KEY", "/q7Zk2Lw9Xv4Bn8Rt1Yc6Hs3Jd5", Some("/q7Zk2Lw9Xv4Bn8Rt1Yc6Hs3Jd5")),
            ("DATABASE_URL", "postgres://app:qz@hunterwx@db/app", Some("qz@hunterwx")),
            ("DATABASE_URL", "postgres://db:5432/app", None),
            ("SSH_KEY", "/home/me/.ssh/id_ed25519", None),
            ("USE_TOKEN", "true", None),
            ("KEYBOARD", "dvorak-intl", None),
            ("PWD", "/a-folder-with-a-rather-long-name", None),
        ] {
            assert_eq!(secret_in(name, value), secret, "{name}");
        }
    }
}
