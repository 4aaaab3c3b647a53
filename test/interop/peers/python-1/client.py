"""Plays each interop scenario with the official Python SDK's 1.x client, and prints what it saw."""

import asyncio
from uuid import uuid4

import grpc
import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientCallContext, ClientConfig, ClientFactory
from a2a.utils.errors import TaskNotFoundError
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from google.protobuf.json_format import Parse, ParseDict
from python_support import open_webhook, report, settings

auth = ClientCallContext(service_parameters={"Authorization": f"Bearer {settings['token']}"})
resolver = A2ACardResolver(httpx.AsyncClient(trust_env=False), settings["url"])


def connect(card, streaming):
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(trust_env=False),
        grpc_channel_factory=grpc.aio.insecure_channel,
        supported_protocol_bindings=[settings["binding"]],
    )
    return ClientFactory(config).create(card)


def request(text, more=(), task_id=None, **configuration):
    message = {"messageId": str(uuid4()), "role": "ROLE_USER", "parts": [{"text": text}, *more], "taskId": task_id}
    return ParseDict({"message": message, "configuration": configuration}, types.SendMessageRequest())


def payload_of(event):
    return getattr(event, event.WhichOneof("payload"))


def state_of(holder):
    return types.TaskState.Name(holder.status.state).removeprefix("TASK_STATE_")


def text_of(holder):
    return "".join(part.text for part in holder.parts)


def state_in(body):
    event = Parse(body, types.StreamResponse())
    return None if event.HasField("artifact_update") else state_of(payload_of(event))


async def main():
    card = await resolver.get_agent_card()
    client, streamer = connect(card, streaming=False), connect(card, streaming=True)

    async def send(text, **options):
        [event] = [event async for event in client.send_message(request(text, **options), context=auth)]
        return payload_of(event)

    async def message():
        return text_of(await send("hi"))

    async def turns():
        asked = await send("ask")
        await send("Oslo", task_id=asked.id)
        done = await client.get_task(types.GetTaskRequest(id=asked.id), context=auth)
        return f"{state_of(asked)} {text_of(asked.status.message)} {state_of(done)} {text_of(done.artifacts[0])}"

    async def streaming():
        events = [event async for event in streamer.send_message(request("stream"), context=auth)]
        text = "".join(text_of(event.artifact_update.artifact) for event in events)
        return f"{text} {state_of(payload_of(events[-1]))}"

    async def files():
        more = [{"raw": "AP8Q", "mediaType": "application/octet-stream"}, {"data": {"seats": 3}}]
        _, file, data = (await send("echo", more=more)).artifacts[0].parts
        return f"{file.raw.hex()} {file.media_type} {data.data.struct_value['seats']:g}"

    async def cancel():
        task, state = await send("hang", returnImmediately=True), None
        async for event in streamer.subscribe(types.SubscribeToTaskRequest(id=task.id), context=auth):
            if not state:
                await client.cancel_task(types.CancelTaskRequest(id=task.id), context=auth)
            state = state_of(payload_of(event))
        return state

    async def push():
        config, completed = open_webhook(state_in)
        ids = {"task_id": (await send("ask")).id, "id": "hook"}
        await client.create_task_push_notification_config(
            types.TaskPushNotificationConfig(**ids, **config), context=auth
        )
        stored = await client.get_task_push_notification_config(
            types.GetTaskPushNotificationConfigRequest(**ids), context=auth
        )
        await send("Oslo", task_id=ids["task_id"])
        return f"{stored.id} {await completed}"

    async def inline_push():
        config, completed = open_webhook(state_in)
        await send("echo", taskPushNotificationConfig=config)
        return await completed

    async def signature():
        def verify(key):
            return resolver.get_agent_card(signature_verifier=create_signature_verifier(lambda *_: key, ["ES256"]))

        await verify(settings["publicKey"])
        try:
            await verify(settings["otherKey"])
        except InvalidSignaturesError:
            return "verified"

    async def errors():
        try:
            await client.get_task(types.GetTaskRequest(id="nope"), context=auth)
        except TaskNotFoundError:
            return "not found"

    await report(
        {
            "message": message,
            "turns": turns,
            "streaming": streaming,
            "files": files,
            "cancel": cancel,
            "push": push,
            "inlinePush": inline_push,
            "signature": signature,
            "errors": errors,
        }
    )


asyncio.run(main())
