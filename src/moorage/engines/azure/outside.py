"""Reads an API outside Azure with the user's token."""

from __future__ import annotations

import os
import re
from typing import Any

import requests

from moorage.blueprint.azure import OutsideApi
from moorage.errors import MoorageError


class TokenApi:
    def __init__(self, api: OutsideApi, token: str) -> None:
        self._api = api
        self._token = token
        self._session = requests.Session()
        self._session.headers.update(api.headers)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As `auth`, because an entry in ~/.netrc would win over a plain header.
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def get(self, path: str) -> Any:
        url, variable = self._api.url + path, self._api.token_variable
        if not re.fullmatch(r"[!-~]+", self._token):
            raise MoorageError(f"{variable} holds spaces or line breaks, so it is not a token")
        try:
            reply = self._session.get(url, auth=self._sign, timeout=30, allow_redirects=False)
            if reply.status_code == 200:
                return reply.json()
        except requests.RequestException as problem:
            raise MoorageError(f"no usable answer from {url}: {problem}") from None
        if reply.status_code == 404:
            return None
        raise MoorageError(f"{url} answered {reply.status_code} {reply.reason} to {variable}")


def connect(api: OutsideApi | None) -> TokenApi | None:
    token = os.environ.get(api.token_variable, "").strip() if api else ""
    return TokenApi(api, token) if api and token else None
