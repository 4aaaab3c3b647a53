from google.adk.a2a.utils.agent_to_a2a import to_a2a
from google.adk.agents import LlmAgent
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_response import LlmResponse
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types
from support import CHUNKS, main


class ScriptedModel(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        last = llm_request.contents[-1].parts[-1]
        if last.function_response:
            parts = [types.Part(text=last.function_response.response.get("result", "Not refunded"))]
        elif last.text == "refund":
            parts = [types.Part.from_function_call(name="refund", args={"amount": 40})]
        else:
            parts = [types.Part(text="Let me think.", thought=True), types.Part(text="".join(CHUNKS))]
        yield LlmResponse(content=types.Content(role="model", parts=parts))


def refund(amount: int) -> str:
    """Pays money back."""
    return f"Refunded {amount}"


def make_app(port):
    tools = [FunctionTool(refund, require_confirmation=True)]
    agent = LlmAgent(name="peer", description="A peer.", model=ScriptedModel(model="scripted"), tools=tools)
    return to_a2a(agent, host="127.0.0.1", port=port)


def client(card_path):
    async def call(url):
        """The text of the final events, which are what the session keeps and a parent agent reads."""
        remote = RemoteA2aAgent(name="tasuki", agent_card=url + card_path)
        events = await InMemoryRunner(agent=remote).run_debug("Hello", quiet=True)
        errors = [event.error_message for event in events if event.error_message]
        finals = [event.content for event in events if event.content and event.is_final_response()]
        return "\n".join(errors or [part.text or "" for content in finals for part in content.parts])

    return call


CARD = "/.well-known/agent-card.json"
main(
    make_app,
    blocking=client(f"/a2a/blocking{CARD}"),
    stream=client(f"/a2a/jsonrpc{CARD}"),
    query=client(f"{CARD}?binding=JSONRPC"),
)
