from agno.agent import Agent
from agno.client.a2a import A2AClient
from agno.models.openai import OpenAIChat
from agno.os import AgentOS
from support import MODEL_URL, main


def make_app(_port):
    model = OpenAIChat(id="scripted", base_url=MODEL_URL, api_key="none")
    agent = Agent(id="peer", name="peer", model=model, telemetry=False)
    # AgentOS does not read AGNO_TELEMETRY.
    return AgentOS(agents=[agent], a2a_interface=True, telemetry=False).get_app()


async def send(url):
    return (await A2AClient(url, protocol="json-rpc").send_message("Hello")).content


async def stream(url):
    events = A2AClient(url, protocol="json-rpc").stream_message("Hello")
    return "".join([event.content or "" async for event in events])


main(make_app, send=send, stream=stream)
