"""The report: one self-contained HTML file, written from what the project has saved."""
