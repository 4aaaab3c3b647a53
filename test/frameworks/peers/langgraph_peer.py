"""LangGraph Server loads `graph` from this file. It has no A2A client."""

import sys

from langchain_core.language_models import FakeListChatModel
from langgraph.graph import START, MessagesState, StateGraph
from support import CHUNKS


async def answer(state):
    return {"messages": [await FakeListChatModel(responses=["".join(CHUNKS)]).ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()

if __name__ == "__main__":
    from langgraph_api.cli import run_server

    run_server("127.0.0.1", int(sys.argv[2]), graphs={"peer": f"{__file__}:graph"}, open_browser=False)
