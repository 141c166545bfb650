from tools.generate import derived_files, files_on_disk

files = derived_files()
for path in files_on_disk().keys() - files.keys():
    path.unlink()
for path, text in files.items():
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
