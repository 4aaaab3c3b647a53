"""What the Python peers of both generations need besides their SDK."""

import asyncio
import json
import os
import socket
import sys

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

settings = json.loads(sys.argv[1])
_servers = []


def listen():
    listener = socket.create_server(("127.0.0.1", 0))
    return listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


async def serve(app, listener):
    await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


def open_webhook(state_in):
    """The future resolves once a notification with the token reports COMPLETED, as `state_in` reads it."""
    token = "webhook-token"
    completed = asyncio.get_running_loop().create_future()

    async def receive(request):
        state = state_in(await request.body())
        if request.headers.get("X-A2A-Notification-Token") == token and state == "COMPLETED":
            completed.set_result(state)
        return Response()

    listener, url = listen()
    app = Starlette(routes=[Route("/", receive, methods=["POST"])])
    _servers.append(asyncio.create_task(serve(app, listener)))
    return {"url": url, "token": token}, completed


async def report(scenarios):
    results = {}
    for name, play in scenarios.items():
        try:
            results[name] = await asyncio.wait_for(play(), settings["timeoutMs"] / 1000)
        except Exception as error:
            results[name] = f"{type(error).__name__}: {error}"
    print(json.dumps(results), flush=True)
    # The webhooks' servers would keep the process alive.
    os._exit(0)
