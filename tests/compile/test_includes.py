from cuferry.compile import discovery


def test_headers_that_a_partial_wheel_lacks_come_from_nvcc(tmp_path, monkeypatch):
    (tmp_path / "vector_types.h").touch()
    monkeypatch.setattr(discovery, "_includes_beside", lambda tool: (tmp_path,))
    first, *others = discovery.cuda_includes()
    assert first == tmp_path
    assert any((folder / "crt" / "host_defines.h").exists() for folder in others)
