"""Runs the command line under torchrun, and records each rank's state after every optimizer step.

Usage: `rank_recorder.py OUTPUT_DIRECTORY ARGUMENT...`, which writes `rank-N.json`.
"""

import hashlib
import json
import os
import runpy
import sys
from pathlib import Path

from torch.optim.optimizer import register_optimizer_step_post_hook


def hash_tensors(tensors):
    return hashlib.sha256(b"".join(t.detach().numpy().tobytes() for t in tensors)).hexdigest()


def main():
    output_path, records = Path(sys.argv.pop(1), f"rank-{os.environ['RANK']}.json"), []

    def record_step(optimizer, *_):
        weights = [p for group in optimizer.param_groups for p in group["params"]]
        gradients = [p.grad for p in weights if p.grad is not None]
        records.append({"weights": hash_tensors(weights), "gradients": hash_tensors(gradients)})
        output_path.write_text(json.dumps(records))

    register_optimizer_step_post_hook(record_step)
    runpy.run_module("eyeline_app", run_name="__main__")


if __name__ == "__main__":
    main()
