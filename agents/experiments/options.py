"""What can be chosen about an experiment. Pages, API and command all fill in this one shape."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from playbooks.errors import Invalid

Comparison = Literal["none", "examples", "no_reflector", "rewrite", "problems"]


class Options(BaseModel):
    """An option that is None gets its value when the experiment is planned."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    labels: bool = Field(default=True, description="Whether learning sees the expected answers.")
    epochs: int = Field(default=1, ge=1, le=50, description="Passes over train.")
    rounds: int | None = Field(default=None, ge=0, le=5, description="Reflect-and-retry rounds on a failure.")
    batch_size: int | None = Field(
        default=None, ge=1, le=16, description="Tasks attempted at once while learning."
    )
    by_problems: bool = Field(
        default=False, description="Learn as a live playbook does: one fix for each cause, not for each task."
    )
    min_support: int = Field(default=2, ge=1, le=1000, description="Tasks that a problem needs for a fix.")
    check_successes: int = Field(
        default=0, ge=0, le=50, description="Drop a delta that breaks any of this many nearest successes."
    )
    parallel_curators: bool = Field(default=False, description="Ask a batch's Curators at once, not in turn.")
    val_every: int | None = Field(
        default=None, ge=1, description="Tasks between scores on val; default, an epoch."
    )
    refine: bool = Field(
        default=False, description="Merge duplicates after each epoch, as upkeep would propose."
    )
    limit: int | None = Field(default=None, ge=1, description="Use only the first tasks of each split.")
    split: Literal["train", "val", "test"] = Field(
        default="test", description="What online and eval are scored on."
    )
    arms: list[Comparison] = Field(default=[], description="Comparison arms.")
    release: int | None = Field(
        default=None, ge=0, le=10**9, description="To start from, or to test; 0 is none."
    )
    against: int = Field(
        default=0, ge=0, le=10**9, description="The release that eval compares with; 0 is none."
    )
    warm_from: int | None = Field(
        default=None, ge=1, le=10**15, description="An offline experiment to start from."
    )
    own_agent: bool = Field(
        default=False, description="Ask the playbook's endpoint in place of the Generator."
    )
    reuse: bool = Field(default=True, description="Reuse stored answers to the very same prompt.")
    cap: float | None = Field(default=None, ge=0, le=10**6, description="The most to spend, in US dollars.")
    max_calls: int | None = Field(default=None, ge=1, le=10**9, description="The most model calls to make.")

    def learns_by_problems(self, arm: str) -> bool:
        return arm == "problems" or (arm == "result" and self.by_problems)


def parse_options(values: dict[str, Any]) -> Options:
    try:
        return Options(**{name: value for name, value in values.items() if value not in (None, "")})
    except ValidationError as error:
        fault = error.errors()[0]
        raise Invalid(f"{fault['loc'][0]}: {fault['msg']}.") from None
