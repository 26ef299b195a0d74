# Rscript bench/run.R [part ...] runs some benchmarks, or all of them.
source("tools/setup.R")
library(metaridge)
source("bench/measure.R")

parts <- c(
  "solvers",
  "tuning",
  "eigensolver",
  "small",
  "likelihood",
  "default",
  "inference",
  "lme4",
  "structures",
  "factors",
  "curves",
  "families",
  "study",
  "scale",
  "growth",
  "adaptation",
  "cluster",
  "width"
)
asked <- commandArgs(TRUE)
stopifnot(all(asked %in% parts))
cat(sprintf(
  "1 G = %.1f ms, %.0f GFLOP/s\n",
  1000 * unit,
  2 * 1024^3 / unit / 1e9
))
for (part in if (length(asked) > 0) asked else parts) {
  set.seed(1)
  source(sprintf("bench/%s.R", part), local = new.env())
}
