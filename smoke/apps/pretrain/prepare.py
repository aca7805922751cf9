"""Make the corpus, tokenizer and tensors. `prepare.py 3400` writes 3,400 MB of tensors."""

import random
import sys
from pathlib import Path

import torch
from tokenizers import ByteLevelBPETokenizer

LENGTH = 512
WORDS = "select insert update delete table index from where join order group limit value null".split()  # noqa: SIM905

megabytes = int(sys.argv[1]) if len(sys.argv) > 1 else 2
corpus, tensors = Path("source_tokenizer"), Path("pretrained_tokenizer/pretrained_tensors")
for folder in (corpus, tensors, Path("model_results")):
    folder.mkdir(parents=True, exist_ok=True)

rng = random.Random(0)
for number in range(82):
    lines = (" ".join(rng.choices(WORDS, k=12)) for _ in range(20))
    (corpus / f"text_{number:02}.txt").write_text("\n".join(lines), newline="\n")

tokenizer = ByteLevelBPETokenizer()
tokenizer.train(
    [str(path) for path in sorted(corpus.iterdir())],
    vocab_size=300,
    special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
    show_progress=False,
)
tokenizer.save_model(str(tensors.parent))

torch.manual_seed(0)
labels = torch.randint(5, 40, (megabytes * 10**6 // (3 * 8 * LENGTH), LENGTH))
torch.save(labels, tensors / "labels.pt")
torch.save(labels.masked_fill(torch.rand(labels.shape) < 0.15, 4), tensors / "input_ids.pt")
torch.save(torch.ones_like(labels), tensors / "attention_mask.pt")
