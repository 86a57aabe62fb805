from vfl.ui import frame, jobs, shell

with shell.page("data") as project:
    if project.is_loaded:
        frame.finding(f"{project.dataset.aligned_rows:,} customers in common")
    jobs.button("Load the demo", "load", "Loading the demo", lambda: project.load(demo="credit"), seconds=1)
