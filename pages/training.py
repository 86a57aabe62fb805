from vfl.ui import frame, jobs, shell

with shell.page("training") as project:
    if project.runs():
        frame.finding(f"Run {project.run().number} is ready")
    jobs.button("Train", "train", "Training", project.train, seconds=project.estimate().seconds)
