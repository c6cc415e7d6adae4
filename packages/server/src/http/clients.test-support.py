"""Drives the scripted server of clients.test.ts with OpenAI's Python client, and prints the checks that pass."""

import sys
from typing import Any

import openai
from openai.types import Completion, ErrorObject, Model
from openai.types.chat import ChatCompletion, ChatCompletionChunk

client = openai.OpenAI(base_url=sys.argv[1], api_key="key", max_retries=0)
QUESTION: Any = {"role": "user", "content": "How much?"}
CHAT: dict[str, Any] = {
    "model": "gpt-4o",
    "tools": [{"type": "function", "function": {"name": "balance", "parameters": {"type": "object"}}}],
    "logprobs": True,
    "top_logprobs": 2,
}


def validate(kind: Any, reply: Any) -> None:
    """The client builds its objects unchecked. `to_json` gives back only the fields that were sent."""
    kind.model_validate_json(reply.to_json(), strict=True)


def tool_result(message: Any) -> Any:
    [call] = message.tool_calls
    assert (call.function.name, call.function.arguments) == ("balance", '{"account":"cash"}')
    return {"role": "tool", "tool_call_id": call.id, "content": "1234"}


def models() -> None:
    [model] = client.models.list()
    validate(Model, model)
    assert client.models.retrieve("any").id == model.id == "scripted"


def whole(*messages: Any) -> Any:
    reply = client.chat.completions.create(messages=list(messages), **CHAT)
    validate(ChatCompletion, reply)
    return reply.choices[0].message


def streamed(*messages: Any) -> Any:
    with client.chat.completions.stream(
        messages=list(messages), stream_options={"include_usage": True}, **CHAT
    ) as events:
        for event in events:
            if event.type == "chunk":
                validate(ChatCompletionChunk, event.chunk)
        return events.get_final_completion().choices[0].message


def round_trip(ask: Any) -> None:
    first = ask(QUESTION)
    assert first.reasoning_content == "Look it up."
    assert ask(QUESTION, first, tool_result(first)).content == "It is 1234 €."


def tools() -> None:
    round_trip(whole)


def stream() -> None:
    round_trip(streamed)


def completions() -> None:
    validate(Completion, client.completions.create(model="any", prompt="a", logprobs=2, n=2))
    chunks = list(client.completions.create(model="any", prompt="a", logprobs=2, stream=True))
    assert "".join(chunk.choices[0].text for chunk in chunks) == "Voilà 🙂"
    for chunk in chunks[:-1]:
        # Chunks share the type of a whole completion, which has no way to say "not finished".
        assert chunk.choices[0].finish_reason is None
        chunk.choices[0].finish_reason = "length"
    for chunk in chunks:
        validate(Completion, chunk)


def failure(caller: openai.OpenAI = client, **body: Any) -> Any:
    try:
        list(caller.completions.create(model="any", **body))
    except openai.APIError as error:
        ErrorObject.model_validate(error.body, strict=True)
        return error
    raise AssertionError("The request was answered.")


def errors() -> None:
    assert isinstance(failure(client.with_options(api_key="wrong"), prompt="a"), openai.AuthenticationError)
    refused = failure(prompt="a", logit_bias={"5": 1})
    assert isinstance(refused, openai.BadRequestError) and refused.param == "logit_bias"
    assert failure(prompt="a" * 70_000_000).status_code == 413
    assert isinstance(failure(prompt="Break"), openai.InternalServerError)
    assert failure(prompt="Break", stream=True).message == "The drive is gone."


for check in (models, tools, stream, completions, errors):
    check()
    print(check.__name__)
