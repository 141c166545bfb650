"""Exporting a sheet and taking it back filled in, in both formats."""

import csv
import io
import random
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from openpyxl import load_workbook

from casemill.client import Client
from casemill.platform.settings.settings import Settings
from casemill_contracts.api.label_files import LabelOptions
from tests.support.harness import running
from tests.support.labeling import draw
from tests.support.rows import chat

SIZES = (100, 2000)


def main(data: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        words = random.Random(0).choices(["order", "refund", "parcel", "late", "订单", "\n"], k=400)
        casemill.http.get("/labeling/sheets")  # the first page compiles the templates
        for size in SIZES:
            app = f"app{size}"
            draw(casemill, [f"{app}-{n}" for n in range(size)], app=app, conversation=chat(" ".join(words)))
            measure(casemill, app, size, Path(folder))


def measure(casemill, app, size, folder):
    @contextmanager
    def timed(what):
        began, cpu = time.perf_counter(), time.process_time()
        yield
        took, cpu = time.perf_counter() - began, time.process_time() - cpu
        print(f"{size:>6,} rows  {what:<12} {took:6.2f} s, {cpu:6.2f} s of CPU", flush=True)

    with timed("the page"):
        casemill.http.get("/labeling/sheets", params={"app": app}).raise_for_status()
    files = {kind: folder / f"tasks.{kind}" for kind in ("csv", "xlsx")}
    for kind, file in files.items():
        with timed(f"export {kind}"):
            assert casemill.cli("tasks", "export", "--app", app, "-o", file).code == 0
    fill(files["csv"], files["xlsx"])
    for kind, file in files.items():
        with timed(f"upload {kind}"):
            reply = Client(casemill.http).labels.upload(
                file.read_bytes(), LabelOptions(annotator=f"up {kind}")
            )
        assert [row.status for row in reply.rows] == ["added"] * size
        casemill.settle()


def fill(as_csv, as_xlsx):
    header, *rows = csv.reader(io.StringIO(as_csv.read_text("utf-8-sig")))
    at, book = header.index("label"), load_workbook(as_xlsx)
    with as_csv.open("w", newline="") as file:
        csv.writer(file).writerows([header, *([*row[:at], "pass", *row[at + 1 :]] for row in rows)])
    for number in range(len(rows)):
        book.active.cell(number + 2, at + 1, "pass")
    book.save(as_xlsx)
