"""Serves on loopback from forked workers that have threads, as gunicorn --threads does. Prints what
each worker answers: how many threads the kernel says that it has."""

import os
import socket
import threading
import time


def count_threads():
    return len(os.listdir("/proc/self/task"))


def serve(listener):
    def answer():
        with listener.accept()[0] as client:
            time.sleep(0.05)
            client.sendall(b"%d" % count_threads())

    thread = threading.Thread(target=answer)
    thread.start()
    thread.join()


for _ in range(4):
    warm_up = threading.Thread(target=time.sleep, args=(0.01,))
    warm_up.start()
    warm_up.join()
time.sleep(0.05)
print("master", count_threads(), flush=True)
with socket.create_server(("127.0.0.1", 0)) as server:
    for _ in range(3):
        if not os.fork():
            serve(server)
            os._exit(0)
    for _ in range(3):
        with socket.create_connection(server.getsockname()) as connection:
            print("worker", connection.recv(9).decode(), os.wait()[1])
