// gov's plugin for opencode and its forks.
import { ask } from "../hook/plugin_client.mjs";

/** @typedef {{ type: string, text?: string, synthetic?: boolean, ignored?: boolean, metadata?: Record<string, unknown>, sessionID: string,
 *   tool?: string, callID?: string, state?: { status: string, input?: unknown, output?: string, error?: string }, time?: { end?: number } }} Part */
/** @typedef {{ type: string, properties?: { sessionID?: string, part?: Part, error?: { name?: string }, info?: { id: string, parentID?: string } } }} BusEvent */
/** @typedef {{ tool: string, sessionID: string, callID: string }} ToolCall */
/** @typedef {{ output?: string, content?: unknown, metadata?: { exit?: number, outputPath?: string } }} ToolResult */
/** @typedef {{ parent?: string, mode?: string, said?: string, briefing?: string, lastCall?: string, heard?: boolean,
 *   busy?: boolean, aborted?: boolean, failed?: boolean, stalled?: boolean, prompts?: number, model?: object,
 *   stopped?: boolean, swallowed?: string, pluginText?: string, notes: Map<string | undefined, string>,
 *   begun: Set<string | undefined> }} Session */
/** @typedef {(request: { path?: { id: string }, body?: Record<string, any> }) => Promise<unknown>} Method */
/** @typedef {{ session: Record<string, Method>, tui: Record<string, Method> }} Client */

/** `opencode run` shows no toast, and exits when its turn ends. */
const IS_HEADLESS = process.argv.slice(2).includes("run");

