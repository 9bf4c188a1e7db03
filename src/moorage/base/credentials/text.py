"""Finds credentials inside a text: a URL, a command, a config file.

Each pattern takes linear time. It starts only at a word's beginning or at fixed text, and either
cannot fail once it has started, stops where its next start would be, or has a bounded length.
"""

from __future__ import annotations

import base64
import re

from moorage.base.credentials.names import is_credential, is_literal, word_in

_ONE_WORD = r"""(?:"[^"\n]*+"|'[^'\n]*+'|[^\s;"']++)"""
_NO_TEMPLATE = r"""(?!["']?[{$])"""
# Text without which a pattern cannot match, what leads up to a credential, and the credential.
_SHAPES = (
    ("://", r"://[^/\s:@]*+:", rf"{_NO_TEMPLATE}[^/\s]+(?=@)"),
    ("://", r"://", r"[-\w]{16,}+(?=@)"),
    (  # with no scheme, it takes a port to tell a login from an account or an image
        "@",
        r"""(?<![^\s="',])(?!sips?:)[-\w.%\\]++:""",
        rf"""{_NO_TEMPLATE}[^\s/"',]{{1,128}}(?=@(?!sha\d++:)[-\w.]++:[0-9]{{1,5}}(?![-\w.]))""",
    ),
    ("hooks.slack", r"hooks\.slack\.com/services/", r"[\w/]++"),
    ("sig", r"[?&;](?:sig|(?:x-amz-|x-goog-)?signature)=", rf"""{_NO_TEMPLATE}[^\s&"'<]++"""),
    (" -p", r"\b(?:mysql\w{0,9}|mariadb|login) [^;&|\n]{0,200}?(?<= )-p *+(?!-)", _ONE_WORD),
    ("-u", r"(?<![-\w])(?:-u|--user) ++[\"']?(?![0-9]++:)[-\w.@]++:", r"[^\s\"']++"),
    ("authorization", r"Authorization[\"':= ]++(?:Bearer|Basic|token) ++", r"[^\s\"';]++"),
    ("identified ", r"\bIDENTIFIED (?:WITH \w++ )?BY ++'", r"[^'\n]++"),
    ("", r"\b", r"(?:gh[oprsu]_|github_pat_|glpat-|xox[abpr]-)[-\w]{6,}"),
    (
        "kind: secret",
        r"(?m:^)kind: Secret\n(?:(?!kind: ).*+\n)*?(?:string)?data:\n ++",
        r".*+(?:\n +.*+)*+",
    ),
    (
        "private key",
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----\s*+",
        r"(?:\s*+(?!-----END)\S)++",
    ),
)
_NAMED = (
    r"(?<![-\w.])(?P<name>[-\w.]++)"
    r"""(?:(?P<xml>(?: \w++="[^"<>]*+")*+>)|(?P<json>" *+: *+")|(?P<line>'?(?:: ++| ++= *+))"""
    r"|(?P<equals>=)|(?P<option> ++(?!-)))"
)
_VALUES = {
    "xml": r"\s*+<!\[CDATA\[((?:(?!]]>)[\s\S])*+)|([^<]++)(?:(?=</)|(?P<unclosed>))",
    "json": r'((?:[^"\\]|\\.)++)',
    "line": r"(\S.*+)",
    "equals": f"({_ONE_WORD})",
    "option": f"({_ONE_WORD})",
}
# A variable in JSON or YAML: what leads up to its value, with its name, and the value.
_VARIABLE = (
    r"""(\bname["']?: *+["']?([-\w.]++)["']?,?\s*+["']?value["']?: *+)"""
    r"""("(?:[^"\\\n]|\\.)*+"?|[^\n}]++)"""
)
_BASE64 = r"(?m)[A-Za-z0-9+/]{32,}+(?:\r?\n *+[A-Za-z0-9+/]++(?=={0,2}\r?$))*+={0,2}"
# Base64 spells a text in three ways, by where it starts.
_ENCODED_KEYS = tuple(
    base64.b64encode(b"PRIVATE KEY-----"[shift:][:12]).decode() for shift in range(3)
)


def masked(text: str, mask: str) -> str:
    """With `mask` in place of each credential, and the rest as it was."""
    lowered = text.lower()
    for needle, lead, secret in _SHAPES:
        if needle in lowered:
            text = re.sub(
                f"(?i)({lead})({secret})",
                lambda found: found[1] + mask if _is_spelt_out(found[2]) else found[0],
                text,
            )
    if any(form in text for form in _ENCODED_KEYS):
        text = re.sub(_BASE64, lambda run: mask if _is_encoded_key(run[0]) else run[0], text)
    if "value" in text:
        text = re.sub(_VARIABLE, lambda found: _without_value(found, mask), text)
    return _without_named(text, mask) if re.search(r"[=:>]|--", text) else text


def _without_value(variable: re.Match[str], mask: str) -> str:
    lead, name, value = variable.groups()
    quote = '"' if value.startswith('"') else ""
    is_one = _is_spelt_out(value) and is_credential(name, value.strip("\"' "))
    return f"{lead}{quote}{mask}{quote}" if is_one else variable[0]


def _is_spelt_out(value: str) -> bool:
    bare = value.strip().strip("\"'")
    return is_literal(bare) and not re.match(r"\$[a-z_]\w*+$", bare)


def _is_encoded_key(run: str) -> bool:
    return any(form in run for form in _ENCODED_KEYS)


def _without_named(text: str, mask: str) -> str:
    """A value after its name, as XML, JSON, YAML, INI, a query or a command line writes it."""
    has_disk_keys = "<storage_configuration" in text or "<encryption_codecs" in text
    parts, copied, read = [], 0, 0
    for lead in re.finditer(_NAMED, text):
        name, form, start = lead["name"], str(lead.lastgroup), lead.start()
        if form == "json":  # its whole key, which may be a path
            name = text[max(start - 200, 0) : lead.end("name")].rpartition('"')[2]
        if form == "xml" and (name == "secret" or (name == "key" and has_disk_keys)):
            name = "password"
        if start < read or not word_in(name) or not _is_assignment(text, start, name, form):
            continue
        # In a config file it runs to the end of the line, and in a command to the end of the word.
        if form == "equals" and name.islower() and text[start - 1 : start] in ("", "\n"):
            form = "line"
        if not (found := re.compile(_VALUES[form]).match(text, lead.end())):
            continue
        read = found.end()
        if found.lastgroup == "unclosed":
            continue
        begin, end = found.span(found.lastindex or 0)
        value = text[begin:end]
        if _is_spelt_out(value) and is_credential(name, value.strip().strip("\"'")):
            parts += [text[copied:begin], mask]
            copied = end
    return "".join([*parts, text[copied:]])


def _is_assignment(text: str, start: int, name: str, form: str) -> bool:
    if form == "xml":
        return text[start - 1 : start] == "<"
    # A header's value has been masked after its scheme.
    is_header = name.lower() == "authorization"
    return not is_header and (form != "option" or name.startswith("--"))
