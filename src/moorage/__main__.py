import sys

from moorage.cli import script

sys.exit(script())
