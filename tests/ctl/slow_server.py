"""Usage: slow_server.py PORT NOTES [HABIT]. An HTTP server whose answers take 10 ms with libplace,
and 60 ms without. It appends the PID of each of its processes to the file NOTES."""

import ctypes
import http.server
import os
import signal
import sys
import threading
import time

port, notes, habit = int(sys.argv[1]), sys.argv[2], "".join(sys.argv[3:])
PAUSE = 0.01 if "PLACE_DEFAULT" in os.environ or "PLACE_THREADS" in os.environ else 0.06


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if habit == "crashes":
            print("out of memory", flush=True)
            os._exit(9)
        time.sleep(PAUSE)
        self.send_response(500 if habit == "fails" else 200)
        self.send_header("Content-Length", "0")
        self.send_header("Connection", "close")
        self.end_headers()

    def log_message(self, *_):
        pass


def note_pid():
    with open(notes, "a") as file:
        print(os.getpid(), file=file)


note_pid()
if habit == "escapes" and not os.fork():  # a worker that is hard to be rid of
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if not os.fork():
        note_pid()
        time.sleep(120)
    os._exit(0)
http.server.ThreadingHTTPServer.request_queue_size = 64
server = http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler)
if habit == "leaves":
    threading.Thread(target=server.serve_forever).start()
    ctypes.CDLL(None).pthread_exit(None)
server.serve_forever()
