import sys

import pydantic
import pytest
import tomli

from freezer.base.errors import BuildError, UsageError
from freezer.lock.conda import CondaRequest, LockedConda, closure, render_conda
from freezer.target import WINDOWS_X86_64
from tests.lock.channel import serving
from tests.lock.world import HOST

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the channel has Linux packages")


@pytest.fixture
def channel(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as served:
        yield served


def test_packages_are_pinned_by_hash_with_no_address(channel):
    channel.add("jq", depends=["oniguruma >=1"])
    channel.add("oniguruma")
    channel.add("unrelated")
    conda = channel.lock("jq")
    assert list(closure(conda.on(HOST), conda.requested)) == ["jq", "oniguruma"]
    assert "unrelated" not in conda.versions(HOST)
    text = render_conda(conda)
    assert "127.0.0.1" not in text
    assert LockedConda.model_validate(tomli.loads(text)["conda"]) == conda


def test_old_pins_stay_until_they_are_upgraded(channel):
    for name in ("jq", "sox", "yq"):
        channel.add(name)
    old = channel.lock("jq", "sox")
    channel.add("jq", "2.0")
    channel.add("sox", "2.0")

    def versions(conda):
        return conda.versions(HOST)["jq"], conda.versions(HOST)["sox"]

    assert versions(channel.lock("jq", "sox", "yq", old=old)) == ("1.0", "1.0")
    assert versions(channel.lock("jq", "sox", old=old, upgrade=("jq", "numpy"))) == ("2.0", "1.0")
    assert versions(channel.lock("jq", "sox", old=old, upgrade=True)) == ("2.0", "2.0")
    channel.requests.clear()
    assert channel.lock("sox", "jq", old=old, upgrade=("numpy",)) is old
    assert channel.requests == []


def test_a_stale_lock_says_why(channel):
    conda = channel.lock()
    assert conda.why_stale(CondaRequest(HOST, "3.11")) == []
    assert conda.why_stale(CondaRequest(HOST, "3.11", ("jq",))) == ["conda package jq was added"]
    assert "3.11 to 3.11.2" in conda.why_stale(CondaRequest(HOST, "3.11.2"))[0]
    assert "do not cover" in conda.model_copy(update={"packages": {}}).why_stale(CondaRequest(HOST, "3.11"))[0]


def test_what_is_optional_or_foreign_cannot_fail_the_lock(channel):
    channel.add("libgl", depends=["absent"])
    channel.add("libglib", depends=["jq <2"])
    channel.add("dbus")
    channel.add("jq")
    channel.add("jq", "2.0")
    channel.add("python", "3.11.1", subdir="win-64")
    conda = channel.lock("jq")
    assert {"libgl", "libglib", "dbus"} & conda.versions(HOST).keys() == {"dbus"}
    assert conda.versions(HOST)["jq"] == "2.0"
    assert conda.on(WINDOWS_X86_64).keys() == {"python", "python_abi"}


def test_a_newer_glibc_is_taken_only_when_nothing_else_fits(channel):
    channel.add("jq")
    channel.add("jq", "2.0", depends=["__glibc >=2.34"])
    assert channel.lock("jq").versions(HOST)["jq"] == "1.0"
    assert channel.lock("jq >=2").versions(HOST)["jq"] == "2.0"


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("nothing", "cannot supply Python 3.11, nothing"),
        ("bioconda::samtools", "'samtools' names another channel"),
        ("samtools[channel=bioconda]", "names another channel"),
        ("jq >>> 1", "is not a conda package"),
        ("*", "is not a conda package"),
    ],
)
def test_a_bad_spec_is_named(channel, spec, cause):
    with pytest.raises(UsageError, match=cause):
        channel.lock(spec)


def test_python_packages_constrain_the_wheels(channel):
    channel.add("pytorch", "2.5", depends=["python", "mkl"])
    channel.add("mkl")
    assert channel.lock("conda-forge::pytorch").python_constraints(HOST) == ["torch==2.5"]


@pytest.mark.parametrize(
    "setting", ["channel_alias: {}", "custom_channels:\n  conda-forge: {}/", "channels:\n- defaults\n- {}/conda-forge"]
)
def test_the_mirror_in_condarc_is_used(channel, tmp_path, monkeypatch, setting):
    monkeypatch.delenv("CONDA_CHANNEL_ALIAS")
    (tmp_path / ".condarc").write_text(setting.format(channel.url), encoding="utf-16")
    assert channel.lock().versions(HOST)["python"] == "3.11.1"


def test_the_mirror_in_rattlers_settings_is_used(channel, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"{channel.url}/nothing")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    mirrors = f'mirrors = {{ "{channel.url}/nothing/conda-forge" = ["{channel.url}/conda-forge"] }}'
    (tmp_path / "rattler").mkdir()
    (tmp_path / "rattler/config.toml").write_text(mirrors)
    assert channel.lock().versions(HOST)["python"] == "3.11.1"


@pytest.mark.parametrize("setting", [".condarc", "http_proxy"])
def test_the_proxy_is_used(channel, tmp_path, monkeypatch, setting):
    monkeypatch.delenv("NO_PROXY")
    for name in ("no_proxy", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", channel.url.replace("//", "//me:secret@"))
    if setting == ".condarc":
        (tmp_path / setting).write_text(f"proxy_servers:\n  http: {channel.url}")
    else:
        monkeypatch.setenv(setting, channel.url)
    with pytest.raises(BuildError) as raised:
        channel.lock()
    assert channel.requests[0].startswith("http://")  # as only a proxy is asked
    assert "secret" not in raised.value.cause + raised.value.details


def test_offline_takes_the_cached_index_or_says_so(channel):
    with pytest.raises(BuildError, match="--offline was given"):
        channel.lock(offline=True)
    conda = channel.lock()
    channel.requests.clear()
    assert channel.lock(offline=True) == conda
    assert channel.requests == []


@pytest.mark.parametrize("pin", [{"version": "../1"}, {"sha256": "00"}, {"url": "x"}])
def test_a_pin_that_freezer_would_not_write_is_refused(pin):
    whole = {"version": "1", "build": "0", "sha256": "0" * 64}
    LockedConda.model_validate({"python": "3.11", "packages": {"linux-64": {"jq": whole}}})
    with pytest.raises(pydantic.ValidationError):
        LockedConda.model_validate({"python": "3.11", "packages": {"linux-64": {"jq": whole | pin}}})
