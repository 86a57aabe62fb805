from vfl.ui import shell
from vfl.ui.features import view

with shell.page("features") as project:
    view.show(project)
