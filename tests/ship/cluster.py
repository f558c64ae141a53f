"""A real kube-apiserver and etcd on loopback, from the PATH. It has no nodes and no controllers."""

import base64
import contextlib
import http.server
import json
import socket
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

from support import eventually, run, started


def free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


@contextlib.contextmanager
def cluster():
    """Yields kubectl as a function, which takes an object for its input as `given`."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        log = stack.enter_context(open(folder / "log", "w"))
        clients, peers, port = free_ports(3)
        etcd = f"http://127.0.0.1:{clients}"
        run(["openssl", "genrsa", "-out", folder / "key", "2048"])
        (folder / "tokens").write_text("test,admin,admin,system:masters\n")
        commands = (
            f"""etcd --data-dir=etcd --unsafe-no-fsync --listen-peer-urls=http://127.0.0.1:{peers}
                --listen-client-urls={etcd} --advertise-client-urls={etcd}""",
            f"""kube-apiserver --etcd-servers={etcd} --cert-dir=. --token-auth-file=tokens
                --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
                --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24
                --service-account-issuer=test --service-account-key-file=key
                --service-account-signing-key-file=key
                --allow-privileged --feature-gates=MutatingAdmissionPolicy=true
                --runtime-config=admissionregistration.k8s.io/v1beta1=true""",
        )
        client = f"""kubectl --server=https://127.0.0.1:{port} --token=test --kubeconfig=/dev/null
            --certificate-authority={folder}/apiserver.crt --cache-dir={folder}/cache""".split()

        def kubectl(*words, given=None, check=True):
            text = given if isinstance(given, str) else json.dumps(given)
            command = [*client, *map(str, words)]
            done = subprocess.run(command, input=text, text=True, capture_output=True, timeout=120)
            assert not (check and done.returncode), done.stderr
            return done

        def is_ready():
            assert all(server.poll() is None for server in servers), (folder / "log").read_text()
            return kubectl("get", "--raw=/readyz", check=False).stdout == "ok"

        servers = [
            stack.enter_context(started(command.split(), cwd=folder, stdout=log, stderr=log))
            for command in commands
        ]
        eventually(is_ready, 300)
        yield kubectl


def patcher(patch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            review["response"] = {
                "uid": review.pop("request")["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
            }
            answer = json.dumps(review).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    return Handler


@contextlib.contextmanager
def webhook(kubectl, labels, patch):
    """A mutating webhook on loopback, which applies a JSON patch to new pods with the labels."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
        run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "cert", folder / "key")
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), patcher(patch))
        server.socket = stack.enter_context(context.wrap_socket(server.socket, server_side=True))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        hook = {
            "name": "agent.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "objectSelector": {"matchLabels": labels},
            "rules": [rule | {"operations": ["CREATE"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode((folder / "cert").read_bytes()).decode(),
            },
        }
        configuration = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": "agent"},
            "webhooks": [hook],
        }
        kubectl("create", "-f-", given=configuration)
        stack.callback(kubectl, "delete", "-f-", given=configuration)
        yield
