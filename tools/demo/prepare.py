"""Usage: prepare.py FOLDER. Writes the tokenizer and the token ids there, and held-out.txt beside this script."""

import base64
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import chats
import corpus
import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

HERE = Path(__file__).resolve().parent
RANKS = 3840
WINDOW_TOKENS = 512
CONVERSATIONS = 6000
HELD_OUT_CHARACTERS = 32_000
END, SEP = RANKS + 2, RANKS + 5
SPECIALS = {0: "[BOS]", 1: "[EOS]", 2: "<|end_of_msg|>", 3: "<|open|>", 4: "<|close|>", 5: "<|sep|>"}
SPECIALS |= {254: "[UNK]", 255: "[PAD]"}

UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]"
LEAD, TAIL = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
SPLIT = (
    rf"\p{{Han}}+|{LEAD}{UPPER}*{LOWER}+{TAIL}|{LEAD}{UPPER}+{LOWER}*{TAIL}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def write_tokenizer(texts: list[str], folder: Path) -> None:
    tokenizer = Tokenizer(models.BPE())
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(SPLIT), "isolated"), as_bytes])
    trainer = trainers.BpeTrainer(vocab_size=RANKS, initial_alphabet=as_bytes.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    # The library spells a printable byte as itself, and the others as U+0100 onwards.
    printable = [ord(letter) for letter in as_bytes.alphabet() if ord(letter) < 256]
    byte_of = {byte: byte for byte in printable} | dict(enumerate(sorted({*range(256)} - {*printable}), 256))
    tokens = (tokenizer.id_to_token(rank).translate(byte_of).encode("latin1") for rank in range(RANKS))
    lines = (f"{base64.b64encode(token).decode()} {rank}\n" for rank, token in enumerate(tokens))
    (folder / "tiktoken.model").write_text("".join(lines))
    config = {
        "tokenizer_class": "TikTokenTokenizer",
        "added_tokens_decoder": {RANKS + offset: {"content": name} for offset, name in SPECIALS.items()},
        **{f"{name}_token": f"[{name.upper()}]" for name in ("bos", "eos", "unk", "pad")},
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config, indent=2) + "\n")


def encode(items: list[Any], folder: Path) -> list[list[int]]:
    command = ["npx", "tsx", str(HERE / "encode.ts"), str(folder)]
    return json.loads(subprocess.check_output(command, input=json.dumps(items), text=True, cwd=HERE))


def chat_row(request: dict[str, Any], ids: list[int]) -> list[list[int]]:
    """A conversation's ids, and its targets: what the assistant writes after the prompt's end, and -1 elsewhere."""
    roles = ["system"] * (request["reasoning_effort"] != "none") + [message["role"] for message in request["messages"]]
    targets, message, separators = [], 0, 0
    for token in ids:
        targets.append(token if roles[message] == "assistant" and separators >= 2 else -1)
        message, separators = (message + 1, 0) if token == END else (message, separators + (token == SEP))
    return [(ids + [END] * WINDOW_TOKENS)[:WINDOW_TOKENS], (targets[1:] + [-1] * WINDOW_TOKENS)[:WINDOW_TOKENS]]


def cut_ending(book: list[str]) -> str:
    """Removes a book's last paragraphs and returns them."""
    ending = ""
    while len(ending) < HELD_OUT_CHARACTERS:
        ending = f"{book.pop()}\n\n{ending}"
    return ending.rstrip() + "\n"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        books = [*corpus.austen(Path(scratch)), corpus.moby_dick(Path(scratch))]
        addresses = corpus.addresses(Path(scratch))
    held_out = cut_ending(next(book for book in books if book[0].lower() == "persuasion"))
    validation = cut_ending(next(book for book in books if book[0].lower() == "emma")) + cut_ending(books[-1])
    (HERE / "held-out.txt").write_text(held_out)

    novels = [paragraph for book in books for paragraph in book]
    prose = novels + addresses
    write_tokenizer([f"{paragraph}\n\n" for paragraph in novels * 2 + addresses], folder)
    rng, lines = random.Random(0), chats.spoken_lines(novels)
    requests = [chats.conversation(rng, lines, prose) for _ in range(CONVERSATIONS)]
    texts = {"train": "\n\n".join(prose), "validation": validation, "held_out": held_out}
    encoded = encode([*texts.values(), *requests], folder)
    arrays: dict[str, list[Any]] = dict(zip(texts, encoded[: len(texts)], strict=True))
    arrays["chats"] = [chat_row(*pair) for pair in zip(requests, encoded[len(texts) :], strict=True)]
    np.savez_compressed(folder / "tokens.npz", **{name: np.array(ids, np.int16) for name, ids in arrays.items()})
    print({name: len(ids) for name, ids in arrays.items()}, len(texts["train"]), "characters,", len(lines), "replies")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
