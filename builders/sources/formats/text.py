"""The encodings of the text formats. OBJ, MTL, PLY and STL declare none."""

import json


def as_utf8(data: bytes) -> bytes:
    """Text without its byte order mark. Names in an older code page pass through, for `decoded`."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def decoded(name: bytes) -> str:
    """What is not UTF-8 comes from older Windows programs."""
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name.decode("cp1252", "replace")
