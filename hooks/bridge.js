// Passes Claude Code's own figures to the command hooks, in a variable that they inherit, and
// passes to the launcher what no command hook is told. Every decision is made in Python.

const MAIN = "";
let session = { responses: new Map() };

// Each call on `$` is time added to a step, so what changes only between turns is asked for here.
async function beginTurn($, promptOrigin) {
  try {
    const [id, model] = await Promise.all([$.session.id(), $.session.model()]);
    // /clear and a fork keep the process, but not the session.
    if (session.id !== id) session = { id, responses: new Map(), signIn: await signIn($) };
    Object.assign(session, { model, promptOrigin });
    await publish($, await $.agent.list());
  } catch {
    // The hooks have other sources.
  }
}

async function endStep($, agent, usage) {
  try {
    const count = session.responses.get(agent)?.responses ?? 0;
    session.responses.set(agent, { responses: count + 1, usage });
    session.respondedAt = Date.now() / 1000;
    await publish($, session.responses.size > 1 ? await $.agent.list() : []);
  } catch {
    // As above.
  }
}

async function publish($, subagents) {
  const { rateLimits, cost, context } = await $.session.usage();
  const { id: sessionId, responses, ...facts } = session;
  const agents = [{ id: MAIN }, ...subagents].map(({ id, status, cost }) => ({
    id,
    status,
    usd: cost?.usd,
    ...responses.get(id),
  }));
  const figures = { sessionId, ...facts, rateLimits, cost, context, agents };
  await $.env.set("ORSTRUM_HOST_USAGE", JSON.stringify(figures));
}

// How the session is billed. Nothing else of the identity is passed on.
async function signIn($) {
  try {
    return (await $.session.identity()).kind;
  } catch {
    return "";
  }
}

async function launch($, role, fields) {
  const input = { session_id: await $.session.id(), cwd: await $.session.cwd(), ...fields };
  const { stdout } = await $.process.run([`${$.plugin.root}/hooks/launch`, "claude", role], {
    env: await $.process.hookEnv(),
    stdin: JSON.stringify(input),
    timeoutMs: 600000,
  });
  return JSON.parse(stdout || "{}");
}

async function runCommand($, e) {
  const { text, exitCode } = await launch($, "hook", {
    hook_event_name: "command.run",
    command_name: e.command,
    command_args: e.args,
  });
  return { text: text ?? "Orstrum cannot start. Install it again.", exitCode, isTextDisplayOnly: true };
}

// A workflow starts its agents without a tool call, so no command hook can turn one down.
function askToSpawn($, e) {
  return launch($, "gate", {
    hook_event_name: "agent.spawn",
    tool_name: "Agent",
    tool_input: { model: e.model },
    tool_use_id: `${e.workflow.runId} ${e.workflow.agentIndex}`,
  }).catch(() => ({}));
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
    const result = yield* next(e);
    if (result.usage) await endStep($, e.agentId ?? MAIN, result.usage);
    return result;
  });
  on("agent.spawn", async ($, e, next) => {
    const { stopReason, deny = stopReason } = e.workflow ? await askToSpawn($, e) : {};
    return deny ? { deny } : next(e);
  });
  on("command.run", { command: "orstrum:orstrum" }, ($, e) => runCommand($, e));
}
