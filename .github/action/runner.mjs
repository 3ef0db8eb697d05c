// What the two steps of the action need from GitHub's runner.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";

/** @param {string} name */
export function variable(name) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run this as a step of a GitHub Actions job`);
  return value;
}

/** @param {string} name */
export function input(name) {
  return (process.env[`INPUT_${name.toUpperCase()}`] ?? "").trim();
}

/**
 * Hands a value to the later steps, or to this action's last step.
 * @param {"GITHUB_ENV" | "GITHUB_STATE"} file
 * @param {string} name
 * @param {string} value
 */
export function pass(file, name, value) {
  const end = randomUUID();
  appendFileSync(variable(file), `${name}<<${end}\n${value}\n${end}\n`);
}

/**
 * Runs a step, and shows its failure as an annotation.
 * @param {() => void} work
 */
export function step(work) {
  try {
    work();
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    console.log(`::error title=gov::${message.replace(/[%\r\n]/g, encodeURIComponent)}`);
    process.exitCode = 1;
  }
}
