"""Kernels to send, and a client that checks nothing."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import lanewise as lw
from lanewise.compiler.remote.protocol import PATH
from tests.compiler.remote.conftest import TOKEN


@lw.kernel
def scale(x: lw.Array1[lw.f32], factor: lw.Const[int] = 3):
    x[lw.index()] *= factor


def lowered(target, factor=3):
    return scale.compile(lw.Array1[lw.f32], factor, target=target)._compilation


def order(ir=None, **target):
    target = {"kind": "cuda", "arch": "sm_90"} | target
    return {"ir": lowered("cpu").portable.text() if ir is None else ir, "target": target}


def post(url, body, token=TOKEN, **settings):
    """The status and the reply."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=100)) as connection:
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request("POST", PATH, body, headers | settings)
        response = connection.getresponse()
        return response.status, json.loads(response.read())
