"""Does the Wine data need scaling?"""

import polars as pl
from figures import save
from sklearn.datasets import load_wine

import fastnorm

wine = load_wine()
report = fastnorm.report(pl.from_numpy(wine.data, wine.feature_names))
print(report)
save(report.plot(), "wine-report")
