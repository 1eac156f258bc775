from fusefuzz.targets.embedded_file import EmbeddedFile, get_local_path


def test_original_path_is_used_only_if_content_matches(tmp_path):
    path = tmp_path / "passes.py"
    path.write_bytes(b"current")
    assert get_local_path(EmbeddedFile(path, b"current")) == path
    copy = get_local_path(EmbeddedFile(path, b"embedded"))
    assert (copy.name, copy.read_bytes(), path.read_bytes()) == ("passes.py", b"embedded", b"current")
