"""The HTML pages, tested in Chromium through mouse, keyboard and touch input."""

import base64
import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
import soundfile as sf
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.ui import Select, WebDriverWait
from typer.testing import CliRunner

import skcompose as sk
from skcompose.analysis import Inspection
from skcompose.cli import app

MARKUP_NAME = '</script><img src=x onerror="document.title=1"> $title'
SAMPLE_RATE_HZ = 16000
MANUAL_PATH = Path(__file__).parents[1] / "docs/page.md"
DOCUMENTED_COMMANDS = re.findall(r"^skcompose .*", MANUAL_PATH.read_text(encoding="utf-8"), re.MULTILINE)
# Each is (start, end, talker, confidence). A stranger's confidence is the probability of the nearest speaker.
TURNS = [(1, 4, "Zoe", 0.99), (5, 7, "stranger-1", 0.01), (8, 10, "ann", 0.7), (11, 14, "stranger-2", 0.4)]
LONG_TURNS = [(5 * index, 5 * index + 4, *TURNS[index % 4][2:]) for index in range(120)]


def make_inspection(turns=TURNS, duration=15, file="private/meeting.wav"):
    turns = [
        sk.Turn(start, end, None if talker.startswith("stranger") else talker, confidence, 12.0, "hum", talker)
        for start, end, talker, confidence in turns
    ]
    segments = [(turn.start, turn.end) for turn in turns]
    speakers = list(dict.fromkeys(turn.speaker for turn in turns))
    report = sk.Report(file, "Zoe", "Zoe", 0.99, "hum", 12.0, segments, speakers, turns, duration)
    times = np.arange(0.25, duration, 0.5)
    levels = np.random.default_rng(0).normal(0, 10, (len(times), 16))
    frequencies = np.geomspace(100, 7000, 16)
    return Inspection(report, times, frequencies, levels, None, None, None, {"stranger-1": "Zoe", "stranger-2": "ann"})


