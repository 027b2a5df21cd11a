"""amazon/chronos-bolt-small, untrained on the signal: takes contexts to medians, in JSON."""

import json
import sys

import torch
from chronos import BaseChronosPipeline


def main() -> None:
    task = json.load(sys.stdin)
    pipeline = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-small")
    medians, _ = pipeline.predict_quantiles(torch.tensor(task["contexts"]), task["horizon"], [0.5])
    print(json.dumps(medians[..., 0].tolist()))


if __name__ == "__main__":
    main()
