"""Removes each hazard rule in turn, and shows that a test then fails. `make mutants` runs it.

It works in a copy, with no charts and no other upstream material. Arguments, such as `ceph/`,
limit it to the places whose path holds one of them.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

from moorage.base import environment as settings
from tests.mutants.copying import make_copy

with tempfile.TemporaryDirectory() as temporary:
    project, cache = (Path(temporary).resolve() / name for name in ("project", "cache"))
    wanted = sys.argv[1:] or [""]
    mutants = [
        mutant for mutant in make_copy(project) if any(part in mutant.place for part in wanted)
    ]
    if not mutants:
        sys.exit(f"error: no hazard rule is in a path with {wanted!r}")
    # A cache that has the installed programs, and nothing else.
    programs = settings.cache_folder() / "tools"
    programs.mkdir(parents=True, exist_ok=True)
    cache.mkdir()
    (cache / "tools").symlink_to(programs)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("MOORAGE_")
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or every run would compile the tests again
    environment |= {"MOORAGE_CACHE": str(cache), "PYTHONPATH": str(project / "src")}
    command = [sys.executable, "-m", "tests.mutants.trying"]
    done = subprocess.run(command, cwd=project, env=environment, input=pickle.dumps(mutants))
    sys.exit(done.returncode)
