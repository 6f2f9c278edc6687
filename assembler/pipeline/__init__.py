"""The stages that `assembly` runs, each of which joins content, providers and shedding."""
