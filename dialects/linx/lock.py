"""The lock: each release's encoding identity, and the commits that it was taken from."""

import json
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ptoas.dialects.linx.releases import RELEASES, IsaError

NOTE_SECTION = ".note.pto.isa"
LOCK_PATH = Path(__file__).with_name("isa.lock.json")
_FORMAT = 1
_EXACT_VERSION = r"\d+\.\d+\.\d+((a|b|rc|\.post)\d+)?|[0-9a-f]{40}"


class Identity(NamedTuple):
    encoding_abi: str
    encoding_projection_sha256: str
    release: str

    def descriptor(self) -> bytes:
        return json.dumps(self._asdict(), sort_keys=True, separators=(",", ":")).encode()


Lock = Mapping[str, Identity]
"""By release."""


@cache
def packaged_lock() -> Lock:
    return read_lock(LOCK_PATH.read_text(encoding="utf-8"))


def read_lock(text: str) -> Lock:
    """Raises `IsaError` unless each release is one tuple of exact commits."""
    lock = _json(text)
    if not isinstance(lock, dict) or lock.get("format") != _FORMAT:
        raise IsaError(f"a lock is a JSON object whose 'format' is {_FORMAT}")
    compiler, api = (_member(lock, name, dict, "the lock") for name in ("compiler", "tile_api"))
    if (note := compiler.get("note")) != NOTE_SECTION:
        raise IsaError(f"the compiler must emit {NOTE_SECTION}, but it emits {note or 'no note'}")
    if not re.fullmatch(_EXACT_VERSION, xdsl := _member(compiler, "xdsl", str, "the compiler"), re.ASCII):
        raise IsaError(f"xDSL is at '{xdsl}', which can move; give a version such as 0.75.0, or a commit")
    if "commit" in compiler:
        _require_commit(compiler, "the compiler")
    _require_commit(api, "the tile API")
    if not (releases := _member(lock, "releases", dict, "the lock")):
        raise IsaError("the lock pins no release")
    # These two serve every release of the lock.
    for owner, component in (("the compiler", compiler), ("the tile API", api)):
        for name in releases:
            if component.get("release", name) != name:
                raise IsaError(f"mixed releases: {owner} is on {component['release']}, but the lock pins {name}")
    return {name: _pinned(name, _member(releases, name, dict, "'releases'")) for name in releases}


def _pinned(release: str, entry: dict[str, Any]) -> Identity:
    if release not in RELEASES:
        raise IsaError(f"there are no encodings for the release '{release}'; there are {', '.join(RELEASES)}")
    given = _member(entry, "identity", dict, release)
    identity = Identity(*(_member(given, name, str, f"the identity of {release}") for name in Identity._fields))
    if identity.release != release or not identity.encoding_abi.startswith(f"pto-isa-{release}-"):
        raise IsaError(f"mixed releases: {release} has the identity of {identity.release}, {identity.encoding_abi}")
    if not re.fullmatch("[0-9a-f]{64}", identity.encoding_projection_sha256):
        raise IsaError(f"the encoding hash of {release} must be 64 hexadecimal digits")
    components = _member(entry, "components", dict, release)
    for name in dict.fromkeys(("spec", *components)):
        component, owner = _member(components, name, dict, release), f"the {name} of {release}"
        _require_commit(component, owner)
        if (other := _member(component, "release", str, owner)) != release:
            raise IsaError(f"mixed releases: {owner} is on {other}")
    return identity


def _require_commit(component: dict[str, Any], owner: str) -> None:
    if not re.fullmatch("[0-9a-f]{40}", commit := _member(component, "commit", str, owner)):
        raise IsaError(f"{owner} is at '{commit}', which can move; give a commit of 40 hexadecimal digits")


def _member(holder: dict[str, Any], name: str, kind: type, owner: str) -> Any:
    if not isinstance(holder.get(name), kind):
        raise IsaError(f"{owner} needs '{name}', {'a string' if kind is str else 'an object'}")
    return holder[name]


def _json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def identified_release(descriptor: bytes, lock: Lock, wanted: str | None = None) -> str:
    """The release of an object with this note. Raises `IsaError` unless all its fields are the lock's."""
    fields = _json(descriptor)
    if not isinstance(fields, dict) or not all(isinstance(fields.get(name), str) for name in Identity._fields):
        raise IsaError(f"missing-identity: {NOTE_SECTION} must give {', '.join(Identity._fields)}")
    found = Identity(*(fields[name] for name in Identity._fields))
    if found.release not in lock or wanted not in (None, found.release):
        raise IsaError(f"release-mismatch: the object is for {found.release!r:.40}, not {wanted or ' or '.join(lock)}")
    pinned = lock[found.release]
    for reason, ours, theirs in zip(("encoding-abi", "encoding-hash"), pinned, found, strict=False):
        if ours != theirs:
            raise IsaError(f"{reason}-mismatch: the object has {theirs!r:.80}, and the lock has '{ours}'")
    return found.release
