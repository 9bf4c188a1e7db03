"""Writes an object to a bucket, and reads it back. Its argument is the gateway's port for TLS.

Ceph's image has no S3 client, so this signs its own requests (Signature Version 4). Its Python
may be as old as 3.6.
"""

import hashlib
import hmac
import http.client
import os
import re
import ssl
import sys
import time

env = os.environ
host = env["BUCKET_HOST"] + ":" + env["BUCKET_PORT"]
path = "/" + env["BUCKET_NAME"] + "/sample"


def signed(method: str, body: bytes) -> "dict[str, str]":
    now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
    headers = {"host": host, "x-amz-content-sha256": digest, "x-amz-date": now}
    names, lines = ";".join(headers), [k + ":" + v for k, v in headers.items()]
    request = "\n".join([method, path, "", *lines, "", names, digest])
    scope = now[:8] + "/us-east-1/s3/aws4_request"
    text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(request.encode()).hexdigest()])
    key = ("AWS4" + env["AWS_SECRET_ACCESS_KEY"]).encode()
    for part in [*scope.split("/"), text]:
        key = hmac.new(key, part.encode(), "sha256").digest()
    who = f"Credential={env['AWS_ACCESS_KEY_ID']}/{scope}"
    proof = f"AWS4-HMAC-SHA256 {who}, SignedHeaders={names}, Signature={key.hex()}"
    return {**headers, "authorization": proof}


def ask(cause: str, method: str, body: bytes = b"") -> bytes:
    gateway: http.client.HTTPConnection
    if env["BUCKET_PORT"] == sys.argv[1]:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        gateway = http.client.HTTPSConnection(host, timeout=60, context=context)
    else:
        gateway = http.client.HTTPConnection(host, timeout=60)
    try:
        gateway.request(method, path, body, signed(method, body))
        reply = gateway.getresponse()
        data = reply.read()
    except (OSError, http.client.HTTPException) as problem:
        sys.exit(f"The gateway {host} does not answer. {problem}")
    if reply.status != 200:
        code = re.search("<Code>(.*?)<", data.decode(errors="replace"))
        sys.exit(f"{cause}. {reply.status} {code[1] if code else reply.reason}")
    return data


sample = os.urandom(4096)
ask("The bucket cannot be written", "PUT", sample)
if ask("The bucket cannot be read", "GET") != sample:
    sys.exit("The bucket gives back other data than was written")
