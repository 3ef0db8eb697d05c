// Asks gov on behalf of a plugin. This lies in the folder of one run, beside that run's socket, or is installed for good.
import { execFile } from "node:child_process";
import { appendFileSync, existsSync, readdirSync } from "node:fs";
import { createConnection } from "node:net";
import { fileURLToPath } from "node:url";

/** @typedef {{ refuse?: string, stop?: boolean, briefing?: string, note?: string, notice?: string, reason?: string }} Reply */

/** gov fills this in. An installed copy has the hook's command. @type {{ agent: string, command?: string[], fallback?: string }} */
const SETTINGS = { agent: "" };
const PATIENCE_MS = 3000;
/** A hook that takes a snapshot or runs the tests gets longer. */
const LONGEST_PATIENCE_MS = 600_000;

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

const isBusy = () => existsSync(beside(".")) && readdirSync(beside(".")).some((name) => name.startsWith("busy"));

/**
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
function exchange(payload) {
  return new Promise((resolve, reject) => {
    const body = JSON.stringify(payload);
    const socket = createConnection(beside("socket"));
    const deadline = Date.now() + LONGEST_PATIENCE_MS;
    const timer = setInterval(() => {
      if (!isBusy() || Date.now() > deadline) socket.destroy(new Error("no answer in time"));
    }, PATIENCE_MS);
    let answer = "";
    socket.setEncoding("utf8");
    socket.on("data", (chunk) => (answer += chunk));
    socket.on("error", reject);
    socket.on("close", () => {
      clearInterval(timer);
      try {
        resolve(JSON.parse(answer.startsWith("ok\n") ? answer.slice(3) || "{}" : ""));
      } catch {
        reject(new Error("no answer"));
      }
    });
    socket.write(`${Buffer.byteLength(body)} hook ${SETTINGS.agent}\n${body}`);
  });
}

/**
 * Asks an installed gov. If it is gone or fails, the call goes ahead.
 * @param {string[]} command
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
function askInstalled([program, ...args], payload) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { timeout: LONGEST_PATIENCE_MS }, (_error, answer) => resolve(answer));
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  })
    .then((answer) => JSON.parse(answer) ?? {})
    .catch(() => ({}));
}

/**
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
export async function ask(payload) {
  if (!SETTINGS.command) return exchange(payload).catch(missed);
  // Under `gov run`, that run's own copy of the plugin asks.
  if (existsSync(process.env.GOV_SOCKET ?? "")) return {};
  if (existsSync(SETTINGS.command[0])) return askInstalled(SETTINGS.command, payload);
  // The binary is gone. This script keeps a read-only conversation so.
  return SETTINGS.fallback ? askInstalled(["/bin/sh", SETTINGS.fallback], payload) : {};
}

/**
 * Leaves word for the run. The call goes ahead, unless the run is gathering.
 * @param {unknown} error
 * @returns {Reply}
 */
function missed(error) {
  try {
    appendFileSync(beside("missed"), `the ${SETTINGS.agent} plugin could not reach gov run: ${error}\n`);
  } catch {
    // The run's folder is gone, which the run notices by itself.
  }
  const gathering = process.env.GOV_PHASE === "gather" || existsSync(beside("gathering"));
  return gathering ? { refuse: "READ_ONLY: nothing may be changed in this phase, and gov could not judge this call." } : {};
}
