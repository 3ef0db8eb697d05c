//! A server on loopback that stands in for an npm registry and for the page of a release.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tiny_http::Response;

use crate::sandbox::Ran;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
pub const RELEASE: &str = concat!("/OWNER/gov/releases/download/v", env!("CARGO_PKG_VERSION"));

/// The folder that `.ci/package` wrote.
pub fn packages() -> PathBuf {
    let folder = std::env::var_os("GOV_TEST_PACKAGES").expect("see tests/packages/main.rs");
    fs::canonicalize(folder).unwrap()
}

/// The name of this machine's archive.
pub fn archive() -> String {
    let system = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-musl" };
    format!("gov-{}-{system}.tar.gz", std::env::consts::ARCH)
}

/// Serves the files in `own`, and else the packages. Returns its URL.
pub fn start(own: PathBuf) -> String {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.server_addr());
    let (base, folders) = (url.clone(), [own, packages()]);
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let path = request.url().to_lowercase().replace("%2f", "/");
            let body = match request.url().strip_prefix(RELEASE) {
                Some(name) => folders.iter().find_map(|it| fs::read(it.join(&name[1..])).ok()),
                None => folders.iter().find_map(|it| npm_document(it, &path[1..], &base)),
            };
            let status = if body.is_some() { 200 } else { 404 };
            let _ = request
                .respond(Response::from_data(body.unwrap_or_default()).with_status_code(status));
        }
    });
    url
}

fn npm_document(folder: &Path, name: &str, base: &str) -> Option<Vec<u8>> {
    let file = format!("{}-{VERSION}.tgz", name.trim_start_matches('@').replace('/', "-"));
    fs::metadata(folder.join(&file)).ok()?;
    let mut tar = Command::new("tar");
    tar.current_dir(folder).args(["-xzOf", &file, "package/package.json"]);
    let mut manifest: Value = Ran::of(&mut tar).exits(0).json();
    manifest["dist"] = json!({"tarball": format!("{base}{RELEASE}/{file}")});
    let document =
        json!({"name": name, "dist-tags": {"latest": VERSION}, "versions": {VERSION: manifest}});
    Some(document.to_string().into_bytes())
}
