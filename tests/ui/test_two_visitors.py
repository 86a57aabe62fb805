import pytest

from tests.dashboard import click, serve, settle, visit
from tests.helpers import make_tables

pytestmark = pytest.mark.browser

HOSTILE = "![x](pic.png) **b** :smile: www.a.example a@b.example <i>i</i> $x$ -> :red[r]"


def choose_id(page, column):
    # Typed, because a list opened by a click closes again if the click has also scrolled the page.
    box = page.get_by_role("combobox", name="identifies")
    box.scroll_into_view_if_needed()
    settle(page)
    box.fill(column)
    page.get_by_role("option", name=column).first.click()


def test_two_visitors_are_isolated_and_their_text_stays_text(browser, tmp_path):
    host, guests = make_tables()
    host.rename(columns={"y": HOSTILE}).to_csv(tmp_path / "ours.csv", index=False)
    guests["a"].to_csv(tmp_path / "zebra.csv", index=False)
    with serve(tmp_path, hosted=True) as address:
        first = click(visit(browser, address, "Try the demo"), "own", then="whose operator can read them")
        for name in ("ours.csv", "zebra.csv"):
            first.locator("input[type=file]").first.set_input_files(tmp_path / name)
            first.locator("strong", has_text=name).wait_for()
            settle(first)
        choose_id(first, "smile")
        click(settle(first), "load", then="cannot be both the id and the label")
        alert = first.locator("[data-testid=stAlertContentError] [data-testid=stMarkdownContainer]")
        assert HOSTILE[:35] in alert.inner_text().replace("\u2060", "")
        assert alert.locator("a, img, strong, i, .katex").count() == 0
        choose_id(first, "id")
        click(settle(first), "load", then="600 customers are known")

        # Even the first visitor's full address leads nowhere.
        second = visit(browser, first.url, "Start with a demo")
        click(second, "projects", then="Every step is saved")
        assert "zebra" not in second.content().lower()
        assert second.get_by_role("button", name="Download", exact=True).count() == 0

        first.reload()
        click(settle(first, "600 customers are known"), "projects", then="Every step is saved")
        with first.expect_download() as download:
            first.get_by_role("button", name="Download", exact=True).click()
        download.value.save_as(tmp_path / "Handed over.zip")
        second.get_by_role("tab", name="Open a download").click()
        second.locator(".st-key-archive input[type=file]").set_input_files(tmp_path / "Handed over.zip")
        settle(second, "600 customers are known")
        assert len(list((tmp_path / "visitors").iterdir())) == 2
