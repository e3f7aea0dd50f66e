"""pycocoevalcap's own scorers, driven so that a fault is an error and never a hang."""

import contextlib
import itertools
import queue
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from typing import IO

import numpy as np

from dvc_tf.errors import DvcError
from dvc_tf.metrics.bleu import BLEU_NAMES
from dvc_tf.metrics.corpora import Corpora
from dvc_tf.metrics.installed import METEOR_JAR, TOKENIZER_JAR, installed_file
from dvc_tf.metrics.meteor.formula import NUM_COUNTS
from dvc_tf.metrics.scorers import Scorers
from dvc_tf.metrics.tokenizer import drop_punctuation, erase_non_ascii

# The user's locale would bring decimal commas, and in Turkish another lower-case I.
_JVM_FLAGS = (
    "-Xmx2G",
    "-XX:+UseSerialGC",
    "-Duser.language=en",
    "-Duser.country=US",
    "-Dfile.encoding=UTF-8",
)


def _feed(stream: IO[bytes], data: bytes, last: bool) -> None:
    with contextlib.suppress(OSError, ValueError):  # The reader reports a dead process.
        stream.write(data)
        stream.flush()
        if last:
            stream.close()


def _drain(stream: IO[bytes], lines: queue.SimpleQueue) -> None:
    with stream:
        for line in stream:
            if line.endswith(b"\n"):
                lines.put(line.decode(errors="replace").rstrip("\r\n"))
    lines.put(None)


class Jvm:
    """A Java program that answers each line with a line. Threads do the blocking, so each wait can end."""

    def __init__(self, name: str, arguments: Sequence[str], timeout: float) -> None:
        java = shutil.which("java")
        if java is None:
            raise DvcError(
                "pycocoevalcap's scorers need `java` on PATH; the built-in ones give the same scores"
            )
        self.name, self.timeout = name, timeout
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        try:
            self.process = subprocess.Popen(
                [java, *_JVM_FLAGS, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
            )
        except OSError as error:
            self._errors.close()
            raise DvcError(f"{java}: cannot start it: {error.strerror}") from error
        threading.Thread(target=_drain, args=(self.process.stdout, self._lines), daemon=True).start()

    def ask(self, lines: Sequence[str], last: bool = False) -> list[str]:
        """With `last`, close the program's input after these lines."""
        if self._errors.closed:
            raise DvcError(f"{self.name} is no longer running")
        data = "".join(line + "\n" for line in lines).encode()
        threading.Thread(target=_feed, args=(self.process.stdin, data, last), daemon=True).start()
        answers: list[str] = []
        while len(answers) < len(lines):
            try:
                answer = self._lines.get(timeout=self.timeout)
            except queue.Empty:
                raise self.fault(f"gave no answer for {self.timeout:g} s") from None
            if answer is None:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self.process.wait(5)
                raise self.fault(f"ended early with status {self.process.returncode}", answers[-2:])
            answers.append(answer)
        return answers

    def fault(self, cause: str, output: Sequence[str] = ()) -> DvcError:
        """Stop the program, and describe what went wrong with Java's own words."""
        self._errors.seek(0)
        said = " ".join((self._errors.read(400).decode(errors="replace") or " ".join(output)[:400]).split())
        self.close()
        return DvcError(f"{self.name} {cause}" + (f"; Java said: {said}" if said else ""))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._errors.close()
        # Closing waits for a write in progress, which a surviving child of a wrapper script could block.
        threading.Thread(target=_feed, args=(self.process.stdin, b"", True), daemon=True).start()


class JavaScorers(Scorers):
    """Stanford's tokenizer, METEOR's jar and the package's BLEU, ROUGE-L and CIDEr. Close after use."""

    def __init__(self, timeout: float = 300) -> None:
        super().__init__()
        self.timeout = timeout
        self.meteor: Jvm | None = None

    def close(self) -> None:
        if self.meteor:
            self.meteor.close()
            self.meteor = None

    def tokenize(self, sentences: Sequence[str]) -> list[str]:
        program = ["-cp", str(installed_file(TOKENIZER_JAR)), "edu.stanford.nlp.process.PTBTokenizer"]
        jvm = Jvm("The Stanford tokenizer", [*program, "-preserveLines", "-lowerCase"], self.timeout)
        with contextlib.closing(jvm):
            # The tokenizer peeks at the next line. A neutral one keeps sentences from changing each other.
            answers = jvm.ask([line for s in sentences for line in (erase_non_ascii(s), "x")], last=True)
            if set(answers[1::2]) - {"x"}:
                raise jvm.fault("answered out of step", answers[:2])
        return [drop_punctuation(answer) for answer in answers[::2]]

    def meteor_counts(self, texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
        if self.meteor is None:
            program = ["-jar", str(installed_file(METEOR_JAR)), "-", "-", "-stdio", "-l", "en", "-norm"]
            self.meteor = Jvm("METEOR's jar", program, self.timeout)
        # Bars part the fields of a request. METEOR makes a word of each bar anyway, so spaces change nothing.
        texts = [text.replace("|", " | ").replace("\n", " ").replace("\r", " ") for text in texts]
        answers = self.meteor.ask([f"SCORE ||| {texts[ref]} ||| {texts[hyp]}" for hyp, ref in pairs.tolist()])
        counts = np.empty((len(pairs), NUM_COUNTS), np.int64)
        for row, answer in zip(counts, answers, strict=True):
            try:
                row[:] = np.array(answer.split(), float).reshape(NUM_COUNTS)
            except ValueError:
                raise self.meteor.fault(f"answered {answer[:80]!r} in place of its counts") from None
        return counts

    def overlap_scores(self, corpora: Corpora) -> dict[str, np.ndarray]:
        from pycocoevalcap.bleu.bleu import Bleu
        from pycocoevalcap.cider.cider import Cider
        from pycocoevalcap.rouge.rouge import Rouge

        items, rows = np.split(corpora.pairs, corpora.item_offsets[1:-1]), []
        for start, end in itertools.pairwise(corpora.corpus_offsets):
            hypotheses = {i: [corpora.texts[items[i][0, 0]]] for i in range(start, end)}
            references = {i: [corpora.texts[ref] for ref in items[i][:, 1]] for i in range(start, end)}
            bleu = Bleu(4).compute_score(references, hypotheses, verbose=0)[0]
            has_words = any(text.split() for texts in references.values() for text in texts)
            cider = (
                Cider().compute_score(references, hypotheses)[0] if has_words else 0.0
            )  # It fails on none.
            rows.append([*bleu, Rouge().compute_score(references, hypotheses)[0], cider])
        return dict(zip((*BLEU_NAMES, "ROUGE_L", "CIDEr"), np.array(rows).T, strict=True))
