"""`make lint` runs this: shellcheck on every shell program that runs in a pod."""

import subprocess
import sys

from tests.pulls.actions import program
from tests.support.upstream import ROOT

COMPONENTS = ROOT / "src/moorage/components"
PROGRAMS = sorted(
    file
    for file in COMPONENTS.glob("**/programs/*")
    if file.is_file() and file.name != "__init__.py"
)

if __name__ == "__main__":
    # A program finds the shared ones beside itself, since they share a ConfigMap.
    sources = ["--external-sources", f"--source-path=SCRIPTDIR:{COMPONENTS / 'shared/programs'}"]
    scripts = [file.relative_to(ROOT) for file in PROGRAMS if file.suffix == ".sh"]
    sys.exit(subprocess.call([program("shellcheck"), *sources, *sys.argv[1:], *scripts], cwd=ROOT))
