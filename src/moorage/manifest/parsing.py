"""YAML and JSON text to trees with source positions, within limits."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import IO, Any, NoReturn

import yaml
from yaml.reader import Reader, ReaderError

from moorage.base.notices import Notice, Position
from moorage.errors import ManifestError
from moorage.manifest.tree import Block, Items, Origin, adopt

MAX_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_DOCUMENTS = 2_000

Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

# YAML 1.1, as Helm and kubectl read it. A field that wants text gets the typed text back.
_WORDS: dict[str, bool | None] = {
    spelling: value
    for words, value in (("true yes on", True), ("false no off", False), ("null ~", None))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
} | {"": None}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30}|0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22})")
_FLOAT = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]{1,2})?")
_CORE_TAGS = {
    f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null", "map", "seq")
}
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_JSON_ESCAPE = re.compile(r"(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})|\\.")


def scalar(text: str) -> Any:
    """The value of an unquoted scalar. Dates and `1:30` stay text."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        digits = text.replace("_", "")
        return int(digits, 8 if re.match(r"[-+]?0[0-9]", digits) else 0)
    return float(text) if len(text) < 64 and _FLOAT.fullmatch(text) else text


def parse(content: bytes, file: str, folder: str = "") -> list[Any]:
    """The non-empty documents of a file."""
    if len(content) > MAX_BYTES:
        _refuse(Position(file), f"is larger than the limit of {MAX_BYTES // 2**20} MiB")
    text = read_text(io.BytesIO(content), file)
    if re.match(r'\s*[\[{]\s*[{"]', text):
        text = _JSON_STRING.sub(_with_yaml_escapes, text)
    try:
        return list(_Builder(text, file, folder).documents())
    except yaml.MarkedYAMLError as problem:
        _refuse_syntax(problem, text, file)


def read_text(stream: IO[bytes], file: str) -> str:
    """Up to the size limit, as YAML's own reader decodes it."""
    try:
        text: str = Reader(stream).prefix(MAX_BYTES)
    except ReaderError:
        _refuse(Position(file), "is not UTF-8 or UTF-16 text", "Save it as UTF-8")
    return text.strip("\ufeff\0")  # the reader's marks of the start and the end


def _with_yaml_escapes(string: re.Match[str]) -> str:
    """JSON spells an emoji as two escapes and YAML as one. Padding keeps every column."""

    def respell(escape: re.Match[str]) -> str:
        if not escape[1]:
            return escape[0]
        character = json.loads(f'"{escape[1]}"')
        return f"\\U{ord(character):08x}"

    return _JSON_ESCAPE.sub(respell, string[0]).ljust(len(string[0]))


def _refuse(position: Position, message: str, fix: str = "") -> NoReturn:
    raise ManifestError([Notice("error", message, fix=fix, position=position)]) from None


def _refuse_syntax(problem: yaml.MarkedYAMLError, text: str, file: str) -> NoReturn:
    # Never quote the line: it may hold a secret.
    mark = problem.problem_mark or problem.context_mark
    position = Position(file, mark.line + 1, mark.column + 1) if mark else Position(file)
    lines = dict(enumerate(text.splitlines(), 1))
    if re.match(r" *\t", lines.get(position.line, "")):
        _refuse(position, "the line is indented with a tab", "YAML allows only spaces there")
    if lines.get(position.line, "").startswith("```"):
        _refuse(position, "the line is the fence of a Markdown code block", "Remove it")
    for number in (position.line - 1, position.line):  # the scanner may stumble a line late
        if re.match(r"[ \w-]*:?\xa0", lines.get(number, "")):
            cause = "the line holds a no-break space, as text copied from a web page may"
            _refuse(Position(file, number, 1), cause, "Replace it with a plain space")
    context = f" ({problem.context})" if problem.context else ""
    is_misplaced = "block" in context or "mapping values" in str(problem.problem)
    fix = "Check this line's indentation against the lines above it" if is_misplaced else ""
    _refuse(position, f"is not valid YAML: {problem.problem}{context}", fix)


