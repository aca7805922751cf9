"""Say whether each argument is positive or negative, with DistilBERT."""

import sys
from pathlib import Path

from transformers import pipeline

MODEL = Path(__file__).parent / "assets"
EXAMPLES = ["I love it", "This is awful"]


def main(sentences: list[str]) -> None:
    verdicts = pipeline("text-classification", model=str(MODEL))(sentences)
    for sentence, verdict in zip(sentences, verdicts, strict=True):
        print(verdict["label"], f"{verdict['score']:.3f}", sentence)


if __name__ == "__main__":
    main(sys.argv[1:] or EXAMPLES)
