"""scikit-learn's own checks, and the estimators inside its tools."""

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from tests.samples import COUNTED, ESTIMATORS, blobs, make

X, TRUTH = blobs()


@parametrize_with_checks([make(name) for name in ESTIMATORS])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_column_names(name):
    check_dataframe_column_names_consistency(name, make(name))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_in_a_pipeline(name):
    pipeline = make_pipeline(StandardScaler(), make(name))
    labels = pipeline.fit_predict(X)
    np.testing.assert_array_equal(labels, make(name).fit_predict(StandardScaler().fit_transform(X)))
    np.testing.assert_array_equal(pipeline.predict(X), labels)


@pytest.mark.parametrize("name", COUNTED)
def test_in_a_grid_search(name):
    search = GridSearchCV(
        make(name), {"n_clusters": [2, 3, 6]}, scoring="adjusted_rand_score", cv=2
    )
    assert search.fit(X, TRUTH).best_params_ == {"n_clusters": 3}
