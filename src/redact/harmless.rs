//! The words that are known to be no secret, whichever program gets them.

const COMMON: &str = "add all api app apply audit auth build check ci clean config create debug \
    delete deploy dev diff doc docs down e2e error exec false fmt format generate get help info \
    init install json lib lint list ls local log login logs main master migrate name new origin \
    prod production push read release remove restart run search serve set show src start status \
    stop sync test tests true type typecheck up update upload validate verify version view watch \
    GET POST PUT PATCH DELETE HEAD in done fi esac";
const EXTENSIONS: &str = "bash bin c cc cfg cjs conf cpp crt cs css csv db diff env go gz h hpp \
    html ini ipynb jar java jpg js json jsonl jsx kt lock log lua md mjs mod out patch pdf pem php \
    png proto py rb rs scss sh sql sqlite svelte svg swift tar tf tgz toml ts tsx txt vue xml yaml \
    yml zip";
const FOLDERS: &str = "app apps bin build cmd crates dist docs examples internal lib node_modules \
    packages pkg scripts src target test tests tools";

pub fn among(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == word)
}

pub fn is_anywhere(word: &str) -> bool {
    // A PIN has four digits or more.
    let is_short = |of: fn(&u8) -> bool| word.len() <= 3 && word.bytes().all(|byte| of(&byte));
    is_short(u8::is_ascii_digit)
        || is_short(u8::is_ascii_punctuation)
        || is_variable(word)
        || is_path(word)
        || among(COMMON, word)
}

/// `$NAME` or `${NAME}`. In `$ecret` the sign may be part of a password.
pub fn is_variable(word: &str) -> bool {
    word.strip_prefix('$').map(|name| name.trim_matches(['{', '}'])).is_some_and(|name| {
        name.len() <= 4 || name.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    })
}

/// A word that could name a file, a branch, a package or a test.
pub fn is_name(word: &str) -> bool {
    let has_login = word.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    !has_login && word.chars().all(|c| c.is_alphanumeric() || "_-./*~+@:^,$[]{}".contains(c))
}

pub fn is_path(word: &str) -> bool {
    let path = word.split("::").next().unwrap_or_default();
    let starts_so = |(first, _): (&str, &str)| {
        matches!(first, "" | "~")
            || first.starts_with('.')
            || is_variable(first)
            || among(FOLDERS, first)
    };
    is_name(word)
        && !path.contains([':', ','])
        && (path.split_once('/').is_some_and(starts_so)
            || path.rsplit_once('.').is_some_and(|(_, extension)| among(EXTENSIONS, extension)))
}

/// The scheme and host of a URL. Its path and query often hold a token.
pub fn origin(word: &str) -> Option<String> {
    let (scheme, rest) = word.split_once("://")?;
    let host = rest.rsplit('@').next()?.split(['/', '?', '#']).next()?;
    let (name, port) = host.split_once(':').unwrap_or((host, ""));
    // An `@` after a slash may end a password, or be part of the path.
    let is_plain = rest.rsplit_once('@').is_none_or(|(login, _)| !login.contains(['/', '?']))
        && scheme.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'+')
        && is_name(name)
        && port.bytes().all(|byte| byte.is_ascii_digit());
    is_plain.then(|| format!("{scheme}://{host}{}", if rest == host { "" } else { "/…" }))
}
