// Ends the job with gov's verdict, the cost and its causes, and takes the hooks away.

import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";

import { input, step, variable } from "./runner.mjs";

/**
 * @param {string} gov
 * @param {string[]} args
 */
function output(gov, args) {
  const ran = spawnSync(gov, args, { encoding: "utf8", maxBuffer: Infinity });
  if (!ran.stdout) throw ran.error ?? new Error(ran.stderr);
  return ran.stdout;
}

/** @param {string} markdown */
function summarise(markdown) {
  appendFileSync(variable("GITHUB_STEP_SUMMARY"), markdown);
}

/**
 * @param {string} gov
 * @param {string[]} sessions
 */
function summariseCost(gov, sessions) {
  const text = output(gov, ["stats", "--why", ...sessions]);
  // It quotes the agent's commands, which must not be able to end the block.
  const longest = Math.max(2, ...(text.match(/`+/g) ?? []).map((run) => run.length));
  const fence = "`".repeat(longest + 1);
  summarise(`\n## Cost\n\n${fence}text\n${text}${fence}\n`);
}

/** @param {string} gov */
function judge(gov) {
  /** @type {{sessions: {session: string}[], problems: string[]}} */
  const { sessions, problems } = JSON.parse(output(gov, ["check", "--json"]));
  const isIdle = sessions.length === 0 && problems.every((it) => it.startsWith("no session has run"));
  if (isIdle && input("require-agent").toLowerCase() === "false") {
    return summarise("## gov check: no agent was governed in this job\n");
  }
  const limits = ["max-loops", "max-stalls"].filter(input).map((name) => `--${name}=${input(name)}`);
  if (input("require-tests").toLowerCase() === "true") limits.push("--require-tests");
  const check = spawnSync(gov, ["check", "--format=github", ...limits], { stdio: "inherit" });
  process.exitCode = check.status ?? 1;
  if (sessions.length > 0) summariseCost(gov, sessions.map((it) => it.session));
}

step(() => {
  // Without it, the first step has already failed the job.
  const gov = process.env.STATE_gov;
  if (!gov) return;
  // Colours that a job forces would show as codes in the summary.
  process.env.NO_COLOR = "1";
  try {
    judge(gov);
  } finally {
    // A self-hosted runner keeps its home folder for the next job.
    if (input("verify")) spawnSync(gov, ["verify", "--off"], { stdio: "inherit" });
    spawnSync(gov, ["uninstall"], { stdio: "inherit" });
  }
});
