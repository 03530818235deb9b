"""Resolve and read the files that a mesh file refers to: buffers, material libraries and textures."""

import os
import re
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path, PurePosixPath

from PIL import Image, ImageFile

from ladis_core.files.path_lookup import find_file
from ladis_core.files.size_limits import check_limit

# A network share or a URL scheme. A scheme has at least two characters, which excludes drive letters.
_REMOTE_PATTERN = re.compile(r"//|[a-z][a-z0-9+.-]+:", re.IGNORECASE)
# Sidecars are copied to the output, so an untrusted model may refer only to these types outside its own directory.
_SIDECAR_PATTERN = re.compile(
    r".*\.(bin|glbin|mtl|png|jpe?g|webp|avif|ktx2?|dds|tga|tiff?|bmp|gif|psd|exr|hdr)", re.IGNORECASE
)
_TILE_TOKEN_PATTERN = re.compile(r"<UDIM>|<UVTILE>|%\(UDIM\)d|(?<=[-._])1\d{3}(?=\.\w+$)", re.IGNORECASE)
_UNDECODED_BYTE_PATTERN = re.compile("[\udc80-\udcff]")
# Pillow runs an external program for some other formats, such as EPS.
_TEXTURE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF", "DDS", "PSD", "TGA")


def read_file_bytes(path: Path) -> bytes:
    """Read `path`, or raise a LadisError if it exceeds the size limit."""
    check_limit(path.stat().st_size, "bytes")
    return path.read_bytes()


def decode_reference(data: bytes) -> str:
    """Decode a file name from a mesh file, losslessly. `os.fsdecode` raises on Windows if it is not UTF-8."""
    return data.decode(errors="surrogateescape")


def encode_reference(name: str) -> bytes:
    """Invert `decode_reference`."""
    return name.encode(errors="surrogateescape")


def convert_legacy_name(name: str) -> str:
    """Return `name`, reinterpreted as Windows-1252 if `decode_reference` found that it is not UTF-8."""
    return encode_reference(name).decode("cp1252", "replace") if _UNDECODED_BYTE_PATTERN.search(name) else name


def resolve_reference(name: str, directory: Path) -> Path | None:
    """Return the local file that `name` refers to from `directory`, or None if it is missing, remote or disallowed.

    Exporters often write paths that are valid only on the author's computer, so each suffix of `name` is also tried,
    longest first.
    """
    name = name.replace("\\", "/")
    path = PurePosixPath(name)
    is_external = path.is_absolute() or ":" in name or ".." in path.parts
    if _REMOTE_PATTERN.match(name) or (is_external and not _SIDECAR_PATTERN.fullmatch(name)):
        return None
    suffixes = [name, *("/".join(path.parts[start:]) for start in range(1, len(path.parts)))]
    candidates = (spelling for suffix in suffixes for spelling in dict.fromkeys([suffix, convert_legacy_name(suffix)]))
    return next(filter(None, (find_file(directory, candidate) for candidate in candidates)), None)


def resolve_udim_tiles(name: str, directory: Path) -> list[Path]:
    """Return the sorted tile files of the UDIM texture `name` in `directory`, or an empty list if it is not one.

    `name` has a token such as `<UDIM>`, or is one tile of a set that has tile 1001 and at least one more.
    """
    name = name.replace("\\", "/")
    reference = PurePosixPath(name)
    if not (token := _TILE_TOKEN_PATTERN.search(reference.name)) or _REMOTE_PATTERN.match(name):
        return []
    tile_number_pattern = r"u\d+_v\d+" if token[0].upper() == "<UVTILE>" else r"1\d{3}"
    prefix = reference.name[: token.start()]
    suffix = reference.name[token.end() :]
    tile_pattern = re.compile(re.escape(prefix) + tile_number_pattern + re.escape(suffix))
    for parent in (directory / reference.parent, directory):
        candidates = [
            path
            for path in parent.glob("*")
            if tile_pattern.fullmatch(path.name) and _SIDECAR_PATTERN.fullmatch(path.name)
        ]
        if tiles := sorted(filter(os.path.isfile, candidates)):
            is_tile_set = len(tiles) > 1 and {parent / f"{prefix}1001{suffix}", parent / reference.name} <= set(tiles)
            return tiles if is_tile_set or not token[0].isdigit() else []
    return []


def resolve_references(names: Iterable[str], directory: Path) -> list[Path]:
    """Return the existing files that `names` refer to from `directory`, including every tile of a UDIM texture."""
    return [
        path
        for name in names
        for path in resolve_udim_tiles(name, directory) or filter(None, [resolve_reference(name, directory)])
    ]


def read_reference(name: str, directory: Path) -> bytes | None:
    """Read the file that `name` refers to from `directory`, or return None if it cannot be resolved."""
    path = resolve_reference(name, directory)
    return read_file_bytes(path) if path else None


def open_image(data: bytes | None) -> ImageFile.ImageFile | None:
    """Open `data` without decoding its pixels, or return None if it is missing or is not a supported image."""
    try:
        return Image.open(BytesIO(data or b""), formats=_TEXTURE_FORMATS)
    except (OSError, Image.DecompressionBombError):
        return None


def decode_rgb_image(image: Image.Image | None) -> Image.Image | None:
    """Decode `image` as RGB, or as RGBA if it has transparency. Return None if it is missing or truncated."""
    try:
        return image and image.convert("RGBA" if image.has_transparency_data else "RGB")
    except (OSError, SyntaxError, ValueError):
        return None


def describe_missing_textures(images: Iterable[Image.Image | None]) -> set[str]:
    """Return the feature that a conversion loses if any of `images` is None."""
    return {"links to missing textures"} if any(image is None for image in images) else set()
