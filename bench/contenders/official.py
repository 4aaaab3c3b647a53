"""The official Python SDK, in memory, on Starlette and uvicorn."""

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
        await task.add_artifact([Part(text=text)], name="echo")
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


# asyncio turns Nagle's algorithm off only on a socket that names its protocol.
listener = socket.socket(proto=socket.IPPROTO_TCP)
listener.bind(("127.0.0.1", 0))
listener.listen()
url = f"http://127.0.0.1:{listener.getsockname()[1]}"

card = AgentCard(
    name="Echo",
    description="Says it back.",
    version="1.0.0",
    supported_interfaces=[{"url": f"{url}/a2a/jsonrpc", "protocol_binding": "JSONRPC", "protocol_version": "1.0"}],
    capabilities={"streaming": True},
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[{"id": "echo", "name": "Echo", "description": "Says it back.", "tags": ["echo"]}],
)
handler = DefaultRequestHandler(Echo(), InMemoryTaskStore(), card)
app = Starlette(routes=create_jsonrpc_routes(handler, "/a2a/jsonrpc"))
print(f"listening at {url}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
