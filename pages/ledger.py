from vfl.ui import shell
from vfl.ui.ledger import view

with shell.page("ledger") as project:
    view.show(project)
