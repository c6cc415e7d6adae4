"""Drives the server that OPENAI_BASE_URL names with OpenAI's Python client, and prints the results as JSON."""

import json
import time
from typing import Any

import openai
from pydantic import BaseModel


class Person(BaseModel):
    name: str
    age: int


class Balance(BaseModel):
    """Gives the balance of an account"""

    account: str


client = openai.OpenAI()
PERSON: Any = [{"role": "user", "content": "Ann is 31 years old."}]


def parse() -> str:
    reply = client.chat.completions.parse(model="any", messages=PERSON, response_format=Person)
    assert reply.choices[0].message.parsed
    return str(reply.choices[0].message.parsed)


def tool_loop() -> str:
    tools = [openai.pydantic_function_tool(Balance, name="balance")]
    messages: list[Any] = [{"role": "user", "content": "What is the balance of the account cash?"}]
    message = client.chat.completions.parse(model="any", messages=messages, tools=tools).choices[0].message
    assert message.tool_calls
    messages += [message, *({"role": "tool", "tool_call_id": c.id, "content": "1234 EUR"} for c in message.tool_calls)]
    return str(client.chat.completions.parse(model="any", messages=messages, tools=tools).choices[0].message.content)


def responses() -> str:
    with client.responses.stream(model="any", input=PERSON, text_format=Person) as stream:
        parsed = stream.get_final_response().output_parsed
    assert parsed
    return str(parsed)


def batch() -> str:
    body = {"input": "Say hello.", "max_output_tokens": 16}
    job = json.dumps({"custom_id": "a", "method": "POST", "url": "/v1/responses", "body": body})
    file = client.files.create(file=("jobs.jsonl", job.encode()), purpose="batch")
    state = client.batches.create(input_file_id=file.id, endpoint="/v1/responses", completion_window="24h")
    while not state.completed_at:
        assert not state.errors, state.errors
        time.sleep(1)
        state = client.batches.retrieve(state.id)
    type(state).model_validate_json(state.to_json(), strict=True)
    assert state.output_file_id
    result = json.loads(client.files.content(state.output_file_id).text)
    assert client.files.delete(file.id).deleted
    return str(result["response"]["body"]["output"][0]["content"][0]["text"])


print(json.dumps([check() for check in (parse, tool_loop, responses, batch)]))
