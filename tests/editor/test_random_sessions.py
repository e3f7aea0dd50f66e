"""Random edits, restarts and tabs, against a model that knows nothing of saving or merging."""

import contextlib
import itertools
import random
from dataclasses import dataclass, replace

import pytest

from dvc_tf.timeline import Event, Timeline
from tests.editor.running import saved, serving
from tests.editor.using import admit, new_tab, restarted, saves, sentences, text
from tests.formats.writing.browser import press, run, wait_for
from tests.formats.writing.drafts import write_draft
from tests.media.films import film

DURATION = 2000.0


@dataclass(eq=False)
class Row:
    """An event as it should end up. Its `tag` is the start of its sentence."""

    video: str
    start: float
    end: float
    tag: str
    added: str = ""
    author: str = "model"
    checked: bool = False

    def expected(self):
        return self.start, self.end, self.tag + self.added, self.author, self.checked


class Session:
    """Within a round no tab needs another's changes, since `claims` gives each part of a row to one."""

    def __init__(self, browser, folder, seed):
        self.browser, self.folder, self.chance = browser, folder, random.Random(seed)
        self.numbers = itertools.count(100)
        self.rows, self.tabs, self.claims, self.done = [], [], {}, []
        self.blank = browser.current_window_handle
        self.server = contextlib.ExitStack()
        film(folder / "videos/v50.mp4", 9, 1)
        self.add_draft("v50"), self.add_draft("v60")
        self.address = self.server.enter_context(serving(folder, "drafts"))

    def add_draft(self, name):
        rows = [Row(name, start, start + 10, f"e{next(self.numbers)}") for start in (0, 20, 40, 60)]
        events = tuple(Event(row.start, row.end, row.tag, 0.5) for row in rows)
        write_draft(self.folder / f"drafts/{name}.json", {name: Timeline(events, DURATION)})
        self.rows += rows

    def claim(self, row, *parts):
        tab = self.browser.current_window_handle
        if any(self.claims.get((row, part), tab) != tab for part in parts):
            return False
        self.claims |= {(row, part): tab for part in parts}
        return True

    def go_to(self, row):
        press(self.browser, "/", row.tag, "ENTER")
        assert text(self.browser, "h1") == row.video, self.done
        assert text(self.browser, ".event.selected .sentence").startswith(row.tag), self.done

    def write(self, row):
        if self.claim(row, "sentence", "checked"):
            word = f" scam{self.chance.randrange(10)}"
            self.go_to(row)
            press(self.browser, "ENTER", word, "ENTER")
            row.added, row.author = row.added + word, "person"

    def move(self, row):
        if self.claim(row, "end"):
            row.end = row.start + self.chance.choice([9, 10.5, 11, 12.25])
            self.go_to(row)
            press(self.browser, "ENTER", "TAB", "TAB", "TAB", str(row.end), "ENTER")

    def check(self, row):
        if self.claim(row, "checked"):
            self.go_to(row)
            press(self.browser, "c")
            row.checked = not row.checked

    def delete(self, row):
        if len(self.rows) > 4 and self.claim(row, "sentence", "end", "checked"):
            self.go_to(row)
            press(self.browser, "DELETE")
            self.rows.remove(row)

    def think_better(self, row):
        if self.claim(row, "sentence", "end", "checked"):
            self.go_to(row)
            press(self.browser, "ENTER", "x", "BACKSPACE", "ENTER", "DELETE", "z")

    def add(self, row):
        if self.claim(row, "end"):
            number = next(self.numbers)
            new = Row(row.video, 5 * number, 5 * number + 10, f"e{number}", author="person")
            self.go_to(row)
            press(self.browser, "a", new.tag, "TAB", "TAB", str(new.start), "TAB", str(new.end), "ENTER")
            self.rows.append(new)
            self.claim(new, "sentence", "end", "checked")

    def contradict(self):
        """Two tabs that cannot hear of each other rewrite one sentence. Later rounds leave both alone."""
        row = self.chance.choice(self.rows)
        self.rows.remove(row)
        for tab, word in zip(self.tabs, (" left", " right"), strict=True):
            self.browser.switch_to.window(tab)
            self.go_to(row)
            press(self.browser, "ENTER", word, "ENTER")
            yield replace(row, added=row.added + word, author="person")

    def play(self, rounds, edits):
        rivals = []
        for number in range(rounds):
            while len(self.tabs) < 2:
                self.tabs.append(new_tab(self.browser, self.address))
            self.agree(rivals)
            self.claims = {}
            if down := number % 3 != 1:
                self.server.close()
                if len(self.rows) > 4 and self.chance.random() < 0.6:
                    rivals += self.contradict()
            for _ in range(edits):
                self.browser.switch_to.window(self.chance.choice(self.tabs))
                edit = self.chance.choice(
                    [self.write, self.write, self.move, self.check, self.delete, self.think_better, self.add]
                )
                row = self.chance.choice(self.rows)
                self.done.append((number, edit.__name__, row.tag))
                edit(row)
            self.interrupt(down)
        self.agree(rivals)

    def interrupt(self, down):
        self.browser.switch_to.window(tab := self.chance.choice(self.tabs))
        fate = self.chance.choice(["closed", "reloaded", "kept"])
        self.done.append(fate)
        if fate == "closed":
            self.browser.close()
            self.tabs.remove(tab)
            self.browser.switch_to.window(self.blank)
        if down:  # The new draft comes first in the folder.
            self.add_draft(f"a{next(self.numbers)}")
            self.address = self.server.enter_context(restarted(self.folder, self.address, "drafts"))
        if fate == "reloaded":
            self.browser.get(self.address)
        elif down:
            admit(self.browser, self.address)

    def known(self):
        script = """const row = (e) => [...e.timestamp, e.sentence, e.labelled_by, Boolean(e.checked)];
            return [...videos.values()].map((copy) => [copy.name, copy.events.map(row)])"""
        return {name: sorted(map(tuple, rows)) for name, rows in run(self.browser, script)}

    def agree(self, rivals):
        """The files come to hold what the model does, and every tab to know it."""
        rows = [*self.rows, *rivals]
        names = sorted(path.stem for path in (self.folder / "drafts").glob("*.json"))
        expected = {name: sorted(row.expected() for row in rows if row.video == name) for name in names}
        for tab in self.tabs:
            self.browser.switch_to.window(tab)
            wait_for(self.browser, "localStorage.length == 0")
            saves(self.browser)
        found = {name: sorted(saved(self.folder / f"drafts/{name}.json", name)) for name in names}
        assert found == expected, self.done
        for tab in self.tabs:
            self.browser.switch_to.window(tab)
            wait_for(self.browser, lambda: self.known() == expected)
            shown = sorted(event[2] for event in expected[text(self.browser, "h1")])
            wait_for(self.browser, lambda shown=shown: sorted(sentences(self.browser)) == shown)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_the_files_end_with_exactly_the_edits_that_were_made(browser, tmp_path, seed):
    session = Session(browser, tmp_path, seed)
    with session.server:
        session.play(rounds=4, edits=8)
