"""The `.engine` file: a 4-byte length, a JSON header and TensorRT's plan, as Ultralytics lays it out.

A plan is executable, and can hold libraries that TensorRT loads. So ours are signed with a key of the user's, and no
other reaches TensorRT.
"""

import hmac
import json
import secrets
from contextlib import suppress
from pathlib import Path

import typer

from sar_yolo.card import Card
from sar_yolo.errors import ModelError, OutputError
from sar_yolo.files import write_atomically


def key_path() -> Path:
    return Path(typer.get_app_dir("sar-yolo"), "engine.key")


def ensure_key() -> bytes:
    """The user's key, which is made on first use."""
    path = key_path()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        if not path.stat().st_size:
            path.write_text(secrets.token_hex())
        return path.read_bytes()
    except OSError as error:
        raise OutputError(f"{path}: cannot keep the key that signs engines: {error.strerror}") from error


def write_engine(path: Path, card: Card, plan: bytes) -> None:
    stored = card.to_dict()
    header = json.dumps(stored | {"signature": _sign(ensure_key(), stored, plan)}).encode()
    write_atomically(path, len(header).to_bytes(4, "little") + header + plan)


def read_engine(path: Path) -> tuple[Card, bytes]:
    """The card and the plan of an engine that this user built."""
    content = path.read_bytes()
    end = 4 + int.from_bytes(content[:4], "little")
    try:
        stored, plan = json.loads(content[4:end]), content[end:]
        signature = str(stored.pop("signature")).encode()
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise ModelError(f"{path}: has no sar-yolo metadata; make it with `sar-yolo export --format engine`") from error
    with suppress(OSError):
        if (key := key_path().read_bytes()) and hmac.compare_digest(signature, _sign(key, stored, plan).encode()):
            return Card.from_dict(stored, path), plan
    raise ModelError(
        f"{path}: refused, as an engine can run code and this one is damaged or not signed with {key_path()}; "
        "export it again here"
    )


def _sign(key: bytes, stored: object, plan: bytes) -> str:
    return hmac.new(key, json.dumps(stored).encode() + plan, "sha256").hexdigest()
