"""`orstrum run`: starting a command, watching its sessions, and ending it where that is needed."""
