// Gets gov, verifies it, and installs its hooks for the steps that follow.

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { appendFileSync, mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { input, pass, step, variable } from "./runner.mjs";

/** @type {Record<string, string | undefined>} */
const TARGETS = {
  "linux x64": "x86_64-unknown-linux-musl",
  "linux arm64": "aarch64-unknown-linux-musl",
  "darwin x64": "x86_64-apple-darwin",
  "darwin arm64": "aarch64-apple-darwin",
};

/** A mistake shows now, and not after the agent has been paid for. */
function checkInputs() {
  for (const name of ["max-loops", "max-stalls"]) {
    if (!/^\d*$/.test(input(name))) throw new Error(`${name} is ${input(name)}. Set it to a whole number`);
  }
  for (const name of ["require-agent", "require-tests"]) {
    if (!/^(true|false)$/i.test(input(name))) throw new Error(`${name} is ${input(name)}. Set it to true or false`);
  }
}

function ownRelease() {
  const manifest = readFileSync(new URL("../../Cargo.toml", import.meta.url), "utf8");
  const version = /^version = "(.*)"/m.exec(manifest)?.[1];
  const repository = process.env.GITHUB_ACTION_REPOSITORY || variable("GITHUB_REPOSITORY");
  return `${variable("GITHUB_SERVER_URL")}/${repository}/releases/download/v${version}`;
}

/**
 * Uses curl, which follows the runner's settings for a proxy.
 * @param {string} url
 * @param {string} path
 */
function download(url, path) {
  const flags = ["--fail", "--silent", "--show-error", "--location", "--retry", "3", "--max-time", "300"];
  try {
    execFileSync("curl", [...flags, "--output", path, "--url", url], { stdio: "inherit" });
  } catch {
    throw new Error(`cannot download ${url} with curl. Check that the release exists, or set release-url`);
  }
  return readFileSync(path);
}

/** Returns the folder that holds the binary. */
function getGov() {
  const platform = `${process.platform} ${process.arch}`;
  const target = TARGETS[platform];
  if (!target) throw new Error(`there is no binary for ${platform}. Use a Linux or macOS runner`);
  const url = `${(input("release-url") || ownRelease()).replace(/\/+$/, "")}/gov-${target}.tar.gz`;
  const folder = mkdtempSync(join(variable("RUNNER_TEMP"), "gov-"));
  const archive = join(folder, "gov.tar.gz");
  const actual = createHash("sha256").update(download(url, archive)).digest("hex");
  const listed = input("sha256") || download(`${url}.sha256`, `${archive}.sha256`).toString();
  const expected = listed.split(/\s/)[0].toLowerCase();
  if (actual !== expected) {
    throw new Error(`${url} has the checksum ${actual} in place of ${expected}, so it is not used`);
  }
  execFileSync("tar", ["-xzf", archive, "-C", folder, "--strip-components=1"], { stdio: "inherit" });
  return join(folder, "bin");
}

/**
 * Every agent that this release knows. None is there to be found yet: later steps install them.
 * @param {string} gov
 */
function agents(gov) {
  const help = execFileSync(gov, ["install", "--help"], { encoding: "utf8" });
  const names = /\[possible\s+values:([^\]]+)\]/.exec(help)?.[1].match(/[\w-]+/g);
  if (!names) throw new Error("this release of gov lists no agents. Use the action of the same version");
  return names;
}

step(() => {
  checkInputs();
  const bin = getGov();
  const gov = join(bin, "gov");
  process.env.GOV_DIR ||= join(variable("RUNNER_TEMP"), "gov");
  appendFileSync(variable("GITHUB_PATH"), `${bin}\n`);
  pass("GITHUB_ENV", "GOV_DIR", process.env.GOV_DIR);
  pass("GITHUB_STATE", "gov", gov);
  execFileSync(gov, ["install", ...agents(gov)], { stdio: "inherit" });
  if (input("verify")) execFileSync(gov, ["verify", "--", input("verify")], { stdio: "inherit" });
});
