"""A manifest as JSON that is the same for the same bundle, and easy to diff."""

import json

from freezer.manifest.model import FORMAT, Manifest


def manifest_bytes(manifest: Manifest) -> bytes:
    head = {name: value for name, value in vars(manifest).items() if name != "files"}
    # Field order is fixed; that of the dictionaries inside depends on how the build went.
    entries = [f'  "format": {FORMAT}']
    for name, value in head.items():
        text = json.dumps(value, default=vars, sort_keys=True, indent=2).replace("\n", "\n  ")
        entries.append(f'  "{name}": {text}')
    files = (f"\n    {json.dumps(path)}: {json.dumps(vars(manifest.files[path]))}" for path in sorted(manifest.files))
    entries.append('  "files": {' + ",".join(files) + "\n  }")
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode("ascii")
