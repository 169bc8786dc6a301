"""The joined model as a shop's assistant."""

from jaxdlg.tasks.shop.task import ShopTask as build

__all__ = ["build"]
