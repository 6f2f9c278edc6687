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
    if name == "fetch_context":  # the spec's `fetch: true` offers it
        return context.fetch(
            arguments.get("id", ""),
            page=arguments.get("page", 1),
            query=arguments.get("query"),
            range=arguments.get("range"),
        )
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
