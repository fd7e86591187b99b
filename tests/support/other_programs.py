"""The real Codex, Gemini CLI and Copilot CLI, with an empty environment and a scratch home."""

import json
import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

from tests.conftest import OUTER_ENVIRONMENT, SYSTEM_PATH
from tests.support.cli import REPOSITORY, orstrum, write
from tests.support.messages_api import Turn
from tests.support.other_apis import Api
from tests.support.terminal import Terminal

BIN = REPOSITORY / "tests/programs/others/node_modules/.bin"
NODE = shutil.which("node", path=OUTER_ENVIRONMENT.get("PATH"))


class Program:
    """`usd` is what one scripted response costs on the program's model."""

    def __init__(self, root, cache):
        self.api = Api()
        self.project, self.config = root / "project", root / f"home/.{self.name}"
        self.env = {
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "XDG_CACHE_HOME": str(cache),  # where Copilot unpacks itself
            "PATH": f"{BIN}:{os.path.dirname(NODE)}:{SYSTEM_PATH}",
            "SHELL": "/bin/bash",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            # Whatever ignores the base URL ends at the scripted API too, which forwards nothing.
            "HTTPS_PROXY": self.api.url,
            "HTTP_PROXY": self.api.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.configure()

    def close(self):
        self.api.shutdown()
        self.api.server_close()

    def orstrum(self, *words, code=0):
        return orstrum(*words, code=code, env=self.env, cwd=self.project).stdout

    def install(self):
        self.orstrum("install", self.name)

    def report(self, by):
        return json.loads(self.orstrum("report", "--json", "--by", by))

    def command(self, *words):
        """All that the program prints."""
        return subprocess.run(
            [BIN / self.name, *map(str, words)],
            cwd=self.project,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        ).stdout

    def run(self, turns=(), prompt="go", *, resume=False):
        self.api.scripts["main"] = list(turns)
        return self.command(*self.headless(resume), prompt)

    def interactive(self, turns=()):
        self.api.scripts["main"] = list(turns)
        return Terminal([BIN / self.name, *self.flags], self.project, self.env)

    def heard(self, pattern=r"Orstrum budget: .*?skill\)\.", script="main"):
        """For each request, the matches beyond those of the one before."""
        found = [re.findall(pattern, text) for text in self.api.seen(script)]
        return [now[len(before) :] for before, now in zip([[], *found], found, strict=False)]

    def steps(self, count, **options):
        """Healthy work, which leaves a file for each step that ran."""
        return [self.shell(f"touch step{number}", **options) for number in range(count)]

    def steps_run(self):
        return len(list(self.project.glob("step*")))


class Codex(Program):
    name, usd, shell_tool = "codex", 0.062, "Bash"
    flags, ready = ("--no-daemon",), "Ask Codex"

    def configure(self):
        self.env["SCRIPTED_KEY"] = "made-up"
        settings = f"""
            model = "gpt-5.5"
            model_provider = "scripted"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            [model_providers.scripted]
            name = "scripted"
            base_url = "{self.api.url}/v1"
            env_key = "SCRIPTED_KEY"
            request_max_retries = 0
            stream_max_retries = 0
            [notice.model_migrations]
            "gpt-5.5" = "gpt-6-sol"
            [projects."{self.project}"]
            trust_level = "trusted"
        """
        write(self.config / "config.toml", settings)

    def install(self):
        super().install()
        self.approve()

    def approve(self):
        """Record in the scratch config what the review screen would."""
        requests = [
            {
                "id": 1,
                "method": "initialize",
                "params": {"clientInfo": {"name": "t", "version": "0"}},
            },
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.project)]}},
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(
            [BIN / "codex", "app-server"], env=self.env, text=True, **pipes
        ) as server:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 2)
        with (self.config / "config.toml").open("a") as config:
            for hook in answer["result"]["data"][0]["hooks"]:
                print(f'[hooks.state."{hook["key"]}"]', file=config)
                print(f'trusted_hash = "{hook["currentHash"]}"', file=config)

    @contextmanager
    def sharing_a_daemon(self):
        """Let interactive runs start the background process, as they do by default."""
        self.flags = ()
        try:
            yield
        finally:
            self.command("app-server", "daemon", "stop")
            # Its updater outlives that command.
            with suppress(FileNotFoundError, ProcessLookupError):
                record = (self.config / "app-server-daemon/daemon-updater.pid").read_text()
                os.kill(json.loads(record)["pid"], signal.SIGTERM)

    def use_scripts(self):
        """The default model calls its tools from JavaScript."""
        file = self.config / "config.toml"
        write(file, file.read_text().replace("gpt-5.5", "gpt-6.3-astra"))

    def headless(self, resume):
        return ["exec", "--skip-git-repo-check", *(["resume", "--last"] if resume else [])]

    def shell(self, command, **options):
        return Turn([("exec_command", {"cmd": command, "login": False})], **options)

    def edit(self, file, old, new):
        patch = f"*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch\n"
        return Turn([("apply_patch", patch)])


class Gemini(Program):
    name, usd, shell_tool = "gemini", 0.0171, "run_shell_command"
    flags, ready = ("--model=gemini-2.5-pro", "--approval-mode=yolo"), "Type your message"

    def configure(self):
        self.env |= {"GEMINI_API_KEY": "made-up", "GOOGLE_GEMINI_BASE_URL": self.api.url}
        self.env["GEMINI_CLI_NO_RELAUNCH"] = "true"
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
            "model": {"disableLoopDetection": True},
        }
        write(self.config / "settings.json", f"// Gemini accepts comments.\n{json.dumps(settings)}")
        write(self.config / "trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def headless(self, resume):
        return [*self.flags, *(["--resume=latest"] if resume else []), "-p"]

    def shell(self, command):
        return Turn([("run_shell_command", {"command": command})])

    def edit(self, file, old, new):
        given = {"file_path": file, "instruction": "edit", "old_string": old, "new_string": new}
        return Turn([("replace", given)])

    def spawn(self, script):
        return Turn([("invoke_agent", {"agent_name": "generalist", "prompt": f"SCRIPT:{script}"})])

    def hand_back(self):
        return Turn([("complete_task", {"result": {"response": "done"}})])


class Copilot(Program):
    name, usd, shell_tool = "copilot", 0.022, "Bash"
    flags, ready = ("--allow-all-tools",), "gpt-4.1"

    def configure(self):
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{self.api.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "made-up",
            "COPILOT_MODEL": "gpt-4.1",
        }
        write(self.config / "config.json", {"trustedFolders": [str(self.project)]})

    def headless(self, resume):
        return [*self.flags, *(["--continue"] if resume else []), "-p"]

    def shell(self, command):
        return Turn([("bash", {"command": command, "description": "run"})])

    def edit(self, file, old, new):
        return Turn([("edit", {"path": str(self.project / file), "old_str": old, "new_str": new})])

    def spawn(self, script):
        given = {"name": script, "description": script, "prompt": f"SCRIPT:{script}"}
        return Turn([("task", {**given, "agent_type": "general-purpose", "mode": "sync"})])

    def hand_back(self):
        return Turn()
