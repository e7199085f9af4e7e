#!/usr/bin/python3
"""Holds what looks like a statistics file, and is wrong as named."""
import os
import random
import signal
import struct
import subprocess
import sys

MAGIC = 0x73746174736C735F
DOMAINS, QPS = 1024, 65536
SIZE = 256 + 256 * DOMAINS + 8 * QPS


def header(version: int = 1, domains: int = 1, qps: int = 1) -> bytes:
    return struct.pack("=QIiII", MAGIC, version, os.getpid(), domains, qps)


def contents(kind: str) -> bytes:
    noise = random.Random(1).randbytes(SIZE)
    failure = struct.pack("=IIqII", 0, 1, 1, 999, 1)
    return {
        "empty": b"",
        "short": header(),
        "truncated": header(qps=100).ljust(1000, b"\0"),
        "newer": header(version=2).ljust(SIZE, b"\0"),
        "many-domains": header(domains=DOMAINS + 1).ljust(2 * SIZE, b"\0"),
        "many-qps": header(qps=2**32 - 1).ljust(2 * SIZE, b"\0"),
        "noise": header(1, DOMAINS, QPS) + noise,
        "text": header() + failure + b'\x1b[2J\n"\\\xff' * (SIZE // 8),
    }[kind]


def hold_fifo(folder: str) -> None:
    """A file at the top of a detached mount has a name like a memfd's."""
    name = folder + "/memfd:ofi_sl"
    subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    os.mkfifo(name)
    os.open(name, os.O_RDONLY | os.O_NONBLOCK)
    os.unlink(name)
    subprocess.run(["umount", "--lazy", folder], check=True)


def main(kind: str) -> None:
    if kind == "fifo":
        hold_fifo(sys.argv[2])
    else:
        os.write(os.memfd_create("ofi_sl"), contents(kind))
    print("ready", os.getpid(), flush=True)
    signal.pause()


if __name__ == "__main__":
    main(sys.argv[1])
