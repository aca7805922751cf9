"""Pretrain a tiny RoBERTa for a few steps. Like many training scripts, it uses paths relative to where it starts."""

from pathlib import Path

import numpy
import torch
from torch.utils.tensorboard import SummaryWriter
from transformers import RobertaConfig, RobertaForMaskedLM, RobertaTokenizer

PREPARED = Path("prepared")
RESULTS = Path("model_results")
STEPS, BATCH, LENGTH = 10, 8, 64


def main() -> None:
    torch.manual_seed(0)
    tokenizer = RobertaTokenizer.from_pretrained(PREPARED)
    tokens = numpy.memmap(PREPARED / "tokens.int64", dtype=numpy.int64, mode="r")
    batches = torch.from_numpy(numpy.array(tokens[: STEPS * BATCH * LENGTH])).view(STEPS, BATCH, LENGTH)
    model = RobertaForMaskedLM(
        RobertaConfig(
            vocab_size=len(tokenizer), hidden_size=32, intermediate_size=64, num_attention_heads=2, num_hidden_layers=2
        )
    )
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)

    run = RESULTS / f"run-{len(list(RESULTS.glob('run-*'))) + 1}"
    losses = []
    with SummaryWriter(run) as board:
        for step, batch in enumerate(batches):
            masked = batch.masked_fill(torch.rand(batch.shape) < 0.15, tokenizer.mask_token_id)
            loss = model(input_ids=masked, labels=batch).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            board.add_scalar("loss", losses[-1], step)
            print(f"step {step + 1}: loss {losses[-1]:.2f}")
    model.save_pretrained(run)
    print("The loss fell." if losses[-1] < losses[0] else "The loss did not fall.", f"The model is in {run}.")


if __name__ == "__main__":
    main()
