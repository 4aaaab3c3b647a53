"""Plays each interop scenario with the official Python SDK's 0.3 client, and prints what it saw."""

import asyncio
from base64 import b64decode
from uuid import uuid4

import grpc
import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientHTTPError, A2AClientJSONRPCError
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from python_support import open_webhook, report, settings

authorization = f"Bearer {settings['token']}"
resolver = A2ACardResolver(httpx.AsyncClient(trust_env=False), settings["url"])


class GrpcBearer:
    """The SDK's own interceptors do not apply to gRPC."""

    async def intercept(self, proceed, details, request):
        metadata = grpc.aio.Metadata(*(details.metadata or ()), ("authorization", authorization))
        return await proceed(details._replace(metadata=metadata), request)


class UnaryBearer(GrpcBearer, grpc.aio.UnaryUnaryClientInterceptor):
    intercept_unary_unary = GrpcBearer.intercept


class StreamBearer(GrpcBearer, grpc.aio.UnaryStreamClientInterceptor):
    intercept_unary_stream = GrpcBearer.intercept


def connect(card, streaming=False, **options):
    config = ClientConfig(
        streaming=streaming,
        httpx_client=httpx.AsyncClient(trust_env=False, headers={"Authorization": authorization}),
        grpc_channel_factory=lambda url: grpc.aio.insecure_channel(url, interceptors=[UnaryBearer(), StreamBearer()]),
        supported_transports=[settings["binding"]],
        **options,
    )
    return ClientFactory(config).create(card)


def request(text, more=(), task_id=None):
    parts = [{"kind": "text", "text": text}, *more]
    return types.Message(message_id=str(uuid4()), role="user", parts=parts, task_id=task_id)


def state_of(holder):
    return holder.status.state.name.upper()


def text_of(holder):
    return "".join(part.root.text for part in holder.parts)


def state_in(body):
    return state_of(types.Task.model_validate_json(body))


async def main():
    card = await resolver.get_agent_card()
    client, streamer = connect(card), connect(card, streaming=True)

    async def send(text, through=client, **options):
        [event] = [event async for event in through.send_message(request(text, **options))]
        return event if isinstance(event, types.Message) else event[0]

    async def message():
        return text_of(await send("hi"))

    async def turns():
        asked = await send("ask")
        await send("Oslo", task_id=asked.id)
        done = await client.get_task(types.TaskQueryParams(id=asked.id))
        return f"{state_of(asked)} {text_of(asked.status.message)} {state_of(done)} {text_of(done.artifacts[0])}"

    async def streaming():
        *_, (task, _) = [event async for event in streamer.send_message(request("stream"))]
        return f"{text_of(task.artifacts[0])} {state_of(task)}"

    async def files():
        more = [
            {"kind": "file", "file": {"bytes": "AP8Q", "mimeType": "application/octet-stream"}},
            {"kind": "data", "data": {"seats": 3}},
        ]
        _, file, data = (part.root for part in (await send("echo", more=more)).artifacts[0].parts)
        return f"{b64decode(file.file.bytes).hex()} {file.file.mime_type} {data.data['seats']:g}"

    async def cancel():
        ids, state = types.TaskIdParams(id=(await send("hang", connect(card, polling=True))).id), None
        async for task, _ in streamer.resubscribe(ids):
            if not state:
                await client.cancel_task(ids)
            state = state_of(task)
        return state

    async def push():
        config, completed = open_webhook(state_in)
        task = await send("ask")
        await client.set_task_callback(
            types.TaskPushNotificationConfig(task_id=task.id, push_notification_config={**config, "id": "hook"})
        )
        stored = await client.get_task_callback(
            types.GetTaskPushNotificationConfigParams(id=task.id, push_notification_config_id="hook")
        )
        await send("Oslo", task_id=task.id)
        return f"{stored.push_notification_config.id} {await completed}"

    async def inline_push():
        config, completed = open_webhook(state_in)
        await send("echo", connect(card, push_notification_configs=[types.PushNotificationConfig(**config)]))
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
        # This SDK passes on each binding's own error.
        try:
            await client.get_task(types.TaskQueryParams(id="nope"))
        except A2AClientJSONRPCError as error:
            return "not found" if error.error.code == -32001 else str(error)
        except A2AClientHTTPError as error:
            return "not found" if error.status_code == 404 else str(error)
        except grpc.aio.AioRpcError as error:
            return "not found" if error.code() == grpc.StatusCode.NOT_FOUND else str(error)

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
