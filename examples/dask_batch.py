"""Assembles a batch on Dask, and prints each request as a line of JSON: python examples/dask_batch.py"""

import json
from pathlib import Path

import yaml
from dask.distributed import Client

from assembler import assemble, compile_spec

SPECS = Path(__file__).resolve().parent.parent / "specs"
QUESTIONS = ["How do I restore a backup?", "How long are backups kept?", "What does a restore cost?"]

if __name__ == "__main__":
    spec = compile_spec(SPECS / "qa.context.yaml")  # it holds its files, so workers need no shared disk
    documents = yaml.safe_load((SPECS / "qa" / "inputs.yaml").read_bytes())["documents"]
    with Client(n_workers=2, dashboard_address=None) as client:  # or a scheduler's address
        futures = [client.submit(assemble, spec, {"question": each, "documents": documents}) for each in QUESTIONS]
        for context in client.gather(futures):
            print(json.dumps(context.request))
