"""An MCP server over stdio. It lists the tools in a JSON file, and answers a call by saying what it got."""

import json
import sys
from pathlib import Path

import anyio
from mcp import stdio_server, types
from mcp.server import Server


async def list_tools(context, parameters):
    return types.ListToolsResult(tools=json.loads(Path(sys.argv[1]).read_bytes())["tools"])


async def call_tool(context, call):
    text = f"The server ran {call.name} with {json.dumps(call.arguments, sort_keys=True)}."
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


async def serve():
    server = Server("catalogue", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


if __name__ == "__main__":
    anyio.run(serve)
