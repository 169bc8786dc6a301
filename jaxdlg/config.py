"""The settings that every config has."""

from ml_collections import ConfigDict


def base_config(task: str) -> ConfigDict:
    """Returns the shared settings. `task` names a module of `jaxdlg.tasks`."""
    config = ConfigDict()
    config.task = task
    config.seed = 0
    config.data = ConfigDict({"dir": ""})
    config.model = ConfigDict()
    config.eval = ConfigDict()
    config.train = ConfigDict(
        {
            "steps": 1000,
            "batch_size": 64,  # Examples a step, over all devices.
            "pack_size": 8,  # Examples that share a row of the batch.
            "dtype": "auto",
            "learning_rate": 1e-3,
            "schedule": "cosine",  # Or "constant".
            "warmup_steps": 50,
            "weight_decay": 0.0,
            "clip_norm": 1.0,  # 0 turns clipping off.
            "log_every": 20,
            "checkpoint_every": 500,  # Dev is scored at each checkpoint.
            "eval_at_start": False,  # Lets the untrained model be the best one.
        }
    )
    return config
