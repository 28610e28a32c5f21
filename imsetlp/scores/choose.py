"""From a table and a score's name to the scorer that computes it."""

from collections.abc import Callable
from functools import lru_cache, partial

from imsetlp.data.table import DiscreteColumn, Table
from imsetlp.scores import dirichlet, discrete
from imsetlp.scores.counting.counter import Counter
from imsetlp.scores.custom import CustomScorer
from imsetlp.scores.gaussian import Bge, GaussianLikelihood
from imsetlp.scores.mixed import ConditionalGaussian
from imsetlp.scores.scorer import Scorer
from imsetlp.scores.spec import ScoreSpec, check_fit

# Scorers of interventional data each copy their rows. Those beyond this share are made anew.
SHARE_OF_MEMORY_FOR_SCORERS = 0.25
BYTES_PER_TABLE_CELL = 24


def cached_scorers(
    table: Table, spec: ScoreSpec, memory: int, deep: bool = False
) -> Callable[[int | None], Scorer]:
    """Return `make_scorer` for one table, which keeps as many scorers as suit the memory."""
    scorer_bytes = BYTES_PER_TABLE_CELL * table.length * len(table.columns)
    cached = max(1, int(SHARE_OF_MEMORY_FOR_SCORERS * memory / scorer_bytes))
    return lru_cache(cached)(partial(make_scorer, table, spec, deep=deep))


def make_scorer(
    table: Table, spec: ScoreSpec, child: int | None = None, deep: bool = False
) -> Scorer:
    """Return the scorer for the rows in which `child` was observed, or else for all rows.

    With `deep`, it counts in the order that suits a `DeepSweep`.
    """
    check_fit(table, spec)
    if callable(spec.score):
        return CustomScorer(spec.score, table.variables)
    # All rows set the penalty, so that DAGs which the interventions cannot tell apart still tie.
    cost = spec.cost_per_parameter(table.rows)
    table = table.observing(child)
    factors = [column for column in table.columns if isinstance(column, DiscreteColumn)]
    if not factors:
        return Bge(table, spec.ess) if spec.score == "bge" else GaussianLikelihood(table, cost)
    if spec.score == "glm":
        from imsetlp.scores.glm.scorer import Glm

        return Glm(table, cost)
    if len(factors) < len(table.columns):
        return ConditionalGaussian(table, cost)
    counter = Counter(factors, table.rows, table.weights, deep)
    match spec.score:
        case "bdeu":
            return dirichlet.Bdeu(counter, spec.ess)
        case "bds":
            return dirichlet.Bds(counter, spec.ess)
        case "k2":
            return dirichlet.FixedPrior(counter, 1.0)
        case "bdj":
            return dirichlet.FixedPrior(counter, 0.5)
        case "fnml":
            return discrete.FactorisedNml(counter)
        case "qnml":
            return discrete.QuotientNml(counter)
    return discrete.PenalisedLikelihood(counter, cost)
