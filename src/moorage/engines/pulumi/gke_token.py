"""A kubectl credential plugin that signs in to GKE with the key in MOORAGE_GKE_KEY."""

import base64
import json
import os
import sys

from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials

_SCOPES = [
    "https://www.googleapis.com/auth/cloud-platform",
    "https://www.googleapis.com/auth/userinfo.email",
]


def main() -> None:
    key = os.environ["MOORAGE_GKE_KEY"].strip()
    account = json.loads(key if key.startswith("{") else base64.b64decode(key))
    credentials = Credentials.from_service_account_info(account, scopes=_SCOPES)
    credentials.refresh(Request())
    status = {
        "token": credentials.token,
        "expirationTimestamp": f"{credentials.expiry:%Y-%m-%dT%H:%M:%SZ}",
    }
    json.dump(
        {
            "apiVersion": "client.authentication.k8s.io/v1",
            "kind": "ExecCredential",
            "status": status,
        },
        sys.stdout,
    )


if __name__ == "__main__":
    main()