class Page:
    """Operates the page that is open in `browser`."""

    def __init__(self, browser, directory):
        self.browser = browser
        self.directory = directory
        self.run_script = browser.execute_script
        self.wait_until = lambda condition: WebDriverWait(browser, 60, 0.05).until(lambda _: condition())

    def open_html(self, html):
        (self.directory / "page.html").write_text(html, encoding="utf-8")
        self.browser.get((self.directory / "page.html").as_uri())

    def open_turns(self, *args, **kwargs):
        self.open_html(sk.exports.to_html(make_inspection(*args, **kwargs)))

    def find_element(self, selector):
        return self.browser.find_element("css selector", selector)

    def click_element(self, selector):
        self.find_element(selector).click()

    def click_row(self, row_index):
        self.click_element(f"tbody tr:nth-child({row_index + 1}) td")

    def read_text(self, selector):
        return self.find_element(selector).text

    def read_column(self, key):
        cells = f"[...document.querySelectorAll('td.{key}')]"
        return self.run_script(f"return {cells}.map((cell) => cell.firstChild.textContent)")

    def read_turns(self):
        return list(zip(*map(self.read_column, ["start", "end", "speaker"]), strict=True))

    def enter_text(self, selector, text):
        self.find_element(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text, Keys.ENTER)

    def press_keys(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def select_option(self, selector, text):
        Select(self.find_element(selector)).select_by_visible_text(text)

    def rename_speaker(self, old_name, new_name):
        self.click_element("#rename")
        Select(self.find_element("#old-name")).select_by_value(old_name)
        self.enter_text("#new-name", new_name)

    def save_labels(self, file_name="meeting.rttm"):
        self.click_element("#save")
        path = self.directory / file_name
        self.wait_until(lambda: path.exists() and path.stat().st_size)
        return path

    def is_unload_blocked(self):
        return self.run_script("return !dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    def get_viewport_range(self):
        return self.run_script("return [viewport.start, viewport.end]")

    def get_timeline_point(self, time, lane_index):
        x, y = self.run_script(f"return [convertTimeToX({time}), ({lane_index} + 0.5) * layout.laneHeight]")
        rectangle = self.find_element("#timeline").rect
        return rectangle["x"] + x, rectangle["y"] + y

    def get_overview_point(self, fraction):
        rectangle = self.find_element("#overview").rect
        x = self.run_script(f"return layout.margin + {fraction} * layout.width")
        return rectangle["x"] + x, rectangle["y"] + rectangle["height"] / 2

    def drag_mouse(self, start_point, end_point):
        actions = ActionChains(self.browser, duration=0)
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*start_point).pointer_down().move_to_location(*end_point).pointer_up()
        actions.perform()

    def drag_finger(self, start_point, end_point):
        points = [[{"x": x, "y": y}] for x, y in np.linspace(start_point, end_point, 6).tolist()]
        for event_type, touches in zip(["touchStart", *["touchMove"] * 5, "touchEnd"], [*points, []], strict=True):
            self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": touches})

    def measure_brightness(self, time):
        """Return the mean of the spectrogram's RGB values at `time`."""
        pixels = self.run_script(
            f"return [...timelineCanvas.getContext('2d').getImageData(convertTimeToX({time}), "
            "layout.lanesHeight + 5, 10, layout.axisTop - layout.lanesHeight - 10).data]"
        )
        pixels = np.reshape(pixels, (-1, 4))
        assert pixels[:, 3].all()
        return pixels[:, :3].mean()


@pytest.fixture(scope="module")
def browser():
    if not (driver_path := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not on PATH")
    options = webdriver.ChromeOptions()
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync disable-smooth-scrolling window-size=1200,900"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):  # Chromium's sandbox refuses to run as root.
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)})
    yield Page(browser, tmp_path)
    browser.execute_script("localStorage.clear()")
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {})
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": False})
    assert browser.get_log("browser") == []  # Script errors and content security policy violations are logged.


