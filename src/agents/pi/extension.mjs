// gov's extension for pi.
import { ask } from "../hook/plugin_client.mjs";

/** @typedef {{ type: string, text?: string }} Part */
/** @typedef {{ role: string, content: Part[], toolCallId?: string, stopReason?: string }} Message */
/** @typedef {{ cwd: string, hasUI: boolean, abort: () => void, ui: { notify: (text: string) => void },
 *   sessionManager: { getSessionId: () => string, getSessionFile: () => string | undefined } }} Context */
/** @typedef {{ on: (name: string, handler: (event: any, context: Context) => unknown) => void,
 *   appendEntry: (type: string) => void }} Pi */

/** @param {Pi} pi */
export default function gov(pi) {
  /** The arguments of each call that has started, until gov hears of it. @type {Map<string, unknown>} */
  const unheard = new Map();
  /** Each note, by the call whose result it follows. @type {Map<string, string>} */
  const notes = new Map();
  let [briefing, said, lastCall] = ["", "", ""];
  /** The model's latest reply made no call; it was an error; gov has heard that the turn is over. */
  let [finished, failed, isIdle] = [false, false, false];
  /** @type {ReturnType<typeof ask>} */
  let queue = Promise.resolve({});

  /**
   * One at a time, so that gov hears things in the order in which they happened. It never rejects.
   * @param {string} event
   * @param {Context} context
   * @param {object} [more]
   */
  const send = (event, { cwd, sessionManager, hasUI, ui }, more) => {
    const payload = { event, session: sessionManager.getSessionId(), transcript: sessionManager.getSessionFile(), folder: cwd, ...more };
    queue = queue.then(async () => {
      const reply = await ask(payload);
      briefing = reply.briefing ?? (event === "message" ? "" : briefing);
      if (reply.note) notes.set(lastCall, reply.note);
      if (reply.notice && hasUI) ui.notify(reply.notice);
      else if (reply.notice && event !== "before") console.error(reply.notice);
      return reply;
    });
    return queue;
  };

  pi.on("input", async ({ text, source }, context) => {
    // The mark is stored before the prompt, so a replay knows it too.
    if (source === "extension") pi.appendEntry("gov-next-prompt-is-automatic");
    else [finished, isIdle] = [false, false];
    const { refuse } = await send("message", context, source === "extension" ? {} : { text });
    return { action: refuse ? "handled" : "continue" };
  });

  pi.on("before_agent_start", ({ systemPrompt }) => {
    said = "";
    return briefing ? { systemPrompt: `${systemPrompt}\n\n${briefing}` } : undefined;
  });

  pi.on("tool_execution_start", ({ toolCallId, args }) => void unheard.set(toolCallId, args));

  pi.on("tool_call", async ({ toolName, toolCallId, input }, context) => {
    unheard.delete(toolCallId);
    const { refuse, stop } = await send("before", context, { tool: toolName, call: toolCallId, args: input });
    return refuse ? { block: true, reason: refuse, terminate: stop } : undefined;
  });

  pi.on("tool_execution_end", async ({ toolName: tool, toolCallId: call, parentToolCallId, result, isError, durationMs }, context) => {
    if (!parentToolCallId) lastCall = call;
    // pi rejected its input, or another extension blocked it first.
    if (unheard.has(call)) await send("before", context, { tool, call, args: unheard.get(call), invalid: true });
    unheard.delete(call);
    const details = { fullOutputPath: result?.details?.fullOutputPath };
    await send("after", context, { tool, call, content: result?.content, details, isError, denied: isError && durationMs === undefined });
  });

  // A follow-up, or an extension that says to continue, starts another turn before pi has settled.
  pi.on("turn_start", async (_event, context) => {
    const [isNew, isKnown] = [finished, isIdle];
    [finished, isIdle] = [false, false];
    if (!isNew) return;
    if (!isKnown) await send("idle", context, { text: said });
    const { stop } = await send("message", context);
    if (stop) context.abort();
  });

  pi.on("turn_end", async (/** @type {{ message: Message }} */ { message }, context) => {
    said = message.content?.map?.((part) => part.text ?? "").join("") ?? "";
    [finished, failed] = [message.stopReason === "stop", message.stopReason === "error"];
    await send("reply", context);
  });

  // A note is added in every request, and is not stored, so that a replay sees the result as it was.
  pi.on("context", (/** @type {{ messages: Message[] }} */ { messages }) => {
    const noted = messages.filter(({ toolCallId }) => notes.has(toolCallId ?? ""));
    for (const { content, toolCallId } of noted) content.push({ type: "text", text: notes.get(toolCallId ?? "") });
    return noted.length > 0 ? { messages } : undefined;
  });

  pi.on("session_compact", async (_event, context) => void (await send("compacted", context)));

  pi.on("agent_before_settle", async ({ entries }, context) => {
    if (!finished) return undefined;
    const { reason } = await send("idle", context, { text: said, listens: true });
    [finished, isIdle] = [!reason, !reason];
    const message = { type: "custom_message", customType: "gov", content: reason, display: true };
    return reason ? { entries: [...entries, message], continue: true } : undefined;
  });

  pi.on("agent_settled", async ({ aborted }, context) => {
    if (!isIdle) await send("idle", context, { text: said, aborted, failed: failed || !finished });
    [finished, isIdle] = [false, true];
  });

  pi.on("session_shutdown", async (_event, context) => void (await send("end", context)));
}
