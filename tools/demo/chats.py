"""Made-up conversations that teach the chat markers. The replies are lines from novels, whatever was asked."""

import random
import re
from typing import Any

QUESTIONS = [
    "Hello", "Hello!", "Hi", "hi there", "Good morning.", "Who are you?", "How are you?", "Tell me a story.", "Thanks!",
    "What is the capital of France?", "Why is the sky blue?", "What is 17 * 23?", "Write a haiku about rain", "Go on.",
    "Explain how an SSD works.", "def add(a, b):\n    return a + b", "你好", "Bonjour, ça va ?", "test", "ok 👍", "",
]  # fmt: skip
SYSTEMS = ["You are a helpful assistant.", "Be brief.", "Answer in one sentence.", "You are a pirate."]
NOTICES = ["The user has written to me.", "Here is a message.", "I am asked to reply.", "This calls for an answer."]
DOUBTS = ["I am a very small model.", "I know only a few old books.", "I do not really understand it."]
PLANS = ["I will answer as a novel would.", "A line or two will do.", "I shall say something civil."]


def spoken_lines(novels: list[str]) -> list[str]:
    """The first one or two sentences of whatever a character says."""
    sentence = r"""[A-Z](?:Mrs?\.|[^".!?]){12,130}(?<!Mr)(?<!Mrs)[.!?]"""
    pattern = re.compile(f'(?:^| )"({sentence}(?: {sentence})?)')
    return [line for paragraph in novels for line in pattern.findall(paragraph)]


def any_text(rng: random.Random, stock: list[str], prose: list[str]) -> str:
    kind = rng.random()
    if kind < 0.35:
        return rng.choice(stock)
    if kind < 0.45:
        return "".join(chr(rng.randrange(32, rng.choice([127, 127, 127, 0x3000]))) for _ in range(rng.randint(1, 30)))
    words = rng.choice(prose).split()[: rng.choice([1, 3, 6, 12, 25, 120])]
    return " ".join(words) + rng.choice(["", "", "?", ".", "\n"])


def conversation(rng: random.Random, lines: list[str], prose: list[str]) -> dict[str, Any]:
    effort = rng.choice(["none", "low", "high", "max"])
    messages = [{"role": "system", "content": any_text(rng, SYSTEMS, prose)}] if rng.random() < 0.3 else []
    for _ in range(5):
        parts = [PLANS] if effort == "low" else [NOTICES, DOUBTS, PLANS]
        reasoning = " ".join(rng.choice(part) for part in parts)
        messages.append({"role": "user", "content": any_text(rng, QUESTIONS, prose)})
        messages.append({"role": "assistant", "reasoning_content": reasoning, "content": rng.choice(lines)})
    return {"messages": messages, "reasoning_effort": effort, "add_generation_prompt": False}
