"""Python loads this first. It stops a framework from looking up or reaching anything but this machine."""

import sys

LOCAL = (None, "127.0.0.1", "::1", "localhost", b"127.0.0.1", b"localhost")


def refuse_outside(event, args):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    else:
        return
    if host not in LOCAL:
        print(f"REFUSED to reach {host}", file=sys.stderr, flush=True)
        raise OSError(f"{host} is not this machine")


sys.addaudithook(refuse_outside)
