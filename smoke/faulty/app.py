"""An app with many faults. Its argument chooses one."""

import ctypes
import functools
import importlib
import inspect
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path


class Corpus:
    def __init__(self, name):
        with open(Path("data", name), "rb") as file:
            self.buffer = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def __del__(self):
        self.buffer.close()


class Rows:
    def __init__(self, fetch):
        self.fetch = fetch

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.fetch(index)


def bad_row(index):
    raise ValueError(f"row {index} has no label")


def killed_row(index):
    os.kill(os.getpid(), signal.SIGKILL)


def load(fetch, **options):
    from torch.utils.data import DataLoader

    list(DataLoader(Rows(fetch), num_workers=1, **options))


def damaged(name, save, keep):
    save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:keep])
    return name


def empty_mmap():
    Corpus("train.bin")


def destructor():
    Corpus(None)


def unlisted():
    Path("assets/labels.txt").read_text()


def not_writable():
    Path("data/out.txt").write_text("result")


def missing_module():
    importlib.import_module("sklearn")


def excluded():
    importlib.import_module("rich")


def pruned():
    importlib.import_module("transformers.models.whisper")


def missing_library():
    ctypes.CDLL("libabsent.so.3")


def no_source():
    inspect.getsource(load)


def no_display():
    import tkinter

    tkinter.Tk()


def memory():
    bytearray(1 << 60)


def offline():
    from huggingface_hub import hf_hub_download

    hf_hub_download("org/absent", "config.json")


def cpu_torch():
    import torch

    torch.zeros(1).cuda()


def cuda_checkpoint():
    import torch

    torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, place: None)
    torch.save(torch.zeros(1), "gpu.pt")
    torch.load("gpu.pt")


def lfs_pointer():
    import torch

    Path("model.pt").write_text("version https://git-lfs.github.com/spec/v1\n")
    torch.load("model.pt")


def cut_torch():
    import torch

    torch.load(damaged("cut.pt", functools.partial(torch.save, torch.zeros(999)), 900))


def cut_numpy():
    import numpy

    numpy.load(damaged("cut.npy", functools.partial(numpy.save, arr=numpy.zeros(999)), 900))


def cut_safetensors():
    import numpy
    from safetensors.numpy import load_file, save_file

    load_file(damaged("cut.safetensors", functools.partial(save_file, {"a": numpy.zeros(999)}), 900))


def unpicklable():
    load(lambda index: index, multiprocessing_context="spawn")


def worker_raised():
    load(bad_row)


def worker_killed():
    load(killed_row)


def torch_headers():
    from torch.utils.cpp_extension import include_paths

    command = ["gcc", "-E", "-x", "c++", *(f"-I{path}" for path in include_paths()), "-"]
    subprocess.run(command, input=b"#include <ATen/ATen.h>", check=True)


def torch_compiler():
    from torch._inductor.cpp_builder import get_cpp_compiler

    os.environ["PATH"] = "nowhere"
    get_cpp_compiler()


def rust_panic():
    from tokenizers import Tokenizer, models

    encoding = Tokenizer(models.WordLevel({"a": 0}, unk_token="a")).encode("a")
    encoding.pad(5)
    encoding.truncate(2, stride=3)


def crash():
    import numpy

    for _ in range(30):
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    numpy.sum(numpy.lib.stride_tricks.as_strided(numpy.zeros(1), (9,), (1 << 50,)))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
