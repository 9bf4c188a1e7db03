"""Day two: procedures of several steps. `runner.py` takes those of every one."""
