"""The official Python SDK, in memory, on Starlette and uvicorn."""

import asyncio
import os
import socket
import uuid

import uvicorn
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Message, Part, Task
from starlette.applications import Starlette

BEHAVIOUR = os.environ["BEHAVIOUR"]


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        text = context.message.parts[0].text
        if BEHAVIOUR == "reply":
            reply = Message(message_id=str(uuid.uuid4()), role="ROLE_AGENT", parts=[Part(text=text)])
            return await event_queue.enqueue_event(reply)
        submitted = Task(id=context.task_id, context_id=context.context_id, history=[context.message])
        submitted.status.state = "TASK_STATE_SUBMITTED"
        await event_queue.enqueue_event(submitted)
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if BEHAVIOUR == "hold":
            await asyncio.Future()
        chunks = [f"{index:020}" for index in range(int(text))] if BEHAVIOUR == "stream" else [text]
        for index, chunk in enumerate(chunks):
            await task.add_artifact([Part(text=chunk)], "echo", append=index > 0)
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


card = AgentCard(name="Echo", capabilities={"streaming": True})
handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), card)
app = Starlette(routes=create_jsonrpc_routes(handler, "/a2a/jsonrpc"))

# asyncio turns Nagle's algorithm off only on a socket that names its protocol.
listener = socket.socket(proto=socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen()
print(f"listening at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
