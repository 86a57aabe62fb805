from vfl.ui import shell
from vfl.ui.training import view

with shell.page("training") as project:
    view.show(project)
