"""The features page, headless and in a browser."""

import pytest

from tests.dashboard import chromium, click, finish_jobs, open_page, page_text, serve, settle, visit
from tests.helpers import load_project, make_tables

AWKWARD = "<img src=x>![x](y)"


def rated_project(folder, widths=(3, 4, 3), kind="binary", **options):
    host, guests = make_tables(widths=widths, kind=kind)
    project = load_project(folder / "project", host.rename(columns={"h0": AWKWARD}), guests, **options)
    project.features(protection="shares")
    return project


def on_tab(app, title):
    app.session_state["features_tab"] = title
    return app


def test_shortcuts_save_the_selection(tmp_path, monkeypatch):
    project = rated_project(tmp_path)
    app = open_page("features", project.folder, monkeypatch)
    app.number_input(key="top_own").set_value(1)
    app.button(key="keep_own").click().run()
    assert project.selection.host == [project.host_importance()[0].name]
    assert "1 of 3" in page_text(app)
    finish_jobs(app.button(key="keep_offer").click().run(), project.folder)
    assert set(project.selection.guests["a"]) == set(project.offers()["a"][:3])
    app.button(key="everything").click().run()
    assert project.selection.size == 10
    assert "<img" not in page_text(app)


@pytest.mark.parametrize(("widths", "kind"), [((3, 4, 3), "multiclass"), ((0, 3), "regression")])
def test_every_tab_with_permission(tmp_path, monkeypatch, widths, kind):
    project = rated_project(tmp_path, widths, kind, allow=["components"])
    app = open_page("features", project.folder, monkeypatch)
    assert not on_tab(app, "What repeats").run().exception
    assert ("is a copy" if widths[0] else "Nothing to compare") in page_text(app)

    def press(key):
        on_tab(app, "Joint patterns (PCA)").run().button(key=key).click()
        finish_jobs(on_tab(app, "Joint patterns (PCA)").run(), project.folder)
        return page_text(on_tab(app, "Joint patterns (PCA)").run())

    assert "How the methods compare" in press("pca")
    assert "Each dot is a customer" in press("plot")
    assert "The model learns from" in press("use_components")
    assert project.selection.components > 0
    app.session_state["pca_method"] = "peers"
    assert "Each dot is a customer" in press("pca")
    assert project.has_pca("peers")


def test_without_permission_the_page_names_who_must_give_it(tmp_path, monkeypatch):
    project = rated_project(tmp_path)
    project.pca()
    app = on_tab(open_page("features", project.folder, monkeypatch), "Joint patterns (PCA)").run()
    assert "a and b must allow" in page_text(app)
    assert not {"plot", "use_components"} & {button.key for button in app.button}


@pytest.mark.browser
def test_sorting_and_toggling_in_a_browser(tmp_path):
    project = rated_project(tmp_path)
    with serve(tmp_path, project.folder) as address, chromium() as browser:
        page = visit(browser, f"{address}/features", "Five ways to rate")
        page.locator('[data-at="sort-1"]').click()
        assert page.locator(".picker .name span").all_inner_texts() == [AWKWARD, "h1", "h2"]
        assert page.locator(".picker img").count() == 0

        for place in ("own h1", "own h2", "their a-02"):
            page.locator(f'[data-at="{place}"]').click()
        page.locator(".vfl-figures").get_by_text("6 of 7").wait_for()
        assert (project.selection.host, project.selection.guests["a"]) == ([AWKWARD], ["a-01", "a-03", "a-04"])

        page.locator('[data-at="their a-01"]').click()
        settle(page, "Select at least 3 columns of 'a'")
        assert len(project.selection.guests["a"]) == 3
        for party in ("a", "b", "host"):
            page.locator(f'[data-at="None {party}"]').click()
        settle(page, "Nothing is selected")
        click(page, "everything", then="7 of 7")
        page.locator(".picker tr.off").first.wait_for(state="detached")
