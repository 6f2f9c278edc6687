"""What both example loops share: their spec, their one tool, and the prompt of their summariser."""

import json
from pathlib import Path

SPEC = Path(__file__).with_name("files.context.yaml")
TOOLS = [
    {
        "name": "read",
        "description": "Read a file, or list a folder. The project's root is `.`.",
        "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
    }
]


def run_tool(context, name, arguments):
    answer = context.answer(name, arguments)  # for the library's tools, such as the one that `fetch: true` offers
    if answer is not None:
        return answer
    path = Path(arguments.get("path", ".")).resolve()
    if not (path.is_relative_to(Path.cwd()) and path.exists()):
        return "The project has no such file."
    if path.is_dir():
        return "\n".join(sorted(child.name for child in path.iterdir()))
    return path.read_text(encoding="utf-8", errors="replace")


def summary_request(previous, messages):
    text = (
        "Update an agent's notes with its newer turns. Keep file names, findings and open questions.\n\n"
        f"Notes so far:\n{previous or 'None yet.'}\n\nNewer turns:\n{json.dumps(messages, ensure_ascii=False)}"
    )
    return [{"role": "user", "content": text}]
