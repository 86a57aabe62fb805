from vfl.ui import shell
from vfl.ui.sampling import view

with shell.page("sampling") as project:
    view.show(project)
