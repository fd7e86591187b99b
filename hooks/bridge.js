// Holds each model request for Orstrum's answer, and passes Claude Code's own figures on: with its
// own events, and to the command hooks in a variable that they inherit. It decides nothing.
//
// The bridge is one file, since Claude Code 2.1.287 refuses a module that passes `$` to an import.

// ---- The session ----
// What the host knows about the session, and the command hooks' input lacks.

const LIMIT_HEADERS = ["status", "overage-status", "overage-in-use"];

let session = {};
let figures = {}; // the session, with its usage as of the latest response
let cwd;
let transcriptPath;
let hasSystemHooks = false; // they run in the plugin's place, and see no variable that is set here
const sessionsOf = new Map(); // by subagent, since one can outlive a /clear

// Each call on `$` is time added to a step, so what changes only between turns is asked for here.
async function noteTurn($, promptOrigin) {
  transcriptPath = undefined;
  await followSession($);
  await followDirectory($);
  Object.assign(session, { model: await $.session.model(), promptOrigin });
  await publish($, await $.agent.list());
}

// A /clear and a fork keep the process, but not the session.
async function followSession($) {
  const sessionId = await $.session.id();
  if (session.sessionId === sessionId) return;
  session = { sessionId, gate: await canLaunch($), signIn: await signIn($) };
  hasSystemHooks = Boolean(await $.env.get("ORSTRUM_SYSTEM"));
}

async function followDirectory($) {
  cwd = await $.session.cwd();
}

async function findTranscript($) {
  transcriptPath ??= (await $.session.info()).transcriptPath;
  return transcriptPath;
}

async function publish($, subagents) {
  const { rateLimits, cost, context } = await $.session.usage();
  const agents = subagents.map(({ id, cost }) => ({ id, usd: cost?.usd }));
  figures = { ...session, rateLimits, cost, context, agents };
  await $.env.set("ORSTRUM_HOST_USAGE", JSON.stringify(figures));
  return figures;
}

// These headers show whether overage pays for a response.
async function watchHeaders(e, next) {
  const result = await next(e);
  const headers = result.value?.headers ?? {};
  const found = LIMIT_HEADERS.map((name) => [name, headers[`anthropic-ratelimit-unified-${name}`]]);
  if (result.value?.ok) session.limitHeaders = Object.fromEntries(found);
  return result;
}

function earlierSessions(agentId) {
  if (!agentId) return [];
  const all = (sessionsOf.get(agentId) ?? new Set()).add(session.sessionId);
  sessionsOf.set(agentId, all);
  return [...all].filter((id) => id !== session.sessionId);
}

// The command hooks leave every check to a gate, so an older host's bridge must not claim to be one.
async function canLaunch($) {
  try {
    await $.process.run(["/bin/sh", "-c", ":"], { env: await $.process.hookEnv() });
    return true;
  } catch {
    return false;
  }
}

// How the session is billed. The host says so only to a plugin that managed settings enable.
async function signIn($) {
  try {
    return (await $.session.identity()).kind;
  } catch {
    return "";
  }
}

// ---- The engine ----
// The two ways to Orstrum's engine: a relay to its server, or else the launcher.
// orstrum/hook/relay.py describes what a relay is sent, and what it answers.

const LAUNCHER_MS = 600000; // the most that the host allows
const MAX_IDLE_RELAYS = 4;

let isReachable = false; // whether the server answered the latest call
let gateLines = []; // the session's gate file, as the server last gave it
let idleRelays = [];

function payload(event, fields) {
  return { hook_event_name: event, session_id: session.sessionId, cwd, ...fields };
}

// Resolves to the engine's reply.
async function send($, name, fields) {
  const eventId = crypto.randomUUID();
  const event = payload(name, fields);
  const { reply } = await post($, eventId, event);
  return reply ?? launch($, eventId, event);
}

async function launch($, eventId, event) {
  const command = [`${$.plugin.root}/hooks/launch`, "claude", "hook", eventId];
  const env = await $.process.hookEnv();
  const stdin = JSON.stringify(event);
  const { stdout } = await $.process.run(command, { env, stdin, timeoutMs: LAUNCHER_MS });
  return JSON.parse(stdout || "{}");
}

// Resolves to the relay's answer, which has no reply if the event must go through the launcher.
async function post($, eventId, event, mark = "") {
  const line = `${eventId} ${mark} ${JSON.stringify(event)}\n`;
  const answer = await askRelay($, line).catch(() => undefined);
  isReachable = answer !== undefined;
  gateLines = answer?.gate ?? gateLines;
  return answer ?? {};
}

