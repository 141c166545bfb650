"""Starting chDB ahead of its first use."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path


def engine_path(data_dir: Path) -> str:
    return str((data_dir / "clickhouse").resolve())


def remove_cut_mutations(engine: str) -> None:
    """On a full disk chDB keeps a mutation's file that it failed to write, and then cannot load that table.

    Such a mutation was never acknowledged, so whoever wanted it asks again.
    """
    for file in Path(engine).glob("store/*/*/mutation_*.txt"):
        with suppress(FileNotFoundError):
            content = file.read_bytes()
            if not (b"\ncommands: " in content and content.endswith(b"\n")):
                file.unlink()


@contextmanager
def engine_starting(data_dir: Path) -> Iterator[Callable[[], object]]:
    """It loads the tables on another core while the caller imports. Yields a function that waits for that.

    A failure is left to the `Pool`, which meets it again and explains it.
    """
    import chdb

    remove_cut_mutations(engine_path(data_dir))
    with ThreadPoolExecutor(1) as background:
        connecting = background.submit(chdb.connect, engine_path(data_dir))
        try:
            yield connecting.exception
        finally:
            if not connecting.exception():
                connecting.result().close()