def write_noise(path, seconds=15, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    sf.write(path, np.random.default_rng(seed).normal(0, 0.01, seconds * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ)
    return path


def run_command(line):
    result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_documented_commands_enroll_and_evaluate_corrected_labels(page, monkeypatch):
    diarize_line, fit_line, evaluate_line = DOCUMENTED_COMMANDS[:3]
    monkeypatch.chdir(page.directory)
    true_turns = [(0, 1, 6), (2, 7.5, 12), (0, 13.5, 17), (2, 18.5, 22)]
    sf.write("meeting.flac", sk.datasets.make_conversation(true_turns, 23, snr=20), SAMPLE_RATE_HZ)
    run_command(diarize_line)
    page.browser.get(Path("meeting.html").resolve().as_uri())
    assert page.read_column("speaker") == ["stranger-1", "stranger-2"] * 2
    assert page.measure_brightness(3) > 1.1 * page.measure_brightness(6.6)

    page.rename_speaker("stranger-1", "Zoë Lee")
    page.rename_speaker("stranger-2", "Bob")
    page.click_row(2)
    page.enter_text("#turn-end", "16")
    page.click_row(3)
    page.click_element("#delete-turn")
    page.save_labels()

    run_command(fit_line)
    new_recordings = [sk.datasets.make_conversation([(voice, 1, 5)], 6, snr=20, random_state=7) for voice in (2, 0)]
    assert [report.speaker for report in sk.Analyzer.load("voices.skc").analyze(new_recordings)] == ["Bob", "Zoë Lee"]
    (scores,) = json.loads(run_command(f"{evaluate_line} --json"))
    # The corrections removed 1 + 3.5 s of speech that the model still finds, and left 12 s.
    assert scores["naming_error"] == pytest.approx(100 * 4.5 / 12, abs=5)


def test_documented_command_writes_linked_pages_with_distinct_titles(page, monkeypatch):
    monkeypatch.chdir(page.directory)
    titles = ["mon/meeting.flac", "tue/meeting.flac"]
    for title in titles:
        write_noise(Path("recordings", title), seconds=1)
    run_command(DOCUMENTED_COMMANDS[3])
    page.browser.get(Path("pages/index.html").resolve().as_uri())
    for title in titles:
        page.browser.find_element("link text", title).click()
        assert page.browser.title == title
        page.click_element("#index-link")


def test_each_edit_changes_saved_labels_and_can_be_undone_and_redone(page):
    page.open_turns()
    snapshots = [page.read_turns()]

    def assert_turn(row_index, *expected):
        snapshots.append(page.read_turns())
        assert snapshots[-1][row_index] == expected

    page.rename_speaker("stranger-1", "  Bob   Roy ")
    assert_turn(1, "0:05.0", "0:07.0", "Bob Roy")
    page.rename_speaker("stranger-2", "ZOE")  # The label readers ignore letter case, so this is a merge.
    assert_turn(3, "0:11.0", "0:14.0", "Zoe")
    page.click_row(2)
    page.select_option("#turn-speaker", "Bob Roy")
    assert_turn(2, "0:08.0", "0:10.0", "Bob Roy")
    assert page.read_column("confidence") == ["99%", "99%", "edited", "edited"]
    page.enter_text("#turn-start", "0:06,5")
    assert_turn(2, "0:06.5", "0:10.0", "Bob Roy")
    page.click_row(0)
    page.drag_mouse(page.get_timeline_point(4, 0), page.get_timeline_point(3, 0))
    assert_turn(0, "0:01.0", "0:03.0", "Zoe")
    page.enter_text("#go-to", "12")
    page.click_element("#split-turn")
    assert_turn(3, "0:11.0", "0:12.0", "Zoe")
    page.select_option("#turn-speaker", "New speaker…")
    page.enter_text("#new-name", "Cy")
    assert_turn(4, "0:12.0", "0:14.0", "Cy")
    page.click_row(3)
    page.press_keys(Keys.DELETE)
    assert_turn(3, "0:12.0", "0:14.0", "Cy")
    page.enter_text("#go-to", "14.5")
    page.click_element("#add-turn")
    assert_turn(4, "0:14.5", "0:15.0", "Cy")

    for expected in snapshots[-2::-1]:
        page.click_element("#undo")
        assert page.read_turns() == expected
    page.click_row(0)
    for expected in snapshots[1:]:
        page.press_keys(Keys.CONTROL, Keys.SHIFT, "z")
        assert page.read_turns() == expected
    spans = sk.annotations.read_spans(page.save_labels())
    assert [span.speaker for span in spans] == ["Zoe", "Bob Roy", "Cy", "Cy"]  # Bob Roy's two turns overlap.
    np.testing.assert_allclose([span[:2] for span in spans], [(1, 3), (5, 10), (12, 14), (14.5, 15)], atol=0.02)


def test_invalid_times_and_blank_names_are_rejected(page):
    page.open_turns()
    page.click_row(1)
    for text in ["abc", "4", "16", "0:75", "-6"]:
        page.enter_text("#turn-end", text)
        assert "from 0:05.05 to 0:15.00" in page.find_element("#turn-end").get_property("validationMessage")
    page.click_element("#split-turn")  # The playback position is at the turn's start.
    page.rename_speaker("Zoe", "   ")
    page.click_element("#cancel-name")
    assert not page.find_element("#undo").is_enabled()


def test_user_text_is_not_parsed_as_markup_and_round_trips_through_rttm(page):
    names = [MARKUP_NAME, "NA", "50%20 Ünal", "constructor"]
    page.open_turns([(index, index + 1, name, 0.9) for index, name in enumerate(names)], file="private/<b>a & b.wav")
    assert page.browser.title == "<b>a & b.wav" and "private" not in page.browser.page_source
    assert page.read_column("speaker") == names
    page.rename_speaker("constructor", "<i>x")
    assert not page.browser.find_elements("css selector", "img, i, b")
    label_path = page.save_labels("_b_a & b.rttm")  # The browser replaces the characters that Windows forbids.
    assert [span.speaker for span in sk.annotations.read_spans(label_path)] == [*names[:3], "<i>x"]


def test_transcript_text_follows_its_turn(page):
    texts = ["Good morning.", "", MARKUP_NAME, "Goodbye."]
    page.open_html(sk.exports.to_html(make_inspection(), turn_texts=texts))
    page.click_element("th.confidence")
    assert page.read_column("text") == ["Goodbye.", MARKUP_NAME, "Good morning.", ""]
    with pytest.raises(ValueError, match="each of 4 turns; got 3"):
        sk.exports.to_html(make_inspection(), turn_texts=texts[:3])


def test_channels_are_shown_and_saved(page):
    inspection = make_inspection()
    inspection.report.turns[:] = [replace(turn, channel=1 + i % 2) for i, turn in enumerate(inspection.report.turns)]
    page.open_html(sk.exports.to_html(inspection))
    assert page.read_column("channel") == ["1", "2", "1", "2"]
    assert [line.split()[2] for line in page.save_labels().read_text().splitlines()] == ["1", "2", "1", "2"]


def test_saved_labels_name_recording_with_unusual_whitespace(page):
    file_name = "Call at 9.41\u202fAM.wav"  # macOS writes this narrow no-break space in times.
    page.open_turns(file=file_name)
    page.click_element("#save")
    (label_path,) = page.wait_until(lambda: [path for path in page.directory.glob("*.rttm") if path.stat().st_size])
    assert unquote(label_path.read_text(encoding="utf-8").split()[1]) == Path(file_name).stem


def test_unsaved_edits_block_unload_and_survive_reload(page):
    page.open_turns()
    assert not page.is_unload_blocked()
    page.rename_speaker("ann", "Ann")
    assert page.is_unload_blocked()
    page.open_turns(TURNS[1:])  # Another analysis of the same file does not get the edits.
    assert "ann" in page.read_column("speaker")
    page.open_turns()
    assert "Ann" in page.read_column("speaker") and "Unsaved" in page.read_text("#edit-status")
    page.save_labels()
    assert not page.is_unload_blocked()
    page.click_element("#undo")
    assert page.is_unload_blocked()
    page.click_element("#discard")
    page.browser.switch_to.alert.accept()
    assert not page.is_unload_blocked() and page.run_script("return localStorage.length") == 0


def test_storage_failure_is_reported(page):
    page.open_turns()
    page.run_script("Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }")
    page.rename_speaker("ann", "Ann")
    assert "cannot store edits" in page.read_text("#edit-status") and page.is_unload_blocked()


def test_two_tabs_share_edits(page):
    page.open_turns()
    page.click_row(0)  # Without user input, Chromium logs an error in place of the prompt on unload.
    first_tab, url = page.browser.current_window_handle, page.browser.current_url
    page.browser.switch_to.new_window("tab")
    page.browser.get(url)
    page.rename_speaker("ann", "Ann")
    page.browser.close()
    page.browser.switch_to.window(first_tab)
    page.wait_until(lambda: "Ann" in page.read_column("speaker"))


def test_keyboard_moves_between_rows_and_leaves_other_keys_to_browser(page):
    page.open_turns(LONG_TURNS, 600)
    page.find_element("th:last-child button").send_keys(Keys.TAB)
    for key, expected_start in [(Keys.DOWN, "0:05.0"), (Keys.END, "9:55.0"), (Keys.UP, "9:50.0")]:
        page.press_keys(key)
        assert page.read_text("tr:focus td") == expected_start
    find_event = "new KeyboardEvent('keydown', { key: 'f', ctrlKey: true, bubbles: true, cancelable: true })"
    assert page.run_script(f"return document.activeElement.dispatchEvent({find_event})")
    page.press_keys(Keys.TAB)
    assert page.run_script("return document.activeElement.closest('footer')")

    page.enter_text("#go-to", "7:31")
    start, end = page.get_viewport_range()
    row, container = page.find_element("[aria-current]"), page.find_element("main").rect
    assert start < 451 < end and row.text.startswith("7:30.0")
    assert container["y"] < row.rect["y"] < container["y"] + container["height"]


def test_sorting_puts_least_confident_labels_in_view_and_orders_names(page):
    page.open_turns(LONG_TURNS, 600)
    page.click_row(119)
    page.click_element("th.confidence")
    assert page.read_column("confidence")[::30] == ["60%", "70%", "99%", "99%"]
    assert page.read_column("speaker")[:60:30] == ["stranger-2", "ann"]
    assert page.read_text("tr:first-child td.speaker small") == "nearest: ann"
    assert page.find_element("main").get_property("scrollTop") == 0
    page.click_element("th.speaker")
    assert page.read_column("speaker")[::30] == ["ann", "stranger-1", "stranger-2", "Zoe"]


def test_filter_matches_rows_after_history_navigation(page):
    page.open_turns()
    page.select_option("#filter", "ann")
    assert page.read_column("speaker") == ["ann"]
    page.browser.get("about:blank")
    page.browser.back()
    speaker = page.find_element("#filter").get_property("value")
    assert page.read_column("speaker") == ([speaker] if speaker else [turn[2] for turn in TURNS])


def test_zoom_keeps_time_clicked_in_overview_in_view(page):
    for fraction in (0.75, 0.98, 0.03):
        page.open_turns(LONG_TURNS, 600)
        page.drag_mouse(*[page.get_overview_point(fraction)] * 2)
        page.click_element("#zoom-in")
        page.click_element("#zoom-in")
        start, end = page.get_viewport_range()
        assert start < 600 * fraction < end <= start + 31


@pytest.mark.parametrize("embed_audio", [True, False])
def test_clicking_row_plays_only_that_turn(page, embed_audio):
    path = write_noise(page.directory / "meeting.wav")
    page.open_html(sk.exports.to_html(make_inspection(), audio=path, embed_audio=embed_audio))
    assert ("holds the audio" if embed_audio else "holds no audio") in page.read_text("#notice")
    if not embed_audio:
        page.find_element("#file-input").send_keys(str(path))
    get_property = page.find_element("#player").get_property
    page.click_row(1)
    page.wait_until(lambda: get_property("currentTime") > 5.1 and get_property("paused"))
    assert page.run_script("return player.played.start(0)") == pytest.approx(5, abs=0.1)
    assert 7 <= get_property("currentTime") < 8 and get_property("duration") == pytest.approx(15, abs=0.1)


def test_selected_file_warning_names_difference_and_clears(page):
    path = write_noise(page.directory / "meeting.wav")
    (page.directory / "notes.wav").write_text("not audio")

    def select_file(file_path, expected_warning):
        page.find_element("#file-input").send_keys(str(file_path))
        page.wait_until(lambda: expected_warning in page.read_text("#audio-warning"))

    page.open_html(sk.exports.to_html(make_inspection(), audio=path, embed_audio=False))
    other_path = write_noise(page.directory / "other.wav", seconds=9)
    select_file(other_path, "name is other.wav, not meeting.wav; its duration is 0:09.0, not 0:15.0")
    select_file(write_noise(page.directory / "tue/meeting.wav", seed=1), "recording: its content differs.")
    select_file(page.directory / "notes.wav", "cannot play")
    page.find_element("#file-input").send_keys(str(path))
    page.wait_until(lambda: page.find_element("#player").get_property("readyState") == 4)
    assert page.read_text("#audio-warning") == ""

    page.open_html(sk.exports.to_html(make_inspection(), audio=sk.Recording(path, track=2), embed_audio=False))
    select_file(path, "audio track 2")
    assert page.read_text("#audio-warning").startswith("The labels are for")  # The checksum matches.


def test_phone_layout_fits_and_touch_drags_overview_and_edges(page):
    metrics = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    page.browser.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": True})
    page.open_turns(LONG_TURNS, 600)
    assert page.run_script("return document.documentElement.scrollWidth") == 390
    assert page.find_element("table").rect["width"] <= 390 and page.find_element("#player").rect["width"] > 300
    line_counts = page.run_script(
        "return [...document.querySelectorAll('td.start, td.end, td.speaker span')].map((element) => {"
        "const range = new Range(); range.selectNodeContents(element); return range.getClientRects().length })"
    )
    assert set(line_counts) == {1}

    page.drag_finger(*[page.get_timeline_point(7, 1)] * 2)
    page.drag_finger(page.get_timeline_point(9, 1), page.get_timeline_point(15, 1))
    page.wait_until(lambda: page.read_column("end")[1] == "0:15.0")
    page.drag_finger(page.get_overview_point(0.1), page.get_overview_point(0.75))
    page.wait_until(lambda: np.mean(page.get_viewport_range()) == pytest.approx(450, abs=3))


def test_dark_theme_applies_on_screen_and_print_paginates(page):
    def get_background():
        return page.run_script("return getComputedStyle(document.body).backgroundColor")

    page.open_turns(LONG_TURNS, 600)
    dark_scheme = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark_scheme)
    assert max(map(int, re.findall(r"\d+", get_background()))) < 50
    sheet_count = len(re.findall(rb"/Type /Page\b", base64.b64decode(page.browser.print_page())))
    assert sheet_count >= 3  # A sheet holds at most 45 rows.
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark_scheme | {"media": "print"})
    assert get_background() == "rgb(255, 255, 255)"
    container = page.find_element("main")
    assert container.get_property("scrollHeight") == container.get_property("clientHeight")


