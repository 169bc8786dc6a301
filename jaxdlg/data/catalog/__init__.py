"""Shops' product files: Shopify and WooCommerce exports, Google feeds and plain tables."""

from jaxdlg.data.catalog.reading import read_catalog
from jaxdlg.data.catalog.report import Catalog

__all__ = ["Catalog", "read_catalog"]
