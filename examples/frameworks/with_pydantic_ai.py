"""Pydantic AI: an editor has another agent check a fact."""

from pydantic_ai import Agent

from tracing import export_spans

export_spans()
Agent.instrument_all()

editor = Agent("openai-chat:gpt-4o-mini", name="editor")
checker = Agent("openai-chat:gpt-4o-mini", name="checker")


@editor.tool_plain
async def check(claim: str) -> str:
    """Have a claim checked."""
    return (await checker.run(claim)).output


@checker.tool_plain
def search(words: str) -> str:
    """Search the archive."""
    return f"{words}: opened in 1932"


print(editor.run_sync("Write a line about the bridge.").output)