class _Builder:
    """Builds from parser events, so that limits apply before anything large exists."""

    def __init__(self, text: str, file: str, folder: str) -> None:
        self.events: Iterator[Any] = iter(yaml.parse(text, Loader=Loader))
        self.file = file
        self.folder = folder
        self.values = 0
        self.characters = 0
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, str | None, int, int, int]] = {}

    def documents(self) -> Iterator[Any]:
        count = 0
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                count += 1
                if count > MAX_DOCUMENTS:
                    _refuse(
                        self.position(event), f"more than {MAX_DOCUMENTS} documents in one file"
                    )
                self.anchors.clear()
                if (document := self.node(next(self.events), 0)[0]) is not None:
                    yield document

    def position(self, event: Any) -> Position:
        return Position(self.file, event.start_mark.line + 1, event.start_mark.column + 1)

    def origin(self, event: Any, text: str | None = None) -> Origin:
        return Origin(self.position(event), text, self.folder)

    def count(self, event: Any, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            _refuse(self.position(event), f"is nested deeper than the limit of {MAX_DEPTH} levels")
        if self.values > MAX_VALUES or self.characters > 2 * MAX_BYTES:
            _refuse(
                self.position(event),
                f"the file, with its aliases expanded, is past the limit of {MAX_VALUES} values "
                f"or {2 * MAX_BYTES // 2**20} MiB",
            )

    def node(self, event: Any, depth: int) -> tuple[Any, str | None]:
        """A value, and its typed text if it is an unquoted scalar."""
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event, depth)
        if event.tag not in (None, "!", "tag:yaml.org,2002:str", *_CORE_TAGS):
            fix = "If the value is text that starts with '!', put it in quotes"
            _refuse(self.position(event), "YAML tags are not supported", fix)
        values, characters, outer = self.values, self.characters, self.deepest
        self.deepest = depth
        self.count(event, 1, len(getattr(event, "value", "")), depth)
        value: Any
        text = None
        if isinstance(event, yaml.MappingStartEvent):
            value = self.mapping(event, depth)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self.sequence(event, depth)
        elif event.tag in _CORE_TAGS or (event.tag is None and not event.style):
            value, text = scalar(event.value), event.value
        else:
            value = event.value
        if event.anchor:
            size = (self.values - values, self.characters - characters, self.deepest - depth)
            self.anchors[event.anchor] = (value, text, *size)
        self.deepest = max(outer, self.deepest)
        return value, text

    def alias(self, event: Any, depth: int) -> tuple[Any, str | None]:
        if event.anchor not in self.anchors:
            fix = "If the value is text that starts with '*', put it in quotes"
            _refuse(self.position(event), "an alias refers to no finished anchor above it", fix)
        value, text, values, characters, height = self.anchors[event.anchor]
        self.count(event, values, characters, depth + height)
        return adopt(value, self.origin(event)), text

    def sequence(self, start: Any, depth: int) -> Items:
        items = Items(self.origin(start))
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            value, text = self.node(event, depth + 1)
            items.add(value, self.origin(event, text))
        return items

    def mapping(self, start: Any, depth: int) -> Block:
        block = Block(self.origin(start))
        merged: list[Any] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, typed = self.node(event, depth + 1)
            key = key if typed is None else typed
            if not isinstance(key, str):
                fix = "If this is a template such as {{ name }}, fill it in or quote it"
                _refuse(self.position(event), "a key must be plain text", fix)
            value, text = self.node(next(self.events), depth + 1)
            if start.flow_style and text == "" and ":" in (typed or ""):
                fix = "Write {key: value}. If the colon is part of the key, put the key in quotes"
                _refuse(self.position(event), "a space is missing after the colon", fix)
            if typed == "<<":
                merged += value if isinstance(value, Items) else [value]
            elif key in block:
                first = block.origin_of(key).position.line
                _refuse(self.position(event), f"duplicate key {key!r}, first given on line {first}")
            else:
                block.put(key, value, self.origin(event, text))
        for source in merged:
            if not isinstance(source, Block):
                _refuse(self.position(start), "the merge key '<<' takes only mappings")
            for key in (key for key in source if key not in block):
                block.put(key, source[key], source.origin_of(key))
        return block
