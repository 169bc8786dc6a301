"""MMD, the Multimodal Dialogs corpus (Saha et al., 2018), as released and in MAGIC's layout."""

from jaxdlg.data.mmd.layout import read

__all__ = ["read"]
