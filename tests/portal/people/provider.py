"""An OpenID Connect provider on loopback. It signs on whoever `claims` describes."""

import base64
import contextlib
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt

CLIENT, SECRET = "portal", "a secret that is long enough to sign with"


class _Handler(BaseHTTPRequestHandler):
    def _send(self, body, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        if url.path == "/authorization":
            asked, code = dict(parse_qsl(url.query)), secrets.token_hex()
            server.codes[code] = asked
            back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
            self._send({}, 302, Location=back)
        elif url.path == "/userinfo":
            self._send(
                {key: each for key, each in server.claims.items() if key not in ("groups", "aud", "exp")}
            )
        else:
            ends = {
                f"{each}_endpoint": f"{server.url}/{each}" for each in ("authorization", "token", "userinfo")
            }
            self._send(ends | {"issuer": server.url, "jwks_uri": f"{server.url}/keys"})

    def do_POST(self):
        given = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        asked = self.server.codes.pop(given["code"], {})
        proof = base64.urlsafe_b64encode(hashlib.sha256(given["code_verifier"].encode()).digest())
        if (asked.get("code_challenge"), given["client_secret"]) != (proof.decode().rstrip("="), SECRET):
            return self._send({"error": "invalid_grant"}, 400)
        claims = {"iss": self.server.url, "aud": CLIENT, "exp": time.time() + 60} | self.server.claims
        self._send({"access_token": "opaque", "id_token": jwt.encode(claims, SECRET)})

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def identity_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.codes, server.claims = f"http://127.0.0.1:{server.server_port}", {}, {}
        server.variables = {
            "PORTAL_OIDC_URL": server.url,
            "PORTAL_OIDC_CLIENT_ID": CLIENT,
            "PORTAL_OIDC_CLIENT_SECRET": SECRET,
            "PORTAL_SIGN_ON_DOMAINS": "example.com, @Example.org",
        }
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
