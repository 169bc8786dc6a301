"""UniTranSeR in PyTorch."""
