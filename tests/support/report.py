"""Parse a report page, open it in a browser, and generate a table of choices to report on."""

import os
import re
import shutil
from contextlib import contextmanager
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

HOSTILE = "</script><img src=x onerror=alert(1)> $\\frac{$ {{7*7}} 薬"
_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update",
)  # fmt: skip


class Html(HTMLParser):
    """A page's visible text by section, and all its tags."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.parts = {}
        self._section = "header"
        self._hidden = False
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._hidden = tag in ("script", "style")
        if tag == "section":
            self._section = dict(attributes)["id"]

    def handle_endtag(self, tag):
        self._hidden = False

    def handle_data(self, data):
        if not self._hidden:
            self.parts.setdefault(self._section, []).append(data)

    def text(self, section=None):
        sections = [self.parts[section]] if section else self.parts.values()
        return re.sub(r"\s+", " ", " ".join(part for parts in sections for part in parts))

    def values(self, tag, attribute):
        elements = (attributes for name, attributes in self.tags if name == tag)
        return [attributes[attribute] for attributes in elements if attribute in attributes]


def write_guessers_table(path, participant_count, trial_count):
    """Write choices that alternate between two options whose names contain markup."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "participant_id": np.repeat(
                [f"p{index:03}" for index in range(participant_count)], trial_count
            ),
            "choice": np.resize([HOSTILE, "=1+1"], participant_count * trial_count),
            "outcome": rng.integers(2, size=participant_count * trial_count),
        }
    )
    table.to_csv(path, index=False)
    return path


@contextmanager
def open_browser():
    """A headless browser that logs its console and its requests."""
    browser = shutil.which("chromium")
    driver = shutil.which("chromedriver")
    if not (browser and driver):
        pytest.skip("chromium and chromedriver are not on the path")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = browser
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*_FLAGS, "--window-size=1280,1000"):
        options.add_argument(flag)
    if is_root:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session
