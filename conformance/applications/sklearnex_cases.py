"""Compares scikit-learn-intelex on the GPU with scikit-learn. Usage: urox run python sklearnex_cases.py [CASE...]"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from harness import SIMULATED, expect_close, main, np

sklearnex: Any = import_module("sklearnex")
on_gpu = partial(
    sklearnex.config_context, target_offload="gpu", allow_fallback_to_host=False, allow_sklearn_after_onedal=False
)


def two_clouds(small: tuple[int, int], large: tuple[int, int]) -> tuple[Any, Any]:
    """Points in two clouds that are well apart, and the cloud of each. The sizes are rows and columns."""
    rows, columns = small if SIMULATED else large
    random = np.random.default_rng(3)
    clouds = np.r_[0, 1, random.integers(2, size=rows - 2)]
    points = random.normal(size=(rows, columns)) * np.geomspace(0.4, 1, columns) + 6 * clouds[:, None]
    return points.astype(np.float32), clouds


def compare(estimator: str, use: Callable[[Any], Any], tolerance: float, **options: object) -> None:
    """Give `use` the estimator of each package, and compare what it returns."""
    module, name = estimator.split(".")
    ours, stock = (getattr(import_module(f"{package}.{module}"), name) for package in ("sklearnex", "sklearn"))
    with on_gpu():
        got = use(ours(**options))
    expect_close(got, use(stock(**options)), tolerance)


def classifier(estimator: str, small: tuple[int, int], large: tuple[int, int], **options: object) -> None:
    points, clouds = two_clouds(small, large)
    compare(estimator, lambda model: model.fit(points, clouds).predict(points), 0, **options)


def kmeans() -> None:
    # From 5,000 rows on, oneDAL computes the variance in blocks, and stores through two null arguments.
    points, _ = two_clouds((5000, 3), (500_000, 50))
    compare("cluster.KMeans", lambda model: model.fit(points).cluster_centers_, 1e-3, n_clusters=2, init=points[:2])


def dbscan() -> None:
    points, _ = two_clouds((48, 4), (20_000, 8))
    compare("cluster.DBSCAN", lambda model: model.fit(points).labels_, 0, eps=4, min_samples=3, algorithm="brute")


def pca() -> None:
    points, _ = two_clouds((48, 4), (500_000, 50))
    compare("decomposition.PCA", lambda model: model.fit(points).explained_variance_, 1e-2, n_components=2)


def linear_regression() -> None:
    # oneMKL's Cholesky kernel shares memory within a sub-group, with no barrier.
    points, _ = two_clouds((48, 4), (500_000, 50))
    weights = np.linspace(1, 9, points.shape[1], dtype=np.float32)
    # scikit-learn is no judge here: with this many rows of float32, it takes the points for a line.
    with on_gpu():
        model = import_module("sklearnex.linear_model").LinearRegression().fit(points, points @ weights)
    expect_close(model.coef_, weights, 1e-2)


def logistic_regression() -> None:
    classifier("linear_model.LogisticRegression", (48, 4), (500_000, 50), solver="newton-cg", max_iter=10)


def neighbours() -> None:
    classifier("neighbors.KNeighborsClassifier", (48, 4), (20_000, 32), algorithm="brute")


def forest() -> None:
    # With this many rows a node is split in blocks, whose last reductions only some lanes reach.
    trees = 2 if SIMULATED else 20
    classifier("ensemble.RandomForestClassifier", (600, 4), (20_000, 16), n_estimators=trees, random_state=0)


def svc() -> None:
    # Some lanes reduce while the rest of their sub-group waits at a barrier.
    points, clouds = two_clouds((48, 4), (2000, 16))
    compare("svm.SVC", lambda model: model.fit(points, clouds).decision_function(points), 1e-2, kernel="linear")


if __name__ == "__main__":
    cases = [kmeans, dbscan, pca, linear_regression, logistic_regression, neighbours, forest, svc]
    main({case.__name__: case for case in cases})
