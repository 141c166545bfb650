"""Replay's throughput, and the tau conversations against an engine that repeats them."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2 as httpx

from casemill.cli.main import collect_garbage_less_often
from casemill.demo.engine import scripted_engine
from casemill.platform.settings.settings import Settings
from tests.support.harness import running
from tests.support.replay import add_samples, engine_file, repeating, results, start
from tests.support.rows import chat

LATENCY, SLOTS, CASES = 0.2, 64, 3200
IDEAL = SLOTS / LATENCY


def serve(pipe):
    """Tells its address, and on request the calls a second between its first call and its last."""
    ends = []

    def script(request):
        ends.append(time.monotonic())
        return "It ships tomorrow."

    with scripted_engine(script, latency=LATENCY, slots=SLOTS) as engine:
        pipe.send(engine.base_url)
        while pipe.recv():
            pipe.send(len(ends) / (ends[-1] - ends[0] + LATENCY))
            ends.clear()


@contextmanager
def engine_process():
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=serve, args=(theirs,), daemon=True)
    process.start()
    yield ours.recv(), lambda: ours.send(True) or ours.recv()
    ours.send(False)
    process.join()


@contextmanager
def fresh():
    with tempfile.TemporaryDirectory() as folder, running(Settings(data_dir=Path(folder))) as casemill:
        yield casemill


def finished(casemill, run_id):
    while not (run := casemill.api.get(f"/v1/runs/{run_id}"))["ended"]:
        time.sleep(1)
    return run


def throughput():
    collect_garbage_less_often()  # as `casemill serve` does
    with engine_process() as (url, rate), fresh() as casemill:
        tls = httpx.create_ssl_context()

        def bare_calls(_):
            with httpx.Client(verify=tls, trust_env=False, timeout=60) as client:
                for _ in range(CASES // SLOTS // 2):
                    client.post(
                        f"{url}/chat/completions", json={"model": "m", "messages": [], "stream": True}
                    )

        with ThreadPoolExecutor(SLOTS) as pool:
            list(pool.map(bare_calls, range(SLOTS)))
        bare = rate()
        add_samples(casemill, [chat(f"Where is order {number}?") for number in range(CASES)])
        casemill.context.redactor.text("Load the patterns.")
        run_id = start(casemill.api, {"base_url": url, "model": "m", "concurrency": SLOTS})
        before = time.process_time()
        run = finished(casemill, run_id)
        cpu, ours = time.process_time() - before, rate()
    assert run["candidate"]["statuses"] == {"passed": CASES}
    print(f"Throughput: {ours:.0f} calls a second, {ours / IDEAL:.0%} of the ideal (target 95%)")
    print(
        f"  a bare HTTP client: {bare / IDEAL:.0%}; replay's CPU for each case: {cpu / CASES * 1000:.1f} ms"
    )


def divergence(data):
    with fresh() as casemill:
        assert casemill.cli("run", data / "datasets/tau_airline_conversations.jsonl").code == 0
        recordings = [row["messages"] for row in casemill.cli("samples", "export").rows]
        with scripted_engine(repeating(recordings)) as engine:
            for mode in ("trajectory", "step"):
                run = finished(casemill, start(casemill.api, engine_file(engine), mode=mode))
                diverged = sum(
                    bool(row["output"] and row["output"]["divergence"]) for row in results(casemill.api, run)
                )
                counts = run["candidate"]["statuses"], run["candidate"]["reasons"], run["left_out"]
                print(f"tau, {mode}: {diverged} of {run['cases']} diverged (target 0)", *filter(None, counts))


def main(data: Path):
    throughput()
    divergence(data)
