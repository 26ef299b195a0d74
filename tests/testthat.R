library(testthat)
library(metaridge)

test_check("metaridge")
