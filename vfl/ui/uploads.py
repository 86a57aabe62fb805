"""Taking tables from the browser, within what this server can hold."""

from typing import Any

import streamlit as st

from vfl.data import files
from vfl.data.files import Upload
from vfl.ui import hosting


def tables(label: str, *, key: str, many: bool = False, **options: Any) -> list[Upload]:
    """An uploader for CSV, Excel or Parquet. Show `hosting.upload_notice()` near it."""
    megabytes = hosting.upload_megabytes()
    chosen: Any = st.file_uploader(
        label,
        key=key,
        accept_multiple_files=many,
        max_upload_size=megabytes,
        **options,
    )
    # A packed file may unpack to no more than a plain one could hold.
    allowance = min(1.0, megabytes * 2**20 / files.MAX_BYTES) if hosting.is_hosted() else 1.0
    return [Upload(file.name, file.getvalue(), allowance) for file in (chosen if many else [chosen]) if file]