// A relay keeps the variables and the installation that it started with, so each turn has its own.
function dismissRelays($) {
  for (const token of idleRelays) close($, token);
  idleRelays = [];
}

// A relay serves one call at a time, so each handler waits in a read of its own. The host counts
// any other wait against the handler's ten seconds, and then lets its request go out.
async function askRelay($, line) {
  const ofThisTurn = idleRelays;
  const token = idleRelays.pop() ?? (await openRelay($));
  let isKept = false;
  try {
    await $.process.send({ token, text: line });
    const answer = JSON.parse(await readLine($, token));
    isKept = ofThisTurn === idleRelays && idleRelays.length < MAX_IDLE_RELAYS;
    return answer;
  } finally {
    if (isKept) idleRelays.push(token);
    else close($, token);
  }
}

async function openRelay($) {
  const argv = [`${$.plugin.root}/hooks/launch`, "claude", "relay"];
  const { token } = await $.process.open({ argv, env: await $.process.hookEnv() });
  return token;
}

async function readLine($, token) {
  let line = "";
  while (!line.endsWith("\n")) {
    const piece = await $.process.read({ token });
    if (piece.exit) throw new Error("the relay has ended");
    if (piece.stream === "stdout") line += piece.text;
  }
  return line;
}

function close($, token) {
  $.process.close({ token }).catch(() => {}); // a relay that finds no server has ended by itself
}

// ---- Settings ----
// The host's settings that Orstrum changes for a while. The user's own values come back after it.
// Each has its own function, since the host refuses a module that does not spell a variable out.

let compaction; // while Orstrum sets the window: its value, and the user's own
let contextLimit; // while Orstrum lifts it: the user's own
let suggestions; // while Orstrum turns them off: the user's own setting

