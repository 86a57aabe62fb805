"""The dashboard: `streamlit run app.py`, or `vfl app`."""

from vfl.ui import shell

shell.run()
