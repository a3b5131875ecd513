"""An OpenAI Agents SDK agent that reads a digest, then part of the original. It runs offline, on a script.

pip install openai-agents
python examples/agents/openai_agent.py
"""

import re
import subprocess
import sys
from pathlib import Path

from agents import Agent, RunConfig, Runner, ToolCallOutputItem, function_tool
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from toc_stream import compress_tool
from toc_stream.integrations.tools import toc_show

DEPLOY = [sys.executable, Path(__file__).with_name("demo_deploy.py")]


@function_tool
@compress_tool(mode="ultra")
def deploy() -> str:
    """Deploy the service and return the log."""
    return subprocess.run(DEPLOY, capture_output=True, text=True).stdout


def request_original(call):
    """What a real model does when it needs more: it takes the ID from the digest's last line."""
    recall_id = re.search(r"toc show ([0-9a-f]{8})", call.input[-1]["output"])[1]
    return [function_call("toc_show", {"id": recall_id, "grep": "041[23]"}, call_id="2")]


script = [
    [function_call("deploy", {}, call_id="1")],
    ModelStep.respond(request_original),
    [assistant_message("The backfill in migration 0413 needs a column that does not exist.")],
]
agent = Agent(name="deployer", model=ScriptedModel(script), tools=[deploy, function_tool(toc_show)])
result = Runner.run_sync(agent, "Deploy.", run_config=RunConfig(tracing_disabled=True))
for item in result.new_items:
    if isinstance(item, ToolCallOutputItem):
        print(f"The model reads:\n{item.output}")
print(result.final_output)
