import pytest

from tests.dashboard import chromium, click, open_page, page_text, serve, settle, visit
from tests.helpers import load_project, make_tables


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
def test_suggest_refuse_regroup_and_undo(tmp_path, monkeypatch, kind):
    project = load_project(tmp_path / "p", *make_tables(1500, kind=kind))
    app = open_page("sampling", project.folder, monkeypatch)
    assert "Training will use all 1,200 rows" in page_text(app)
    assert "240 of 1,200 rows" in page_text(app.button(key="suggest").click().run())

    app.number_input(key=f"budget_{project.dataset.id}").set_value(20)
    assert "too few" in page_text(app.button(key="suggest").click().run())
    app.slider(key="cluster_count").set_value(2).run()
    assert project.cluster_count == 2
    assert "The sample is empty" in page_text(app.button(key="empty").click().run())
    assert len(project.training_rows.rows) == 240
    assert "240 of 1,200 rows" in page_text(app.button(key="undo").click().run())
    assert "all 1,200 rows" in page_text(app.button(key="all_rows").click().run())
    assert not app.exception


def test_a_host_without_features(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables(1500, widths=(0, 3)))
    app = open_page("sampling", project.folder, monkeypatch)
    assert "no features to group customers by" in page_text(app)
    assert "240 of 1,200 rows" in page_text(app.button(key="suggest").click().run())


def test_a_table_too_small_to_sample(tmp_path, monkeypatch):
    project = load_project(tmp_path / "p", *make_tables(135))
    app = open_page("sampling", project.folder, monkeypatch)
    assert "too few to sample from" in page_text(app)
    assert app.button(key="suggest").disabled


def test_a_large_table_is_grouped_in_the_background(tmp_path, monkeypatch):
    monkeypatch.setattr("vfl.ui.sampling.view._INSTANT_CELLS", 0)
    project = load_project(tmp_path / "p", *make_tables(600))
    assert "Training will use all 480 rows" in page_text(open_page("sampling", project.folder, monkeypatch))


@pytest.mark.browser
def test_click_a_glyph_drag_a_bar_and_see_the_count_change(tmp_path):
    host, guests = make_tables(6250)
    project = load_project(tmp_path / "p", host.rename(columns={"h0": "<img src=x>"}), guests)
    sizes = project.clusters().atlas.sizes
    with chromium() as browser, serve(tmp_path, project.folder) as address:
        page = visit(browser, f"{address}/sampling", "What sets cluster 1 apart")
        page.get_by_role("button", name="Cluster 2", exact=True).click()
        page.get_by_text("What sets cluster 2 apart").wait_for()
        assert page.locator("figcaption", has_text="<img src=x>").count() == 1
        assert page.locator(".explorer img").count() == 0

        bar = page.get_by_role("slider", name="Ring 3", exact=True)
        bar.hover(position={"x": 8, "y": 4})
        page.mouse.down()
        page.mouse.move(bar.bounding_box()["x"], bar.bounding_box()["y"] + bar.bounding_box()["height"] + 9, steps=3)
        left = 5000 - sizes[1, 2]
        assert page.locator(".card.rows b").inner_text() == f"{left:,}"
        page.mouse.up()
        settle(page, f"{left:,} of 5,000 rows")
        assert len(project.training_rows.rows) == left

        page.keyboard.press("PageUp")
        settle(page, f"{left + round(sizes[1, 2] / 4):,} of 5,000 rows")
        page.keyboard.press("End")
        settle(page, "Training will use all 5,000 rows")

        page.get_by_role("button", name="Cluster 1", exact=True).click(modifiers=["Shift"])
        page.get_by_role("button", name="None").click()
        settle(page, f"{sizes[2:].sum():,} of 5,000 rows")
        page.reload()
        page.get_by_role("heading", name="Clusters 1, 2").wait_for()
        click(page, "undo", then="Training will use all 5,000 rows")
