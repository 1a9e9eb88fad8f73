"""The paper's methods, and nothing else."""
