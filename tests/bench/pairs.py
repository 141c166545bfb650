"""Texts that a model wrote for the benchmarks, each with its rewording or translation."""

from pathlib import Path


def written_pairs(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t")[-2:] for line in lines]
