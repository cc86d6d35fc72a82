"""The page of margay profile, driven in Chromium. With MARGAY_SCREENSHOTS=FOLDER, each test leaves a picture there."""

import os
import re
import shutil
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from harness import ROOT, build, line_of, margay

COUNTED = "profile/counted.cu"
WIDTHS = [683, 1024, 1366]
HEIGHT = 768


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    assert driver, "chromedriver is not on PATH: run the tests with ./dev test"
    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):
        options.add_argument(flag)
    options.add_argument("--disable-background-networking")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(service=Service(driver), options=options) as chromium:
        yield chromium


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    """Gives the page of a run of counted.cu or another program, made once."""
    folder, made = tmp_path_factory.mktemp("pages"), {}

    def report(*arguments, source=COUNTED, options=()):
        key = (source, arguments, options)
        if key not in made:
            made[key] = folder / f"{len(made)}.html"
            margay("profile", "--html", made[key], *options, build(source), *arguments)
        return made[key]

    return report


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, width=1024):
        size = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.browser.get(path.as_uri())
        assert self.one("body").get_attribute("data-drawn-ms"), self.browser.get_log("browser")

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def one(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.one(selector).text

    def button(self, within, text):
        return next(each for each in self.all(f"{within} button") if text in each.text)

    def column(self, within, index):
        return [cell.text for cell in self.all(f"{within} tbody td:nth-child({index})")]

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def focus(self):
        return self.browser.switch_to.active_element

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def tab_to(self, selector):
        for _ in range(60):
            self.press(Keys.TAB)
            if self.evaluate("document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"the Tab key does not reach {selector}")

    def point_at_grid(self, number, inset=None):
        """Moves the pointer to the middle of a grid's bar, or to `inset` pixels from its left edge."""
        self.evaluate("timeline.canvas.scrollIntoView({block: 'center'})")
        box = self.evaluate("timeline.boxOf(gridsById.get(arguments[0]))", number)
        origin = self.evaluate("timeline.canvas.getBoundingClientRect().toJSON()")
        x = origin["left"] + box["left"] + (box["width"] / 2 if inset is None else inset)
        actions = ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            round(x), round(origin["top"] + box["top"] + box["height"] / 2)
        )
        return actions


@pytest.fixture
def page(browser, request):
    page = Page(browser)
    yield page
    if folder := os.environ.get("MARGAY_SCREENSHOTS"):
        size = {"width": page.evaluate("innerWidth"), "height": page.evaluate("document.body.scrollHeight")}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size | {"deviceScaleFactor": 1, "mobile": False})
        browser.save_screenshot(Path(folder, f"{request.node.name}.png"))
    assert browser.get_log("browser") == []


# Each control whose middle something else covers, and each label that is cut.
COVERED = """[...document.querySelectorAll("select, .heading button, [role=treeitem]")].filter((control) => {
    control.scrollIntoView({block: "center"});
    const box = control.getBoundingClientRect();
    return !control.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
}).map((control) => control.outerHTML)"""
CUT = """[...document.querySelectorAll("#tree span, #legend button, td")]
    .filter((label) => label.scrollWidth > label.clientWidth + 1).map((label) => label.textContent)"""


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("mode", ["templates", "family"])
def test_it_fits_the_window(page, reports, mode, width):
    page.open(reports(mode), width)
    page.one("#kernels td button").click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("document.body.scrollHeight") < 4 * HEIGHT
    assert page.one("#kernels td").size["width"] >= 180
    assert page.evaluate(COVERED) == page.evaluate(CUT) == []
    for labels in (page.all("#legend button"), page.all("#tree .label")):
        assert len({label.text for label in labels}) == len(labels)


@pytest.mark.parametrize("width", WIDTHS)
def test_a_grid_leads_to_its_parent_its_fold_its_kernel_and_its_line(page, reports, width):
    page.open(reports("family", 3), width)
    child = page.evaluate("grids.find((grid) => grid.site.kernel.name === 'leaf<0>').id")
    page.point_at_grid(child).click().perform()
    assert "thread (5,0,0) of block (0,0,0) of grid 1 (family)" in page.text("#selection")
    assert page.text("#tree .chosen").startswith("leaf<0> × 1")
    assert page.text("#kernels .chosen td") == "leaf<0>"

    page.button("#selection", "grid 1").click()
    assert "Launched by the host" in page.text("#selection")
    page.button("#selection", f"counted.cu:{line_of(COUNTED, 'from the host')}").click()
    assert "// from the host\n↳ launches family × 1" in page.focus().text


def test_the_keyboard_reaches_the_timeline_and_the_tree(page, reports):
    page.open(reports("halve", 3))
    page.tab_to("#timeline")
    page.press(Keys.RIGHT, Keys.DOWN)
    assert "thread (3,0,0) of block (0,1,0) of grid 1" in page.text("#selection")
    page.press(Keys.UP, "+")
    assert page.text("#selection b") == "Grid 1"
    assert page.evaluate("timeline.to - timeline.from") == pytest.approx(page.evaluate("data.estimated_us") / 2)

    page.tab_to("[role=treeitem]")
    page.press(Keys.DOWN, Keys.ENTER, Keys.LEFT)
    assert (page.focus().get_attribute("aria-level"), page.focus().get_attribute("aria-expanded")) == ("2", "false")
    assert "halve: 2 grids" in page.text("#selection")
    assert len([row for row in page.all("[role=treeitem]") if row.is_displayed()]) == 2
    page.press(Keys.ESCAPE)
    assert not page.one("#selection").is_displayed()


