"""What mamba-ssm writes in Triton. Here the name is only an import path."""
