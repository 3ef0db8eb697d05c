// gov's plugin for opencode. It lies in the folder of one run, beside that run's socket.
import { appendFileSync, existsSync } from "node:fs";
import { createConnection } from "node:net";
import { fileURLToPath } from "node:url";

/** @typedef {{ refuse?: string, stop?: boolean, briefing?: string }} Reply */
/** @typedef {{ type: string, text?: string, synthetic?: boolean, sessionID: string, callID?: string,
 *   state?: { status: string, error?: string }, time?: { end?: number } }} Part */
/** @typedef {{ type: string, properties?: { sessionID?: string, part?: Part, info?: { id: string, parentID?: string } } }} BusEvent */
/** @typedef {{ tool: string, sessionID: string, callID: string }} ToolCall */
/** @typedef {{ parent?: string, mode?: string, said?: string, briefing?: string }} Session */
/** @typedef {{ session: { abort(request: { path: { id: string } }): Promise<unknown> } }} Client */

const PATIENCE_MS = 3000;

/** @param {string} name */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/**
 * @param {object} payload
 * @returns {Promise<Reply>}
 */
function exchange(payload) {
  return new Promise((resolve, reject) => {
    const body = JSON.stringify(payload);
    const socket = createConnection(beside("socket"));
    const timer = setTimeout(() => socket.destroy(new Error("no answer in time")), PATIENCE_MS);
    let answer = "";
    socket.setEncoding("utf8");
    socket.on("data", (chunk) => (answer += chunk));
    socket.on("error", reject);
    socket.on("close", () => {
      clearTimeout(timer);
      try {
        resolve(JSON.parse(answer.startsWith("ok\n") ? answer.slice(3) || "{}" : ""));
      } catch {
        reject(new Error("no answer"));
      }
    });
    socket.write(`1 ${Buffer.byteLength(body)} hook opencode\n${body}`);
  });
}

/**
 * Leaves word for the run. The call goes ahead, unless the run is gathering.
 * @param {unknown} error
 * @returns {Reply}
 */
function missed(error) {
  try {
    appendFileSync(beside("missed"), `the opencode plugin could not reach gov run: ${error}\n`);
  } catch {
    // The run's folder is gone, which the run notices by itself.
  }
  const gathering = process.env.GOV_PHASE === "gather" || existsSync(beside("gathering"));
  return gathering ? { refuse: "READ_ONLY: nothing may be changed in this phase, and gov could not judge this call." } : {};
}

/** @param {{ client: Client }} context */
export const gov = async ({ client }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @type {Promise<Reply>} */
  let queue = Promise.resolve({});

  /** @param {string} id */
  const session = (id) => {
    const known = sessions.get(id) ?? {};
    sessions.set(id, known);
    return known;
  };

  /**
   * One at a time, so that gov hears things in the order in which they happened. It never rejects.
   * @param {string} event
   * @param {string} id
   * @param {object} [more]
   */
  const send = (event, id, more) => {
    const { parent, mode } = session(id);
    queue = queue.then(() => exchange({ event, session: id, parent, mode, ...more })).catch(missed);
    return queue;
  };

  /** @param {Part} part */
  const partChanged = async (part) => {
    if (part.type === "text" && part.time?.end) session(part.sessionID).said = part.text;
    if (part.type === "step-finish") await send("reply", part.sessionID);
    if (part.type === "tool" && part.state?.status === "error") {
      await send("after", part.sessionID, { call: part.callID, error: part.state.error?.slice(0, 200) });
    }
  };

  return {
    /**
     * @param {{ sessionID: string }} input
     * @param {{ message?: { agent?: string }, parts?: Part[] }} output
     */
    "chat.message": async ({ sessionID }, { message, parts = [] }) => {
      const typed = parts.filter((part) => part.type !== "text" || !part.synthetic);
      const text = typed.length ? typed.map((part) => part.text ?? "").join("\n") : undefined;
      Object.assign(session(sessionID), { mode: message?.agent, said: undefined });
      session(sessionID).briefing = (await send("message", sessionID, { text })).briefing;
    },

    /**
     * @param {{ sessionID?: string }} input
     * @param {{ system: string[] }} output
     */
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      const briefing = sessionID && session(sessionID).briefing;
      if (briefing) output.system.push(briefing);
    },

    /**
     * @param {ToolCall} call
     * @param {{ args: unknown }} output
     */
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const { refuse, stop } = await send("before", sessionID, { tool, call: callID, args });
      // Not awaited, since the abort waits for this very call to end.
      if (stop) client.session.abort({ path: { id: session(sessionID).parent ?? sessionID } }).catch(() => {});
      if (refuse) throw new Error(refuse);
    },

    /** @param {ToolCall} call */
    "tool.execute.after": async ({ sessionID, callID }) => {
      await send("after", sessionID, { call: callID });
    },

    /** @param {{ event: BusEvent }} input */
    event: async ({ event: { type, properties: { sessionID, part, info } = {} } }) => {
      if (info?.parentID && (type === "session.created" || type === "session.updated")) session(info.id).parent = info.parentID;
      if (part && type === "message.part.updated") await partChanged(part);
      if (sessionID && type === "permission.asked") await send("asking", sessionID);
      if (sessionID && type === "session.idle") await send("idle", sessionID, { text: session(sessionID).said });
    },

    // opencode does not wait for its event handlers before it exits.
    dispose: async () => void (await queue),
  };
};
