"""The model file: a NumPy .npz archive of plain arrays, with one JSON header and no pickle."""

import json
import os
import zipfile
import zlib
from typing import Any

import numpy as np

from gpudpc.atomic import replacing

FORMAT = "gpudpc model"
VERSION = 2  # a file of version 1 is one of version 2 whose index has no sketches
_HEADER = "header"


def write_model(path: str | os.PathLike[str], sections: dict[str, dict[str, Any]]) -> None:
    """Write arrays as members named `section.key`, and all other values in the header."""
    arrays: dict[str, Any] = {}
    values: dict[str, dict[str, Any]] = {name: {} for name in sections}
    for name, section in sections.items():
        for key, value in section.items():
            if isinstance(value, np.ndarray):
                arrays[f"{name}.{key}"] = value
            else:
                values[name][key] = value
    header = {"format": FORMAT, "version": VERSION, "values": values}
    arrays[_HEADER] = np.frombuffer(json.dumps(header, default=np.generic.item).encode(), np.uint8)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_model(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """Read what `write_model` wrote. The archive's checksums catch a damaged file."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive[_HEADER].tobytes())
                if header["format"] != FORMAT:
                    raise KeyError(_HEADER)
                version, sections = int(header["version"]), header.get("values")
                if version <= VERSION:
                    for member in set(archive.files) - {_HEADER}:
                        name, _, key = member.partition(".")
                        sections[name][key] = archive[member]
                    return dict(sections)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a gpudpc model file.") from error
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
            raise ValueError(
                f"{path} is cut off, damaged, or not a gpudpc model file: {error}."
            ) from error
    raise ValueError(
        f"{path} has model format version {version}, which is newer than this gpudpc reads "
        f"({VERSION}). Upgrade gpudpc."
    )
