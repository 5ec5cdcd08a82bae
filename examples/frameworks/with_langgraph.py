"""LangGraph: a supervisor has two agents work in turn."""

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph_supervisor import create_supervisor
from openinference.instrumentation.langchain import LangChainInstrumentor

from tracing import export_spans

export_spans()
LangChainInstrumentor().instrument()


def count_stock(part: str) -> str:
    """Say how many of a part are in stock."""
    return f"3 of {part}"


def place_order(part: str, count: int) -> str:
    """Order a part."""
    return f"ordered {count} of {part}"


model = ChatOpenAI(model="gpt-4o-mini")
clerk = create_agent(model, [count_stock], name="clerk")
buyer = create_agent(model, [place_order], name="buyer")
team = create_supervisor([clerk, buyer], model=model).compile()
print(team.invoke({"messages": [HumanMessage("Keep ten hinges in stock.")]})["messages"][-1].content)
