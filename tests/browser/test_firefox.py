"""A smoke test of the main interactions in Firefox."""

import gc
import os
import shutil

import pytest
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support import harness

FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")


class FirefoxSession:
    def __init__(self, driver):
        self.driver = driver

    def wait_until(self, condition):
        return WebDriverWait(self.driver, 90, 0.1, [WebDriverException]).until(lambda _: condition())

    def find_element(self, selector):
        return self.wait_until(lambda: self.driver.find_element(By.CSS_SELECTOR, selector))

    def find_input(self, title):
        return self.find_element(f'[aria-label="{title}, typed"]')

    def get_value(self, title):
        return float(self.find_input(title).get_property("value"))

    def create_actions(self):
        return ActionChains(self.driver)


@pytest.fixture
def firefox(tmp_path):
    if not (FIREFOX and DRIVER) and not os.environ.get("CI"):
        pytest.skip("Firefox and geckodriver are not both on the PATH")
    assert DRIVER, "without it Selenium would download one"
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        driver.set_window_size(1366, 900)
        yield FirefoxSession(driver)
    gc.collect()  # so that the ResourceWarning of Selenium's shutdown request falls under this test's filter


@pytest.mark.filterwarnings("ignore:Implicitly cleaning up <HTTPError:ResourceWarning")
def test_typing_sliding_dragging_and_downloading(firefox, tmp_path):
    with harness.start_server() as server:
        firefox.driver.get(server.get_url("lda_vs_qda?classes=1_0_1_0_1_0~1_2_1_0_1_0"))
        firefox.find_element(".js-fill")
        typing = firefox.create_actions().click(firefox.find_input("Prior of class 1"))
        typing.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys("1/5", Keys.ENTER).perform()
        firefox.wait_until(lambda: firefox.get_value("Prior of class 2") == 0.8)

        slider = firefox.find_element('[aria-label="Prior of class 1"]')
        firefox.create_actions().click_and_hold(slider).move_by_offset(slider.size["width"] // 2, 0).perform()
        firefox.wait_until(lambda: firefox.get_value("Prior of class 2") == 0.01)
        firefox.create_actions().release().perform()

        firefox.create_actions().drag_and_drop_by_offset(firefox.find_element(".gda-mean"), -60, 0).perform()
        firefox.wait_until(lambda: firefox.get_value("Mean x₁ of class 1") < -1)

        firefox.driver.get(server.get_url("predict"))
        firefox.find_element(".js-fill")
        (tmp_path / "cases.csv").write_text(
            "id,bill length (mm),bill depth (mm),flipper length (mm),body mass (g)\n007,39,18.5,185,3700\n"
        )
        uploader = "//*[@data-testid='stFileUploader'][contains(., 'A file of cases')]//input"
        firefox.wait_until(lambda: firefox.driver.find_element(By.XPATH, uploader)).send_keys(
            str(tmp_path / "cases.csv")
        )
        firefox.wait_until(
            lambda: firefox.driver.find_element(By.XPATH, "//button[.//p='Predictions']").click() is None
        )
        saved = firefox.wait_until(lambda: "".join(file.read_text("utf-8") for file in tmp_path.glob("predicted.csv")))
        assert saved.splitlines()[1].startswith("007,39,18.5,185,3700,Adelie")
        assert "Traceback" not in server.read_log()
