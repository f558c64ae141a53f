"""The service and the batch job that the manual's commands are tried on."""

import numpy

MATRIX = numpy.ones((300, 300), numpy.float32)


def app(_environment, respond):
    respond("200 OK", [])
    return [f"{(MATRIX @ MATRIX).sum()}".encode()]


if __name__ == "__main__":
    print(f"{len(MATRIX @ MATRIX)} items/s")
