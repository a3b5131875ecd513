"""A LangChain agent that reads a digest, then part of the original. It runs offline, on a script.

pip install langchain
python examples/agents/langchain_agent.py
"""

import re
import subprocess
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.chat_models import BaseChatModel
from langchain.messages import AIMessage, ToolMessage
from langchain.tools import tool
from langchain_core.outputs import ChatGeneration, ChatResult

from toc_stream.integrations.langchain import TocMiddleware

DEPLOY = [sys.executable, Path(__file__).with_name("demo_deploy.py")]


@tool
def deploy() -> str:
    """Deploy the service and return the log."""
    return subprocess.run(DEPLOY, capture_output=True, text=True).stdout


class ScriptedModel(BaseChatModel):
    """A stub for a real model: it deploys, calls toc_show with the footer's ID, and replies."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, **_):
        last = messages[-1]
        if not isinstance(last, ToolMessage):
            reply = AIMessage("", tool_calls=[{"name": "deploy", "args": {}, "id": "1"}])
        elif last.name == "deploy":
            arguments = {"id": re.search(r"toc show ([0-9a-f]{8})", last.text)[1], "grep": "041[23]"}
            reply = AIMessage("", tool_calls=[{"name": "toc_show", "args": arguments, "id": "2"}])
        else:
            reply = AIMessage("The backfill in migration 0413 needs a column that does not exist.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


agent = create_agent(ScriptedModel(), tools=[deploy], middleware=[TocMiddleware()])
messages = agent.invoke({"messages": ["Deploy."]})["messages"]
for message in messages:
    if isinstance(message, ToolMessage):
        print(f"The model reads:\n{message.text}")
print(messages[-1].text)
