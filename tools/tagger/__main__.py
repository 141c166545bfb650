import argparse
from pathlib import Path

import numpy as np

from casemill.privacy.tagger.network import WEIGHTS
from casemill.privacy.tagger.tagging import Tagger
from tools.tagger import data
from tools.tagger.generating import Generator
from tools.tagger.measuring import measured
from tools.tagger.training import train

parser = argparse.ArgumentParser(
    description="Train the name tagger. It learns nothing from the held-out part."
)
parser.add_argument("--data", type=Path, required=True, help="the folder that has the public sets in pii/")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument(
    "--validate", type=int, choices=range(1, data.PARTS), help="also keep this part out, and measure on it"
)
parser.add_argument("--output", type=Path, default=WEIGHTS)
options = parser.parse_args()

sets = {name: data.read(options.data, name) for name in data.SETS}
unseen = (data.HELD_OUT, options.validate)
kept_out = [each for sentences in sets.values() for each in sentences if data.part_of(each) in unseen]
public = {
    name: data.apart_from(
        kept_out, [each for each in sentences if data.part_of(each) not in unseen], is_chat=name in data.CHAT
    )
    for name, sentences in sets.items()
}
for name, sentences in public.items():
    print(f"{name}: {len(sentences):,} of {len(sets[name]):,} sentences", flush=True)
network = train(Generator(public, options.seed).sentences(), options.seed)
np.savez_compressed(options.output, **network._asdict())
print(f"{len(network.hashes):,} features, {options.output.stat().st_size / 1e6:.1f} MB in {options.output}")
for name, sentences in sets.items() if options.validate else ():
    part = (each for each in sentences if data.part_of(each) == options.validate)
    print(f"{name:16}{measured(part, Tagger(network).names)}")
