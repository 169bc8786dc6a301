"""The joined model as a shop's assistant."""

from typing import Any


def build(*arguments: Any) -> Any:
    """The task. It alone needs JAX, so it is imported only now."""
    from jaxdlg.tasks.shop.task import ShopTask

    return ShopTask(*arguments)
