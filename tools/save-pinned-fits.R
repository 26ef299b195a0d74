# Saves the results of the installed package that test-pinned.R compares with.
library(metaridge)
source("tests/testthat/helper-pinned.R")
saveRDS(compute_pinned_fits(), "tests/testthat/fixtures/pinned-fits.rds")
