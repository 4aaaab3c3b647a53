from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.tasks import InMemoryTaskStore
from crewai import LLM, Agent
from crewai.a2a import A2AServerConfig
from crewai.a2a.updates import PollingConfig, StreamingConfig
from crewai.a2a.utils.delegation import aexecute_a2a_delegation
from crewai.a2a.utils.task import cancel, execute
from support import MODEL_URL, main


def make_app(port):
    """CrewAI has a card and an executor's functions, and leaves the server to the official SDK."""
    llm = LLM(model="openai/gpt-4o", base_url=MODEL_URL, api_key="none")
    agent = Agent(role="peer", goal="Answer", backstory="A peer.", llm=llm, a2a=A2AServerConfig())

    class Executor(AgentExecutor):
        async def execute(self, context, event_queue):
            await execute(agent, context, event_queue)

        async def cancel(self, context, event_queue):
            await cancel(context, event_queue)

    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
    return A2AStarletteApplication(agent.to_agent_card(f"http://127.0.0.1:{port}"), handler).build()


def client(updates, below=""):
    async def call(url):
        card = f"{url}{below}/.well-known/agent-card.json"
        outcome = await aexecute_a2a_delegation(card, None, 30, "Hello", updates=updates)
        return outcome.get("result") or outcome.get("error")

    return call


main(
    make_app,
    polling=client(PollingConfig(interval=0.2)),
    stream=client(StreamingConfig()),
    blocking=client(StreamingConfig(), "/a2a/blocking"),
)
