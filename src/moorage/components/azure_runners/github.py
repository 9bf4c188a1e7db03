"""Reading GitHub with the user's token, for `plan` and `status`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from moorage.base.objects import Json
from moorage.blueprint.azure import OutsideApi, WebApi
from moorage.components.azure_runners.spec import GitHub
from moorage.errors import MoorageError

# Not GITHUB_TOKEN: a manifest names the host, and must not be sent a token meant for another.
TOKEN_VARIABLE = "MOORAGE_GITHUB_TOKEN"
_PAGE = 100


def api(github: GitHub) -> OutsideApi:
    headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
    return OutsideApi(github.api_url, TOKEN_VARIABLE, headers)


def listed(github: WebApi, path: str, key: str = "") -> Iterator[Json]:
    """Every item of a paged list. `key` holds the items where the reply is not a bare list."""
    for page in count(1):
        reply = github.get(f"{path}{'&' if '?' in path else '?'}per_page={_PAGE}&page={page}")
        if reply is None:
            raise MoorageError(f"GitHub has no {path}, or {TOKEN_VARIABLE} may not read it")
        items = reply[key] if key else reply
        yield from items
        if len(items) < _PAGE:
            return


def repositories(github: WebApi, organization: str) -> list[str]:
    return [repository["name"] for repository in listed(github, f"/orgs/{organization}/repos")]
