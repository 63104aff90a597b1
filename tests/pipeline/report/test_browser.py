"""The pages and the viewer in a headless browser."""

import json

import nibabel as nib
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from support.imaging import read_group_map
from support.report import HOSTILE, open_browser

from putamen.pipeline.report import formatting
from putamen.pipeline.report.scorecard import ScorePlot, ScoreRow, write_scorecard

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with open_browser() as session:
        yield session


@pytest.fixture(scope="module")
def scorecard_output(tmp_path_factory):
    table = pd.DataFrame({"series": HOSTILE, "x": [HOSTILE, "b"], "mean": [1.0, 2]})
    row = ScoreRow(HOSTILE, HOSTILE, "any", False, table=table, plot=ScorePlot("bar", HOSTILE, "y"))
    long_rows = [ScoreRow(*[("some words " if n else "")] * 3, True) for n in (3, 9)]
    return write_scorecard(tmp_path_factory.mktemp("scorecard"), HOSTILE, [row, *long_rows]).parent


def wait_for_readout(browser, expected):
    def get_matching_text(_):
        text = browser.find_element("id", "viewer-readout").text
        return text if expected in text else None

    return WebDriverWait(browser, 30, 0.02).until(get_matching_text)


@pytest.mark.parametrize(
    ("fixture_name", "page_name"),
    [
        ("imaging_output", "report"),
        ("imaging_output", "sub-01"),
        ("native_output", "report"),
        ("native_output", "sub-01"),
        ("behaviour_output", "report"),
        ("scorecard_output", "report"),
    ],
)
def test_page_loads_offline_and_fits_phone_width(browser, request, fixture_name, page_name):
    path = request.getfixturevalue(fixture_name) / f"{page_name}.html"
    browser.get("about:blank")
    browser.get_log("performance")
    browser.get(path.as_uri())
    if browser.find_elements("id", "viewer"):
        wait_for_readout(browser, " mm")
    events = (json.loads(entry["message"])["message"] for entry in browser.get_log("performance"))
    requested_urls = {
        event["params"]["request"]["url"]
        for event in events
        if event["method"].endswith("WillBeSent")
    }
    assert {url for url in requested_urls if not url.startswith(("data:", "blob:"))} == {
        path.as_uri()
    }
    assert browser.get_log("browser") == []
    assert browser.execute_script("return [...document.images].every(img => img.naturalWidth)")
    phone = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    browser.execute_script("for (const d of document.querySelectorAll('details')) d.open = true")
    width = browser.execute_script("return document.documentElement.scrollWidth")
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert width <= 380


@pytest.mark.parametrize(
    ("fixture_name", "page_name"),
    [("scorecard_output", "report"), ("imaging_output", "report"), ("imaging_output", "sub-01")],
)
def test_page_tables_fit_laptop_width(browser, request, fixture_name, page_name):
    browser.get((request.getfixturevalue(fixture_name) / f"{page_name}.html").as_uri())
    laptop = {"width": 1100, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", laptop)
    overflow_widths = browser.execute_script(
        "return [...document.querySelectorAll('.scroll')].map(e => e.scrollWidth - e.clientWidth)"
    )
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert max(overflow_widths) == 0


def test_viewer_reads_out_map_values(browser, imaging_output):
    browser.get((imaging_output / "report.html").as_uri())
    wait_for_readout(browser, " mm")
    Select(browser.find_element("id", "viewer-map")).select_by_value("outcome-all")
    wait_for_readout(browser, "per SD of outcome")
    effect, marked = (
        read_group_map(imaging_output, "all", "outcome", s) for s in ("effect", "significant")
    )
    assert marked.dataobj[5, 0, 1]
    assert not marked.dataobj[11, 5, 3]
    for voxel in ((5, 0, 1), (11, 5, 3)):
        point = nib.affines.apply_affine(effect.affine, voxel)
        for axis, mm in zip("xyz", point, strict=True):
            field = browser.find_element("id", f"viewer-{axis}")
            field.send_keys(Keys.CONTROL, "a", Keys.NULL, f"{mm:g}", Keys.TAB)
        text = wait_for_readout(
            browser, f"({', '.join(map(formatting.format_millimetres, point))})"
        )
        size = float(text.partition("about ")[2].split()[0].replace("−", "-"))
        assert size == pytest.approx(effect.dataobj[voxel], rel=0.06, abs=0.01)
        assert ("not significant" in text) == (not marked.dataobj[voxel])

    axial = browser.find_elements("css selector", ".views canvas")[2]
    before = axial.screenshot_as_png
    ActionChains(browser).move_to_element_with_offset(axial, -60, 0).click().perform()
    wait_for_readout(browser, "not analysed")
    x = float(browser.find_element("id", "viewer-x").get_property("value"))
    assert x < -20
    assert axial.screenshot_as_png != before
    axial.send_keys(Keys.ARROW_RIGHT)
    wait_for_readout(browser, f"({formatting.format_millimetres(x + 4)}, ")

    peak = browser.find_element("css selector", "#coupling [data-jump]")
    peak.click()
    assert wait_for_readout(browser, f"({peak.text})").endswith("× SD of value; significant.")
    assert browser.get_log("browser") == []


def test_viewer_parses_typographic_minus_and_coordinate_triples(browser, imaging_output):
    browser.get((imaging_output / "report.html").as_uri())
    wait_for_readout(browser, " mm")
    field = browser.find_element("id", "viewer-x")
    for text, expected in [
        ("(−4, 2.5, –6)", "(−4, 2.5, −6)"),
        ("−6.2", "(−6.2, 2.5, −6)"),
        ("−1,5", "(−1.5, 2.5, −6)"),
        ("2\u00a0-4 0", "(2, −4, 0)"),
        ("left", "(2, −4, 0)"),
    ]:
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.TAB)
        assert wait_for_readout(browser, expected).startswith(expected)
