"""Choosing which of a hub model's files an app needs."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join, splitext

# Best first. A shard index counts as part of its format.
_FORMATS = {
    name: re.compile(rf"(?:{pattern})(?:\.index(?:\.\w+)?\.json)?")
    for name, pattern in {
        "safetensors": r".*\.safetensors",
        "bin": r"(?!.*openvino).*\.bin",
        "PyTorch": r".*\.(?:pt|pth|ckpt)",
        "ONNX": r".*\.(?:onnx|onnx_data\w*|onnx\.data)",
        "GGUF": r".*\.gguf",
        "Keras": r".*\.(?:h5|keras)",
        "Flax": r".*\.msgpack",
        "OpenVINO": r".*openvino.*\.(?:xml|bin)",
        "TFLite": r".*\.tflite",
        "other": r".*\.(?:ot|nemo|mlmodel)",
    }.items()
}
# The formats that each package loads.
RUNTIMES = {
    **dict.fromkeys(("torch", "pytorch"), ("safetensors", "bin", "PyTorch")),
    **dict.fromkeys(("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino"), ("ONNX",)),
    **dict.fromkeys(("llama-cpp-python", "llama-cpp", "ctransformers", "gpt4all"), ("GGUF",)),
    "ctranslate2": ("bin",),
    **dict.fromkeys(("tensorflow", "tensorflow-cpu", "keras"), ("Keras",)),
    "flax": ("Flax",),
    "openvino": ("OpenVINO", "ONNX"),
    **dict.fromkeys(("ai-edge-litert", "tflite-runtime"), ("TFLite",)),
}
_EXPORT_FOLDER = re.compile(r"(^|/)(onnx|openvino|coreml|tflite|original|[^/]*\.mlpackage)/")
_NEVER = re.compile(
    r"(.*/)?(\.[^/]*(/.*)?|(runs|logs|checkpoint-\d+)/.*|(training_args|optimizer|scheduler|rng_state\w*)\.\w+"
    r"|.*\.(png|jpe?g|gif|svg|mp4|pdf|ipynb))"
)
_PRECISION = re.compile(
    r"\.(fp16|bf16|fp32|fp8|non_ema)(?=[.-])|_(O\d|fp16|quantized|q?u?int\d|q\d|bnb4)\w*(?=\.onnx|\.xml|\.bin)"
    r"|[._-](?i:i?q\d\w*|b?f16|f32|fp16)(?=\.gguf|-\d+-of-\d+\.gguf)"
)
_SHARD = re.compile(r"-\d+-of-\d+")
_MAIN_WEIGHTS = re.compile(r"(\w*_)?model\b.*|consolidated.*")
_FRAMEWORK = re.compile(r"(pytorch|tf|flax|rust)_(?=model$)")
_USUAL_PRECISIONS = (
    "",
    "q4_k_m",
    "q4_0",
    "fp16",
    "bf16",
    "q8_0",
    "f16",
)  # best first; "" is the one that loads unasked
_BACKENDS = {"onnx": "onnxruntime", "openvino": "openvino"}  # of sentence-transformers, which needs torch all the same
_BACKEND = re.compile(r"""backend\s*=\s*["'](onnx|openvino)["']""")
_VARIANT = re.compile(r"""variant\s*=\s*["'](\w+)["']\s*[,)]""")


def matching(files: Sequence[str], pattern: str) -> list[str]:
    """As the hub's own patterns: * crosses folders, and a folder's name takes all that it holds."""
    return [name for name in files if fnmatchcase(name, pattern) or name.startswith(pattern.rstrip("/") + "/")]


def formats_of(files: Sequence[str]) -> list[str]:
    """The formats of the weights among these, best first."""
    useful = [name for name in files if not _NEVER.fullmatch(name)]
    return [format for format, pattern in _FORMATS.items() if any(map(pattern.fullmatch, useful))]


def runtime_for(files: Sequence[str], runtimes: Sequence[str]) -> str | None:
    """The first of these packages that can load some of the weights."""
    return next((name for name in runtimes if set(RUNTIMES[name]).intersection(formats_of(files))), None)


def default_files(files: Sequence[str], runtime: str | None = None, source: str = "") -> list[str]:
    """Everything but the copies of the weights in other formats, and the leftovers of training.

    The format is one that `runtime` loads. Weights that the app's `source` mentions by name are always taken.
    """
    useful = [name for name in files if not _NEVER.fullmatch(name)]
    named = _named(useful, source)
    for other in {_BACKENDS[name] for name in _BACKEND.findall(source)} if runtime in ("torch", "pytorch") else ():
        named.update(default_files(files, other, source))
    if any(name.endswith(".gguf") for name in named):  # the others are the same model, quantized differently
        useful = [name for name in useful if not name.endswith(".gguf") or basename(name).startswith("mmproj")]
    if "model_index.json" in useful:  # diffusers loads the folders, and the same weights lie beside them as one file
        useful = [name for name in useful if "/" in name or _format(name) is None]
    loaded = RUNTIMES[runtime] if runtime else ()
    ranks = {list(_FORMATS).index(format) for format in loaded}
    native = [name for name in useful if not _EXPORT_FOLDER.search(name)]
    if loaded and "safetensors" not in loaded:
        folders = {dirname(name) for name in useful if _format(name) in ranks}
        parts = {basename(_part(name)) for name in useful if _format(name) in ranks}
        useful = [
            name
            for name in useful
            if _format(name) in ranks
            or (_format(name) is None and (name in native or dirname(name) in folders))
            or (name in native and _is_accessory(name, parts))
        ]
    elif any(_format(name) is not None for name in native):
        useful = native
    useful = _in_one_precision(useful, source)
    weights = {name: rank for name in useful if (rank := _format(name)) is not None}
    # Folder by folder, because the parts of one model may come in different formats.
    best: dict[str, int] = {}
    for name, rank in weights.items():
        best[dirname(name)] = min(rank, best.get(dirname(name), rank))

    def is_spare(name: str) -> bool:
        if name != _whole(name) and _whole(name) in weights:
            return True  # shards, of weights that are there in one file too
        if basename(name).startswith("consolidated") and join(dirname(name), "model") in map(_part, weights):
            return True
        if weights[name] == best[dirname(name)]:
            return False
        # A pickle with a name of its own, such as a classifier head, is another part and not another copy.
        stem = name.rpartition(".")[0]
        has_twin = any(other.rpartition(".")[0] == stem and rank < weights[name] for other, rank in weights.items())
        return has_twin or not name.endswith((".pt", ".pth", ".bin")) or bool(_MAIN_WEIGHTS.fullmatch(basename(name)))

    return sorted(named.union(name for name in useful if name not in weights or not is_spare(name)))


def _is_accessory(name: str, parts: Collection[str]) -> bool:
    """Such as voices/anna.bin: named like weights, and no other form of one of the model's `parts`."""
    is_weights = _MAIN_WEIGHTS.fullmatch(basename(name)) or basename(_part(name)) in parts
    return "/" in name and name.endswith((".bin", ".pt", ".pth")) and not is_weights


def _named(files: Sequence[str], source: str) -> set[str]:
    """The weights that the source names, as llama.cpp's users also do by a pattern, with their other shards."""
    words = set(re.findall(r"[\w.-]+", source))
    patterns = re.findall(r"[\w.-]*\*[\w.*-]*\w\*?\.gguf", source)
    weights = [name for name in files if _format(name) is not None]
    found = {name for name in weights if basename(name).removesuffix("_data") in words}
    found |= {name for name in weights if any(fnmatchcase(basename(name), pattern) for pattern in patterns)}
    wholes = {_whole(name) for name in found if name != _whole(name)}
    return found | {name for name in weights if name != _whole(name) and _whole(name) in wholes}


def _in_one_precision(files: Sequence[str], source: str) -> list[str]:
    """For each part of the model: the one that the source asks for with `variant`, or else the most usual one."""
    asked = _VARIANT.findall(source)
    # An app that works its variant out, as with "fp16" if cuda else None, needs either.
    maybe = set(re.findall(r"""["'](\w+)["']""", source)) - {*asked} if re.search(r"variant\s*=", source) else set()
    offered: dict[str, set[str]] = defaultdict(set)
    for name in (name for name in files if _format(name) is not None):
        offered[_part(name)].add(_precision(name))
    kept = {}
    for part, precisions in offered.items():
        usual = [each for each in _USUAL_PRECISIONS if each in precisions] or sorted(precisions)
        kept[part] = (precisions.intersection(asked) or {usual[0]}) | maybe
    return [name for name in files if _format(name) is None or _precision(name) in kept[_part(name)]]


def _precision(name: str) -> str:
    found = _PRECISION.search(name)
    return found[0][1:].lower() if found else ""


def _whole(name: str) -> str:
    """For a shard or an index of shards, the name that the same weights have as one file."""
    if found := re.fullmatch(r"(.*)(\.\w+)\.index(\.\w+)?\.json", name):
        return f"{found[1]}{found[3] or ''}{found[2]}"
    return _SHARD.sub("", name)


def _part(name: str) -> str:
    """What all forms of the same weights have in common: the path, less the format, the shard and the precision."""
    return _FRAMEWORK.sub("", splitext(_PRECISION.sub("", _whole(name)))[0])


def _format(name: str) -> int | None:
    return next((rank for rank, pattern in enumerate(_FORMATS.values()) if pattern.fullmatch(name)), None)
