# One run of a peer's Dirichlet process mixture, for mixture_speed.py.
# Arguments: method (ICS, SLI or bayesm), sweeps, a file of data, a file of points, the output file.
# The output's first line is the CPU time; each further line is one draw's density at the points.
given <- commandArgs(trailingOnly = TRUE)
sweeps <- as.integer(given[2])
warmup <- sweeps %/% 10
x <- scan(given[3], quiet = TRUE)
points <- scan(given[4], quiet = TRUE)
set.seed(0)

# bayesm keeps only the labels, so the rest of each draw is made afterwards, and isn't timed.
density_given <- function(labels) {
  size <- tapply(x, labels, length)
  centre <- tapply(x, labels, sum) / (size + 0.1)
  squares <- tapply(x^2, labels, sum) - (size + 0.1) * centre^2
  sd <- 1 / sqrt(rgamma(length(size), 2 + size / 2, 0.2 + squares / 2))
  mean <- rnorm(length(size), centre, sd / sqrt(size + 0.1))
  weight <- rgamma(length(size), size)
  sapply(points, function(point) sum(weight * dnorm(point, mean, sd))) / sum(weight)
}

if (given[1] == "bayesm") {
  # Its hyperpriors can't be switched off, so they are pinned to narrow ranges.
  clusters <- uniroot(function(k) digamma(k) - log(log(length(x)) - digamma(1)), c(1, 99))$root
  prior <- list(
    lambda_hyper = list(alim = 0.1 + 0:1 / 1e4, nulim = log(4) + 0:1 / 1e4, vlim = 0.1 + 0:1 / 1e4),
    Prioralpha = list(Istarmin = clusters, Istarmax = clusters + 0.01, power = 0.8)
  )
  mcmc <- list(R = sweeps, keep = 1, nprint = 0, SCALE = FALSE, gridsize = 2)
  loadNamespace("bayesm")
  time <- system.time(fit <- bayesm::rDPGibbs(prior, list(y = matrix(x)), mcmc))
  draws <- t(apply(fit$nmix$zdraw[-(1:warmup), ], 1, density_given))
} else {
  prior <- list(strength = 1, discount = 0, m0 = 0, k0 = 0.1, a0 = 2, b0 = 0.2)
  mcmc <- list(
    niter = sweeps, nburn = warmup, method = given[1], model = "LS", hyper = FALSE,
    print_message = FALSE
  )
  loadNamespace("BNPmix")
  time <- system.time(fit <- BNPmix::PYdensity(x, mcmc, prior, list(grid = points)))
  draws <- fit$density
}
write.table(rbind(time[[1]] + time[[2]], draws), given[5], row.names = FALSE, col.names = FALSE)