def test_a_kernel_that_launches_itself_from_two_lines(page, reports):
    page.open(reports("halve", 3))
    labels = [label.text for label in page.all("#tree .label")]
    assert [re.search(r"× (\d+)", label).group(1) for label in labels] == ["1", "2", "4", "8"]
    for half in ("the left half", "the right half"):
        assert all(f"counted.cu:{line_of(COUNTED, half)}" in label for label in labels[1:])
    assert page.text("#sources").count("launches halve × 7") == 2


def test_the_tip_is_of_the_bar_under_the_pointer(page, reports):
    page.open(reports("streams", 0))
    assert page.evaluate("timeline.x(grids[2].start) - timeline.x(grids[1].end)") < 2
    page.point_at_grid(3, inset=1).perform()
    assert page.text("#tip").startswith("Grid 3:")


def test_a_sampled_timeline_says_so(page, reports):
    page.open(reports("many", 12000))
    assert re.search(r"a sample of [\d,]+ of the 12,001 grids", page.text("#timeline-note"))
    assert "leaf<0> × 12,000" in page.text("#tree")
    page.one("#timeline").send_keys(Keys.END)
    assert "of grid 1 (many)" in page.text("#selection")


def test_a_crash_and_refused_launches(page, reports):
    page.open(reports("crash", 2))
    assert "did not end normally" in page.text("#warnings")
    assert "leaf<2> was refused 2 times" in page.text("#warnings")
    assert "leaf<2> is refused 2 times" in page.text("#sources")
    assert sorted(page.column("#kernels", 1)) == ["family", "leaf<0>", "leaf<1>"]


def test_a_run_without_kernels(page, reports):
    page.open(reports("nothing"))
    assert page.text("#kernels") == "No kernel was launched."


def test_the_programs_text_stays_text(page, reports):
    path = reports("family", 3, "</script><b>bold</b>")
    assert not re.search(r"https?://", path.read_text())
    page.open(path)
    assert "</script><img src=x onerror=alert(1)>" in page.text("#sources")
    assert page.text("#title").endswith("</script><b>bold</b>")
    assert page.all("img, #title b") == []


def test_tables_sort_under_headings_that_stay(page, reports):
    page.open(reports("templates"))
    page.button("#kernels th", "kernel").send_keys(Keys.ENTER)
    names = page.column("#kernels", 1)
    assert names == sorted(names)
    page.press(Keys.ENTER)
    assert page.column("#kernels", 1) == names[::-1]

    page.open(reports("flow", 10), 683)
    page.evaluate("document.querySelector('#sources .scroll').scrollTop = 1000")
    assert page.evaluate("document.querySelector('#sources .scroll').scrollTop") > 0
    assert page.one("#sources th").location["y"] == page.one("#sources .scroll").location["y"]


def test_shading_follows_the_chosen_column_and_inlined_code_opens(page, reports):
    page.open(reports("counters"))
    Select(page.one("#shading")).select_by_visible_text("barriers")
    shaded = page.evaluate("""[...document.querySelectorAll("#sources tbody tr")]
        .filter((row) => !getComputedStyle(row).backgroundColor.endsWith(" 0)")).map((row) => row.textContent)""")
    assert len(shaded) == 3
    assert all("sync" in row for row in shaded)
    page.button("#kernels", "meet_and_add").click()
    page.button("#sources", "inlined library code").send_keys(Keys.ENTER)
    assert "atomicAdd" in page.text("#sources .inlined")


@pytest.mark.parametrize("width", WIDTHS)
def test_advice_and_the_roofline(page, reports, width):
    source = ROOT / "examples/row_norms.cu"
    page.open(reports("before", source=source), width)
    lengths = [bar.size["width"] for bar in page.all("#advice .meter div")]
    assert len(lengths) > 1
    assert lengths == sorted(lengths, reverse=True)
    assert re.fullmatch(r"saves \d+% of the run", page.one("#advice .meter").get_attribute("aria-label"))
    page.one("#roofline [role=button]").send_keys(Keys.ENTER)
    assert "norms_by_thread" in page.text("#selection")
    page.one("#advice button").click()
    assert "matrix[row * kColumns + column]" in page.focus().text


def test_changes_since_a_baseline(page, reports, tmp_path):
    margay("profile", "--json", tmp_path / "old.json", build(COUNTED), "stride", 1)
    page.open(reports("stride", 32, options=("--baseline", tmp_path / "old.json", "--max-slowdown", 5)))
    assert "Slowdown: scale_every takes" in page.text("#warnings")
    assert "sectors 8.2K → 66K" in page.text("#changes")