@pytest.mark.parametrize("speech_seconds", [0, 1])
def test_digital_silence_has_darkest_color(page, speech_seconds):
    samples = np.zeros(20 * SAMPLE_RATE_HZ)
    if speech_seconds:
        samples[:SAMPLE_RATE_HZ] = sk.datasets.make_conversation([(0, 0, 1)], 1)
    page.open_html(sk.exports.to_html(sk.SpeechFinder().inspect([samples])[0], audio=samples))
    assert page.measure_brightness(10) < 20
    if speech_seconds:
        assert page.measure_brightness(0.4) > 60
    else:
        assert "no speech" in page.read_text("#summary")


def test_index_sorts_filters_and_links_to_pages(page):
    pages = []
    for directory, turns in [("tue #2", TURNS), ("mon", TURNS[:1]), ("a: 50%", [(1, 2, MARKUP_NAME, 0.9)] * 2)]:
        inspection, title = make_inspection(turns), f"{directory}/meeting.flac"
        (page.directory / directory).mkdir()
        html = sk.exports.to_html(inspection, title=title, index_path="../page.html")
        (page.directory / directory / "meeting.html").write_text(html, encoding="utf-8")
        pages.append((f"{directory}/meeting.html", title, inspection.report))
    page.open_html(sk.exports.to_html_index(pages))
    assert page.read_column("speakers") == [MARKUP_NAME, "Zoe", "Zoe, ann, 2 strangers"]
    page.click_element("th.turnCount")
    assert page.read_column("turnCount") == ["1", "2", "4"]
    page.enter_text("#filter", "zoe MEETING")
    assert page.read_column("title") == ["mon/meeting.flac", "tue #2/meeting.flac"]
    page.enter_text("#filter", "meeting")
    for _, title, _ in pages:
        page.browser.find_element("link text", title).click()
        assert page.browser.title == title
        page.click_element("#index-link")
