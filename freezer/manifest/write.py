"""A manifest as JSON that is the same for the same bundle, and easy to diff."""

import json

from freezer.manifest.model import FORMAT, Manifest


def manifest_bytes(manifest: Manifest) -> bytes:
    head = {name: value for name, value in vars(manifest).items() if name not in ("files", "packed")}
    # Field order is fixed; that of the dictionaries inside depends on how the build went.
    entries = [f'  "format": {FORMAT}']
    for name, value in head.items():
        text = json.dumps(value, default=vars, sort_keys=True, indent=2).replace("\n", "\n  ")
        entries.append(f'  "{name}": {text}')
    for name, listed in {"files": manifest.files, **({"packed": manifest.packed} if manifest.packed else {})}.items():
        files = (f"\n    {json.dumps(path)}: {json.dumps(vars(listed[path]))}" for path in sorted(listed))
        entries.append(f'  "{name}": {{' + ",".join(files) + "\n  }")
    return ("{\n" + ",\n".join(entries) + "\n}\n").encode("ascii")
