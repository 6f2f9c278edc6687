"""A help desk for several shops. It needs fastapi, uvicorn, anthropic and the `embeddings` extra.

Here, run `uvicorn service:app`, and post {"messages": [{"role": "user", "content": "..."}]} to /camping/chat.
It has no sign-in, so put it behind yours.
"""

from datetime import date
from pathlib import Path
from typing import Literal

import anthropic
import yaml
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field
from retrievers import KeywordRetriever, MeaningRetriever

from assembler import Assembler

HERE = Path(__file__).parent
SHOPS = yaml.safe_load((HERE / "shops.yaml").read_bytes())
BY_KEYWORD = {name: KeywordRetriever(shop["articles"]) for name, shop in SHOPS.items()}
BY_MEANING = {name: MeaningRetriever(shop["articles"]) for name, shop in SHOPS.items()}

app = FastAPI()
assembler = Assembler(HERE / "desk.context.yaml")
client = anthropic.Anthropic()


class Message(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Chat(BaseModel):
    messages: list[Message] = Field(min_length=1)


class Answer(BaseModel):
    reply: str
    document_ids: list[str]


@app.post("/{shop}/chat")
def chat(shop: str, chat: Chat) -> dict:
    if shop not in SHOPS:
        raise HTTPException(404, "There is no such shop.")
    question = chat.messages[-1].content
    inputs = {
        "rules": SHOPS[shop]["rules"],
        "today": f"{date.today():%A %d %B %Y}",
        "by_keyword": BY_KEYWORD[shop].search(question),
        "by_meaning": BY_MEANING[shop].search(question),
        "messages": chat.messages,
    }
    context = assembler.assemble(inputs, request={"response_format": Answer}, labels={"shop": shop})
    answer = Answer.model_validate_json(client.messages.create(**context.request).content[0].text)

    # A model may name a document that it never saw, so only those that were sent can be cited.
    cited = [document for document in context.documents if document.id in answer.document_ids]
    return {"reply": answer.reply, "citations": [{"id": document.id, "text": document.text} for document in cited]}
