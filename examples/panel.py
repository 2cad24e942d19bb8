"""Standardize a panel by firm and by year: Grunfeld's investment data, which statsmodels ships."""

import matplotlib.pyplot as plt
from figures import save
from statsmodels.datasets import grunfeld

import fastnorm

panel = grunfeld.load_pandas().data.set_index(["firm", "year"])
by_firm = fastnorm.standardize(panel, by="firm")
by_year = fastnorm.standardize(panel, by="year")

views = {
    "As given, in millions of 1947 dollars": panel,
    'by="firm": beside its own history': by_firm,
    'by="year": beside the other firms': by_year,
}
figure, plots = plt.subplots(1, 3, figsize=(11, 3.6), layout="constrained")
for plot, (title, view) in zip(plots, views.items(), strict=True):
    invested = view["invest"].unstack("firm")
    plot.plot(invested, color="0.8")
    lines = plot.plot(invested[named := ["General Motors", "US Steel", "IBM"]])
    plot.set(title=title, xticks=range(1935, 1955, 5))
plots[0].set_ylabel("investment")
plots[1].set_ylabel("standard deviations")
plots[0].legend(lines, named)
save(figure, "panel")
