"""The interop script (see ../../scripted-agent.ts) on the official Python SDK 1.x."""

import asyncio

import grpc
import httpx
from a2a.compat.v0_3.a2a_v0_3_pb2_grpc import add_A2AServiceServicer_to_server as add_old_service
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCard, Message, Part, Task, a2a_pb2_grpc
from a2a.utils.signing import create_agent_card_signer
from google.protobuf.json_format import ParseDict
from python_support import listen, serve, settings
from starlette.applications import Starlette


class Script(AgentExecutor):
    async def execute(self, context, event_queue):
        text = context.message.parts[0].text
        if text == "hi":
            hello = Message(message_id="hello", role="ROLE_AGENT", parts=[Part(text="Hello")])
            return await event_queue.enqueue_event(hello)
        is_answer = context.current_task is not None
        if not is_answer:
            status = {"state": "TASK_STATE_SUBMITTED"}
            await event_queue.enqueue_event(
                Task(id=context.task_id, context_id=context.context_id, status=status, history=[context.message])
            )
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if text == "ask":
            return await task.requires_input(task.new_agent_message([Part(text="Where?")]))
        if text == "hang":
            await asyncio.Future()
        if text == "stream":
            for chunk in "abc":
                await task.add_artifact([Part(text=chunk)], "a", append=chunk != "a")
        else:
            await task.add_artifact([Part(text=f"To {text}")] if is_answer else list(context.message.parts))
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def main():
    listener, url = listen()
    grpc_server = grpc.aio.server()
    grpc_port = grpc_server.add_insecure_port("127.0.0.1:0")
    addresses = {"JSONRPC": f"{url}/rpc", "HTTP+JSON": f"{url}/rest", "GRPC": f"127.0.0.1:{grpc_port}"}
    card = {
        "name": "Bücherei",
        "description": "Follows the interop script.",
        "version": "1",
        "supportedInterfaces": [
            {"url": address, "protocolBinding": binding, "protocolVersion": version}
            for version in ["1.0", "0.3"]
            for binding, address in addresses.items()
        ],
        "capabilities": {"streaming": True, "pushNotifications": True},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "defaultInputModes": ["text/plain", "application/json", "application/octet-stream"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "script", "name": "Script", "description": "Follows it.", "tags": ["test"]}],
    }
    sign = create_agent_card_signer(settings["privateKey"], {"alg": "ES256", "kid": "peer", "typ": "JOSE"})
    card = sign(ParseDict(card, AgentCard()))

    webhooks = InMemoryPushNotificationConfigStore()
    sender = BasePushNotificationSender(httpx.AsyncClient(trust_env=False), webhooks)
    handler = DefaultRequestHandler(Script(), InMemoryTaskStore(), card, push_config_store=webhooks, push_sender=sender)
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), grpc_server)
    add_old_service(CompatGrpcHandler(handler), grpc_server)
    await grpc_server.start()
    routes = [
        *create_agent_card_routes(card),
        *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
        *create_rest_routes(handler, path_prefix="/rest", enable_v0_3_compat=True),
    ]
    print(f"listening at {url}", flush=True)
    await serve(Starlette(routes=routes), listener)


asyncio.run(main())
