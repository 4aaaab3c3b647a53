"""The interop script (see ../../scripted-agent.ts) on the official Python SDK 0.3."""

import asyncio

import grpc
import httpx
from a2a.grpc import a2a_pb2_grpc
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCard, Part, TextPart
from a2a.utils import new_agent_text_message, new_task
from a2a.utils.signing import create_agent_card_signer
from python_support import listen, serve, settings


def text_parts(text):
    return [Part(root=TextPart(text=text))]


class Script(AgentExecutor):
    async def execute(self, context, event_queue):
        text = context.message.parts[0].root.text
        if text == "hi":
            return await event_queue.enqueue_event(new_agent_text_message("Hello"))
        is_answer = context.current_task is not None
        if not is_answer:
            await event_queue.enqueue_event(new_task(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        await task.start_work()
        if text == "ask":
            return await task.requires_input(task.new_agent_message(text_parts("Where?")), final=True)
        if text == "hang":
            await asyncio.Future()
        if text == "stream":
            for chunk in "abc":
                await task.add_artifact(text_parts(chunk), "a", append=chunk != "a")
        else:
            await task.add_artifact(text_parts(f"To {text}") if is_answer else context.message.parts)
        await task.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def main():
    listener, url = listen()
    grpc_server = grpc.aio.server()
    grpc_port = grpc_server.add_insecure_port("127.0.0.1:0")
    card = {
        "name": "Bücherei",
        "description": "Follows the interop script.",
        "version": "1",
        "url": f"{url}/rpc",
        "additionalInterfaces": [
            {"url": f"{url}/rest", "transport": "HTTP+JSON"},
            {"url": f"127.0.0.1:{grpc_port}", "transport": "GRPC"},
        ],
        "capabilities": {"streaming": True, "pushNotifications": True},
        "securitySchemes": {"bearer": {"type": "http", "scheme": "Bearer"}},
        "security": [{"bearer": []}],
        "defaultInputModes": ["text/plain", "application/json", "application/octet-stream"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "script", "name": "Script", "description": "Follows it.", "tags": ["test"]}],
    }
    sign = create_agent_card_signer(settings["privateKey"], {"alg": "ES256", "kid": "peer", "typ": "JOSE"})
    card = sign(AgentCard.model_validate(card))

    webhooks = InMemoryPushNotificationConfigStore()
    sender = BasePushNotificationSender(httpx.AsyncClient(trust_env=False), webhooks)
    handler = DefaultRequestHandler(Script(), InMemoryTaskStore(), push_config_store=webhooks, push_sender=sender)
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(card, handler), grpc_server)
    await grpc_server.start()
    app = A2AStarletteApplication(card, handler).build(rpc_url="/rpc")
    app.mount("/rest", A2ARESTFastAPIApplication(card, handler).build())
    print(f"listening at {url}", flush=True)
    await serve(app, listener)


asyncio.run(main())