/** @param {{ client: Client, directory: string }} context */
export const gov = async ({ client, directory }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** @type {ReturnType<typeof ask>} */
  let queue = Promise.resolve({});

  /** @param {string} id */
  const session = (id) => {
    /** @type {Session} */
    const known = sessions.get(id) ?? { notes: new Map(), begun: new Set() };
    sessions.set(id, known);
    return known;
  };

  /** A prompt at the top of the screen can cover a toast's first row, so that holds only a title. @param {string} text */
  const toast = (text) => {
    const body = { title: "gov", message: text.replace(/^gov: /, ""), variant: "info" };
    client.tui.showToast({ body }).catch(() => {});
  };

  /** Not awaited, since the abort waits for the hook that asks for it. @param {string} id */
  const abort = (id) => {
    session(id).stopped = true;
    client.session.abort({ path: { id } }).catch(() => {});
  };

  // No hook says who sent a prompt, but all plugins send theirs through this one client.
  for (const name of ["prompt", "promptAsync"]) {
    const original = client.session[name];
    if (!original) continue;
    client.session[name] = (request, ...rest) => {
      const text = request?.body?.parts?.find?.((/** @type {Part} */ part) => part?.type === "text")?.text;
      // Or a plugin that answers each idle with a prompt would spin.
      if (request?.path?.id && session(request.path.id).stalled) return Promise.resolve({});
      if (request?.path?.id) session(request.path.id).pluginText = text;
      return original.call(client.session, request, ...rest);
    };
  }

  /**
   * One at a time, so that gov hears things in the order in which they happened. It never rejects.
   * @param {string} event
   * @param {string} id
   * @param {object} [more]
   */
  const send = (event, id, more) => {
    const known = Object.assign(session(id), { heard: true });
    const payload = { event, session: id, parent: known.parent, mode: known.mode, folder: directory, ...more };
    const lastCall = known.lastCall;
    queue = queue.then(async () => {
      const reply = await ask(payload);
      known.briefing = reply.briefing ?? (event === "message" ? undefined : known.briefing);
      if (reply.note) known.notes.set(lastCall, reply.note);
      if (reply.notice && IS_HEADLESS && event === "idle") console.error(reply.notice);
      else if (reply.notice) toast(reply.notice);
      return reply;
    });
    return queue;
  };

  /**
   * @param {{ tool?: string, sessionID: string, callID?: string }} call
   * @param {object} more
   */
  const before = ({ tool, sessionID, callID }, more) => {
    Object.assign(session(sessionID), { lastCall: callID }).begun.add(callID);
    return send("before", sessionID, { tool, call: callID, ...more });
  };

  /**
   * A fork does not name its parent, but it copies the mark that each prompt of a phase has.
   * @param {string} id
   */
  const markedSession = async (id) => {
    const found = /** @type {{ data?: { parts: Part[] }[] }} */ (await client.session.messages({ path: { id } }).catch(() => ({})));
    return found.data?.flatMap(({ parts }) => parts.flatMap((part) => part.metadata?.govSession ?? [])).pop();
  };

  /** @param {Part} part */
  const partChanged = async (part) => {
    if (part.type === "text" && part.time?.end) session(part.sessionID).said = part.text;
    if (part.type === "step-finish") await send("reply", part.sessionID);
    if (part.type === "tool" && part.state?.status === "error") {
      // A call that was rejected as invalid has come to no hook. The parts that a fork copies are no calls.
      const { busy, begun } = session(part.sessionID);
      if (busy && !begun.has(part.callID) && part.state.error !== "Tool execution aborted") {
        before({ tool: part.tool, sessionID: part.sessionID, callID: part.callID }, { args: part.state.input, invalid: true });
      }
      await send("after", part.sessionID, { tool: part.tool, call: part.callID, error: part.state.error });
    }
  };

  /** @param {string} id */
  const idle = async (id) => {
    const known = Object.assign(session(id), { busy: false });
    const { said, aborted, stopped, failed, prompts } = known;
    const reply = await send("idle", id, { text: said, aborted: aborted && !stopped, failed: failed || stopped, listens: !IS_HEADLESS });
    known.stalled ||= reply.stop;
    // A person who has typed meanwhile comes first.
    if (reply.reason && known.prompts === prompts) {
      const body = { agent: known.mode, model: known.model, parts: [{ type: "text", text: reply.reason }] };
      await client.session.promptAsync({ path: { id }, body }).catch(() => {});
    }
  };

  return {
    /**
     * @param {{ sessionID: string }} input
     * @param {{ message?: { id: string, agent?: string, model?: object }, parts?: Part[] }} output
     */
    "chat.message": async ({ sessionID }, { message, parts = [] }) => {
      const known = session(sessionID);
      const texts = parts.filter((part) => part.type === "text");
      if (texts.some((part) => part.text === known.pluginText)) {
        // The mark is stored with the part, so a replay knows it too.
        for (const part of texts) part.metadata = { ...part.metadata, sentByPlugin: true };
        known.pluginText = undefined;
      } else {
        Object.assign(known, { stalled: false, prompts: (known.prompts ?? 0) + 1 });
      }
      Object.assign(known, { mode: message?.agent, model: message?.model, said: undefined, aborted: false, failed: false, stopped: false });
      const forkedFrom = known.prompts === 1 && !known.parent ? await markedSession(sessionID) : undefined;
      const { refuse, notice } = await send("message", sessionID, { parts: texts, forkedFrom });
      if (known.briefing) for (const part of texts) part.metadata = { ...part.metadata, govSession: sessionID };
      if (refuse) {
        for (const part of texts) part.ignored = true;
        if (!notice) toast(refuse);
        // A turn that is under way goes on.
        if (!known.busy) known.swallowed = message?.id;
      }
    },

    /** @param {{ sessionID: string, message?: { id: string } }} input */
    "chat.params": async ({ sessionID, message }) => {
      const known = session(sessionID);
      known.busy = true;
      if (known.swallowed && known.swallowed === message?.id) await client.session.abort({ path: { id: sessionID } }).catch(() => {});
    },

    /**
     * Adds each note to the result that it follows, in every request, since the change is not stored.
     * @param {unknown} _input
     * @param {{ messages: { parts: Part[] }[] }} output
     */
    "experimental.chat.messages.transform": async (_input, { messages }) => {
      await queue;
      for (const part of messages.flatMap(({ parts }) => parts)) {
        const note = part.state && sessions.get(part.sessionID)?.notes.get(part.callID);
        const field = part.state?.status === "error" ? "error" : "output";
        if (note && part.state && !part.state[field]?.endsWith(note)) part.state = { ...part.state, [field]: `${part.state[field]}\n\n${note}` };
      }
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
    "tool.execute.before": async (call, { args }) => {
      const { refuse, stop } = await before(call, { args });
      if (stop) abort(session(call.sessionID).parent ?? call.sessionID);
      if (refuse) throw new Error(refuse);
    },

    /**
     * @param {ToolCall} call
     * @param {ToolResult} [result] An MCP tool's has `content` in place of `output`.
     */
    "tool.execute.after": async ({ tool, sessionID, callID }, result) => {
      const metadata = { exit: result?.metadata?.exit, outputPath: result?.metadata?.outputPath };
      await send("after", sessionID, { tool, call: callID, output: result?.output ?? result?.content, metadata });
    },

    /** @param {{ event: BusEvent }} input */
    event: async ({ event: { type, properties: { sessionID, part, error, info } = {} } }) => {
      if (info?.parentID && (type === "session.created" || type === "session.updated")) session(info.id).parent = info.parentID;
      if (part && type === "message.part.updated") await partChanged(part);
      if (sessionID && type === "permission.asked") await send("asking", sessionID);
      if (sessionID && type === "session.compacted") await send("compacted", sessionID);
      if (sessionID && type === "session.error") {
        const aborted = error?.name === "MessageAbortedError";
        Object.assign(session(sessionID), { aborted, failed: !aborted });
      }
      if (sessionID && type === "session.idle") await idle(sessionID);
    },

    // opencode does not wait for its event handlers before it exits.
    dispose: async () => {
      for (const [id, { heard, parent }] of sessions) if (heard && !parent) send("end", id);
      await queue;
    },
  };
};
