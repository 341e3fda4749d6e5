"""The prover. It shares op facts and `lowering.analysis` with sync insertion, and nothing else."""
