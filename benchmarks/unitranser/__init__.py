"""UniTranSeR's contenders in the works `train` and `generate`."""
