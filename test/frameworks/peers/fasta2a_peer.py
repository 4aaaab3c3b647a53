import uuid

from fasta2a.client import A2AClient
from fasta2a.pydantic_ai import agent_to_a2a
from pydantic_ai import Agent
from pydantic_ai.models.function import FunctionModel
from support import CHUNKS, main


async def model(_messages, _info):
    for chunk in CHUNKS:
        yield chunk


def make_app(port):
    agent = Agent(FunctionModel(stream_function=model), name="peer")
    return agent_to_a2a(agent, url=f"http://127.0.0.1:{port}")


async def send(url):
    message = {"role": "user", "parts": [{"text": "Hello"}], "message_id": str(uuid.uuid4())}
    response = await A2AClient(url).send_message(message)
    if "error" in response:
        return response["error"]["message"]
    return "\n".join(part["text"] for part in response["result"]["task"]["artifacts"][0]["parts"])


main(make_app, send=send)
