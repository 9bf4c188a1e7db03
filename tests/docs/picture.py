"""Records a real run on a terminal as docs/demo.svg: `make picture`."""

import re
import tempfile
from html import escape

from tests.support.cluster import running_cluster
from tests.support.terminal import COLUMNS, on_terminal
from tests.support.upstream import ROOT

PICTURE = ROOT / "docs" / "demo.svg"
# Each with its exit code.
COMMANDS = {
    "apply --sandbox --yes examples/clickhouse.yaml": 0,
    "apply --sandbox examples/clickhouse.yaml --set cluster.shardCount=1": 3,
}
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 16, 16
# The classes are named after the terminal's codes. Only the reader's own fonts are used.
STYLE = """
text{font:13px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;fill:#d0d7de}
.c1{font-weight:bold;fill:#fff}.c2{fill:#8b949e}.c31{fill:#ff7b72}.c32{fill:#7ee787}
.c33{fill:#e3b341}.c36{fill:#79c0ff}
"""


def record():
    """The lines on the screen, with their styles. The sandbox has the operator beforehand."""
    with tempfile.TemporaryDirectory() as folder, running_cluster(folder):

        def run(command, code):
            environment = {"MOORAGE_SANDBOX": folder}
            screen = on_terminal(*command.split(), folder=ROOT, environment=environment)
            assert screen.code == code, screen.raw
            return ["", f"\x1b[1m$ moorage {command}\x1b[0m", *screen.styled_lines]

        run("apply --sandbox --yes examples/altinity-operator.yaml", 0)
        return [line for command, code in COMMANDS.items() for line in run(command, code)][1:]


def drawn(lines):
    texts, code = [], "0"
    for row, line in enumerate(lines, 1):
        column = 0
        for number, piece in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
            if number % 2:
                code = piece
                continue
            if words := piece.strip():
                x = MARGIN + CELL_WIDTH * (column + piece.index(words))
                texts.append(
                    f'<text class="c{code}" x="{x}" y="{MARGIN + CELL_HEIGHT * row - 4}" '
                    f'textLength="{CELL_WIDTH * len(words)}">{escape(words, quote=False)}</text>\n'
                )
            column += len(piece)
    width, height = 2 * MARGIN + CELL_WIDTH * COLUMNS, 2 * MARGIN + CELL_HEIGHT * len(lines)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" xml:space="preserve" role="img">\n'
        "<title>moorage deploys a ClickHouse, and then refuses to remove a shard</title>\n"
        f"<style>{STYLE}</style>\n"
        f'<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n{"".join(texts)}</svg>\n'
    )


if __name__ == "__main__":
    PICTURE.write_text(drawn(record()))
