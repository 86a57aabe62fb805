import pandas as pd
import pytest

from tests.dashboard import click, serve, settle, visit

pytestmark = pytest.mark.browser


def test_ten_clicks_lead_from_a_cold_deep_link_to_scores_and_a_settled_ledger(browser, tmp_path):
    with serve(tmp_path) as address:
        page = visit(browser, f"{address}/data", "Start with a demo")
        assert page.locator("[data-testid=stSidebarNav]").count() == 0
        clicks = []
        page.expose_function("countClick", lambda: clicks.append(1))
        page.add_init_script(counter := "addEventListener('click', (event) => event.isTrusted && countClick(), true)")
        page.evaluate(counter)

        click(page, "demo_credit", then="15,000 customers are known to all 3 parties")
        click(page, "next", then="Bureau has the partner column that tells most")
        click(page, "next", then="Training will use all 10,000 rows")
        click(page, "next", then="Ready to learn from 10,000 customers and 53 features")
        page.locator(".st-key-train button").click()
        page.locator(".st-key-job").wait_for()
        page.reload()
        settle(page, "The partners raise AUC from 0.6")
        assert float(page.locator(".vfl-figures b").first.inner_text()) > 0.77
        page.locator("[data-testid=stVegaLiteChart] :is(svg, canvas).marks").nth(5).wait_for()

        click(page, "next", then="What more calls would buy")
        click(page, "score", then="Scored 15,000 customers").reload()
        settle(page, "The highest scores")
        with page.expect_download() as download:
            click(page, "download_csv")
        scores = pd.read_csv(download.value.path())

        click(page, "next", then="Nothing is paid until you settle")
        click(page, "settle", then="None has been altered")
        finding = page.locator(".vfl-finding").inner_text()
        paid = {
            row.locator("th").inner_text(): [int(cell) for cell in row.locator(".vfl-amount").all_inner_texts()]
            for row in page.locator(".vfl-board tbody tr").all()
        }

    assert len(clicks) == 10
    assert list(scores) == ["customer_id", "prediction", "probability", "source", "reason"]
    assert len(scores) == scores["customer_id"].nunique() == 15_000
    assert ((scores["prediction"] == "yes") == (scores["probability"] >= 0.5)).all()
    calls = (scores["source"] == "federated").sum()
    assert 1_500 < calls < 9_000
    (bureau, bureau_fee), (payments, payments_fee) = paid["Bureau"], paid["Payments"]
    assert bureau + payments == 1_000
    assert bureau > payments > 0
    assert bureau_fee == payments_fee == calls // 100
    assert f"Run 1 is settled: {1_000 + 2 * bureau_fee:,} tokens paid" in finding
