# Installs the package and tests it. Some need lme4, and skip without.
source("tools/setup.R")
install_missing_packages(c(
  testthat = "3.1.6",
  tibble = "3.0",
  data.table = "1.14",
  litedown = "0.1"
))

Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  package = "metaridge",
  load_package = "installed",
  reporter = "check",
  stop_on_failure = FALSE
))
failed <- results$failed > 0 | results$error
cat(sprintf(
  "%d passed, %d failed\n",
  sum(!failed & !results$skipped),
  sum(failed)
))
quit(status = as.integer(any(failed)))
