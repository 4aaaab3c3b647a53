"""What the Python peers share. `serve PORT` serves an agent, and `call URL` prints what its clients read there."""

import asyncio
import json
import os
import sys

CHUNKS = json.loads(os.environ["CHUNKS"])
MODEL_URL = os.environ["MODEL_URL"]


async def attempt(client, url):
    try:
        return await client(url)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


async def call_each(clients, url):
    return {name: await attempt(client, url) for name, client in clients.items()}


def main(make_app, **clients):
    command, target = sys.argv[1:]
    if command == "call":
        print("\nRESULT", json.dumps(asyncio.run(call_each(clients, target))), flush=True)
    else:
        import uvicorn

        uvicorn.run(make_app(int(target)), host="127.0.0.1", port=int(target), log_level="warning")
