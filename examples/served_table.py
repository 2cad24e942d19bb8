"""Take a table of text and numbers from cross-validation to a service that answers JSON rows.

The data is Grunfeld's, which statsmodels ships: each firm's investment, market value and capital.
"""

import json
import math
import tempfile
from pathlib import Path

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import Pipeline
from statsmodels.datasets import grunfeld

import fastnorm
from fastnorm.preprocessing import FeatureScaler, OneHotEncoder

panel = grunfeld.load_pandas().data.sort_values(["year", "firm"])
past, latest = panel[panel["year"] < 1954], panel[panel["year"] == 1954]

# The firms differ in size a hundredfold, so each is scaled by its own history. As a step of the
# pipeline, the scaler is fitted again in each fold, and never sees the years that it is tested on.
columns = ColumnTransformer(
    [
        ("scale", FeatureScaler(by="firm"), ["firm", "value", "capital"]),
        ("firm", OneHotEncoder(sparse_output=False), ["firm"]),
    ],
    verbose_feature_names_out=False,
)
search = GridSearchCV(
    Pipeline([("columns", columns), ("ridge", Ridge(0.1))]),
    [
        {"columns__scale__method": ["standard", "robust", "mad"]},
        {"columns__scale__winsorize": [(5, 95)]},
    ],
    scoring="neg_mean_absolute_error",
    cv=TimeSeriesSplit(4, test_size=2 * panel["firm"].nunique()),
)
search.fit(past, np.log(past["invest"]))
fitted_columns, ridge = search.best_estimator_
print(f"Best: {search.best_params_}, with a mean error of {-search.best_score_:.2f} in the log")

# The service needs two small files, and neither scikit-learn nor pandas.
with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    fitted_columns["scale"].scaler_.save(folder / "scaler.json")
    coefficients = dict(zip(fitted_columns.get_feature_names_out(), ridge.coef_, strict=True))
    (folder / "model.json").write_text(json.dumps(coefficients | {"intercept": ridge.intercept_}))

    scaler = fastnorm.GroupedScaler.load(folder / "scaler.json")
    model = json.loads((folder / "model.json").read_text())


def answer(request: str) -> str:
    row = scaler.transform(json.loads(request))
    level = model["intercept"] + model[f"firm_{row['firm']}"]
    log_invest = level + sum(model[feature] * row[feature] for feature in ("value", "capital"))
    return json.dumps({"firm": row["firm"], "invest": math.exp(log_invest)})


requests = latest.drop(columns="invest").to_json(orient="records", lines=True).splitlines()
print(scaler, scaler.to_frame().head(4), requests[0], answer(requests[0]), sep="\n")
