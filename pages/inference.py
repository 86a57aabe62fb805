from vfl.ui import shell
from vfl.ui.inference import view

with shell.page("inference") as project:
    view.show(project)
