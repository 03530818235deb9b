"""A damaged weights file is refused by name, with or without its checksum file."""

import shutil
from pathlib import Path

import pytest
import torch

from ladis_core import Editor, LadisError
from ladis_core.language.encoding.label_set import LabelSet
from ladis_core.language.translation.reader_files import WORDS_FILE_NAME, load_words
from ladis_core.runtime.weight_files import DEFAULT_WEIGHTS_DIRECTORY, load_weights, save_weights

FILE_NAMES = sorted(path.stem for path in DEFAULT_WEIGHTS_DIRECTORY.glob("*.sha256"))
RELEASED_FILE_NAMES = ["joint.safetensors", "pose.safetensors", "text.json", "text.safetensors", "text_vocabulary.txt"]


def corrupt_file(path):
    """Change the case of one letter past the middle, which leaves the file parseable."""
    data = bytearray(path.read_bytes())
    data[data.index(b"e", len(data) // 2)] = ord("E")
    path.write_bytes(data)


def copy_files(pattern, directory, source_directory=DEFAULT_WEIGHTS_DIRECTORY):
    for path in filter(Path.is_file, source_directory.glob(pattern)):
        shutil.copy(path, directory)


def test_every_shipped_file_has_a_checksum():
    paths = {path for path in DEFAULT_WEIGHTS_DIRECTORY.rglob("*.*") if path.suffix not in (".md", ".sha256")}
    assert paths == {path.with_suffix("") for path in DEFAULT_WEIGHTS_DIRECTORY.rglob("*.sha256")}


@pytest.mark.parametrize(
    ("name", "has_checksums"),
    [*((name, True) for name in FILE_NAMES), *((name, False) for name in RELEASED_FILE_NAMES)],
)
def test_one_changed_byte_is_detected(tmp_path, request, name, has_checksums):
    is_tensor_file = name.endswith(".safetensors")
    directory = DEFAULT_WEIGHTS_DIRECTORY if has_checksums else request.getfixturevalue("released_tree") / "weights"
    copy_files(f"{name}*" if is_tensor_file else f"{name[:4]}*", tmp_path, directory)
    assert (tmp_path / f"{name}.sha256").exists() == has_checksums
    load_file = load_weights if is_tensor_file else load_words if name == WORDS_FILE_NAME else LabelSet.from_directory
    path = tmp_path / name if is_tensor_file else tmp_path
    load_file(path)
    corrupt_file(tmp_path / name)
    with pytest.raises(LadisError, match=f"{name} is damaged"):
        load_file(path)


def test_editor_names_the_damaged_file(tmp_path):
    copy_files("*", tmp_path)
    corrupt_file(tmp_path / "text.safetensors")
    with pytest.raises(LadisError, match=r"text\.safetensors is damaged"):
        Editor("cpu", tmp_path)


def test_truncated_vocabulary_without_a_checksum_is_detected(tmp_path, released_tree):
    copy_files("text*", tmp_path, released_tree / "weights")
    path = tmp_path / "text_vocabulary.txt"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:9000]))
    with pytest.raises(LadisError, match=r"text_vocabulary\.txt is damaged"):
        LabelSet.from_directory(tmp_path)


def test_crlf_line_endings_are_accepted(tmp_path):
    copy_files("text*", tmp_path)
    for path in (tmp_path / "text.json", tmp_path / "text_vocabulary.txt", *tmp_path.glob("*.sha256")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert LabelSet.from_directory(tmp_path) == LabelSet.from_directory(DEFAULT_WEIGHTS_DIRECTORY)


def test_saving_replaces_the_checksum(tmp_path):
    copy_files("joint*", tmp_path)
    path = tmp_path / "joint.safetensors"
    save_weights({"values": torch.full((999,), ord("e"), dtype=torch.uint8)}, path)
    assert load_weights(path)["values"].shape == (999,)
    corrupt_file(path)
    with pytest.raises(LadisError, match=r"joint\.safetensors\.sha256"):
        load_weights(path)
