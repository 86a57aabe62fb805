from tests.dashboard import finish_jobs, open_page, page_text
from vfl import Project
from vfl.data.tables import Upload
from vfl.ui.data.draft import Draft
from vfl.ui.shelf import desk_at


def test_pasted_invitations_lead_to_a_connected_federation(serve, tables, tmp_path, monkeypatch):
    helper, folder = serve("collaborator"), tmp_path / "project"
    guest = serve("a", collaborator=helper.home.card)
    desk_at(folder).kept["draft"] = draft = Draft()
    draft.add([Upload("own.csv", tables[0].to_csv(index=False).encode())], as_host=True)
    app = open_page("data", folder, monkeypatch)

    def paste(invitation, name=""):
        app.text_input(key="invitation").set_value(invitation)
        app.text_input(key="partner_name").set_value(name)
        return page_text(finish_jobs(app.button(key="connect").click().run(), folder))

    assert "Paste the whole invitation" in paste(str(guest.home.invitation_file("host")))
    assert "With no collaborator" in paste(invitation := guest.invite(), "Bureau")
    assert "With no collaborator" not in paste(helper.invite())
    finish_jobs(app.button(key="load").click().run(), folder)
    assert Project(folder).remote_parties == ["Bureau", "collaborator"]

    desk_at(folder).kept["watch"]._asker.join()
    shown = page_text(app.run())
    assert shown.count("Connected]") == 2
    assert invitation[-20:] not in shown
    crossed = next(table.value for table in app.dataframe if "What" in table.value)
    assert crossed["bytes"].sum() == Project(folder).transcript()[0].traffic.bytes
    assert set(crossed["From"]) == {"You", "Bureau", "Collaborator"}
