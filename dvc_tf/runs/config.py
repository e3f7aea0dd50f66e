"""A recipe's typed settings. docs/recipes.md describes each, and the finer points stand here."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dvc_tf.errors import DvcError
from dvc_tf.models.options import Count, Positive, Rate, Share, Weight
from dvc_tf.runs.migrations import FORMAT_VERSION

PARTS = ("proposer", "selector", "segment_captioner", "captioner")
Metric = Literal["Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "CIDEr"]
MIXES: dict[str, dict[Any, float]] = {"reward": {"METEOR": 1.0, "CIDEr": 1.0}, "monitor": {"METEOR": 1.0}}
"""The default of each setting that is a mix of metrics."""


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Part(BaseModel):
    """A model's name in the catalog or as "module:Class", and its constructor's options."""

    model_config = ConfigDict(extra="allow", frozen=True)
    name: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Data(Settings):
    train: str = "train"
    validation: str = "val"
    enlarge: Rate = 0.0
    enlarge_seed: int = Field(default=0, ge=0)


class Text(Settings):
    min_count: Count = 3
    max_words: Count = 25


class Features(Settings):
    standardise: Literal["channel", "scalar", "none"] = "channel"
    """`scalar` has one mean and variance for all channels. Like PCA, it is fitted on the training split."""
    pca: Count | None = None
    stride: Count = 1
    proposer_stride: Count = 1


class Memory(Settings):
    """The sizes of an `EventMemory`, which takes 4 bytes x events x (sentences + ngrams)."""

    events: Count = 1024
    sentences: Count = 4096
    ngrams: Count = 16_384


class Decoding(Settings):
    search: Literal["greedy", "beam", "sample", "consensus"] = "greedy"
    """Only `sample` depends on the rest of the batch. `consensus` gains METEOR at a cost in CIDEr."""
    beams: Count = 3
    samples: Count = 32
    length_penalty: Weight = 0.0
    """The winning beam has the best log-probability / length ^ this."""
    temperature: Positive = 1.0
    block_ngrams: int = Field(default=0, ge=0)
    segments: Count | None = None
    report: Literal["best", "all"] = "best"
    """With `segments`, these are DaS's DM-best and DM-ave: `evaluate` averages over all the sentences."""
    recall: bool = False
    trust: float = Field(default=0.6, gt=0, lt=1)

    @property
    def drafts(self) -> int:
        """The sentences that are written side by side for one event."""
        return {"beam": self.beams, "consensus": self.samples}.get(self.search, 1) * (self.segments or 1)

    @model_validator(mode="after")
    def _all_needs_segments(self) -> Self:
        if self.report == "all" and not self.segments:
            raise ValueError("report: all needs segments")
        return self


class Ranking(Settings):
    caption_weight: Weight = 0.0
    min_words: Count = 1
    keep: Count | None = None
    merge_tiou: Share = 0.7
    sentence_score: bool = False


class Stage(Settings):
    job: Literal["proposer", "selector", "segment_captioner", "division", "cross_entropy", "scst"]

    epochs: Count = 10
    min_steps: int = Field(default=0, ge=0)
    batch_size: Count = 32
    """In videos where events depend on each other or on candidates, and otherwise in events."""
    bucket: Count = 8
    enlarged: bool = True

    learning_rate: Positive = 3e-4
    schedule: Literal["step", "cosine"] = "step"
    decay: Positive = 1.0
    decay_every: Count = 1
    decay_after: int = Field(default=0, ge=0)
    warmup: Rate = 0.0
    weight_decay: Weight = 0.0
    clip_norm: Positive | None = None
    clip_value: Positive | None = None
    weight_averaging: Rate = 0.0

    feature_dropout: Rate = 0.0
    jitter: Share = 0.0
    events: Literal["truth", "candidates"] = "truth"

    folds: Count = 1
    """For `segment_captioner`, which then takes about this many times as long."""

    label_smoothing: Rate = 0.0
    min_tiou: Share = 0.8
    proposer_weight: Weight = 0.0

    reward: dict[Literal[Metric, "CIDEr_video"], Weight] = Field(default=MIXES["reward"], min_length=1)
    baseline: Literal["greedy", "leave_one_out"] = "greedy"
    samples: Count = 1
    temperature: Positive = 1.0
    sequences: Count = 24

    validate_every: Count = 1
    """For the scores, which are of greedy sentences without the memory. The loss is measured each epoch."""
    keep: Literal["best", "least_loss", "last"] = "best"
    """Without a validation split, the last epoch is kept."""
    patience: Count | None = None
    monitor: dict[Metric, Weight] = Field(default=MIXES["monitor"], min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.clip_norm and self.clip_value:
            raise ValueError("give clip_norm or clip_value, and set the other to null")
        if self.baseline == "leave_one_out" and self.samples < 2:
            raise ValueError("baseline: leave_one_out needs samples of 2 or more")
        return self

    @property
    def part(self) -> str:
        """The part that this stage trains or, for division, runs."""
        parts = {"cross_entropy": "captioner", "scst": "captioner", "division": "segment_captioner"}
        return parts.get(self.job, self.job)


class Recipe(Settings):
    format_version: int = Field(default=FORMAT_VERSION, ge=FORMAT_VERSION, le=FORMAT_VERSION)
    """A run's recipe.yaml says its own, since it may be copied, or be older than the run.json beside it."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    units: Count | None = None
    precision: Literal["float32", "bfloat16"] | None = None
    jit_compile: bool | None = None
    """Where these two are null, the device decides. A run may go on with other values."""
    deterministic: bool = False
    checkpoint_seconds: Weight = 300.0

    data: Data = Data()
    text: Text = Text()
    features: Features = Features()
    proposer: Part | None = None
    selector: Part = Part(name="top_k")
    segment_captioner: Part | None = None
    captioner: Part
    memory: Memory | None = None
    decoding: Decoding = Decoding()
    ranking: Ranking = Ranking()
    stages: dict[str, Stage] = {}

    @property
    def outside_code(self) -> list[str]:
        """The parts that are named as "module:Class"."""
        return [part.name for role in PARTS if (part := getattr(self, role)) and ":" in part.name]

    def check_code(self, source: object, allow_code: bool) -> None:
        """For the recipe of a stored run, which may be someone else's: opening it must not run their code."""
        if self.outside_code and not allow_code:
            raise DvcError(
                f"{source}: this run names Python code ({', '.join(map(repr, self.outside_code))}); "
                "if you trust it, give --allow-code (in Python, allow_code=True)"
            )

    @model_validator(mode="after")
    def _stages_have_parts(self) -> Self:
        for name, stage in self.stages.items():
            if not name.replace("-", "_").isidentifier():
                raise ValueError(f"the stage name {name!r} must be one word")
            needed = [stage.part, "proposer"] if stage.proposer_weight else [stage.part]
            for part in needed:
                if getattr(self, part) is None:
                    raise ValueError(f"stage {name} needs a {part}; give one, or set stages.{name}=null")
        return self
