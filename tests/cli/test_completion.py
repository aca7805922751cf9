import os
import shlex
import shutil
import subprocess
import sysconfig

import pytest

from freezer.cli import main


def in_shell(shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run([shell, "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_bash_completes():
    lines = {
        "freezer bu": "build",
        "freezer build --backend n": "nuitka",
        "freezer init --fr": "--from-command",
        "freezer cache p": "prune",
        "freezer nonsense --zz": "",
    }
    script = 'eval "$(freezer completion bash)"; function=$(complete -p freezer | sed -E "s/.*-F ([^ ]+).*/\\1/")\n'
    for line in lines:
        script += f"COMP_WORDS=({line}) COMP_CWORD={line.count(' ')} COMPREPLY=(); $function freezer\n"
        script += 'echo "${COMPREPLY[*]}"\n'
    assert in_shell("bash", script) == list(lines.values())


def test_fish_completes():
    (offer,) = in_shell("fish", f"freezer completion fish | source; complete -C {shlex.quote('freezer bu')}")
    assert offer.startswith("build\t")


def test_zsh_registers_the_function():
    script = 'autoload -Uz compinit; compinit -D -u; eval "$(freezer completion zsh)"; echo $_comps[freezer]'
    assert in_shell("zsh", script) == ["_freezer_completion"]


def test_another_shell_is_refused(capsys):
    assert main(["completion", "tcsh"]) == 2
    assert "fish" in capsys.readouterr().err
