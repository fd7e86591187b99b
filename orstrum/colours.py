"""The colour of each mode and of each kind of objection, wherever one is shown."""

MODES = {"normal": "green", "conserve": "yellow", "wrap_up": "magenta", "pause": "red"}
OBJECTIONS = {"warning": "yellow", "denial": "magenta", "stop": "red", "fault": "red"}
ACTIONS = OBJECTIONS | {"pause": MODES["pause"], "wake": "green", "saving": "green"}
ANSI = {"red": 31, "green": 32, "yellow": 33, "magenta": 35}
