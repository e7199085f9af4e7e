#!/usr/bin/python3
"""Runs a command beside a syslog socket, and prints what that has received.

usage: log_daemon.py read|full|none COMMAND...

It hides /dev, in a mount namespace that it makes for itself.
"""
import contextlib
import ctypes
import os
import socket
import subprocess
import sys

CLONE_NEWNS = 0x20000


def fill_socket() -> None:
    with contextlib.suppress(BlockingIOError):
        while True:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(b"filler", socket.MSG_DONTWAIT, "/dev/log")


def main(mode: str, command: list[str]) -> int:
    if ctypes.CDLL(None).unshare(CLONE_NEWNS):
        sys.exit("cannot make a mount namespace")
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "none", "/dev"], check=True)
    os.mkdir("/dev/shm")
    daemon = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    if mode != "none":
        daemon.bind("/dev/log")
    if mode == "full":
        fill_socket()
    status = subprocess.run(command, timeout=120).returncode
    with contextlib.suppress(BlockingIOError):
        while mode == "read":
            print(daemon.recv(8192, socket.MSG_DONTWAIT).decode())
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
