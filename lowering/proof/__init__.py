"""The prover. It shares op facts and footprints with sync insertion, and nothing else."""
