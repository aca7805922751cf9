import pytest

from freezer.base.errors import UsageError
from freezer.lock.weights import default_files
from tests.lock.hub import NEWER, serving_hub
from tests.lock.world import publish

MODEL = '[[data]]\nhub = "org/model"\n'


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        (
            "config.json model.safetensors modeling_mine.py 1_Pooling/config.json 2_Dense/pytorch_model.bin head.pt",
            "pytorch_model.bin tf_model.h5 flax_model.msgpack rust_model.ot onnx/model.onnx openvino/model.xml "
            ".gitattributes training_args.bin model.fp16.safetensors",
        ),
        (
            "model-1-of-2.safetensors model.safetensors.index.json spiece.model",
            "pytorch_model-1-of-2.bin pytorch_model.bin.index.json",
        ),
        ("pytorch_model.bin vocab.txt", "tf_model.h5 model.fp16.safetensors"),
        (
            "model.safetensors",
            "model.fp32-00001-of-00002.safetensors model.safetensors.index.fp32.json pytorch_model.bin.index.fp32.json "
            "pytorch_model.fp32-00001-of-00002.bin model-00001-of-00002.safetensors model.safetensors.index.json",
        ),
        ("model-1-of-2.safetensors model.safetensors.index.json", "consolidated.safetensors model.fp16.safetensors"),
        (
            "model_index.json unet/diffusion_pytorch_model.safetensors vae/diffusion_pytorch_model.fp16.safetensors",
            "v1-pruned.safetensors unet/diffusion_pytorch_model.fp16.safetensors unet/diffusion_pytorch_model.bin",
        ),
        ("chat-Q4_K_M.gguf mmproj-f16.gguf", "chat-Q2_K.gguf chat-IQ3_XS.gguf chat-f16-00001-of-00002.gguf"),
        ("config.json onnx/model.onnx", "logo.png"),
    ],
)
def test_one_weight_format(kept, dropped):
    assert default_files(kept.split() + dropped.split()) == sorted(kept.split())


@pytest.fixture
def hub(tmp_path, monkeypatch):
    yield from serving_hub(tmp_path, monkeypatch)


def test_a_model_keeps_its_commit_until_it_is_upgraded(world, hub):
    world.lock(world.recipe(more=MODEL))
    hub.main = NEWER
    recipe = world.recipe(more=MODEL + 'files = ["*.bin"]')
    (model,) = world.lock(recipe).models
    assert (model.commit, model.files) == ("a" * 40, ("pytorch_model.bin",))
    assert world.lock(recipe, upgrade=("org/model",)).models[0].commit == "b" * 40


def test_a_model_that_cannot_be_locked(world, hub):
    with pytest.raises(UsageError, match=r"No file .* matches '\*.gguf'"):
        world.lock(world.recipe(more=MODEL + 'files = ["*.gguf"]'))
    with pytest.raises(UsageError, match="does not offer"):
        world.lock(world.recipe(more='[[data]]\nhub = "org/other"'))


@pytest.mark.parametrize(
    ("runtime", "source", "kept"),
    [
        ("torch", "", "model.safetensors"),
        ("onnxruntime", "", "onnx/model.onnx onnx/vocab.txt"),
        ("onnxruntime", "load('onnx/model_qint8.onnx')", "onnx/model.onnx onnx/model_qint8.onnx onnx/vocab.txt"),
        ("llama-cpp-python", "Llama('m.Q4.gguf')", "m.Q4.gguf"),
        ("llama-cpp-python", "load(filename='*Q8.gguf')", "m.Q8.gguf"),
        ("torch", "load(variant='fp16')", "model.fp16.safetensors"),
        ("torch", "load(variant='fp16' if gpu else None)", "model.safetensors model.fp16.safetensors"),
    ],
)
def test_the_weights_are_those_that_the_app_can_load(runtime, source, kept):
    files = "config.json model.safetensors onnx/model.onnx onnx/model_qint8.onnx onnx/vocab.txt m.Q4.gguf m.Q8.gguf"
    files += " model.fp16.safetensors"
    assert default_files(files.split(), runtime, source) == sorted(["config.json", *kept.split()])


def test_voices_are_no_spare_form_of_the_weights():
    kept = ["onnx/model.onnx", "voices/anna.bin"]
    assert default_files([*kept, "kokoro.pth", "encoder/pytorch_model.bin"], "onnxruntime") == kept


def test_the_backend_that_the_source_asks_for_gets_its_weights():
    files = ["model.safetensors", "onnx/model.onnx"]
    assert default_files([*files, "onnx/model_O2.onnx"], "torch", 'SentenceTransformer(name, backend="onnx")') == files


def test_the_lock_changes_format_with_the_runtime_and_keeps_its_commit(world, hub):
    publish(world.index, "onnxruntime", "1")
    assert world.lock(world.recipe(more=MODEL)).models[0].files == ("config.json", "model.safetensors")
    hub.main = "b" * 40
    (model,) = world.lock(world.recipe(["onnxruntime"], MODEL)).models
    assert (model.commit, model.files) == ("a" * 40, ("config.json", "onnx/model.onnx"))


def test_the_code_and_the_base_that_a_model_refers_to_are_locked_with_it(world, hub):
    hub.models["org/model"] = {"adapter_config.json": '{"base_model_name_or_path": "org/base", "revision": null}'}
    hub.models["org/base"] = {
        "config.json": '{"auto_map": {"AutoModel": "org/code--net.Net", "AutoConfig": "own.Config"}}',
        "tokenizer_config.json": '{"auto_map": {"AutoTokenizer": ["org/base--words.Words", null]}}',
    }
    hub.models["org/code"] = {"net.py": "", "model.safetensors": ""}
    models = world.lock(world.recipe(more=MODEL)).models
    assert [(each.hub, each.needed_by) for each in models] == [
        ("org/model", ""),
        ("org/base", "org/model"),
        ("org/code", "org/base"),
    ]
    assert models[2].files == ("net.py",)

    publish(world.index, "alpha", "1")
    hub.models.clear()
    assert world.lock(world.recipe(["alpha"], MODEL)).models == models
    assert world.lock(world.recipe(["alpha"], MODEL), locked=True).models == models
    assert world.lock(world.recipe(more="")).models == ()


def test_an_adapter_in_a_folder_brings_its_base_unless_the_app_may_download_it(world, hub):
    (world.app / "lora").mkdir()
    (world.app / "lora/adapter_config.json").write_text('{"base_model_name_or_path": "org/model"}')
    data = '[[data]]\nsource = "lora"\n'
    assert [each.hub for each in world.lock(world.recipe(more=data)).models] == ["org/model"]
    assert world.lock(world.recipe(more=data + "[transformers]\noffline = false")).models == ()
    hub.models.clear()
    with pytest.raises(UsageError, match="refers to it"):
        world.lock(world.recipe(more=data))


def test_only_the_apps_own_code_asks_for_weights_by_name(world, hub):
    (world.app / "loading.py").write_text("open('onnx/model.onnx')")
    (world.app / "train.py").write_text("save('pytorch_model.bin')")
    recipe = world.recipe(more=MODEL)
    (world.app / recipe.app.entry).write_text("import loading")
    assert world.lock(recipe).models[0].files == ("config.json", "model.safetensors", "onnx/model.onnx")
