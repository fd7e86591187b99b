"""The environment variables that the engine may see. The thin client imports this module."""

import os

OWN_PREFIX = "ORSTRUM_"
# What git and Python need in order to start.
PROGRAMS = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "DEVELOPER_DIR", "SUDO_UID")
# A repository's host settings must not move these.
DIRECTORIES = (
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "COPILOT_HOME",
    "GEMINI_CLI_HOME",
)
# Claude Code and Codex set these for a command that their agent runs in a sandbox.
SANDBOXES = ("SANDBOX_RUNTIME", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED")
WITH_VALUE = (
    *PROGRAMS,
    *DIRECTORIES,
    *SANDBOXES,
    "NO_COLOR",
    "TMPDIR",
    "TZ",
    "CLAUDE_CODE_SESSION_ATTENDED",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SIMPLE",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_PID",
    "CLAUDE_PLUGIN_DATA",
    "CLAUDE_PLUGIN_ROOT",
    "CLAUDE_PROJECT_DIR",
    "CURSOR_PROJECT_DIR",
    "GEMINI_CLI",
    "GEMINI_PROJECT_DIR",
    "GOOGLE_GENAI_USE_VERTEXAI",
    "SANDBOX",
)
# Whether one of these is set shows how a session is billed. Its value is never passed on.
SECRETS = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "COPILOT_PROVIDER_BASE_URL",
    "GEMINI_API_KEY",
    "GOOGLE_API_KEY",
)


def allowed() -> dict[str, str]:
    """This process's variables that are on the lists, with each secret's value left empty."""
    found = {}
    for name in os.environ:
        if name in SECRETS:
            found[name] = ""
        elif name in WITH_VALUE or name.startswith(OWN_PREFIX):
            found[name] = os.environ[name]
    return found
