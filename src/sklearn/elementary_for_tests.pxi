# For tests: the functions of sklearn/elementary.pxd, one value at a time.
from . cimport elementary


def exp(double x):
    return elementary.exp_of(x)


def expm1(double x):
    return elementary.expm1_of(x)


def log(double x):
    return elementary.natural_log(x)


def log1p(double x):
    return elementary.log1p_of(x)


def normal_cdf(double z):
    return elementary.normal_cdf(z)


def normal_quantile(double p):
    return elementary.normal_quantile(p)
