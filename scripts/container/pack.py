"""Usage: pack.py ARCHIVE TREE... Packs installed trees, one for each architecture, as an image.

The archive is an OCI image layout, and has the manifest that older versions of docker load read.
The same trees give the same bytes.
"""

from __future__ import annotations

import hashlib
import io
import json
import sys
import tarfile
from pathlib import Path
from typing import Any

NAME, MEDIA = "localhost/libplace:latest", "application/vnd.oci.image."
EI_OSABI, E_MACHINE, ELFOSABI_GNU = 7, 18, 3
# By ELF machine: OCI's name, and the number of the ABI "ABSOLUTE", which glibc 2.28 added.
MACHINES = {62: ("amd64", 3), 183: ("arm64", 2)}

Files = dict[str, bytes]
Json = dict[str, Any]


def keep_from_old_glibc(library: Path) -> str:
    """A missing symbol version ends the program, while an unknown ABI only fails the one load.

    Returns the library's architecture.
    """
    elf = bytearray(library.read_bytes())
    architecture, abi = MACHINES[elf[E_MACHINE]]
    elf[EI_OSABI : EI_OSABI + 2] = [ELFOSABI_GNU, abi]
    library.write_bytes(elf)
    return architecture


def tar(files: Files) -> bytes:
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as archive:
        for name in sorted({*files, *(str(Path(name).parent) for name in files)} - {"."}):
            data = files.get(name, b"")
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.REGTYPE if name in files else tarfile.DIRTYPE
            entry.mode = 0o755 if entry.isdir() or data.startswith(b"\x7fELF") else 0o644
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return stream.getvalue()


def path_of(blob: Json) -> str:
    return f"blobs/{blob['digest'].replace(':', '/')}"


def add_blob(layout: Files, kind: str, content: bytes | Json) -> Json:
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    digest = hashlib.sha256(data).hexdigest()
    blob = {"mediaType": MEDIA + kind, "digest": f"sha256:{digest}", "size": len(data)}
    layout[path_of(blob)] = data
    return blob


def add_document(layout: Files, kind: str, **fields: Any) -> Json:
    kind += ".v1+json"
    return add_blob(layout, kind, {"schemaVersion": 2, "mediaType": MEDIA + kind, **fields})


def add_image(layout: Files, tree: Path) -> Json:
    platform = {"os": "linux", "architecture": keep_from_old_glibc(tree / "libplace/libplace.so")}
    files = {str(p.relative_to(tree)): p.read_bytes() for p in tree.rglob("*") if p.is_file()}
    layer = add_blob(layout, "layer.v1.tar", tar(files))
    settings = {
        "config": {"User": "65532:65532", "Entrypoint": ["/libplace/placectl"]},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        "history": [{"created_by": "scripts/container/build.sh"}],
    }
    config = add_blob(layout, "config.v1+json", platform | settings)
    for_docker = {"Config": path_of(config), "RepoTags": [NAME], "Layers": [path_of(layer)]}
    layout.setdefault("manifest.json", json.dumps([for_docker]).encode())
    return add_document(layout, "manifest", config=config, layers=[layer]) | {"platform": platform}


def main(archive: str, *trees: str) -> None:
    layout = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}
    images = [add_image(layout, Path(tree)) for tree in trees]
    image = add_document(layout, "index", manifests=images) if images[1:] else images[0]
    names = {"org.opencontainers.image.ref.name": NAME, "io.containerd.image.name": NAME}
    index = {"schemaVersion": 2, "manifests": [image | {"annotations": names}]}
    layout["index.json"] = json.dumps(index).encode()
    Path(archive).write_bytes(tar(layout))


if __name__ == "__main__":
    main(*sys.argv[1:])