async function setWindow($, { compactWindow }) {
  if (compactWindow === compaction?.window) return;
  const { own } = compaction ?? { own: await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") };
  compaction = compactWindow ? { window: compactWindow, own } : undefined;
  await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", compactWindow ? String(compactWindow) : own);
}

async function liftContextLimit($) {
  contextLimit ??= { own: await $.env.get("CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE") };
  await $.env.set("CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE", String(Number.MAX_SAFE_INTEGER));
}

async function restoreContextLimit($) {
  if (!contextLimit) return;
  const { own } = contextLimit;
  contextLimit = undefined;
  await $.env.set("CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE", own);
}

// After a stop, the host would send the whole context anyway, to suggest the user's next prompt.
async function holdSuggestions($, isStopped) {
  if (isStopped === Boolean(suggestions)) return;
  const { own } = suggestions ?? { own: await $.env.get("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION") };
  suggestions = isStopped ? { own } : undefined;
  await $.env.set("CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION", isStopped ? "false" : own);
}

// ---- Requests ----
// The request gate: each model request is asked for before it is sent, and reported after.

const EARLY_MS = 1000; // a request that has not come by then gives its reservation back
const GATE_FAILED =
  "Orstrum cannot start, and a ceiling or scope is set, so the turn ends here. Run orstrum doctor.";

let step; // the main agent's latest response, and its calls
let early; // the answer for the main agent's next request, if it came with the step
let underWay; // the call that brings such an answer, or that gives its reservation back
const unreported = new Map(); // by agent: the request whose end Orstrum has not heard
const refusals = new Map(); // by agent: a compaction's stop, which its `turn.step` is to show

async function prepareTurn($) {
  dropEarly();
  // The host decides on a compaction before the turn's first request.
  if (compaction) await setWindow($, await send($, "turn.begin", { figures: session }));
}

async function* makeRequest($, e, next) {
  const refusal = refusals.get(e.agentId);
  if (refusal) await forgetRefusal($, e.agentId).catch(() => {});
  const reply = refusal ?? (await beforeRequest($, e, next.signal).catch(() => gateFailed($)));
  const { stopReason: stop, model, effort } = reply;
  if (!e.agentId) await holdSuggestions($, Boolean(stop)).catch(() => {});
  if (stop) {
    unreported.delete(e.agentId);
    if (!e.agentId) step = undefined;
    // An answer in the model's place costs nothing, and is shown like any other.
    yield { kind: "text", index: 0, text: stop };
    yield { kind: "stop", stopReason: "end_turn", usage: null };
    const { turnId, index } = e;
    return { turnId, index, answer: stop, toolUses: [], stopReason: "end_turn", usage: null };
  }
  const own = { request: e, calls: [], sentAhead: [] };
  if (!e.agentId) step = own;
  let result;
  try {
    result = yield* next({ ...e, ...(model && { model }), ...(effort && { effort }) });
    return result;
  } finally {
    own.size = result?.toolUses.length;
    own.settled = afterRequest($, e, { usage: result?.usage });
    await own.settled;
  }
}

// A compaction is a request that has no `turn.step`. It reads what the agent's next one would.
async function compact($, e, next) {
  const request = { agentId: e.agentId };
  const { stopReason } = await beforeRequest($, request, next.signal).catch(() => gateFailed($));
  if (stopReason) {
    unreported.delete(e.agentId);
    refusals.set(e.agentId, { stopReason });
    // The host would end the turn as too long, before the `turn.step` that shows the stop.
    await liftContextLimit($).catch(() => {});
    return { skip: stopReason };
  }
  try {
    return await next(e);
  } finally {
    await afterRequest($, request, {}); // the host's total has its cost
  }
}

// The handler of a request that is interrupted can send nothing more.
async function endTurn($, e) {
  await forgetRefusal($, e.agentId).catch(() => {});
  if (!e.agentId) {
    await underWay;
    dropEarly();
  }
  const open = unreported.get(e.agentId);
  if (open && (open.turnId ?? e.turnId) === e.turnId) { // a compaction names no turn
    await afterRequest($, { ...e, turnId: open.turnId }, { given_up: open.request_id });
  }
  if (!e.agentId && step?.size) await notifyOfStop($).catch(() => {});
}

// The next request is nearly always like the last, so a step asks for it too and saves a call.
function earlyEvent(like) {
  return payload("turn.step", { ...openRequest(like), early: true });
}

// Keeps the answer to such an event, once the call that carries it has come back.
function expectEarly($, like, { request_id }, call) {
  underWay = call.then(({ next: answer }) => {
    if (!answer || unreported.get(undefined)?.request_id !== request_id) return;
    early = { like, answer, timer: setTimeout(() => giveBack($), EARLY_MS) };
  });
}

// Whatever holds the request up, such as another plugin's hook, may itself be waiting for room.
function giveBack($) {
  const like = dropEarly()?.like;
  if (like) underWay = afterRequest($, like, {});
}

function dropEarly() {
  const dropped = early;
  clearTimeout(early?.timer);
  early = undefined;
  return dropped;
}

function takeEarly(e) {
  const { like, answer } = dropEarly() ?? {};
  const isAlike = ["turnId", "model", "effort"].every((name) => e[name] === like?.[name]);
  return isAlike && !followsCompaction(e) ? answer : undefined;
}

function followsCompaction(e) {
  return !e.agentId && e.messageCount <= step?.request.messageCount;
}

// Notes that a request is being asked for, and returns the fields that describe it.
function openRequest({ agentId, turnId, model, effort }) {
  const request_id = crypto.randomUUID();
  unreported.set(agentId, { turnId, request_id });
  const earlier_sessions = earlierSessions(agentId);
  return { agent_id: agentId, request_id, model, effort, earlier_sessions, figures: session };
}

// Resolves to the text of a stop, or to the model and effort that the request is to be made with.
async function beforeRequest($, e, signal) {
  if (!e.agentId) await underWay;
  let reply = e.agentId ? undefined : takeEarly(e);
  while (!reply || reply.wait) {
    await followSession($);
    if (signal.aborted || !session.gate) return {};
    // Only the host's total shows what a compaction has cost.
    const news = followsCompaction(e) ? { figures: await publish($, []) } : {};
    reply = await send($, "turn.step", { ...openRequest(e), ...news });
  }
  if (reply.notify) await raiseNotification($, reply.notify).catch(() => {}); // a stop holds anyway
  await setWindow($, reply).catch(() => {});
  return reply;
}

// The host writes a response to the session that is current when it ends.
async function afterRequest($, e, { usage, given_up }) {
  try {
    await followSession($);
    if (usage) session.respondedAt = Date.now() / 1000;
    await publish($, e.agentId ? await $.agent.list() : []);
    if (!session.gate) return;
    const earlier_sessions = earlierSessions(e.agentId);
    const fields = { agent_id: e.agentId, earlier_sessions, usage, given_up, figures };
    const answer = await send($, "turn.step.end", fields);
    if (unreported.get(e.agentId)?.turnId === e.turnId) unreported.delete(e.agentId);
    await setWindow($, answer);
  } catch {
    // The transcript brings the same response a moment later.
  }
}

async function gateFailed($) {
  if (await isUninstalled($).catch(() => false)) {
    session.gate = false; // hooks that are installed for all users take the check back
    await publish($, []).catch(() => {});
  }
  return { stopReason: session.gate && gateLines.includes("+fail_closed") && GATE_FAILED };
}

// A broken installation still has its folder. Without one, the host unloads the bridge after the turn.
async function isUninstalled($) {
  return !(await $.fs.exists($.plugin.root));
}

async function forgetRefusal($, agentId) {
  refusals.delete(agentId);
  if (!refusals.size) await restoreContextLimit($);
}

// A turn that a command hook has ended makes no further request, whose reply would bring this.
async function notifyOfStop($) {
  const { notify } = await send($, "turn.cut", { figures: session });
  if (notify) await raiseNotification($, notify);
}

async function raiseNotification($, message) {
  await $.ui.notify(message);
}

// ---- Tools ----
// Sends a command hook's event while the host starts that hook, which then need not start Python.
// Whatever this leaves out, or fails to send, the command hooks send themselves.

const UNIQUE_ID = /^[\w-]{16,}$/; // some gateways number their calls, and use each number again

async function runTool($, e, next) {
  const { tool, tool_use_id: id, agentId, requestMeta, ...input } = e;
  const own = step;
  if (agentId || !own || next.origin.plugin !== "engine" || !UNIQUE_ID.test(id)) return next(e);
  if (hasSystemHooks) return next(e);
  const call = { tool_name: tool, tool_input: input, tool_use_id: id };
  own.calls.push(call);
  const isGated = gateLines.includes("*") && !gateLines.includes(`!${tool}`);
  if (isGated && isReachable) await sendAhead($, own, "gate", id, "PreToolUse", call).catch(() => {});

  const result = await next(e);
  // After an interruption or a refusal, the host may end the turn without a step.
  if (!result.isError && !next.signal.aborted) call.tool_response = result.text;
  const finished = own.calls.filter((each) => each.tool_response !== undefined);
  if (finished.length === own.size && own === step) {
    await own.settled;
    if (isReachable) await sendStep($, own, id, finished).catch(() => {});
  }
  return result;
}

async function sendStep($, own, callId, calls) {
  const next_event = earlyEvent(own.request);
  const fields = { tool_calls: calls, next_event };
  const { answer } = await sendAhead($, own, "hook", callId, "PostToolBatch", fields);
  expectEarly($, own.request, next_event, answer);
}

// The hook waits for the server's answer, so this function hands it over without waiting.
async function sendAhead($, own, role, callId, name, fields) {
  const eventId = crypto.randomUUID();
  await followDirectory($);
  const common = { transcript_path: await findTranscript($), model: own.request.model, figures };
  const event = payload(name, { ...common, ...fields });
  const answer = post($, eventId, event, eventId.split("-").pop());
  own.sentAhead.push(`${session.sessionId}:${role}:${callId}:${eventId}`);
  await $.env.set("ORSTRUM_SENT", own.sentAhead.join(" "));
  return { answer };
}

// ---- The handlers ----

// A handler on other tools changes how the host runs them.
const PLAIN_TOOLS = /^(Bash|Read|Edit|Write|Glob|Grep)$/;

async function beginTurn($, promptOrigin) {
  dismissRelays($);
  // The hooks have other sources.
  await noteTurn($, promptOrigin).catch(() => {});
  await prepareTurn($).catch(() => {});
}

async function runCommand($, e) {
  await followSession($);
  await followDirectory($);
  const fields = { command_name: e.command, command_args: e.args };
  const { text, exitCode } = await launch($, crypto.randomUUID(), payload("command.run", fields));
  return { text: text ?? "Orstrum cannot start. Install it again.", exitCode, isTextDisplayOnly: true };
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    await beginTurn($);
    return next(e);
  });
  on("prompt.submit", async ($, e, next) => {
    await beginTurn($, e.origin?.kind);
    return next(e);
  });
  on("turn.step", async function* ($, e, next) {
    return yield* makeRequest($, e, next);
  });
  on("turn.complete", async ($, e, next) => {
    await endTurn($, e);
    if (!e.agentId) dismissRelays($);
    return next(e);
  });
  on("session.compact", { trigger: "auto" }, ($, e, next) => compact($, e, next));
  on("http.fetch", { url: /\/v1\/messages(\?|$)/ }, ($, e, next) => watchHeaders(e, next));
  on("tool.call", { tool: PLAIN_TOOLS }, ($, e, next) => runTool($, e, next));
  on("command.run", { command: "orstrum:orstrum" }, ($, e) => runCommand($, e));
}
