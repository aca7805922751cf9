"""Write a tokenizer and a tokenised toy corpus to prepared/. `prepare.py 3400` writes 3,400 MB of tokens."""

import random
import sys
from array import array
from pathlib import Path

from tokenizers import ByteLevelBPETokenizer

PREPARED = Path(__file__).parent / "prepared"
WORDS = ["frost", "snow", "ice", "winter", "cold", "sleet", "glacier", "north", "wind", "thaw", "hail", "drift"]


def main(megabytes: int) -> None:
    choose = random.Random(0).choices
    corpus = [" ".join(choose(WORDS, k=16)) for _ in range(1000)]
    tokenizer = ByteLevelBPETokenizer()
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train_from_iterator(corpus, vocab_size=300, special_tokens=special, show_progress=False)
    PREPARED.mkdir(exist_ok=True)
    tokenizer.save_model(str(PREPARED))

    block = array("q", (token for line in corpus for token in tokenizer.encode(line).ids)).tobytes()
    with (PREPARED / "tokens.int64").open("wb") as tokens:
        while tokens.tell() < megabytes * 1_000_000:
            tokens.write(block)
    print(f"Wrote {PREPARED}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2)
