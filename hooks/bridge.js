// Holds each model request for Orstrum's answer, and passes Claude Code's own figures on: with its
// own events, and to the command hooks in a variable that they inherit. It decides nothing.

let session = {};
const lastSessionOf = new Map(); // by subagent, since one can outlive a /clear

// Each call on `$` is time added to a step, so what changes only between turns is asked for here.
async function beginTurn($, promptOrigin) {
  try {
    await followSession($);
    Object.assign(session, { model: await $.session.model(), promptOrigin });
    await publish($, await $.agent.list());
  } catch {
    // The hooks have other sources.
  }
}

// A /clear and a fork keep the process, but not the session.
async function followSession($) {
  const sessionId = await $.session.id();
  if (session.sessionId !== sessionId) session = { sessionId, gate: true, signIn: await signIn($) };
}

async function publish($, subagents) {
  const { rateLimits, cost, context } = await $.session.usage();
  const agents = subagents.map(({ id, status, cost }) => ({ id, status, usd: cost?.usd }));
  const figures = { ...session, rateLimits, cost, context, agents };
  await $.env.set("ORSTRUM_HOST_USAGE", JSON.stringify(figures));
  return figures;
}

// How the session is billed. Nothing else of the identity is passed on.
async function signIn($) {
  try {
    return (await $.session.identity()).kind;
  } catch {
    return "";
  }
}

async function send($, event, fields) {
  const input = { hook_event_name: event, session_id: await $.session.id(), cwd: await $.session.cwd() };
  const { stdout } = await $.process.run([`${$.plugin.root}/hooks/launch`, "claude", "hook"], {
    env: await $.process.hookEnv(),
    stdin: JSON.stringify({ ...input, ...fields }),
    timeoutMs: 600000,
  });
  return JSON.parse(stdout || "{}");
}

// Resolves to the text of a stop, or to nothing once the request may be made.
async function beforeRequest($, e) {
  await followSession($);
  const earlier = lastSessionOf.get(e.agentId);
  if (e.agentId) lastSessionOf.set(e.agentId, session.sessionId);
  for (;;) {
    const { stopReason, wait } = await send($, "turn.step", {
      agent_id: e.agentId,
      model: e.model,
      message_count: e.messageCount,
      earlier_session: earlier === session.sessionId ? undefined : earlier,
      figures: session,
    });
    if (!wait) return stopReason;
  }
}

async function afterRequest($, e, sessionId, usage) {
  try {
    await followSession($);
    if (usage) session.respondedAt = Date.now() / 1000;
    const figures = await publish($, e.agentId ? await $.agent.list() : []);
    await send($, "turn.step.end", { session_id: sessionId, agent_id: e.agentId, usage, figures });
  } catch {
    // The transcript brings the same response a moment later.
  }
}

async function runCommand($, e) {
  const { text, exitCode } = await send($, "command.run", {
    command_name: e.command,
    command_args: e.args,
  });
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
    const stop = await beforeRequest($, e);
    if (stop) {
      // An answer in the model's place costs nothing, and is shown like any other.
      yield { kind: "text", index: 0, text: stop };
      yield { kind: "stop", stopReason: "end_turn", usage: null };
      const { turnId, index } = e;
      return { turnId, index, answer: stop, toolUses: [], stopReason: "end_turn", usage: null };
    }
    const { sessionId } = session;
    let result;
    try {
      result = yield* next(e);
      return result;
    } finally {
      await afterRequest($, e, sessionId, result?.usage);
    }
  });
  on("command.run", { command: "orstrum:orstrum" }, ($, e) => runCommand($, e));
}
