from strands import Agent
from strands.agent.a2a_agent import A2AAgent
from strands.models.openai import OpenAIModel
from strands.multiagent.a2a import A2AServer
from support import MODEL_URL, main


def make_agent(_context_id):
    model = OpenAIModel(client_args={"base_url": MODEL_URL, "api_key": "none"}, model_id="scripted")
    return Agent(name="peer", description="A peer.", model=model, callback_handler=None)


def make_app(port):
    return A2AServer(agent_factory=make_agent, port=port).to_starlette_app()


async def stream(url):
    return str(await A2AAgent(url).invoke_async("Hello")).strip()


main(make_app, stream=stream, blocking=lambda url: stream(f"{url}/a2a/blocking"))
