"""OpenAI Agents: triage hands a request to an agent whose tool fails."""

from agents import Agent, Runner, function_tool, set_default_openai_api
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from tracing import export_spans

export_spans()
OpenAIAgentsInstrumentor().instrument()  # This takes the place of OpenAI's hosted tracing.


@function_tool
def refund(order: int) -> str:
    """Pay an order back."""
    raise RuntimeError(f"the card of order {order} has expired")


set_default_openai_api("chat_completions")
refunds = Agent(name="refunds", model="gpt-4o-mini", tools=[refund])
triage = Agent(name="triage", model="gpt-4o-mini", handoffs=[refunds])
print(Runner.run_sync(triage, "Please refund order 1042.").final_output)
