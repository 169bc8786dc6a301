"""A shop's assistant: the joined model over a catalogue."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from etils import epath

from jaxdlg import device
from jaxdlg.backbones.dual import DualEncoder
from jaxdlg.data.shop import CATALOG, Shop
from jaxdlg.errors import InputError
from jaxdlg.models.joined import Joined
from jaxdlg.tasks.joined.task import make_model
from jaxdlg.tasks.joined.wording import Wording
from jaxdlg.tasks.shop.clerk import Clerk
from jaxdlg.tasks.shop.stages import Network, Stages
from jaxdlg.training import workdir as workdirs


class Assistant(Clerk):
    """Answers shoppers from a workdir of `jaxdlg shop`. One thread at a time may call it."""

    def __init__(self, workdir: epath.PathLike, dtype: str = "auto") -> None:
        """`dtype` is the precision of the picture encoder."""
        config = workdirs.load_config(workdir)
        if config.task != "shop":
            raise InputError(f"{workdir} is not a shop; build one with `jaxdlg shop`")
        device.keep_compilations()
        shop, assets = Shop(workdirs.locate(workdir) / CATALOG), workdirs.load_assets(workdir)
        network = _compiled(assets, workdirs.load_params(workdir))
        encoder = functools.cache(lambda: DualEncoder(config.data.encoder, dtype))
        super().__init__(shop, Stages(Wording(assets), network), encoder)


def _compiled(assets: Mapping[str, bytes], params: Any) -> Network:
    """It runs in float32, so a turn's neighbours cannot tip a decision."""
    model, variables = make_model(assets, jnp.float32), jax.device_put({"params": params})

    def stage(method: Callable[..., Any], *static: int) -> Callable[..., Any]:
        compiled = jax.jit(functools.partial(model.apply, method=method), static_argnums=static)
        return lambda *arguments: jax.device_get(compiled(variables, *arguments))

    def carry(model: Joined, *arguments: Any) -> Any:
        intentions, grounds = model.carry(*arguments)
        return intentions, grounds.carried

    def write(model: Joined, clauses: Any, search: Any) -> Any:
        return model.generate(clauses, None, clauses.example, search)

    return Network(stage(Joined.read), stage(carry), stage(write, 2))
