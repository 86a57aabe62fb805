from vfl.ui import shell
from vfl.ui.data import view

with shell.page("data") as project:
    view.show(project)
