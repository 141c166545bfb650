from tools.generate import derived_files, files_on_disk


def test_schemas_and_references_are_current():
    stale = {path.name for path, _ in derived_files().items() ^ files_on_disk().items()}
    assert not stale, "Run `make generate`."
