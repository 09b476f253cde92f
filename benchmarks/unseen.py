"""Densities and columns that played no part in choosing the default's constants."""

from scipy import stats

from benchmarks.columns import Column
from benchmarks.truths import Truth, single

TRUTHS = {
    truth.name: truth
    for truth in [
        single("weibull", stats.weibull_min(1.7, loc=12, scale=30)),
        single("gumbel", stats.gumbel_r(-40, 3)),
        single("logistic", stats.logistic(5e6, 2e4)),
        single("skew-normal", stats.skewnorm(-6, 3, 2)),
        single("cut-normal", stats.truncnorm(-3.5, 0.6, 70, 9)),
        single("half-cauchy", stats.halfcauchy(-7, 2)),
        single("exponential-left", stats.weibull_max(1, loc=17.3, scale=4)),
        single("log-logistic", stats.fisk(2.5, loc=3.7)),
        single("inverse-gaussian", stats.invgauss(0.8, scale=200)),
        single("beta-j", stats.beta(3, 0.6, loc=20, scale=55)),
        single("trapezoid", stats.trapezoid(0.15, 0.6, loc=-3, scale=8)),
        single("skew-laplace", stats.laplace_asymmetric(0.5, loc=9)),
        single("skew-student", stats.nct(3, 1.5)),
        single("flat-top", stats.gennorm(5)),
        Truth("two-gammas", [(0.65, stats.gamma(2, scale=3)), (0.35, stats.gamma(40, scale=0.7))]),
        Truth("peak-on-slope", [(0.9, stats.expon(50, 40)), (0.1, stats.norm(91, 2.5))]),
        Truth("peak-on-floor", [(0.5, stats.uniform(-8, 20)), (0.5, stats.t(6, 2, 0.6))]),
        Truth("steps", [(0.5, stats.uniform(3, 6)), (0.5, stats.uniform(5, 1.5))]),
        Truth("two-students", [(0.7, stats.t(4, -3)), (0.3, stats.t(2, 5, 0.5))]),
        Truth(
            "three-lognormals",
            [(w, stats.lognorm(0.35, scale=s)) for w, s in [(0.5, 1), (0.3, 4), (0.2, 60)]],
        ),
    ]
}

COLUMNS = {
    column.name: column
    for column in [
        Column("ggplot2", "diamonds", "carat"),
        Column("ggplot2", "diamonds", "table"),
        Column("nycflights13", "flights", "air_time"),
        Column("nycflights13", "weather", "wind_speed"),
        Column("nycflights13", "weather", "visib"),
        Column("ISLR", "Default", "balance"),
        Column("survival", "flchain", "futime"),
        Column("survival", "flchain", "age"),
        Column("ggplot2movies", "movies", "length"),
        Column("ggplot2movies", "movies", "votes"),
    ]
}
