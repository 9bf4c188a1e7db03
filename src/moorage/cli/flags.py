"""Arguments and flags that several commands share."""

import re
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option


def seconds(text: str) -> float:
    match = re.fullmatch(r"(?:(\d+)h)?(?:(\d+)m)?(?:(\d+(?:\.\d+)?)s?)?", str(text))
    if not match or not match[0]:
        raise BadParameter("use seconds, or a duration such as 90s, 15m or 1h30m")
    return sum(
        float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True)
    )


Paths = Annotated[
    list[str] | None,
    Argument(
        metavar="PATH",
        help="Manifest files, folders, or - for standard input.",
        show_default=False,
    ),
]
Files = Annotated[
    list[str] | None, Option("-f", "--file", "--manifest", metavar="PATH", help="The same as PATH.")
]
StackInput = Annotated[
    str | None, Option("-i", "--stack-input", metavar="FILE", help="A Planton stack input.")
]
Overlays = Annotated[
    list[str] | None,
    Option("--overlay", metavar="FILE", help="Merge onto the manifest of the same kind and name."),
]
Sets = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="PATH=VALUE", help="Set one field. NAME:PATH=VALUE picks one manifest."
    ),
]
Only = Annotated[
    list[str] | None,
    Option(
        "--only", metavar="KIND/NAME", help="Load all, and act on this one. NAME may be enough."
    ),
]
Namespace = Annotated[
    str | None,
    Option("-n", "--namespace", metavar="NAME", help="Use this namespace for every manifest."),
]

Kubeconfig = Annotated[
    str | None,
    Option("--kubeconfig", metavar="FILE", help="Instead of KUBECONFIG or ~/.kube/config."),
]
Context = Annotated[
    str | None,
    Option("--context", "--kube-context", metavar="NAME", help="The kubeconfig context."),
]
UseSandbox = Annotated[
    bool, Option("--sandbox", help="Use the embedded control plane, where nothing runs.")
]
Engine = Annotated[
    Literal["kube", "pulumi"] | None,
    Option("--engine", help="Deploy directly (the default), or through Pulumi."),
]
Stack = Annotated[str | None, Option("--stack", metavar="NAME", help="The Pulumi stack.")]

Format = Annotated[
    Literal["text", "json"], Option("-o", "--output", help="The form of the result.")
]
DocumentFormat = Annotated[
    Literal["yaml", "json"], Option("-o", "--output", help="The form of the result.")
]
Verbose = Annotated[
    bool, Option("-v", "--verbose", help="Log each request and Helm command to stderr.")
]
Allow = Annotated[
    list[str] | None,
    Option("--allow", metavar="NAME:HAZARD", help="Accept one hazard that a refusal named."),
]
Adopt = Annotated[
    bool, Option("--adopt", help="Take over existing objects and Helm releases in place.")
]
DeleteData = Annotated[
    bool, Option("--delete-data", help="Also delete volumes and their passwords, for good.")
]
Yes = Annotated[bool, Option("-y", "--yes", "--auto-approve", help="Do not ask.")]
Wait = Annotated[bool, Option("--wait/--no-wait", help="Wait until each stage is healthy.")]
Timeout = Annotated[
    float,
    Option(
        "--timeout",
        parser=seconds,
        metavar="TIME",
        help="How long each stage may take, or a backup to start. The default is 15m.",
        show_default=False,
    ),
]
LockTimeout = Annotated[
    float,
    Option(
        "--lock-timeout",
        parser=seconds,
        metavar="TIME",
        help="How long to wait for another run. The default is 5m.",
        show_default=False,
    ),
]
