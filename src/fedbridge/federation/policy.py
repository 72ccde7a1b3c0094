"""A site policy limits the runs that a hospital joins. The node enforces it, and the server uses it for selection."""

from pydantic import BaseModel, Field

from fedbridge.federation.plan import Rank, StrategyName


class RunTerms(BaseModel):
    """The parameters of a run that a site policy checks."""

    base_model: str
    strategy: StrategyName
    rank: Rank
    quorum: int


class SitePolicy(BaseModel):
    allowed_models: list[str] = Field([], max_length=100)
    """The names of the allowed base models. An empty list allows any."""
    allowed_strategies: list[StrategyName] = Field(["ff-lora", "fedit"], max_length=100)
    max_rank: Rank = 64
    min_cases: int = Field(10, ge=1, le=1_000_000)
    """An update trained on fewer patients' cases is never sent, because it would reveal too much about each of them."""
    min_quorum: int = Field(3, ge=1)

    def is_model_allowed(self, name: str) -> bool:
        return not self.allowed_models or name in self.allowed_models

    def find_violation(self, terms: RunTerms) -> str | None:
        """Return a description, for display, of the first rule that `terms` violates, or None if there is none."""
        if not self.is_model_allowed(terms.base_model):
            return f"its policy doesn't allow the base model {terms.base_model}"
        if terms.strategy not in self.allowed_strategies:
            return f"its policy doesn't allow the strategy {terms.strategy}"
        if terms.rank > self.max_rank:
            return f"its policy allows a rank of at most {self.max_rank}"
        if terms.quorum < self.min_quorum:
            return f"its policy needs a quorum of at least {self.min_quorum}"
        return None
