"""The reports agree with each other, and users' text is never interpreted as markup."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest
from msgspec.structs import replace
from support import FAULTY, parse_model, read_findings, run_cli, run_repro_script

from fusefuzz.reports.documents import render_documents
from fusefuzz.reports.readers import read_campaign

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=\"document.title='run'\">```\x07'''[red]|"


@pytest.fixture
def campaign_directory(output_directory):
    """The pass fails only on a tensor named MARKUP, so the reducer cannot rename it."""
    model = parse_model("(float[3] x) => (float[3] y) { y = Relu(x) }")
    model.graph.node[0].output[0] = model.graph.output[0].name = MARKUP
    onnx.save(model, "model.onnx")
    expression = "wrong_value(model) if '<' in model.graph.output[0].name else model"
    Path("passes.py").write_text(f"{FAULTY.read_text()}\ndef fuse(model):\n    return {expression}\n")
    stdout = run_cli("check", "model.onnx", "--target", "passes.py:fuse", "--out", output_directory, status=1).stdout
    assert "[red]" in stdout
    assert "\x07" not in stdout
    return output_directory


def test_junit_and_script_are_valid_despite_markup(campaign_directory):
    (finding,) = read_findings(campaign_directory)
    suite = ElementTree.parse(campaign_directory / "junit.xml").find("testsuite")
    assert (suite.get("failures"), suite.find("testcase").get("name")) == ("1", finding["id"])
    assert "<img src=x" in suite.find(".//failure").text
    assert finding["id"] in (campaign_directory / "summary.md").read_text()
    assert run_repro_script(campaign_directory, finding) == 1


def test_html_report_in_browser(campaign_directory):
    playwright = pytest.importorskip("playwright.sync_api")
    browser_path = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no Chromium on PATH")
    summary, _ = read_campaign(campaign_directory)
    finding = replace(summary.findings[0], graph=[("Relu", [MARKUP], ["y"])])
    crash = replace(finding, symptom="crash", culprit=[MARKUP], issue=MARKUP, hits=2)
    copies = [replace(crash, id=f"copy-{index}", known=index % 2 == 0) for index in range(499)]
    summary = replace(summary, findings=[finding, *copies], fixed={"fixed-1": MARKUP})
    (campaign_directory / "large.html").write_bytes(render_documents(summary, campaign_directory)["report.html"])
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=browser_path, args=["--disable-background-networking"])
        page, errors, requests = browser.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((campaign_directory / "large.html").as_uri())
        assert page.inner_text("#visible-count") == "501 of 501"
        page.uncheck("#show-known")
        assert page.inner_text("#visible-count") == "251 of 501"
        for name, value, expected_count in (("severity", "medium", 249), ("pass", "fuse", 1)):
            page.select_option(f"#{name}", value)
            assert page.inner_text("#visible-count") == f"{expected_count} of 501"
            assert page.locator(".issue:visible").count() == 1
            page.select_option(f"#{name}", "")
        assert "249 findings, 498 hits" in page.inner_text("#findings")
        page.select_option("#symptom", "wrong-value")
        page.click(".finding:visible summary")
        details = page.locator(".finding[open]")
        details.locator("svg").first.wait_for()
        assert details.locator("svg .changed text").all_text_contents() == ["Relu", "Abs"]
        assert details.locator("th").all_text_contents() == ["Element", "Unfused", "Fused"]
        assert "<img src=x" in details.inner_text()
        assert "fusefuzz replay" in details.inner_text()
        page.fill("#search", "absent")
        assert page.inner_text("#visible-count") == "0 of 501"
        assert (page.locator("img").count(), errors, len(requests)) == (0, [], 1)
        browser.close()
