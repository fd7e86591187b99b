// Passes Claude Code's own figures to the command hooks, in a variable that they inherit, and
// passes /orstrum:orstrum to the launcher. Every decision is made in Python.

const MAIN = "";
let session = {};

// Starts again after /clear or a fork, which keep the process but not the session.
async function current($) {
  const id = await $.session.id();
  if (session.id !== id) session = { id, responses: new Map() };
  return session;
}

async function publish($) {
  try {
    const [{ id, respondedAt, promptOrigin, responses }, usage, model, subagents] = await Promise.all([
      current($),
      $.session.usage(),
      $.session.model(),
      $.agent.list(),
    ]);
    session.signIn ??= await signIn($);
    const agents = [{ id: MAIN }, ...subagents].map((agent) => ({
      id: agent.id,
      status: agent.status,
      usd: agent.cost?.usd,
      ...responses.get(agent.id),
    }));
    const { rateLimits, cost, context } = usage;
    const figures = { sessionId: id, signIn: session.signIn, model, respondedAt, promptOrigin };
    await $.env.set(
      "ORSTRUM_HOST_USAGE",
      JSON.stringify({ ...figures, rateLimits, cost, context, agents }),
    );
  } catch {
    // The hooks have other sources.
  }
}

// How the session is billed. Nothing else of the identity is passed on.
async function signIn($) {
  try {
    return (await $.session.identity()).kind;
  } catch {
    return "";
  }
}

async function runCommand($, e) {
  const input = {
    hook_event_name: "command.run",
    command_name: e.command,
    command_args: e.args,
    session_id: await $.session.id(),
    cwd: await $.session.cwd(),
  };
  const { stdout } = await $.process.run([`${$.plugin.root}/hooks/launch`, "claude", "hook"], {
    env: await $.process.hookEnv(),
    stdin: JSON.stringify(input),
    timeoutMs: 600000,
  });
  const { text, exitCode } = JSON.parse(stdout || "{}");
  return { text: text ?? "Orstrum cannot start. Install it again.", exitCode, isTextDisplayOnly: true };
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    await publish($);
    return next(e);
  });
  on("prompt.submit", async ($, e, next) => {
    (await current($)).promptOrigin = e.origin?.kind;
    await publish($);
    return next(e);
  });
  on("turn.step", async function* ($, e, next) {
    const result = yield* next(e);
    if (result.usage) {
      const { responses } = await current($);
      const agent = e.agentId ?? MAIN;
      const count = responses.get(agent)?.responses ?? 0;
      responses.set(agent, { responses: count + 1, usage: result.usage });
      session.respondedAt = Date.now() / 1000;
    }
    await publish($);
    return result;
  });
  on("command.run", { command: "orstrum:orstrum" }, ($, e) => runCommand($, e));
}
