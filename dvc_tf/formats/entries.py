"""Events as JSON holds them, read and written: in caption files, in pages and for the editor."""

import reprlib
from typing import Annotated, Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field, PlainValidator, ValidateAs, ValidationError

from dvc_tf.formats import values
from dvc_tf.timeline import Cue, Event, Evidence, Statement

Model = TypeVar("Model", bound=BaseModel)


def _score(value: Any) -> float:
    """No metric of captions needs it, so one that is no number is passed over."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e38 else 1.0


def _cue(item: Any) -> Cue | None:
    """Another program's "cue" is passed over."""
    if not isinstance(item, dict) or item.get("format") not in ("srt", "vtt"):
        return None
    return Cue(*(values.text(item.get(key, ""), f"cue's {key}") for key in Cue._fields))


_Span = Annotated[tuple[float, float], PlainValidator(values.span)]
_Text = Annotated[str, PlainValidator(values.text)]
_Mark = Annotated[bool, PlainValidator(lambda value: value is True)]
_Author = Annotated[values.Author | None, PlainValidator(lambda name: values.AUTHORS.get(str(name).lower()))]


class _Entry(BaseModel, title="an event"):
    timestamp: _Span = Field(validation_alias=AliasChoices("timestamp", "segment"))
    sentence: _Text = Field(validation_alias=AliasChoices("sentence", "caption"))
    score: Annotated[float, PlainValidator(_score)] = 1.0
    labelled_by: _Author = None
    checked: _Mark = False
    unsure: _Mark = False
    cue: Annotated[Cue | None, PlainValidator(_cue)] = None

    def event(self) -> Event:
        fields = vars(self).copy()
        return Event(*fields.pop("timestamp"), **fields)


class _Evidence(BaseModel):
    sentence: _Text
    weight: Annotated[float, PlainValidator(values.number)]


class _WholeEntry(_Entry, title="an event"):
    """Training and scoring leave evidence unread: it is long, and other programs use its key too."""

    evidence: tuple[Annotated[Evidence, ValidateAs(_Evidence, lambda part: Evidence(**vars(part)))], ...] = ()


class _Spoken(BaseModel):
    timestamp: _Span
    text: _Text


class _Told(BaseModel):
    text: _Text
    timestamps: tuple[_Span, ...] = ()
    outdated: _Mark = False


# For the fields of other models
Events = tuple[Annotated[Event, ValidateAs(_WholeEntry, _WholeEntry.event)], ...]
Speech = tuple[Annotated[Event, ValidateAs(_Spoken, lambda s: Event(*s.timestamp, s.text))], ...]
Summary = tuple[
    Annotated[Statement, ValidateAs(_Told, lambda s: Statement(s.text, s.timestamps, s.outdated))], ...
]


def parse(model: type[Model], value: Any) -> Model:
    """Raises ValueError with the first fault."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        *way, key = fault["loc"] or [""]
        if fault["type"] == "value_error":
            cause = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            cause = (
                f'{"it" if way else error.title} has no "{key}", only {reprlib.repr(list(fault["input"]))}'
            )
        elif key == "":
            cause = f"expected {error.title} as an object, not {reprlib.repr(value)}"
        else:
            cause = f'"{key}": {fault["msg"].lower()}, not {reprlib.repr(fault["input"])}'
        raise ValueError(f"{'.'.join(map(str, way))[:200]}: {cause}" if way else cause) from error


def read_events(items: Any, whole: bool = False) -> tuple[Event, ...]:
    if not isinstance(items, list):
        raise ValueError(f"expected a list of events, not {reprlib.repr(items)}")
    return tuple(parse(_WholeEntry if whole else _Entry, item).event() for item in items)


def entry(event: Event, marked: bool = False) -> dict[str, Any]:
    """In a file that is `marked` as model-labelled, an event need not say so again."""
    item: dict[str, Any] = {
        "timestamp": [float(event.start), float(event.end)],
        "sentence": event.sentence,
        "score": float(event.score),
    }
    if event.evidence:
        item["evidence"] = [{"sentence": words, "weight": float(weight)} for words, weight in event.evidence]
    if event.labelled_by and not (marked and event.labelled_by == "model"):
        item["labelled_by"] = event.labelled_by
    if event.checked:
        item["checked"] = True
    if event.in_doubt:
        item["unsure"] = True
    if event.cue:
        item["cue"] = event.cue._asdict()
    return item


def statement_entry(statement: Statement) -> dict[str, Any]:
    spans = [[float(start), float(end)] for start, end in statement.spans]
    item: dict[str, Any] = {"text": statement.text, "timestamps": spans}
    if statement.outdated:
        item["outdated"] = True
    return item
