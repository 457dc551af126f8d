"""The elastic net, the SVM and the random forest. What each learns is a few plain arrays, called a rule."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from unplait.stats.elastic_net import Design, ElasticNet, logistic_loss

Rule = dict[str, np.ndarray]
Setting = dict[str, float]


class Learner(Protocol):
    """`values` is samples × features with nothing missing, and `weights` sum to 1."""

    @property
    def settings(self) -> list[Setting]: ...

    def rules(
        self, values: np.ndarray, cases: np.ndarray, weights: np.ndarray, seed: int, only: int | None = None
    ) -> list[Rule]:
        """A rule for each setting, or for `only` one."""

    def scores(self, rule: Rule, values: np.ndarray) -> np.ndarray:
        """Higher for cases."""

    def importances(self, rule: Rule) -> np.ndarray:
        """For each feature: 0 if the rule does not use it."""


@dataclass(frozen=True)
class Net:
    """Logistic regression. A penalty is a share of the one that leaves no feature."""

    alphas: tuple[float, ...] = (0.02, 0.1, 0.5)
    penalties: tuple[float, ...] = tuple(np.geomspace(0.5, 0.005, 9).round(4).tolist())

    @property
    def settings(self) -> list[Setting]:
        return [{"alpha": alpha, "penalty": share} for alpha in self.alphas for share in self.penalties]

    def rules(
        self, values: np.ndarray, cases: np.ndarray, weights: np.ndarray, seed: int, only: int | None = None
    ) -> list[Rule]:
        alphas, shares = self.alphas, self.penalties
        if only is not None:
            alphas, shares = (alphas[only // len(shares)],), shares[: only % len(shares) + 1]
        design, loss, rules = Design(values), logistic_loss(cases, weights), []
        for alpha in alphas:
            net = ElasticNet(design, loss, alpha)
            for share in shares:
                coefficients, intercept = net.solve(share * net.largest_penalty)
                rules.append({"coefficients": coefficients, "intercept": np.array([intercept])})
        return rules if only is None else rules[-1:]

    def scores(self, rule: Rule, values: np.ndarray) -> np.ndarray:
        return values @ rule["coefficients"] + rule["intercept"]

    def importances(self, rule: Rule) -> np.ndarray:
        return rule["coefficients"]


@dataclass(frozen=True)
class SupportVectors:
    """With e1071's defaults: a radial kernel on standardised features, and γ = 1 / their number."""

    costs: tuple[float, ...] = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)

    @property
    def settings(self) -> list[Setting]:
        return [{"cost": cost} for cost in self.costs]

    def rules(
        self, values: np.ndarray, cases: np.ndarray, weights: np.ndarray, seed: int, only: int | None = None
    ) -> list[Rule]:
        from sklearn.svm import SVC

        sds = values.std(axis=0, ddof=1, dtype=float)
        factors = (sds > 0) / np.where(sds > 0, sds, 1) / np.sqrt(len(sds))
        scaled = values * factors
        kernel, rules = _radial(scaled, scaled), []
        for cost in self.costs if only is None else [self.costs[only]]:
            fit = SVC(C=cost, kernel="precomputed").fit(kernel, cases, weights * len(weights))
            vectors, duals = scaled[fit.support_], fit.dual_coef_[0]
            rules.append(
                {"factors": factors, "vectors": vectors, "duals": duals, "intercept": fit.intercept_}
            )
        return rules

    def scores(self, rule: Rule, values: np.ndarray) -> np.ndarray:
        return _radial(values * rule["factors"], rule["vectors"]) @ rule["duals"] + rule["intercept"]

    def importances(self, rule: Rule) -> np.ndarray:
        return rule["duals"] @ rule["vectors"]


def _radial(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(2 * first @ second.T - np.sum(first**2, axis=1)[:, None] - np.sum(second**2, axis=1))


@dataclass(frozen=True)
class Forest:
    """A node with fewer samples than the setting acts as a leaf, so one forest serves every setting."""

    node_sizes: tuple[int, ...] = (2, 5, 10)
    trees: int = 300
    trees_in_tuning: int = 50

    @property
    def settings(self) -> list[Setting]:
        return [{"node_size": size} for size in self.node_sizes]

    def rules(
        self, values: np.ndarray, cases: np.ndarray, weights: np.ndarray, seed: int, only: int | None = None
    ) -> list[Rule]:
        from sklearn.tree import DecisionTreeClassifier

        # RandomForestClassifier spends longer copying and checking its trees than growing ones this small.
        random, grown = np.random.RandomState(seed), []
        columns = np.asfortranarray(values, np.float32)
        for _ in range(self.trees_in_tuning if only is None else self.trees):
            drawn = random.multinomial(len(cases), weights).astype(float)
            tree = DecisionTreeClassifier(max_features="sqrt", random_state=random)
            grown.append(tree.fit(columns, cases, drawn, check_input=False).tree_)
        roots = np.cumsum([0, *(tree.node_count for tree in grown[:-1])])
        starts = np.repeat(roots, [tree.node_count for tree in grown])

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in grown])

        forest = {
            "roots": roots,
            "children": np.column_stack([joined("children_left"), joined("children_right")])
            + starts[:, None],
            "thresholds": joined("threshold"),
            "shares": joined("value")[:, 0, 1],
            "size": np.array([values.shape[1]]),
        }
        features, samples = joined("feature"), joined("n_node_samples")
        sizes = self.node_sizes if only is None else [self.node_sizes[only]]
        return [forest | {"features": np.where(samples >= size, features, -1)} for size in sizes]

    def scores(self, rule: Rule, values: np.ndarray) -> np.ndarray:
        nodes = np.tile(rule["roots"], (len(values), 1))
        # Children follow their parents, so this many steps always suffice, and a damaged file cannot loop.
        for _ in range(len(rule["features"])):
            rows, trees = np.nonzero(rule["features"][nodes] >= 0)
            if not len(rows):
                break
            at = nodes[rows, trees]
            right = values[rows, rule["features"][at]].astype(np.float32) > rule["thresholds"][at]
            nodes[rows, trees] = rule["children"][at, right.astype(int)]
        votes = rule["shares"][nodes].mean(axis=1)
        return np.log((votes + 0.02) / (1.02 - votes))

    def importances(self, rule: Rule) -> np.ndarray:
        used = rule["features"][rule["features"] >= 0]
        return np.bincount(used, minlength=rule["size"][0]) / len(rule["roots"])


LEARNERS: dict[str, Learner] = {"elastic_net": Net(), "svm": SupportVectors(), "forest": Forest()}
