"""The real Claude Code, with an empty environment, a scratch home and a made-up token."""

import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from msgspec import Struct

from tests.support.cli import ORSTRUM, REPOSITORY, orstrum, write
from tests.support.messages_api import MODEL, Api
from tests.support.terminal import Terminal

PACKAGES = REPOSITORY / "tests/programs/claude/node_modules/@anthropic-ai"
PROGRAM = next(PACKAGES.glob("claude-code-*/claude"), None)
TOKEN = "sk-ant-oat01-made-up"
API_KEY = "sk-ant-api03-made-up-000000000000000000"
ACCOUNT = "00000000-0000-4000-8000-000000000001"
TOOLS = "Bash,Read,Edit,Write,Glob,Grep,Agent,Skill"


class Run(Struct):
    """A finished headless run."""

    code: int
    messages: list

    @property
    def result(self):
        return [message for message in self.messages if message["type"] == "result"][-1]

    @property
    def session(self):
        return self.result["session_id"]

    @property
    def shown(self):
        """All that the client put out for the user."""
        return json.dumps(self.messages, ensure_ascii=False)


class Claude:
    def __init__(self, root):
        self.api = Api()
        self.project, self.config = root / "project", root / "home/.claude"
        for folder in (self.project, self.config, root / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(root / "home"),
            "CLAUDE_CONFIG_DIR": str(self.config),
            "TMPDIR": str(root / "tmp"),
            "CLAUDE_CODE_TMPDIR": str(root / "tmp"),
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "ANTHROPIC_BASE_URL": self.api.url,
            "CLAUDE_CODE_OAUTH_TOKEN": TOKEN,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            # Whatever ignores the base URL ends at the scripted API too, which forwards nothing.
            "HTTPS_PROXY": self.api.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.profile = {
            "hasCompletedOnboarding": True,
            "theme": "dark",
            "customApiKeyResponses": {"approved": [API_KEY[-20:]], "rejected": []},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        write(self.config / ".claude.json", self.profile)

    def close(self):
        self.api.shutdown()
        self.api.server_close()

    def orstrum(self, *words, program=ORSTRUM, code=0):
        return orstrum(*words, program=program, code=code, env=self.env, cwd=self.project)

    def status(self, *words):
        return json.loads(self.orstrum("status", "--json", *words).stdout)

    def remove_bridge(self):
        """As where an administrator has turned hooks modules off."""
        file = self.config / "skills/orstrum/hooks/hooks.json"
        write(file, {"hooks": json.loads(file.read_text())["hooks"]})

    def use_api_key(self):
        del self.env["CLAUDE_CODE_OAUTH_TOKEN"]
        self.env["ANTHROPIC_API_KEY"] = API_KEY

    def sign_in(self, limits):
        """A made-up stored sign-in, with usage in the cache that the client answers from."""
        del self.env["CLAUDE_CODE_OAUTH_TOKEN"]
        now_ms = int(time.time() * 1000)
        login = {"accessToken": TOKEN, "refreshToken": "made-up", "expiresAt": now_ms + 10**8}
        login |= {"subscriptionType": "max", "scopes": ["user:inference", "user:profile"]}
        write(self.config / ".credentials.json", {"claudeAiOauth": login})
        cache = {"fetchedAtMs": now_ms, "accountUuid": ACCOUNT, "utilization": limits}
        account = {"accountUuid": ACCOUNT, "organizationUuid": ACCOUNT}
        profile = {**self.profile, "oauthAccount": account, "cachedUsageUtilization": cache}
        write(self.config / ".claude.json", profile)

    def command(self, *words):
        return subprocess.run(
            [PROGRAM, *map(str, words)],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def run(self, turns=(), *flags, prompt="go", model=MODEL):
        self.api.scripts["main"] = list(turns)
        flags = (*flags, "--output-format=stream-json", "--verbose", f"--allowedTools={TOOLS}")
        done = self.command(f"--model={model}", *flags, "-p", prompt)
        assert done.stdout, done.stderr
        return Run(done.returncode, [json.loads(line) for line in done.stdout.splitlines()])

    @contextmanager
    def running(self, turns=(), *flags):
        """A headless run that goes on during the block, and is waited for after it."""
        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(self.run, turns, *flags)
            yield run
            run.result()

    def transcripts(self):
        """All that the client has written to its transcripts so far."""
        return "".join(
            file.read_text(errors="replace") for file in self.config.glob("projects/*/*.jsonl")
        )

    def parent_rests(self):
        """Whether a main agent has ended its turn, and the hooks of that have run."""
        return "stop_hook_summary" in self.transcripts()

    @contextmanager
    def interactive(self, turns=(), *flags):
        self.api.scripts["main"] = list(turns)
        flags = (*flags, "--permission-mode=manual", f"--allowedTools={TOOLS}", f"--model={MODEL}")
        with Terminal([PROGRAM, *flags], self.project, self.env) as terminal:
            terminal.wait("Orstrum budget:")
            yield terminal

    def heard(self, pattern=r"Orstrum budget: .*", script="main"):
        """For each request, the matches that the one before it did not hold."""
        news, before = [], []
        for request in self.api.seen(script):
            found = re.findall(pattern, request.text)
            news.append(found[len(before) :] if found[: len(before)] == before else found)
            before = found
        return news
